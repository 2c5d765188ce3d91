"""Memoised queries from repair moves to Lean: goals, lemma matches and similar constants."""

from collections.abc import Sequence
from functools import cache

from proofloom.lean_env.analysis import Constant, FailureAnalysis, LemmaMatch, TrialResult
from proofloom.lean_env.proof_session import ProofSession, TrialRequest
from proofloom.repair.edits import Edit, apply_edits

#: A tactic that always fails, which makes Lean report the goal at its position.
STOP_TACTIC = "fail"
MAX_SIMILAR_CONSTANTS = 150
#: Tactics that only some libraries define.
LIBRARY_TACTICS = (
    "aesop", "field_simp", "gcongr", "linarith", "nlinarith", "norm_num", "positivity",
    "push_neg", "ring", "ring_nf", "tauto", "interval_cases", "by_contra!",
)  # fmt: skip


class LeanQueryCache:
    def __init__(self, session: ProofSession, statement: str) -> None:
        self._session = session
        # A command such as `mutual` has no single statement.
        self._statement = statement or "example : True "
        self._cached_analyze = cache(session.analyze_failure)
        self._run_trial = cache(lambda request: session.run_trials([request])[0])
        self._lemma_matches: dict[tuple[object, ...], list[LemmaMatch]] = {}
        self._cached_similar = cache(session.find_similar_constants)
        self._available_tactics: set[str] | None = None
        self.prepared_goals: set[int] = set()
        """The hashes of the arithmetic goals for which attempts have been generated."""

    def analyze_goal(
        self, text: str, stop_edit: Edit, max_heartbeats: int = 0
    ) -> FailureAnalysis | None:
        """Return the goal at the `STOP_TACTIC` in `stop_edit`, or None if Lean reaches none."""
        analysis = self._cached_analyze(
            TrialRequest(apply_edits(text, [stop_edit]), max_heartbeats)
        )
        return analysis if _has_reached_stop(analysis.trial, stop_edit) else None

    def has_passed_stop(self, text: str, stop_edit: Edit, max_heartbeats: int) -> bool:
        """Return whether every step of `stop_edit` before its `STOP_TACTIC` succeeds."""
        request = TrialRequest(apply_edits(text, [stop_edit]), max_heartbeats)
        error = self._cached_analyze(request).trial.error
        return (
            not stop_edit.start <= error.start < stop_edit.start + stop_edit.new.rfind(STOP_TACTIC)
        )

    def find_lemma_matches(
        self, text: str, stop_edit: Edit | None, hypotheses: Sequence[str] = ()
    ) -> list[LemmaMatch]:
        """Return the lemmas that unify with the goal at `stop_edit`, or else at the first error."""
        request = TrialRequest(apply_edits(text, [stop_edit] if stop_edit else []))
        trial = self._run_trial(request)
        if stop_edit and not _has_reached_stop(trial, stop_edit):
            return []
        # Matching costs far more than a trial, and different branches often reach the same goal.
        key = trial.goal_hash or request, *hypotheses
        if key not in self._lemma_matches:
            _, matches = self._session.find_lemma_matches(request, hypotheses)
            self._lemma_matches[key] = [match for match in matches if not match.lemma.deprecated]
        return self._lemma_matches[key]

    def find_similar_constants(self, name: str, namespaces: Sequence[str]) -> list[Constant]:
        return self._cached_similar(name, tuple(sorted(namespaces)), MAX_SIMILAR_CONSTANTS)

    def is_tactic_available(self, tactic: str) -> bool:
        """Return whether the file's imports define every library tactic that occurs in `tactic`."""
        required_tactics = set(tactic.replace(";", " ").split()).intersection(LIBRARY_TACTICS)
        if required_tactics and self._available_tactics is None:
            requests = [
                TrialRequest(f"{self._statement}:= by\n  {STOP_TACTIC}\n  {name}")
                for name in LIBRARY_TACTICS
            ]
            trials = zip(LIBRARY_TACTICS, self._session.run_trials(requests), strict=False)
            self._available_tactics = {name for name, trial in trials if trial.kind != "syntax"}
        return required_tactics <= (self._available_tactics or set())


def _has_reached_stop(trial: TrialResult, stop_edit: Edit) -> bool:
    return trial.goal_count > 0 and trial.error.start == stop_edit.start + stop_edit.new.rfind(
        STOP_TACTIC
    )
