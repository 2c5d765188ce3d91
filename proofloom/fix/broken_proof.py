"""The repair state of one failing command, which is usually a broken proof."""

from collections.abc import Sequence
from dataclasses import dataclass

from proofloom.fix.consequences import InvalidCommand
from proofloom.fix.existing_sorry import list_sorries
from proofloom.fix.records import Finding, Outcome
from proofloom.fix.stubs import ALLOW_SORRY_PREFIX, build_sorry
from proofloom.lean_env.records import Proof, Span
from proofloom.lean_env.syntax import replace_comments
from proofloom.repair.search.records import RepairResult

_NO_RESULT = RepairResult(None, "")


@dataclass
class BrokenProof:
    span: Span
    """The byte range in the original file."""
    line: int
    proof: Proof
    """The declaration as Lean last elaborated it."""
    status: Outcome | None = None
    """None while the proof is pending."""
    explanation: str = ""
    repaired_text: str | None = None
    """The repaired declaration."""
    stub_text: str | None = None
    """What replaces it in the scratch copy if it is not repaired. None until it is classified."""
    reference_text: str | None = None
    """A stub whose signature a repair must have, if only broken proofs name a section variable.

    Unlike a theorem, a definition or an instance takes the variables that its body uses, and
    Lean's error recovery drops those of a broken proof.
    """
    result: RepairResult = _NO_RESULT
    """The result of the last search."""
    sorry_dependency: str | None = None
    """A declaration whose `sorry` the repair inherits, according to the final check."""
    seconds: float = 0
    is_resumed: bool = False
    is_postponed: bool = False
    """Whether its search waits until every file is migrated."""
    proposal: str | None = None
    caused_by: str | None = None
    invalid_command: InvalidCommand | None = None
    """Set if what it declares is missing or wrong, so that later errors may follow from it."""

    def mark_unrepaired(self, explanation: str, status: Outcome = Outcome.UNREPAIRED) -> None:
        self.status, self.explanation, self.repaired_text = status, explanation, None

    @property
    def was_attempted(self) -> bool:
        return self.result is not _NO_RESULT

    @property
    def rests_on(self) -> tuple[str, ...]:
        return () if self.repaired_text is None else self.result.rests_on

    @property
    def error_line(self) -> int:
        return self.line + self.proof.errors[0].line - 1

    def build_stub(self, variables: Sequence[str] = ()) -> str:
        """Return the declaration with a `sorry` that uses `variables` as its body."""
        proof = self.proof
        statement = proof.text.encode()[: proof.body.start - proof.span.start].decode()
        separator = "" if replace_comments(statement, "").rstrip().endswith(":=") else ":="
        return f"{statement}{separator} {build_sorry(variables)}"

    @property
    def replacement_text(self) -> str | None:
        """The text that replaces the declaration in the scratch copy, so that the rest compiles."""
        if self.status is None or self.repaired_text is not None:
            return self.repaired_text
        if self.stub_text is None:
            return ALLOW_SORRY_PREFIX + self.build_stub()
        return self.stub_text

    @property
    def has_explicit_sorry(self) -> bool:
        body = self.proof.text.encode()[self.proof.body.start - self.proof.span.start :]
        return bool(list_sorries(body.decode()))

    @property
    def keeps_explicit_sorry(self) -> bool:
        """Whether the original and its repair both have an explicit `sorry`."""
        return self.has_explicit_sorry and bool(list_sorries(self.repaired_text or ""))

    def to_finding(self, file: str, rests_on: tuple[str, ...], is_checked: bool) -> Finding:
        """`is_checked` is whether the final check of the file has run."""
        first_error, result = self.proof.errors[0], self.result
        is_repaired = self.repaired_text is not None
        status = self.status or Outcome.BLOCKED
        sentences = [self.explanation if self.status else "The run stopped before its repair."]
        if rests_on:
            status = Outcome.CONDITIONAL
            names = ", ".join(f"`{name}`" for name in rests_on)
            sentences += [f"It rests on {names}, which {'are' if rests_on[1:] else 'is'} unproved."]
        if is_repaired and not is_checked:
            sentences += ["The run stopped before the final check of its file."]
        goal = (result.stuck and result.stuck.goal) or first_error.goal
        return Finding(
            file,
            self.proof.name or None,
            status,
            " ".join(sentences),
            line=self.error_line,
            error=first_error.error,
            goal=goal if status is Outcome.UNREPAIRED else "",
            rests_on=rests_on,
            proof=self.repaired_text,
            seconds=self.seconds,
            original=self.proof,
            caused_by=self.caused_by,
            proposal=None if is_repaired else self.proposal or result.proposal,
            uses_automation=is_repaired and result.uses_automation,
            warnings=result.warnings if is_repaired else (),
            resumed=self.is_resumed,
        )
