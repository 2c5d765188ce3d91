"""Pairs of a failing and a correct proof, anonymised for use as model input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from proofloom.repair.anonymization import AnonymizedText, ProofAnonymizer
from proofloom.repair.edits import Edit, map_offset
from proofloom.warehouse.tables.repair import SWAP_COLUMNS


class Change(NamedTuple):
    kind: str
    line: int
    """The line of the failing proof on which `wrong` starts."""
    wrong: str
    right: str


@dataclass(frozen=True)
class FailedProof:
    correct: str
    incorrect: str
    changes: tuple[Change, ...]
    error: str
    error_class: str
    line: int
    col: int
    state: str
    swap_columns: Mapping[str, str]
    """The non-empty values of `SWAP_COLUMNS`."""

    @property
    def line_at_error(self) -> str:
        return self.incorrect.split("\n")[self.line - 1]

    def get_problem_columns(self) -> dict[str, Any]:
        """Return the columns of `repair_examples` that a repair model may see."""
        return {
            "incorrect_proof": self.incorrect,
            "line": self.line,
            "col": self.col,
            "error": self.error,
            "line_at_error": self.line_at_error,
            "state_at_error": self.state,
        }

    @property
    def signatures(self) -> dict[str, str]:
        return {
            self.swap_columns[f"{side}_name"]: self.swap_columns[f"{side}_formal"]
            for side in ("incorrect", "correct")
            if f"{side}_formal" in self.swap_columns
        }


def build_mutant_failure(anonymizer: ProofAnonymizer, row: Mapping[str, Any]) -> FailedProof:
    """Return the failure described by `row`, a row of `mutants` joined with `diagnostics`."""
    edits = [Edit(**edit) for edit in row["edits"]]
    incorrect = anonymizer.anonymize_edited(edits)
    changes = []
    for edit in edits:
        start = map_offset(edit.start, edits)
        incorrect_text = incorrect.map_range(start, start + len(edit.new))
        correct_text = anonymizer.correct_proof.map_range(edit.start, edit.stop)
        changes.append(
            Change(edit.kind, incorrect.map_position(start)[0], incorrect_text, correct_text)
        )
    return _build_failure(anonymizer, incorrect, changes, row)


def build_breakage_failure(
    anonymizer: ProofAnonymizer, row: Mapping[str, Any], repair: str | None = None
) -> FailedProof:
    """Return the failure described by `row`, a row of `real_breakages`.

    It has one change: the range of lines in which the two proofs differ. `repair` replaces the
    proof of `anonymizer` as the correct one.
    """
    correct = anonymizer.anonymize_version(repair) if repair else anonymizer.correct_proof
    incorrect = anonymizer.anonymize_version(row["incorrect_proof"])
    incorrect_lines, correct_lines = incorrect.text.split("\n"), correct.text.split("\n")
    line = 1
    while len(incorrect_lines) > 1 < len(correct_lines) and incorrect_lines[0] == correct_lines[0]:
        incorrect_lines, correct_lines, line = incorrect_lines[1:], correct_lines[1:], line + 1
    while (
        len(incorrect_lines) > 1 < len(correct_lines) and incorrect_lines[-1] == correct_lines[-1]
    ):
        incorrect_lines, correct_lines = incorrect_lines[:-1], correct_lines[:-1]
    wrong, right = ("\n".join(lines).strip() for lines in (incorrect_lines, correct_lines))
    change = Change(row.get("kind", "real"), line, wrong, right)
    return replace(_build_failure(anonymizer, incorrect, [change], row), correct=correct.text)


def _build_failure(
    anonymizer: ProofAnonymizer,
    incorrect: AnonymizedText,
    changes: list[Change],
    row: Mapping[str, Any],
) -> FailedProof:
    preceding_lines = incorrect.original.split("\n")[: row["line"] - 1]
    # A parse error's position can exceed the text's length; it is clamped to the end.
    line, col = incorrect.map_position(sum(len(text) + 1 for text in preceding_lines) + row["col"])
    return FailedProof(
        correct=anonymizer.correct_proof.text,
        incorrect=incorrect.text,
        changes=tuple(changes),
        error=anonymizer.anonymize_message(row["error"]),
        error_class=row["error_class"],
        line=line,
        col=col,
        state=anonymizer.anonymize_message(row["state_at_error"] or ""),
        swap_columns={
            column.name: anonymizer.anonymize_message(row[column.name])
            for column in SWAP_COLUMNS
            if row.get(column.name)
        },
    )
