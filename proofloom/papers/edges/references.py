"""Parses reference commands, and maps labels to the statements that contain them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofloom.papers.latex.text import LABEL_NAME_PATTERN
from proofloom.papers.rows import StatementRow

_LABELS = rf"(?!\}}){LABEL_NAME_PATTERN}"
# Reference commands end in `ref`, and searching for that literal is several times faster than
# matching from the backslash. False positives match no label.
_REFERENCE = re.compile(
    r"ref(?:(?<=hyperref)\s*\[(?P<link>[^\]]{1,200})\]"
    rf"|range\*?\s*\{{(?P<first>{_LABELS})\}}\s*\{{(?P<last>{_LABELS})\}}"
    rf"|(?:s|eq)?\*?(?:\[[^\]]{{0,80}}\])?\s*\{{(?P<labels>{_LABELS})\}})"
)


class Reference(NamedTuple):
    label: str
    start: int
    end: int
    range_end_label: str | None = None
    r"""The last label of a range such as `\crefrange{a}{b}`."""


def find_references(text: str) -> Iterator[Reference]:
    for match in _REFERENCE.finditer(text):
        argument = " ".join((match["labels"] or match["link"] or match["first"]).split())
        yield Reference(argument, *match.span(), match["last"])
        # cleveref accepts a list, but labels may contain commas, so yield both interpretations.
        if "," in argument:
            yield from (Reference(label.strip(), *match.span()) for label in argument.split(","))


def map_labels_to_positions(statements: Sequence[StatementRow]) -> dict[str, int]:
    """Return the position of the statement that contains each label. The last definition wins."""
    positions = {label: row["position"] for row in statements for label in row["proof_labels"]}
    positions |= {label: row["position"] for row in statements for label in row["labels"]}
    return {" ".join(label.split()): position for label, position in positions.items()}
