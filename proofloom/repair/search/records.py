"""Input and result types of the repair search."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from proofloom.lean_env.records import Diagnostic

#: Maps a printed goal to the full names of theorems in scope, the most promising first.
PremiseFinder = Callable[[str], Sequence[str]]


@dataclass(frozen=True)
class Proposer:
    """An external source of complete repair candidates, such as a model."""

    name: str
    """The name used in explanations, such as `the trained adapter`."""
    propose: Callable[[str, Diagnostic, float], Iterable[str]]
    """Maps a failing declaration, its first error and the remaining seconds to candidate
    declarations.
    """
    max_rounds: int = 1
    """The maximum number of calls.

    Each later call receives the last failing proposal and its error.
    """


@dataclass(frozen=True)
class RepairResult:
    text: str | None
    """The repaired declaration, with its original line endings, or None if no repair was found."""
    explanation: str
    """A description of the changes and their reasons, or of why no repair was found."""
    rests_on: tuple[str, ...] = ()
    """The stubbed lemmas whose `sorry` the repair inherits.

    If non-empty, the repair is conditional.
    """
    stuck: Diagnostic | None = None
    """If no repair was found: the error and goal of the branch that made the most progress."""
    moves: tuple[str, ...] = ()
    """The labels of the moves, or the name of the proposer, that produced the repair."""
    checked: int = 0
    """The number of candidates that Lean checked."""
    seconds: float = 0
    renames: tuple[tuple[str, str], ...] = ()
    """Each unknown name that the repair replaces, with its replacement."""
    uses_automation: bool = False
    """Whether the repair replaces steps of the proof by an automation tactic."""
    warnings: tuple[str, ...] = ()
    """With `check_warnings`: the warnings about the repaired text that its edits did not cause."""
    proposal: str | None = None
    """With `check_warnings`: a repair that was withheld, because it adds a warning."""

    @property
    def repaired(self) -> bool:
        return self.text is not None
