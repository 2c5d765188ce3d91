"""Merges the extractors' proposals into one edge per pair of statements."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from proofloom.papers.edges.deterministic import extract_deterministic_edges
from proofloom.papers.edges.heuristic import extract_heuristic_edges
from proofloom.papers.edges.notation import extract_notation_edges
from proofloom.papers.edges.rules import EXTRACTOR_BY_RULE, ProposedEdge
from proofloom.papers.edges.statement_index import StatementIndex
from proofloom.papers.isolation import skip_on_error
from proofloom.papers.rows import EdgeRow, StatementRow

_UNKNOWN_LABEL = "no statement has this label"


def build_edge_rows(
    statements: Sequence[StatementRow],
    reject: Callable[[str], object],
    notation_edges: Iterable[ProposedEdge] | None = None,
) -> list[EdgeRow]:
    r"""Run all extractors on one paper's `statements`, and return the merged edge rows.

    If given, `notation_edges` replaces the output of the model-free notation extractor. If an
    extractor fails, `reject` receives the reason, and the other extractors' edges remain. It
    also receives each `\uses` label that no statement has.
    """
    index = StatementIndex(statements)
    for statement in statements:
        for label in statement["uses"]:
            if label not in index.label_positions:
                reject(rf"no edge for \uses{{{label}}} in {statement['id']}: {_UNKNOWN_LABEL}")
    extractors: dict[str, Callable[[StatementIndex], Iterable[ProposedEdge]]] = {
        "deterministic": extract_deterministic_edges,
        "heuristic": extract_heuristic_edges,
        "notation": extract_notation_edges if notation_edges is None else lambda _: notation_edges,
    }
    rules_by_pair: dict[tuple[int, int], set[str]] = defaultdict(set)
    for name, extract_edges in extractors.items():
        with skip_on_error(f"{name} edges", reject):
            for src, dep, rule in extract_edges(index):
                if src != dep:
                    rules_by_pair[src, dep].add(rule)
    return [
        {
            "src_id": statements[src]["id"],
            "dep_id": statements[dep]["id"],
            "dep_paper_id": statements[dep]["paper_id"],
            "methods": sorted({EXTRACTOR_BY_RULE[rule] for rule in rules}),
            "rules": sorted(rules),
        }
        for (src, dep), rules in sorted(rules_by_pair.items())
    ]
