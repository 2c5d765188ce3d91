"""The input and output types of a repair model."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from proofloom.lean_env.syntax import find_statement_end, mask_comments
from proofloom.repair.april_rows import find_error_lines, read_goal

#: The approximate number of proof characters in a `brief` prompt.
WINDOW_CHARACTERS = 160


class CandidateLemma(NamedTuple):
    """A theorem that could replace one that the proof references."""

    old: str
    new: str
    """`old` and `new` are spelled as they would appear in the proof."""
    statement: str
    chance: float


@dataclass(frozen=True)
class Problem:
    """A failing proof and Lean's diagnostic. No field is derived from the correct proof."""

    proof: str
    error: str
    line: int = 1
    col: int = 0
    goal: str = ""
    lemmas: tuple[CandidateLemma, ...] = ()
    unlocated_line: str | None = None
    """The text of the error's line, if `line` could not be determined."""

    @classmethod
    def from_example(cls, example: Mapping[str, Any]) -> "Problem":
        """Create the problem from `example`, a row of `repair_examples`."""
        proof, line_text = (
            _normalize_newlines(example["incorrect_proof"]),
            example.get("line_at_error") or "",
        )
        lines = find_error_lines(proof, example["line"], line_text)
        return cls(
            proof=proof,
            error=_normalize_newlines(example["error"]),
            line=lines[0] if lines else 1,
            col=example["col"] or 0,
            goal=_normalize_newlines(read_goal(example["state_at_error"])),
            lemmas=tuple(CandidateLemma(*lemma) for lemma in example.get("lemmas", ())),
            unlocated_line=None if lines else _normalize_newlines(line_text),
        )

    @property
    def line_at_error(self) -> str:
        if self.unlocated_line is not None:
            return self.unlocated_line
        return "".join(self.proof.split("\n")[self.line - 1 : self.line])

    @property
    def offset(self) -> int:
        """The character offset of the error in `proof`."""
        return sum(len(line) + 1 for line in self.proof.split("\n")[: self.line - 1]) + self.col

    @property
    def message(self) -> str:
        """The error, without the hints and notes after it."""
        return self.error.split("\n\nHint:")[0].split("\n\nNote:")[0]

    @property
    def target(self) -> str:
        """The target type of the first goal, on one line."""
        return " ".join(self.goal.split("\n\n")[0].partition("⊢")[2].split())

    @cached_property
    def code(self) -> str:
        """The proof, with its comments replaced by spaces."""
        return mask_comments(self.proof)

    @cached_property
    def body_start(self) -> int:
        """The offset after the statement's `:=`, or of its `where` or first arm, or else 0."""
        offset = find_statement_end(self.proof) or 0
        if self.code.startswith(":=", offset):
            return offset + len(":=")
        # An arm that starts a line includes its indentation.
        line_start = self.code.rfind("\n", 0, offset) + 1
        return line_start if self.code[line_start : offset + 1].strip() == "|" else offset

    @cached_property
    def window(self) -> str:
        """About `WINDOW_CHARACTERS` of the proof around the error, excluding the statement."""
        if len(self.proof) - self.body_start <= WINDOW_CHARACTERS:
            return self.proof[self.body_start :].strip()
        error_offset = min(max(self.offset, self.body_start), len(self.proof))
        # Unsolved goals are reported at the start of a block. Any other error follows its cause.
        lookbehind = 0 if self.error.startswith("unsolved goals") else WINDOW_CHARACTERS // 3
        start = min(error_offset - lookbehind, len(self.proof) - WINDOW_CHARACTERS)
        start = max(
            self.proof.rfind("\n", 0, max(start, 0)),
            start - WINDOW_CHARACTERS // 3,
            self.body_start,
        )
        stop = max(start + WINDOW_CHARACTERS, error_offset + WINDOW_CHARACTERS // 2)
        text = self.proof[start:stop]
        return (text if stop >= len(self.proof) else text.rsplit(" ", 1)[0]).strip()


@dataclass(frozen=True)
class Repair:
    proof: str
    explanation: str = ""
    fix: str = ""

    @classmethod
    def from_example(cls, example: Mapping[str, Any]) -> "Repair":
        """Create the repair from `example`, a row of `repair_examples`."""
        columns = ("correct_proof", "explanation", "fix_suggestion")
        return cls(*(_normalize_newlines(example[column]) for column in columns))


@dataclass(frozen=True)
class Proposal:
    reply: str | None
    tokens: int | None
    repair: Repair | None = None
    failure: str | None = None
    """The reason why `repair` is None."""
    explanation: str = ""


SAMPLE_PROBLEM = Problem(
    "theorem lean_problem (a b : Nat) : a + b = b + a := Nat.mul_comm a b",
    "Type mismatch",
    col=52,
    goal="a b : Nat\n⊢ a + b = b + a",
    lemmas=(CandidateLemma("Nat.mul_comm", "Nat.add_comm", "n + m = m + n", 0.9),),
)


def _normalize_newlines(text: str | None) -> str:
    return (text or "").replace("\r\n", "\n")
