"""Traces bridge edges to the commit and the paper of their two endpoints."""

from collections.abc import Iterator
from typing import Any

from proofloom.lineage.nodes import LineageNode, query_first_row, trace_revision
from proofloom.papers.sources.snapshots import get_snapshot_key
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.stage import GLOBAL_PARTITION
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.views import Warehouse

#: A statement can be the nearest neighbour of thousands of declarations.
MAX_EDGE_COUNT = 20

_EDGES_QUERY = f"""
    SELECT declaration_id, statement_id, method, similarity, verdict, judge, reason
    FROM bridge_edges
    WHERE list_has_all([declaration_id, split_part(declaration_id, ':', 2), statement_id], ?)
    ORDER BY similarity DESC NULLS LAST, declaration_id, statement_id LIMIT {MAX_EDGE_COUNT}
"""


def trace_bridge_edges(
    catalog: Catalog, warehouse: Warehouse, endpoints: list[str]
) -> Iterator[LineageNode]:
    """Yield a node for each edge that has all `endpoints`, by descending similarity.

    An endpoint is a statement id, a declaration id or a declaration name.
    """
    edges = list(warehouse.rows(_EDGES_QUERY, endpoints))
    resolver, stages = (
        InputResolver(catalog, STAGE_BY_ASSET),
        (STAGE_BY_ASSET["search_index"], STAGE_BY_ASSET["bridge_edges"]),
    )
    is_stale = bool(edges) and not all(
        resolver.is_fresh(stage, GLOBAL_PARTITION) for stage in stages
    )
    for edge in edges:
        declaration, statement = edge.pop("declaration_id"), edge.pop("statement_id")
        endpoint_nodes = [
            _trace_declaration(catalog, warehouse, declaration),
            _trace_statement(warehouse, statement),
        ]
        attributes = edge | {"inputs_changed_since": is_stale or None}
        yield LineageNode("bridge_edge", f"{declaration} {statement}", attributes, endpoint_nodes)


def _trace_declaration(catalog: Catalog, warehouse: Warehouse, declaration_id: str) -> LineageNode:
    # Views switch to a new revision before its index is built, and the bridge reads the index.
    indexed_revisions = {
        ref.corpus: catalog.revisions[ref.partition]
        for ref in catalog.list_current_partitions("corpus_index")
    }
    revision = indexed_revisions.get(declaration_id.partition(":")[0])
    if not revision:
        return LineageNode("declaration", declaration_id)
    query = """
        SELECT kind, module, line, "partition" FROM history.declarations
        WHERE id = ? AND revision = ?
    """
    attributes = query_first_row(warehouse, query, declaration_id, revision.revision)
    attributes |= _get_tagline_attributes(
        warehouse, declaration_id, attributes.pop("partition", "")
    )
    source = trace_revision(catalog.home.storage, revision)
    return LineageNode("declaration", declaration_id, attributes, [source])


def _trace_statement(warehouse: Warehouse, statement_id: str) -> LineageNode:
    query = "SELECT kind, ref, label, paper_id FROM statements WHERE id = ?"
    if not (attributes := query_first_row(warehouse, query, statement_id)):
        return LineageNode("statement", statement_id)
    paper_id = attributes.pop("paper_id")
    query = "SELECT title, month, url, main_file, snapshot FROM papers WHERE paper_id = ?"
    if paper := query_first_row(warehouse, query, paper_id):
        attributes |= _get_tagline_attributes(warehouse, statement_id, paper["month"])
        paper["stored_as"] = get_snapshot_key(paper.pop("snapshot"))
    return LineageNode(
        "statement", statement_id, attributes, [LineageNode("paper", paper_id, paper)]
    )


def _get_tagline_attributes(warehouse: Warehouse, row_id: str, partition: str) -> dict[str, Any]:
    """Return the tagline of `row_id`, the method that generated it, and the embedding model."""

    def select_columns(columns: str, view: str) -> dict[str, Any]:
        query = f'SELECT {columns} FROM history.{view} WHERE "partition" = ? AND id = ?'
        return query_first_row(warehouse, query, partition, row_id)

    tagline = select_columns("tagline, method AS tagline_by", "taglines")
    return tagline | select_columns("model AS embedded_by", "embeddings")
