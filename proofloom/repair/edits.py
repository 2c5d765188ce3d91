"""Text edits on a proof, and the mapping of offsets across them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proofloom.settings.repair import MutationKind

#: The fraction of theorem swaps and borrowed lines that Lean rejects, measured on its core library.
TYPICAL_REJECTION_RATE = 0.95


class Edit(NamedTuple):
    """A replacement of `text[start:stop]` by `new`."""

    start: int
    stop: int
    new: str
    kind: str = ""

    def overlaps(self, other: "Edit") -> bool:
        return self.start < other.stop and other.start < self.stop


class Theorem(NamedTuple):
    name: str
    signature: str
    docstring: str | None = None


@dataclass(frozen=True)
class Mutation:
    kind: MutationKind
    method: str
    edits: tuple[Edit, ...]
    """Disjoint edits, sorted by offset."""
    rejection_rate: float = TYPICAL_REJECTION_RATE
    """The expected fraction of such mutants that Lean rejects with an error."""
    swapped_theorems: tuple[Theorem, ...] = ()
    """For a theorem swap, the theorem that the proof uses and its replacement."""


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    fragments: list[str] = []
    cursor = 0
    for edit in sorted(edits):
        fragments += text[cursor : edit.start], edit.new
        cursor = edit.stop
    return "".join((*fragments, text[cursor:]))


def map_offset(offset: int, edits: Iterable[Edit]) -> int:
    """Return the position of `offset` after `edits`.

    An offset inside an edit maps to the edit's start.
    """
    shift = 0
    for edit in edits:
        if edit.stop <= offset:
            shift += len(edit.new) - (edit.stop - edit.start)
        elif edit.start < offset:
            shift -= offset - edit.start
    return offset + shift
