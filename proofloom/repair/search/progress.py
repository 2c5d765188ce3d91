"""The search heuristic: how much progress a failing edit has made past the previous error."""

from collections.abc import Sequence

from proofloom.lean_env.analysis import SyntaxNode, TrialResult
from proofloom.repair.edits import Edit
from proofloom.repair.search.failure_context import FailureContext, is_goal_scope

#: The priority bonus for closing a goal: other proofs of the same goal are then of little value.
CLOSED_GOAL_COST = -3.0
#: Added to the cost of deleting an unknown name, if that does not complete the proof.
DELETED_NAME_COST = 2.2


def _shift_offset(offset: int, edits: Sequence[Edit]) -> int:
    """Return the position of `offset` after `edits`.

    An offset in or at an edit maps to the edit's end.
    """
    shift = 0
    for edit in edits:
        if edit.start <= offset:
            shift += len(edit.new) - (min(edit.stop, offset) - edit.start)
    return offset + shift


def is_in_new_text(offset: int, edits: Sequence[Edit]) -> bool:
    """Return whether `offset`, a position after `edits`, is in text that one of them inserted."""
    stops = (
        (_shift_offset(edit.stop, edits[: index + 1]), edit) for index, edit in enumerate(edits)
    )
    return any(stop - len(edit.new) <= offset < stop for stop, edit in stops)


def _has_failed_in_new_tactic(edits: Sequence[Edit], trial: TrialResult) -> bool:
    failing_range = trial.failing_range if trial.kind == "error" else None
    return failing_range is not None and is_in_new_text(failing_range.start, edits)


def _find_enclosing_scope(context: FailureContext, edits: Sequence[Edit]) -> SyntaxNode | None:
    """Return the innermost goal scope that contains both the error and `edits`."""
    ancestors = context.error_node.iter_ancestors() if context.error_node else ()
    last_edit_start = max(edit.start for edit in edits)
    scopes = (
        node
        for node in ancestors
        if is_goal_scope(node) and len(context.text[edits[0].start : node.start].lstrip()) <= 8
    )
    # An edit that appends to a block starts at the block's end, or after its trailing comment.
    return next(
        (node for node in scopes if "\n" not in context.text[node.stop : last_edit_start]), None
    )


def has_closed_goal(context: FailureContext, edits: Sequence[Edit], trial: TrialResult) -> bool:
    if not (scope := _find_enclosing_scope(context, edits)):
        return False
    if any(
        not edit.new and edit.start <= scope.start and scope.stop <= edit.stop for edit in edits
    ):
        return False
    start = min(scope.start, edits[0].start)
    stop = _shift_offset(max(scope.stop, edits[-1].stop), edits)
    if trial.kind == "unsolved" and trial.failing_range:
        return trial.failing_range.start < start or trial.failing_range.start >= stop
    is_error_outside = trial.error.start >= stop or trial.error.stop <= start
    is_failure_inside = (
        trial.failing_range is not None and start <= trial.failing_range.start < stop
    )
    is_match_arm_error = trial.failing_range is None and scope.kind == "matchAlt"
    return (
        is_error_outside
        and not is_failure_inside
        and trial.error.start >= (context.analysis.value_offset or 0)
        and (trial.error.start >= stop or trial.failing_range is not None or is_match_arm_error)
    )


def _count_passed_steps(context: FailureContext, edits: Sequence[Edit], trial: TrialResult) -> int:
    """Return the number of unedited tactics and rewrite rules that succeed only after `edits`."""
    return sum(
        (node.is_tactic or node.kind == "rwRule")
        and node.stop > context.analysis.trial.reached_offset
        and _shift_offset(node.stop, edits) <= trial.reached_offset
        and not any(edit.start < node.stop and node.start < edit.stop for edit in edits)
        and not any(node.start < edit.start == edit.stop <= node.stop for edit in edits)
        for node in context.nodes
    )


