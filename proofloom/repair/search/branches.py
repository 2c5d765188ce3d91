"""Nodes of the search tree, and the steps that lead to them."""

from collections import Counter
from dataclasses import dataclass, field
from math import log2
from typing import NamedTuple

from proofloom.lean_env.analysis import TrialResult
from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.failure_context import FailureContext

#: The number of attempts without closing a goal after which a branch's priority bonus starts to
#: decay.
STALL_ATTEMPT_COUNT = 100
#: The attempts at an offset are postponed if none of them has taken less work than this.
SLOW_TRIAL_HEARTBEATS = 400


class SearchStep(NamedTuple):
    move: str
    attempt: EditAttempt


class Repair(NamedTuple):
    text: str
    trial: TrialResult
    steps: tuple[SearchStep, ...]


@dataclass
class Branch:
    """A search node: a failing text that the search expands with further edits."""

    context: FailureContext
    cost: float
    steps: tuple[SearchStep, ...] = ()
    effective_edits: frozenset[tuple[str, ...]] = frozenset()
    """The `get_edit_key` of each of `steps` that made clear progress."""
    child_count: int = 0
    trial_count: int = 0
    timeout_counts: Counter[object] = field(default_factory=Counter)
    """The number of attempts that exceeded their heartbeat limit, by `get_timeout_key`."""
    attempt_counter: list[int] = field(default_factory=lambda: [0])
    """A one-element counter of the attempts since a goal was last closed, shared with descendant
    branches.
    """

    min_heartbeats: dict[int, int] = field(default_factory=dict)
    """The least work of an attempt at each offset: that of the steps that it must run again."""

    def record_trial(self, attempt: EditAttempt, trial: TrialResult) -> None:
        self.trial_count += 1
        self.attempt_counter[0] += 1
        if trial.kind != "syntax":
            offset, spent = attempt.edits[0].start, trial.spent_heartbeats
            self.min_heartbeats[offset] = min(self.min_heartbeats.get(offset, spent), spent)

    def compute_penalty(self, attempt: EditAttempt) -> float:
        """Return the cost added to `attempt` for this branch's failures and slow trials.

        Closing a goal may not lead to a repair, so the priority bonus for it decays.
        """
        decay = min(
            int(log2(1 + self.attempt_counter[0] / STALL_ATTEMPT_COUNT)), max(-0.7 * self.cost, 0)
        )
        slowness = self.min_heartbeats.get(attempt.edits[0].start, 0) // SLOW_TRIAL_HEARTBEATS
        return decay + log2((1 + slowness) * (1 + self.timeout_counts[get_timeout_key(attempt)]))


class QueuedAttempt(NamedTuple):
    branch: Branch
    step: SearchStep
    is_isolated: bool = False
    """Whether to run the attempt in a batch of its own, because its previous batch crashed the
    worker.
    """
    penalty: float = 0
    """The part of `Branch.compute_penalty` that is already included in the queued cost."""
    is_penalized: bool = True
    """Whether `Branch.compute_penalty` applies to it."""
    cached_heartbeats: int = 0
    """The heartbeats of an earlier trial that timed out, most of which a retry need not repeat."""


def get_edit_key(text: str, step: SearchStep) -> tuple[str, ...]:
    """Return a key shared by steps that make the same replacement at different positions."""
    edit = step.attempt.edits[0]
    return step.move, text[edit.start : edit.stop], edit.new


def get_timeout_key(attempt: EditAttempt) -> object:
    """Return a key shared by attempts that run one search tactic with different lemmas."""
    edit = attempt.edits[0]
    return edit.start, "grind" in edit.new, attempt.heartbeats
