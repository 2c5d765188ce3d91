"""The text of an edit attempt, and its trial outside the queue of the best-first search."""

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.analysis import TrialResult
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import preserve_comments


def list_applied_edits(context: FailureContext, attempt: EditAttempt) -> list[Edit]:
    """Return the sorted edits of `attempt`, with those that reinsert the comments it deletes."""
    value_start = context.analysis.value_offset or 0
    return sorted(preserve_comments(context.text, attempt.edits, value_start))


def apply_attempt(context: FailureContext, attempt: EditAttempt) -> str | None:
    """Return the edited text with all its comments, or None if an edit is outside the proof."""
    start, stop = context.analysis.editable_range or (0, 0)
    value_start = context.analysis.value_offset or 0
    if min(attempt.edits).start < value_start or any(
        context.text[edit.start : start].strip() or context.text[stop : edit.stop].strip()
        for edit in attempt.edits
    ):
        return None
    return apply_edits(context.text, list_applied_edits(context, attempt))


def run_attempt(
    evaluator: CandidateEvaluator,
    context: FailureContext,
    attempt: EditAttempt,
    max_heartbeats: int,
) -> tuple[str, TrialResult | None]:
    """Return the text of `attempt`, and its trial unless it is disallowed or crashes Lean."""
    text = apply_attempt(context, attempt)
    if not text or not evaluator.is_allowed(text) or evaluator.budget.is_past_deadline:
        return context.text, None
    if trial := evaluator.failed_trials.get(text):
        return text, trial
    try:
        return text, evaluator.evaluate_candidates([TrialRequest(text, max_heartbeats)], 0)[0]
    except LeanRequestError:
        return text, None
