"""A greedy pass over a proof with `have` steps: it closes each failing step or drops it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.branches import Branch, Repair, SearchStep
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import (
    BULLET_KINDS,
    append_tactic,
    get_column,
    is_block_step,
    remove_steps,
)
from proofloom.repair.search.lexing import WORD
from proofloom.repair.search.moves.arithmetic import generate_arithmetic_tactics
from proofloom.repair.search.printed_goal import parse_goal
from proofloom.repair.search.progress import has_closed_goal
from proofloom.repair.search.single_attempts import list_applied_edits, run_attempt

#: Only tactics up to this cost are tried on a gap. The best-first search tries the others.
MAX_TACTIC_COST = 0.85
#: The heartbeats that the original steps after an edit may take.
FOLLOWING_HEARTBEATS = 6000


def has_intermediate_claims(context: FailureContext) -> bool:
    proof = context.text[context.analysis.value_offset or 0 :]
    return "have" in WORD.findall(mask_comments_and_literals(proof))


def close_gaps(
    evaluator: CandidateEvaluator, root: FailureContext, should_stop: Callable[[], bool]
) -> Repair | Branch:
    """Return a repair, or else the text that remains when no failing step can be dropped.

    The `have` steps that precede its error are all proved.
    """
    branch, tried_goals = Branch(root, 0), set[int]()
    while not should_stop():
        context = branch.context
        max_heartbeats = context.compute_heartbeat_limit(FOLLOWING_HEARTBEATS)
        for step in _iter_steps(context, tried_goals):
            if evaluator.budget.is_spent:
                return branch
            attempt = step.attempt
            text, trial = run_attempt(evaluator, context, attempt, max_heartbeats)
            if not trial or trial.kind == "refused":
                continue
            if trial.kind == "accepted":
                return Repair(text, trial, (*branch.steps, step))
            edits = list_applied_edits(context, attempt)
            if not attempt.must_close_goal or has_closed_goal(context, edits, trial):
                analysis = evaluator.analyze_candidate(text, max_heartbeats)
                child_context = replace(context, text=text, analysis=analysis)
                branch = Branch(child_context, 0, (*branch.steps, step))
                break
        else:
            break
    return branch


def _iter_steps(context: FailureContext, tried_goals: set[int]) -> Iterator[SearchStep]:
    """Yield the attempts that close the failing goal, and then one that drops its step."""
    if context.error_class == "syntax":
        yield from _truncate_at_syntax_error(context)
        return
    ancestors = context.error_node.iter_ancestors() if context.error_node else ()
    steps = [node for node in ancestors if node.is_tactic and is_block_step(node)]
    goal = parse_goal(context.analysis)
    if goal.target and (build_edit := _build_gap_editor(context, steps)):
        is_new_goal = context.analysis.trial.goal_hash not in tried_goals
        tried_goals.add(context.analysis.trial.goal_hash)
        prefix = "all_goals " * (context.analysis.trial.goal_count > 1)
        tactics = sorted(generate_arithmetic_tactics(goal, context.text), key=lambda item: item[1])
        for tactic, cost in tactics if is_new_goal else ():
            if cost <= MAX_TACTIC_COST and context.queries.is_tactic_available(tactic):
                edits = (build_edit(prefix + tactic),)
                yield SearchStep("close_goal", EditAttempt(0, edits, must_close_goal=True))
    for step in steps:
        siblings = step.parent.named_children if step.parent else [step]
        kinds = {sibling.kind for sibling in siblings[siblings.index(step) :]}
        # The bullets after a step are for the goals that it creates, unless it is a `have`.
        is_claim = context.get_source(step).startswith("have")
        is_droppable = step is not siblings[-1] and (is_claim or kinds.isdisjoint(BULLET_KINDS))
        edit = remove_steps(context.text, step, step)
        if edit and (is_droppable or context.error_class == "no_goals"):
            yield SearchStep("drop_step", EditAttempt(0, (edit,)))
            return


def _build_gap_editor(
    context: FailureContext, steps: list[SyntaxNode]
) -> Callable[[str], Edit] | None:
    if block := context.unsolved_block:
        return partial(append_tactic, context.text, block)
    if steps and steps[0].parent:
        return partial(Edit, steps[0].start, steps[0].parent.named_children[-1].stop)
    return None


def _truncate_at_syntax_error(context: FailureContext) -> Iterator[SearchStep]:
    """Yield an edit that deletes the line of the error and the lines that are nested in it."""
    text, offset = context.text, context.analysis.trial.error.start
    offset = len(mask_comments_and_literals(text)[: offset + 1].rstrip()) - 1
    start = offset - get_column(text, offset)
    first, *rest = text[start:].split("\n")
    indentation = " " * (len(first) - len(first.lstrip()))
    stop = start + len(first)
    for line in rest:
        if line.strip() and not line.startswith((f"{indentation} ", f"{indentation}<;>")):
            break
        stop += 1 + len(line)
    if start > (context.analysis.value_offset or 0) and first.strip() != "skip":
        edit = Edit(start + len(indentation), stop, "skip")
        yield SearchStep("drop_step", EditAttempt(0, (edit,)))
