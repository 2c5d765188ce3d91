"""Look-up of a single statement or paper."""

from typing import Any

from proofloom.core.errors import InvalidInputError
from proofloom.serve.errors import NotFoundError
from proofloom.serve.lookup.snapshot import Snapshot
from proofloom.serve.responses import Paper, Statement

Record = dict[str, Any]


def find_node(snapshot: Snapshot, id_or_name: str) -> Record:
    """Return the node whose id, full Lean name, or field or constructor name is `id_or_name`."""
    if node := snapshot["nodes"].get_record(id_or_name):
        return node
    if (table := snapshot["names"].get_rows(id_or_name)) is None:
        raise NotFoundError(f"No statement has the id or name {id_or_name[:200]!r}")
    candidates = table.to_pylist()
    min_distance = min(row["distance"] for row in candidates)
    ids = sorted(row["id"] for row in candidates if row["distance"] == min_distance)
    if len(ids) > 1:
        id_list = ", ".join(ids[:20])
        raise InvalidInputError(
            f"{len(ids)} declarations are named {id_or_name}. Use one of these ids: {id_list}"
        )
    return find_node(snapshot, ids[0])


def build_statement(snapshot: Snapshot, node: Record) -> Statement:
    detail = snapshot["nodes"].get_record(node["statement_id"], "detail") or {}
    return Statement(
        **node, **detail, url=get_node_url(snapshot, node), paper=get_node_paper(snapshot, node)
    )


def get_node_paper(snapshot: Snapshot, node: Record) -> Paper:
    if node["formality"] == "informal":
        return Paper(**(snapshot["papers"].get_record(node["paper_id"]) or node))
    return Paper(**node, url=snapshot.url_resolvers[node["source"]].get_url(node["title"] or ""))


def get_node_url(snapshot: Snapshot, node: Record) -> str | None:
    if node["formality"] == "informal":
        return get_node_paper(snapshot, node).url
    return snapshot.url_resolvers[node["source"]].get_url(
        node["title"] or "", node["name"], node["line"]
    )
