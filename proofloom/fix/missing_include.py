"""Find the section variables that a theorem's proof needs and its statement does not include."""

from collections.abc import Sequence
from contextlib import suppress

from proofloom.lean_env.process import WorkerTerminatedError
from proofloom.lean_env.proof_session import ProofSession, TrialRequest
from proofloom.lean_env.source import normalize_newlines

MAX_HEARTBEATS = 20_000


def find_missing_include(session: ProofSession, text: str, variables: Sequence[str]) -> str | None:
    """Return the smallest `include … in` line after which the theorem `text` compiles, or None."""

    def build_line(names: Sequence[str]) -> str:
        return f"include {' '.join(names)} in\n"

    def check_names(names: Sequence[str]) -> bool:
        request = TrialRequest(build_line(names) + normalize_newlines(text), MAX_HEARTBEATS)
        [trial] = session.run_trials([request])
        # The verdict compares statements only if the text has no error.
        return trial.kind == "refused" and trial.reason.startswith("its statement")

    with suppress(WorkerTerminatedError):
        if check_names(needed := list(variables)):
            for variable in variables:
                remaining = [name for name in needed if name != variable]
                if remaining and check_names(remaining):
                    needed = remaining
            return build_line(needed)
    return None
