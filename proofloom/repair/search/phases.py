"""The phases of the search for a first repair, and the share of the budget that each gets."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.repair.search.best_first import BestFirstSearch
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.fallback import find_fallback
from proofloom.repair.search.gaps import close_gaps, has_intermediate_claims
from proofloom.repair.search.moves.closing import prove_arithmetic_statement, replace_whole_proof
from proofloom.repair.search.proposals import run_proposer
from proofloom.repair.search.records import Proposer

#: The cheapest edits precede the fallback, for this fraction of the budget or this many heartbeats.
FRACTION_BEFORE_FALLBACK, HEARTBEATS_BEFORE_FALLBACK = 0.05, 4000
#: The heartbeat limit of each fallback tactic: a fraction of the budget, up to a maximum.
FALLBACK_FRACTION, MAX_FALLBACK_HEARTBEATS = 0.2, 20_000
#: The fraction of the budget for closing or dropping each failing step.
GAP_FRACTION = 0.35
#: The number of candidates that are checked before the search tests the statement for a
#: counterexample, unless they take `FRACTION_BEFORE_PROPOSERS` of the budget.
CANDIDATES_BEFORE_COUNTEREXAMPLE = 150
#: Proposers are called after this fraction of the budget, or this many candidates, whichever is
#: first.
FRACTION_BEFORE_PROPOSERS, CANDIDATES_BEFORE_PROPOSERS = 0.25, 600
#: Branches that make progress can fill the queue. After this fraction of the budget, new proofs of
#: the statement get this priority bonus.
FRACTION_BEFORE_NEW_PROOF, NEW_PROOF_BONUS = 0.55, 8.5


class FalseStatementError(Exception):
    """The statement has a counterexample, so it has no repair."""


def find_first_repair(
    evaluator: CandidateEvaluator,
    search: BestFirstSearch,
    root: FailureContext,
    proposers: Sequence[Proposer],
) -> Repair | None:
    """Return a repair of `root`, or None if the budget or the moves run out."""
    budget = evaluator.budget
    should_stop = _create_stop_condition(
        evaluator, FRACTION_BEFORE_FALLBACK, HEARTBEATS_BEFORE_FALLBACK
    )
    if repair := search.find_next_repair(should_stop):
        return repair
    max_heartbeats = min(budget.total_heartbeats * FALLBACK_FRACTION, MAX_FALLBACK_HEARTBEATS)
    fallback = find_fallback(evaluator, root, math.ceil(max_heartbeats))
    # Closing the gaps keeps more of the proof than the fallback does.
    if repair := _close_or_queue_gaps(evaluator, search, root) or fallback:
        return repair
    search.add_move(root, "whole_proof", prove_arithmetic_statement, bonus=0.5)
    is_share_spent = _create_stop_condition(evaluator, FRACTION_BEFORE_PROPOSERS)
    if repair := search.find_next_repair(
        lambda: is_share_spent() or evaluator.checked_count >= CANDIDATES_BEFORE_COUNTEREXAMPLE
    ):
        return repair
    _refute_statement(evaluator)
    if proposers:
        repair = search.find_next_repair(
            lambda: is_share_spent() or evaluator.checked_count >= CANDIDATES_BEFORE_PROPOSERS
        )
        for proposer in proposers:
            repair = repair or run_proposer(evaluator, search, proposer)
    limit = FRACTION_BEFORE_NEW_PROOF * budget.total_heartbeats
    repair = repair or search.find_next_repair(
        lambda: budget.is_spent or budget.spent_heartbeats >= limit
    )
    if not repair:
        search.add_move(root, "whole_proof", replace_whole_proof, bonus=NEW_PROOF_BONUS)
    return repair or search.find_next_repair(lambda: budget.is_spent)


def _close_or_queue_gaps(
    evaluator: CandidateEvaluator, search: BestFirstSearch, root: FailureContext
) -> Repair | None:
    """Return the repair that `close_gaps` finds, or else add what it leaves to `search`."""
    if has_intermediate_claims(root):
        with suppress(LeanRequestError):
            result = close_gaps(evaluator, root, _create_stop_condition(evaluator, GAP_FRACTION))
            if isinstance(result, Repair):
                return result
            if result.steps:
                context = result.context
                search.add_external_branch(context.text, context.analysis, result.steps, bonus=2.5)
    return None


def _refute_statement(evaluator: CandidateEvaluator) -> None:
    """Raise `FalseStatementError` if the statement is false at small values."""
    with suppress(WorkerTerminatedError):
        if (
            not evaluator.budget.is_spent
            and (values := evaluator.session.find_counterexample()) is not None
        ):
            assignment = f" for {', '.join(f'`{value}`' for value in values)}" if values else ""
            raise FalseStatementError(f"The statement is false{assignment}.")


def _create_stop_condition(
    evaluator: CandidateEvaluator, fraction: float, max_heartbeats: float = math.inf
) -> Callable[[], bool]:
    """Return a test of whether `fraction` of the budget, or `max_heartbeats`, is spent from now."""
    budget = evaluator.budget
    limit = budget.spent_heartbeats + min(fraction * budget.total_heartbeats, max_heartbeats)
    return lambda: budget.is_spent or budget.spent_heartbeats >= limit
