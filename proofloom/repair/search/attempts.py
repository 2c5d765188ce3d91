"""The edit attempts that repair moves generate, and their costs."""

from collections.abc import Callable, Iterable, Iterator
from math import log2
from typing import NamedTuple, TypeVar

from proofloom.repair.edits import Edit

Item = TypeVar("Item")

#: The heartbeats that an edit may add to its proof: by default, and for search tactics.
DEFAULT_HEARTBEATS = 1000
SEARCH_TACTIC_HEARTBEATS = 2000


class EditAttempt(NamedTuple):
    cost: float
    """The queue priority, on a log2 scale: adding 1 halves the attempt's share of the search time.

    It combines the edit's improbability, size and checking time.
    """
    edits: tuple[Edit, ...]
    reason: str = ""
    """A sentence for the explanation, if the diff alone does not explain the edit."""
    heartbeats: int = DEFAULT_HEARTBEATS
    suggestion_tactic: str = ""
    """A tactic in the edit, such as `exact?`, that is to be replaced by its suggestion."""
    must_close_goal: bool = False
    """Whether the edit is useless unless it closes the failing goal."""


class DeferredAttempts(NamedTuple):
    """Attempts that are expensive to generate.

    `generate` is called when the search reaches `cost`, their lower bound.
    """

    cost: float
    generate: Callable[[], Iterable["EditAttempt | DeferredAttempts"]]


AttemptIterator = Iterator[EditAttempt | DeferredAttempts]


def build_attempt(
    cost: float, *edits: Edit | None, reason: str = "", heartbeats: int = DEFAULT_HEARTBEATS
) -> EditAttempt:
    """Return an attempt with `edits`.

    If any edit is None, the attempt is empty and the search skips it.
    """
    valid_edits = tuple(edit for edit in edits if edit)
    return EditAttempt(
        cost, valid_edits if len(valid_edits) == len(edits) else (), reason, heartbeats
    )


def assign_rank_costs(
    items: Iterable[Item], base_cost: float, slope: float = 0.8
) -> Iterator[tuple[Item, float]]:
    """Yield each of `items` with the cost `base_cost + slope * log2(1 + rank)`."""
    return ((item, base_cost + slope * log2(1 + rank)) for rank, item in enumerate(items))
