"""The retry of an attempt that timed out, and the refund for running a proof's own steps."""

from collections.abc import Sequence
from typing import NamedTuple

from proofloom.lean_env.analysis import TrialResult
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import SEARCH_TACTIC_HEARTBEATS
from proofloom.repair.search.branches import QueuedAttempt, SearchStep, get_timeout_key
from proofloom.repair.search.budget import SearchBudget
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.progress import is_in_new_text

#: A retry has this multiple of the attempt's heartbeats.
RETRY_FACTOR = 8
#: An attempt that keeps timing out in one original step is retried up to this many heartbeats.
MAX_ORIGINAL_STEP_HEARTBEATS = 100_000


class Retry(NamedTuple):
    added_cost: float
    """The cost of waiting in the queue, which an immediate retry bypasses."""
    attempt: QueuedAttempt
    is_immediate: bool


class RetryPolicy:
    def __init__(self, budget: SearchBudget, root: FailureContext) -> None:
        self._budget = budget
        self._unreached_length = len(root.text) - root.analysis.trial.reached_offset

    def handle_failure(
        self, queued: QueuedAttempt, text: str, edits: Sequence[Edit], trial: TrialResult
    ) -> Retry | None:
        """Record the `trial` of `queued`, whose `edits` gave `text`, and return any retry."""
        offset = trial.error.start
        is_after_edit = offset >= edits[0].start and not is_in_new_text(offset, edits)
        unreached_length = len(text) - offset
        is_furthest = is_after_edit and self._refund_if_furthest(trial, unreached_length)
        if trial.kind != "timeout":
            return None
        branch, (move, attempt), *_ = queued
        branch.timeout_counts[get_timeout_key(attempt)] += not is_after_edit
        max_heartbeats = MAX_ORIGINAL_STEP_HEARTBEATS if is_after_edit else SEARCH_TACTIC_HEARTBEATS
        if attempt.heartbeats > max_heartbeats and not is_furthest:
            return None
        heartbeats = RETRY_FACTOR * attempt.heartbeats
        # The penalty for slow trials would postpone the only way past a costly original step.
        is_in_costly_step = (
            queued.cached_heartbeats > 0
            and unreached_length == self._unreached_length
            and 2 * heartbeats <= self._budget.remaining_heartbeats
        )
        retry = QueuedAttempt(
            branch,
            SearchStep(move, attempt._replace(heartbeats=heartbeats)),
            is_penalized=not is_in_costly_step,
            cached_heartbeats=trial.heartbeats * is_after_edit,
        )
        return Retry(1 if is_after_edit else 2.5, retry, is_furthest)

    def _refund_if_furthest(self, trial: TrialResult, unreached_length: int) -> bool:
        """Refund `trial` and return True if it stops in a later original step than all before it.

        Any repair has to run those steps once, however costly they are.
        """
        is_in_step = trial.failing_range is not None and trial.kind != "unsolved"
        if not is_in_step or unreached_length >= self._unreached_length:
            return False
        self._unreached_length = unreached_length
        self._budget.refund_heartbeats(trial.spent_heartbeats)
        return True
