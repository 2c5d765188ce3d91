"""Graph traversal from a statement: its dependencies, dependents and bridge counterparts."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from proofloom.serve.lookup.extracts import LABEL_BITS, UNWRITTEN_BIT, WRITTEN_BIT
from proofloom.serve.lookup.key_value_table import parse_records
from proofloom.serve.lookup.snapshot import Snapshot
from proofloom.serve.nodes import build_statement, find_node, get_node_url
from proofloom.serve.parameters import MAX_RESULTS, TraversalParameters
from proofloom.serve.responses import (
    Counterpart,
    Edge,
    Hop,
    Neighbour,
    Neighbourhood,
    Paper,
    get_next_offset,
)
from proofloom.warehouse.tables.graph import EDGE_TYPES

FORMAL_EDGE_MASK = sum(LABEL_BITS[name] for name in EDGE_TYPES)
VALUE_EDGE_MASK = LABEL_BITS["proof"] | LABEL_BITS["def"]


class AdjacencyList:
    """One node's links in one direction, filtered by the edge types of a traversal."""

    def __init__(
        self, snapshot: Snapshot, node_id: str, direction: str, traversal: TraversalParameters
    ) -> None:
        self._node_id, self._direction = node_id, direction
        table = snapshot[direction].get_rows(node_id)
        self._neighbour_ids = [] if table is None else table["far"]
        self._unfiltered_types = (
            np.empty(0, np.uint16) if table is None else table["types"].to_numpy()
        )
        self._types, self._row_indices = (
            self._unfiltered_types,
            np.arange(len(self._unfiltered_types)),
        )
        if traversal.written or traversal.edge_types:
            type_mask = sum(LABEL_BITS[label] for label in set(traversal.edge_types) or LABEL_BITS)
            self._types = self._unfiltered_types & (type_mask | WRITTEN_BIT | UNWRITTEN_BIT)
            if traversal.written:
                self._types[
                    self._unfiltered_types & (WRITTEN_BIT | UNWRITTEN_BIT) == UNWRITTEN_BIT
                ] &= 0xFFFF ^ VALUE_EDGE_MASK
            self._row_indices = np.flatnonzero(self._types & type_mask)

    def __len__(self) -> int:
        return len(self._row_indices)

    def count_by_type(self) -> dict[str, int]:
        """Return the number of links for each edge type, before filtering."""
        counts = {
            label: int(np.count_nonzero(self._unfiltered_types & bit))
            for label, bit in LABEL_BITS.items()
        }
        return {label: count for label, count in counts.items() if count}

    def iter_links(self, offset: int, limit: int) -> Iterator[tuple[str, list[Edge]]]:
        """Yield up to `limit` neighbour ids from `offset`, each with the edges of its link."""
        for row in self._row_indices[offset : offset + limit].tolist():
            neighbour_id = self._neighbour_ids[row].as_py()
            src, dep = (
                (self._node_id, neighbour_id)
                if self._direction == "src"
                else (neighbour_id, self._node_id)
            )
            yield neighbour_id, _decode_edges(src, dep, int(self._types[row]))


def _decode_edges(src_id: str, dep_id: str, types: int) -> list[Edge]:
    """Return the edges from `src_id` to `dep_id` that the bit mask `types` encodes."""
    labels = [label for label, bit in LABEL_BITS.items() if types & bit]
    if not types & FORMAL_EDGE_MASK:
        return [Edge(src_id=src_id, dep_id=dep_id, methods=labels)]
    written = bool(types & WRITTEN_BIT) if types & (WRITTEN_BIT | UNWRITTEN_BIT) else None
    return [
        Edge(
            src_id=src_id,
            dep_id=dep_id,
            edge_type=label,
            written=written if LABEL_BITS[label] & VALUE_EDGE_MASK else None,
        )
        for label in labels
    ]


def get_neighbourhood(
    snapshot: Snapshot, id_or_name: str, traversal: TraversalParameters
) -> Neighbourhood:
    """Return the statement `id_or_name` with the neighbours that `traversal` selects."""
    root = find_node(snapshot, id_or_name)
    root_id = root["statement_id"]
    depths: dict[str, int] = {root_id: 0}
    edges: dict[tuple[str | None, ...], Edge] = {}
    hops = {
        direction: _traverse_breadth_first(snapshot, root_id, direction, traversal, depths, edges)
        for direction in ("src", "dep")
        if traversal.direction in (direction, "both")
    }
    # An edge may refer to a statement that another partition has since removed.
    nodes = {id_: node for id_ in depths if (node := snapshot["nodes"].get_record(id_))}
    counterpart_field = "statement_id" if root["formality"] == "formal" else "declaration_id"
    return Neighbourhood(
        root=build_statement(snapshot, root),
        nodes=[
            Neighbour(**nodes[i], depth=depths[i]) for i in sorted(nodes, key=depths.__getitem__)
        ],
        edges=[edge for edge in edges.values() if edge.src_id in nodes and edge.dep_id in nodes],
        uses=hops.get("src"),
        used_by=hops.get("dep"),
        counterparts=list(_iter_counterparts(snapshot, "counterparts", root_id, counterpart_field)),
        similar=list(_iter_counterparts(snapshot, "similar", root_id, "far")),
        cited_papers=list(_iter_cited_papers(snapshot, root_id)),
    )


def _traverse_breadth_first(
    snapshot: Snapshot,
    root_id: str,
    direction: str,
    traversal: TraversalParameters,
    depths: dict[str, int],
    edges: dict[tuple[str | None, ...], Edge],
) -> Hop:
    """Follow up to `traversal.limit` links from `root_id`, adding to `depths` and `edges`."""
    root_adjacency = AdjacencyList(snapshot, root_id, direction, traversal)
    queue, visited = deque([(root_id, 1)]), {root_id}
    remaining_count, truncated = traversal.limit, False
    while queue and not truncated:
        node_id, depth = queue.popleft()
        adjacency, offset = (
            (root_adjacency, traversal.offset)
            if depth == 1
            else (AdjacencyList(snapshot, node_id, direction, traversal), 0)
        )
        truncated = len(adjacency) - offset > remaining_count
        for neighbour_id, link_edges in adjacency.iter_links(offset, remaining_count):
            remaining_count -= 1
            edges.update(((e.src_id, e.dep_id, e.edge_type), e) for e in link_edges)
            depths[neighbour_id] = min(depth, depths.get(neighbour_id, depth))
            if depth < traversal.depth and neighbour_id not in visited:
                visited.add(neighbour_id)
                queue.append((neighbour_id, depth + 1))
    return Hop(
        total=len(root_adjacency),
        next_offset=get_next_offset(len(root_adjacency), traversal.offset, traversal.limit),
        by_type=root_adjacency.count_by_type(),
        truncated=truncated,
    )


def _iter_counterparts(
    snapshot: Snapshot, table_name: str, root_id: str, id_field: str
) -> Iterator[Counterpart]:
    table = snapshot[table_name].get_rows(root_id)
    for match in parse_records(table and table.slice(0, MAX_RESULTS)):
        if node := snapshot["nodes"].get_record(match[id_field]):
            yield Counterpart(**(match | node), url=get_node_url(snapshot, node))


def _iter_cited_papers(snapshot: Snapshot, root_id: str) -> Iterator[Paper]:
    if table := snapshot["cited"].get_rows(root_id):
        for paper_id in table["dep_paper_id"][:MAX_RESULTS].to_pylist():
            if paper := snapshot["papers"].get_record(paper_id):
                yield Paper(**paper)
