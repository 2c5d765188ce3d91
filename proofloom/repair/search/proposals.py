"""Evaluation of model-proposed repairs. Failing proposals become branches of the search."""

import re
from time import monotonic

from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.lean_env.source import normalize_newlines
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.best_first import BestFirstSearch
from proofloom.repair.search.branches import Repair, SearchStep
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.layout import preserve_comments
from proofloom.repair.search.lexing import TOKEN
from proofloom.repair.search.records import Proposer

_SUGGESTION_TACTIC = re.compile(r"\b(?:exact|apply|simp|simp_all|grind|rw|try|aesop)\?")


def _splice_proposal(original: str, value_start: int, proposal: str) -> str | None:
    """Return `original` with the proof of `proposal`, retaining its statement and comments.

    Return None if the statement's end is not found in `proposal`, or if it has a suggestion tactic.
    """
    proposal = normalize_newlines(proposal).strip()
    statement_suffix = [
        token[0] for token in TOKEN.finditer(mask_comments_and_literals(original), 0, value_start)
    ][-6:]
    pattern = r"\s*".join(map(re.escape, statement_suffix)) + r"\s*(?=:=|\||where\b)"
    if not (
        match := re.search(pattern, mask_comments_and_literals(proposal))
    ) or _SUGGESTION_TACTIC.search(mask_comments_and_literals(proposal)):
        return None
    edit = Edit(value_start, len(original), proposal[match.end() :])
    return apply_edits(original, preserve_comments(original, [edit], value_start))


def run_proposer(
    evaluator: CandidateEvaluator, search: BestFirstSearch, proposer: Proposer
) -> Repair | None:
    """Call `proposer` up to `max_rounds` times; return the first accepted proposal, or None."""
    context = search.best_branch.context
    text, diagnostic = context.text, context.analysis.diagnostic
    step = SearchStep(proposer.name, EditAttempt(0, (), f"The repair comes from {proposer.name}."))
    # Only whole proofs are replaced: a model must not change the value of a definition.
    if (
        value_start := context.analysis.value_offset
    ) is None or context.analysis.editable_range != (
        value_start,
        len(text),
    ):
        return None
    for _ in range(proposer.max_rounds):
        if not diagnostic or evaluator.budget.is_spent:
            break
        start_time = monotonic()
        proposals = list(proposer.propose(text, diagnostic, evaluator.budget.remaining_seconds))
        evaluator.budget.charge_seconds(monotonic() - start_time)
        for proposal in proposals:
            candidate = _splice_proposal(context.text, value_start, proposal)
            if not candidate or not evaluator.is_allowed(candidate):
                continue
            try:
                (trial,) = evaluator.evaluate_candidates([TrialRequest(candidate)], 0)
                if trial.kind == "accepted":
                    return Repair(candidate, trial, (step,))
                analysis = evaluator.analyze_candidate(candidate)
            except WorkerTerminatedError:
                continue
            if analysis.diagnostic:
                text, diagnostic = candidate, analysis.diagnostic
                search.add_external_branch(candidate, analysis, (step,), bonus=4)
    return None
