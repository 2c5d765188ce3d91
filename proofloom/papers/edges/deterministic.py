r"""Extracts explicit edges: reference commands and blueprint `\uses` annotations."""

import re
from collections.abc import Iterator

from proofloom.papers.edges.references import Reference
from proofloom.papers.edges.rules import ProposedEdge
from proofloom.papers.edges.statement_index import StatementIndex

MAX_RANGE_LENGTH = 50

_ANNOUNCEMENT_CUE = re.compile(
    r"\b(?:see|cf|compare|contrast|will|shall|later|discuss\w*|used|needed|voir|verrons|siehe)\b|"
    r"[见看将]|之后",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?](?<!e\.g\.)(?<!cf\.) (?=[A-Z])")


def extract_deterministic_edges(index: StatementIndex) -> Iterator[ProposedEdge]:
    label_positions = index.label_positions
    for src, references in enumerate(index.references):
        for reference in references:
            if (dep := label_positions.get(reference.label)) is None:
                continue
            if dep > src and _is_announcement(index, src, reference):
                continue
            yield ProposedEdge(src, dep, "reference")
            if reference.range_end_label in label_positions:
                range_end = label_positions[reference.range_end_label]
                yield ProposedEdge(src, range_end, "reference")
                for position in range(dep + 1, range_end)[:MAX_RANGE_LENGTH]:
                    if index.statements[position]["kind"] == index.statements[dep]["kind"]:
                        yield ProposedEdge(src, position, "reference")
        for label in index.statements[src]["uses"]:
            if label in label_positions:
                yield ProposedEdge(src, label_positions[label], "uses")


def _is_announcement(index: StatementIndex, src: int, reference: Reference) -> bool:
    """Return whether `reference` is outside the proof and only announces a later use.

    In "we shall need this in Theorem 5", the dependency has the opposite direction.
    """
    text = index.texts[src]
    if reference.start >= len(index.texts_without_proofs[src]):
        return False
    text_before = _SENTENCE_END.split(text[max(0, reference.start - 70) : reference.start])[-1]
    text_after = _SENTENCE_END.split(text[reference.end : reference.end + 30])[0]
    return bool(_ANNOUNCEMENT_CUE.search(f"{text_before} {text_after}"))
