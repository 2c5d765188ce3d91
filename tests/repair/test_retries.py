from types import SimpleNamespace

import pytest

from proofloom.lean_env.analysis import FailureAnalysis, Range, TrialResult
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import EditAttempt
from proofloom.repair.search.branches import Branch, QueuedAttempt, SearchStep
from proofloom.repair.search.budget import SearchBudget
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.retries import RetryPolicy

TEXT, EDITS = "old; costly; last", (Edit(0, 3, "new"),)
COSTLY_STEP = Range(5, 11)


@pytest.mark.parametrize(("seconds", "is_penalized"), [(60, False), (10, True)])
def test_costly_original_step_is_refunded_once_and_retried_if_affordable(seconds, is_penalized):
    budget = SearchBudget(SimpleNamespace(spent_heartbeats=0, cpu_seconds=0), seconds)
    root = FailureContext(TEXT, FailureAnalysis(TrialResult("unknown")), None, "t", "Module")
    policy = RetryPolicy(budget, root)
    queued = QueuedAttempt(Branch(root, 0), SearchStep("move", EditAttempt(0, EDITS)))
    trial = TrialResult("timeout", 1000, 1000, COSTLY_STEP, COSTLY_STEP)

    first = policy.handle_failure(queued, TEXT, EDITS, trial)
    second = policy.handle_failure(first.attempt, TEXT, EDITS, trial)

    assert (first.is_immediate, second.is_immediate) == (True, False)
    assert budget.spent_heartbeats == -1000
    assert second.attempt.step.attempt.heartbeats == 64_000
    assert second.attempt.is_penalized == is_penalized
