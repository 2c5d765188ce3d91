"""Breadth-first traversal of the formal graph from one declaration."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from proofloom.warehouse.tables.graph import EDGE_TYPES
from proofloom.warehouse.views import Warehouse

_EDGE_FILTER = "list_contains($2, edge_type) AND (NOT $3 OR written IS NOT false)"
_EDGES_SQL = f"""
    SELECT {{near}} AS near, id, name, kind, module, edge_type, written
    FROM (SELECT * FROM formal_edges WHERE {{near}} IN {{frontier}} AND {_EDGE_FILTER})
    JOIN declarations ON id = {{far}}
"""
_REFERENCES_SQL = f"""
    SELECT src_id AS near, NULL AS id, dep_name AS name, NULL AS kind, dep_module AS module,
        edge_type, written
    FROM formal_references WHERE src_id IN {{frontier}} AND mention IS NULL AND {_EDGE_FILTER}
"""


@dataclass(frozen=True)
class TraversalStep:
    """A neighbour of the declaration `parent_id`, with all edges between the two."""

    parent_id: str
    id: str | None
    """None for a dependency whose library is not registered."""
    name: str
    kind: str | None
    module: str | None
    depth: int
    edges: dict[str, bool | None]
    """Maps each edge type to whether the source names the dependency explicitly."""


def traverse_graph(
    warehouse: Warehouse,
    start_id: str,
    *,
    dependents: bool = False,
    edge_types: Collection[str] = EDGE_TYPES,
    depth: int = 1,
    written: bool = False,
) -> Iterator[TraversalStep]:
    """Yield the steps of a breadth-first search from `start_id`, expanding each node once.

    If `written` is set, skip the `proof` and `def` edges that the source does not name explicitly.
    """
    from_column, to_column = ("dep_id", "src_id") if dependents else ("src_id", "dep_id")
    visited, frontier = {start_id}, [start_id]
    for level in range(1, depth + 1):
        # DuckDB prunes files for a single value, and uses a hash join for a subquery.
        members = "($1[1])" if len(frontier) == 1 else "(SELECT unnest($1))"
        arguments = frontier, list(edge_types), written
        rows = list(
            warehouse.rows(
                _EDGES_SQL.format(near=from_column, far=to_column, frontier=members), *arguments
            )
        )
        if not dependents:
            resolved = {(row["near"], row["module"], row["name"]) for row in rows}
            references = warehouse.rows(_REFERENCES_SQL.format(frontier=members), *arguments)
            rows += [r for r in references if (r["near"], r["module"], r["name"]) not in resolved]
        steps = _group_into_steps(rows, level)
        yield from steps
        frontier = sorted({step.id for step in steps if step.id} - visited)
        visited.update(frontier)
        if not frontier:
            return


def _group_into_steps(rows: list[dict[str, Any]], depth: int) -> list[TraversalStep]:
    steps: dict[tuple[str, ...], TraversalStep] = {}
    for row in sorted(rows, key=lambda row: EDGE_TYPES.index(row["edge_type"])):
        key = row["near"], row["name"], row["id"] or "", row["module"] or ""
        if key not in steps:
            steps[key] = TraversalStep(
                row["near"], row["id"], row["name"], row["kind"], row["module"], depth, {}
            )
        steps[key].edges[row["edge_type"]] = row["written"]
    return [steps[key] for key in sorted(steps)]