def _removes_effective_tactic(context: FailureContext, edits: Sequence[Edit]) -> bool:
    """Return whether `edits` delete a tactic, unless the error is `no_goals` or `no_progress`."""
    deletions = [edit for edit in edits if not edit.new]
    return context.error_class not in ("no_goals", "no_progress") and any(
        node.is_tactic and deletion.start <= node.start and node.stop <= deletion.stop
        for deletion in deletions
        for node in context.nodes
    )


def _is_invalid_rewrite_rule(context: FailureContext) -> bool:
    return bool(
        context.invalid_node
        and context.invalid_node.parent
        and context.invalid_node.parent.kind == "rwRule"
    )


def compute_branch_cost(
    context: FailureContext, edits: Sequence[Edit], cost: float, trial: TrialResult
) -> float | None:
    """Return the cost of the branch for the edited text, relative to its parent `context`.

    `cost` is the attempt's cost, and `trial` its result. Return None if `edits` made no progress.
    """
    previous = context.analysis.trial
    edits_stop = _shift_offset(edits[-1].stop, edits)
    if trial.kind in ("refused", "timeout"):
        return None
    if previous.kind == "syntax":
        if trial.kind != "syntax":
            return cost - 2
        has_advanced = trial.reached_offset > _shift_offset(previous.reached_offset, edits) + 1
        return cost - 1 if has_advanced else cost + 1.5 if len(edits) > 1 else None
    if trial.kind == "syntax" or trial.error.stop <= (context.analysis.value_offset or 0):
        return None
    if has_closed_goal(context, edits, trial):
        return CLOSED_GOAL_COST + 0.2 * cost
    if trial.kind == "error" and trial.failing_range and not trial.goal_count:
        return 0.3 * cost - 1
    passed_count = _count_passed_steps(context, edits, trial)
    if _removes_effective_tactic(context, edits) and trial.kind != "unsolved":
        # Steps written for a different goal often succeed at first, so this is weak evidence.
        return (
            0.4 * cost + max(2.5 - passed_count, 0.5)
            if passed_count or context.is_malformed
            else None
        )
    if context.is_malformed:
        is_error_outside_edit = not is_in_new_text(trial.error.start, edits)
        is_same_error = (
            trial.error.start == _shift_offset(previous.error.start, edits)
            and trial.kind == previous.kind
        )
        if (is_same_error and is_error_outside_edit and any(edit.new for edit in edits)) or (
            trial.kind == "unknown" and not is_error_outside_edit
        ):
            return None
        # Replacing an unknown rewrite rule by one that does not match is no progress.
        is_unmatched_rule = (
            trial.kind == "error"
            and trial.goal_hash == previous.goal_hash
            and _is_invalid_rewrite_rule(context)
            and not passed_count
        )
        if context.has_name_error and _has_failed_in_new_tactic(edits, trial):
            return None
        # Later steps often succeed for a while without a lemma that has only been renamed.
        if (context.invalid_node or context.has_name_error) and not any(edit.new for edit in edits):
            passed_count, cost = min(passed_count, 1), cost + DELETED_NAME_COST
        return (
            0.5 * cost
            + 1.2 * (not is_error_outside_edit)
            + 1.3 * is_unmatched_rule
            - min(passed_count, 3) * 0.6
        )
    if passed_count:
        return max(2 - passed_count, -1) + 0.2 * cost
    if trial.reached_offset < edits_stop:
        return None
    if trial.kind == previous.kind == "unsolved":
        has_fewer_goals, has_smaller_goals = (
            trial.goal_count < previous.goal_count,
            trial.goal_size < previous.goal_size,
        )
        return 0.3 * cost + (0 if has_fewer_goals else 2 if has_smaller_goals else 4)
    if trial.reached_offset >= max(_shift_offset(previous.reached_offset, edits), edits_stop):
        is_past_error = (
            trial.reached_offset > _shift_offset(previous.error.stop, edits)
            or trial.kind == "unsolved"
        )
        is_error_edited = any(
            edit.start <= previous.error.stop and previous.error.start < edit.stop for edit in edits
        )
        return 0.3 * cost + (
            2.2
            if is_past_error or is_error_edited
            else 3
            if trial.goal_size < previous.goal_size
            else 4.5
        )
    return None
