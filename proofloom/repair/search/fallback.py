"""The fallback: the whole proof replaced by one automation tactic."""

from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.branches import Repair, SearchStep
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.moves.closing import build_whole_proof_editor
from proofloom.repair.search.single_attempts import run_attempt

#: Cheapest first.
FALLBACK_TACTICS = ("omega", "norm_num", "linarith", "simp_all", "grind", "nlinarith")


def find_fallback(
    evaluator: CandidateEvaluator, root: FailureContext, max_heartbeats: int
) -> Repair | None:
    """Return the repair by the first of `FALLBACK_TACTICS` to succeed within `max_heartbeats`.

    They run even if the budget is spent, which one runaway candidate can cause.
    """
    if not (build_edit := build_whole_proof_editor(root)):
        return None
    for tactic in filter(root.queries.is_tactic_available, FALLBACK_TACTICS):
        attempt = EditAttempt(0, (build_edit(tactic),))
        text, trial = run_attempt(evaluator, root, attempt, max_heartbeats)
        if trial and trial.kind == "accepted":
            return Repair(text, trial, (SearchStep("whole_proof", attempt),))
    return None
