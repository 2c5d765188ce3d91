"""The data of the dependency graph view: one page of dependencies and one of dependents."""

from collections import defaultdict
from typing import NamedTuple

from proofloom.serve.parameters import (
    EDGE_LABELS,
    EdgeLabel,
    Offset,
    RequestParameters,
    TraversalParameters,
)
from proofloom.serve.responses import Hop, Neighbour, Neighbourhood
from proofloom.serve.service import GraphService

NEIGHBOURS_PER_PAGE = 12


class GraphParameters(RequestParameters):
    edge_types: list[EdgeLabel] = []  # noqa: RUF012
    written: bool = False
    uses_offset: Offset = 0
    used_by_offset: Offset = 0


class GraphColumn(NamedTuple):
    hop: Hop
    offset: int
    links: list[tuple[Neighbour, list[str]]]
    """Each neighbour, with the labels of its edges."""


class GraphView(NamedTuple):
    neighbourhood: Neighbourhood
    uses: GraphColumn
    used_by: GraphColumn
    counts: dict[str, int]
    """The neighbour count for each edge type that occurs or is selected in the filter."""


def build_graph_view(
    service: GraphService, id_or_name: str, parameters: GraphParameters
) -> GraphView:
    traversal = TraversalParameters(
        edge_types=parameters.edge_types, written=parameters.written, limit=NEIGHBOURS_PER_PAGE
    )
    columns = []
    for direction, offset in (("src", parameters.uses_offset), ("dep", parameters.used_by_offset)):
        page = traversal.model_copy(update={"direction": direction, "offset": offset})
        neighbourhood = service.get_neighbourhood(id_or_name, page)
        labels: dict[str, list[str]] = defaultdict(list)
        for edge in neighbourhood.edges:
            neighbour_id = edge.dep_id if direction == "src" else edge.src_id
            labels[neighbour_id] += edge.labels
        hop = neighbourhood.uses or neighbourhood.used_by
        assert hop
        columns.append(
            GraphColumn(hop, offset, [(n, labels[n.statement_id]) for n in neighbourhood.nodes[1:]])
        )
    counts = {
        label: sum(column.hop.by_type.get(label, 0) for column in columns) for label in EDGE_LABELS
    }
    visible_counts = {
        label: count for label, count in counts.items() if count or label in parameters.edge_types
    }
    return GraphView(neighbourhood, columns[0], columns[1], visible_counts)
