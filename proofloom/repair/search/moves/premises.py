"""Moves that use the theorems that a premise retriever ranks highest for the failing goal."""

from functools import partial

from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    DeferredAttempts,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import append_tactic, replace_tactic
from proofloom.repair.search.moves.lemma_lists import SIMP_TACTICS, iter_lemma_lists

#: The cost at which the retriever is first called, which loads it.
RETRIEVAL_COST = 3.0


def use_premises(context: FailureContext) -> AttemptIterator:
    if context.find_premises and context.error_class != "no_goals":
        yield DeferredAttempts(RETRIEVAL_COST, partial(_generate_attempts, context))


def _generate_attempts(context: FailureContext) -> AttemptIterator:
    goal = context.analysis.diagnostic.goal if context.analysis.diagnostic else ""
    if not (names := list(context.find_premises(goal)) if goal and context.find_premises else []):
        return
    for lemma_list, blame_cost in iter_lemma_lists(context, SIMP_TACTICS):
        base_cost = RETRIEVAL_COST + blame_cost
        for name, cost in assign_rank_costs(names[:12], base_cost):
            yield build_attempt(cost, lemma_list.add_item(name))
        yield build_attempt(base_cost + 1.5, lemma_list.add_item(", ".join(names[:6])))
    if context.unsolved_block:
        build_edit = partial(append_tactic, context.text, context.unsolved_block)
    elif context.failing_tactic:
        build_edit = partial(replace_tactic, context.failing_tactic)
    else:
        return
    for name, cost in assign_rank_costs(names[:8], RETRIEVAL_COST + 1):
        yield build_attempt(cost, build_edit(f"apply {name} <;> assumption"))
        yield build_attempt(cost + 0.3, build_edit(f"simp [{name}]"))
    for count, cost in assign_rank_costs((4, 12), RETRIEVAL_COST + 1.5):
        for tactic in ("grind", "simp_all"):
            edit = build_edit(f"{tactic} [{', '.join(names[:count])}]")
            yield build_attempt(cost, edit, heartbeats=SEARCH_TACTIC_HEARTBEATS)
