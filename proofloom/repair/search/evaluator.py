"""Evaluation of candidates in Lean, subject to the search's budget and the repair invariants."""

from collections import Counter
from collections.abc import Collection, Sequence

from proofloom.lean_env.analysis import FailureAnalysis, LeanWarning, TrialResult
from proofloom.lean_env.proof_session import ProofSession, TrialRequest
from proofloom.lean_env.records import Diagnostic
from proofloom.lean_env.syntax import find_comments, mask_comments_and_literals
from proofloom.repair.search.budget import SearchBudget
from proofloom.repair.search.lexing import WORD

#: A step that fails after more heartbeats than this is treated as having timed out.
SLOW_FAILURE_HEARTBEATS = 10_000


def _count_identifiers(text: str) -> Counter[str]:
    return Counter(WORD.findall(mask_comments_and_literals(text)))


def _count_comments(text: str) -> Counter[str]:
    return Counter(text[start:stop].rstrip() for start, stop in find_comments(text))


def _is_in_interrupted_step(analysis: FailureAnalysis, offset: int) -> bool:
    """Return whether `offset` is in the tactic that timed out, but in no nested tactic."""
    if not (step := analysis.trial.failing_range):
        return True
    nodes = analysis.tree.iter_subtree() if analysis.tree else ()
    return step.start <= offset < step.stop and not any(
        node.is_tactic and step.start < node.start <= offset < node.stop for node in nodes
    )


class CandidateEvaluator:
    def __init__(
        self,
        session: ProofSession,
        text: str,
        budget: SearchBudget,
        stubs: Collection[str],
        conditional: bool,
    ) -> None:
        self.session = session
        self.checked_count = 0
        self.budget = budget
        self.failed_trials: dict[str, TrialResult] = {}
        """The trials that failed within their heartbeat limit, by text."""
        self.timeout_heartbeats: Counter[str] = Counter()
        """For each tactic's keyword, the work of the trials that timed out in it."""
        self._comment_counts = _count_comments(text)
        identifier_counts = _count_identifiers(text)
        self._max_stub_counts = {
            base_name: identifier_counts[base_name]
            for base_name in (stub.rpartition(".")[2] for stub in stubs)
        }
        if conditional or stubs:
            session.sorry_allowlist = list(identifier_counts)
        self._update_request_timeout()

    def _update_request_timeout(self, max_heartbeats: int = 0) -> None:
        self.session.timeout = self.budget.compute_request_timeout(max_heartbeats)

    def is_allowed(self, text: str) -> bool:
        """Return whether `text` retains every comment and adds no reference to a stub."""
        if self._comment_counts and self._comment_counts - _count_comments(text):
            return False
        suspect_names = [
            base_name
            for base_name, max_count in self._max_stub_counts.items()
            if max_count and text.count(base_name) > max_count
        ]
        return not suspect_names or all(
            _count_identifiers(text)[base_name] <= self._max_stub_counts[base_name]
            for base_name in suspect_names
        )

    def evaluate_candidates(
        self, requests: Sequence[TrialRequest], max_heartbeats: float
    ) -> list[TrialResult]:
        self._update_request_timeout(max((limit for _, limit in requests), default=0))
        heartbeat_budget = int(min(max_heartbeats, self.budget.remaining_heartbeats))
        trials = self.session.run_trials(requests, heartbeat_budget)
        self.budget.charge_candidates(len(trials))
        self.checked_count += len(trials)
        for (text, _), trial in zip(requests, trials, strict=False):
            if trial.kind == "timeout":
                if keyword := WORD.match(text, trial.error.start):
                    self.timeout_heartbeats[keyword[0]] += trial.spent_heartbeats
            elif trial.kind != "accepted":
                self.failed_trials[text] = trial
        return trials

    def analyze_candidate(self, text: str, max_heartbeats: int = 0) -> FailureAnalysis:
        self._update_request_timeout()
        return self.session.analyze_failure(TrialRequest(text, max_heartbeats))

    def reproduce_failure(self, text: str, error: Diagnostic | None) -> FailureAnalysis:
        """Analyze `text` outside the budget.

        If Lean has already found `error` in it, and the failing step is slow, that step is cut
        short here and in every later query.
        """
        self.session.timeout = None
        max_heartbeats = SLOW_FAILURE_HEARTBEATS if error else 0
        analysis = self.session.analyze_failure(TrialRequest(text, max_heartbeats))
        if error and analysis.trial.kind == "timeout":
            lines = text.split("\n")
            offset = sum(len(line) + 1 for line in lines[: error.line - 1]) + error.column
            if (
                _is_in_interrupted_step(analysis, offset)
                or "(deterministic) timeout" in error.error
            ):
                self.session.default_heartbeats = 2 * SLOW_FAILURE_HEARTBEATS
            else:
                analysis = self.session.analyze_failure(TrialRequest(text))
        self.budget.restart()
        self._update_request_timeout()
        return analysis

    def list_warnings(self, text: str) -> list[LeanWarning]:
        """Return the warnings on the accepted `text`, even if the budget is used up."""
        self.session.timeout = None
        return [item for item in self.session.list_warnings(text) if "sorry" not in item.message]

    def evaluate_cleanups(self, requests: Sequence[TrialRequest]) -> list[TrialResult]:
        """Evaluate small edits of an accepted text, even if the budget is used up."""
        self.session.timeout = None
        return self.session.run_trials(requests, SLOW_FAILURE_HEARTBEATS)
