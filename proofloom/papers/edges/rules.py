"""The edge rules, and the extractor that each belongs to."""

from typing import NamedTuple

EXTRACTORS = ("deterministic", "heuristic", "notation")

EXTRACTOR_BY_RULE = {
    "reference": "deterministic",
    "uses": "deterministic",
    "citation": "deterministic",
    "external_reference": "deterministic",
    "prose_reference": "heuristic",
    "prose_citation": "heuristic",
    "continuation": "heuristic",
    "nested": "heuristic",
    "written_number": "heuristic",
    "written_name": "heuristic",
    "defined_term": "notation",
    "defined_symbol": "notation",
    "llm_notation": "notation",
}


class ProposedEdge(NamedTuple):
    """An edge from the statement at position `src` to the one at `dep`, proposed by `rule`."""

    src: int
    dep: int
    rule: str
