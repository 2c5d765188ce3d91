"""Have Lean confirm claims about constants, such as that two of them are definitionally equal."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

from proofloom.bump.imports import list_imports
from proofloom.fix.compiler import CompileText

#: Lean stops after 100 errors, and a false claim can cause two.
MAX_BATCH_SIZE = 45
_IMPORT_LINES = re.compile(r"\A(?:import .*\n)+")
#: `simp` can spend a minute on a false claim, whereas a true one is quick to confirm.
HEARTBEAT_OPTION = "set_option maxHeartbeats 15000"
_OPTIONS = ("set_option autoImplicit false", "set_option warningAsError false", HEARTBEAT_OPTION)
_Result = TypeVar("_Result")


def claim_exists(name: str) -> str:
    return f"#check @{name}"


def claim_is_identifier(word: str) -> str:
    """Claim that `word` is no keyword. Like `claim_exists`, it depends on the file's imports."""
    return claim_exists(f"fun («{word}» : Nat) => ({word})")


def claim_is_proof(name: str) -> str:
    return f"noncomputable example (f : ∀ {{p : Prop}}, p → Nat) := f @{name}"


def claim_equal(name: str, term: str) -> str:
    return f"example : @{name} = {term} := rfl"


def claim_inverts_coercion(type_name: str, function: str) -> str:
    """Claim that `function` recovers each value of `type_name` from its coercion."""
    return f"example (x : {type_name}) : {function} x = x := by first | rfl | (simp; done)"


def claim_inverts_function(inverse: str, function: str) -> str:
    return f"example (x) : {inverse} ({function} x) = x := by first | rfl | (simp; done)"


class ClaimChecker:
    """Checks claims in batches, because each run of Lean must load the imports.

    A claim of several lines may import modules and declare constants, so it is checked alone.
    """

    def __init__(self, compile_text: CompileText, shared: set[str] | None = None) -> None:
        """`shared` holds the confirmed claims that do not depend on a file's imports."""
        self._compile_text = compile_text
        self._shared = set() if shared is None else shared
        self._results: dict[str, bool] = {}
        self._pending: dict[str, None] = {}

    def is_confirmed(self, claim: str) -> bool:
        """Return whether Lean accepted the command `claim`. Queue it if it is unchecked."""
        if claim in self._shared:
            return True
        if claim not in self._results:
            self._pending[claim] = None
        return self._results.get(claim, False)

    def is_refuted(self, claim: str) -> bool:
        """Return whether Lean has checked `claim` and rejected it."""
        return self._results.get(claim) is False

    def check_pending(self, imports: Sequence[str]) -> bool:
        """Check the queued claims with `imports`, and return whether there were any."""
        pending, self._pending = list(self._pending), {}
        claims = [claim for claim in pending if "\n" not in claim]
        for start in range(0, len(claims), MAX_BATCH_SIZE):
            self._check_batch(imports, claims[start : start + MAX_BATCH_SIZE])
        for claim in pending:
            if "\n" in claim:
                self._check_batch([*imports, *list_imports(claim)], [claim])
        return bool(pending)

    def compute_with_checks(
        self, compute: Callable[[], _Result], imports: Sequence[str]
    ) -> _Result:
        """Return the result of `compute`, once each claim that it makes is checked."""
        result = compute()
        while self.check_pending(imports):
            result = compute()
        return result

    def _check_batch(self, imports: Sequence[str], claims: Sequence[str]) -> None:
        header = "\n".join([*(f"import {module}" for module in imports), *_OPTIONS])
        texts = [header, *(_IMPORT_LINES.sub("", claim) for claim in claims)]
        starts = list(accumulate((text.count("\n") + 1 for text in texts), initial=1))[1:]
        # The last line fails on purpose. Its error shows that Lean reached the end.
        diagnostics = self._compile_text("\n".join([*texts, "#check (() : Nat)"]))
        error_lines = {d.line for d in diagnostics if d.is_error}
        for claim, (start, stop) in zip(claims, pairwise(starts), strict=True):
            has_error = not error_lines.isdisjoint(range(start, stop))
            self._results[claim] = starts[-1] in error_lines and not has_error
            if self._results[claim] and not claim.startswith(claim_exists("")):
                self._shared.add(claim)

    def clear_results(self) -> None:
        self._results.clear()
