"""Converts rows of APRIL's release to the conventions of `repair_examples`."""

from typing import Any

from proofloom.lean_env.leading_commands import strip_header
from proofloom.repair.proofs import convert_crlf_to_lf

#: APRIL's value of `state_at_error` for an error without a goal.
MISSING_GOAL = "Could not retrieve proof state."


def read_goal(state_at_error: str | None) -> str:
    """Return the goal, or an empty string if it is null or APRIL's placeholder."""
    goal = state_at_error or ""
    return "" if goal.strip() == MISSING_GOAL else goal


def find_error_lines(proof: str, line: int | None, line_at_error: str) -> list[int]:
    """Return the 1-based numbers of the lines of `proof` at which the error may be located.

    These are the lines that equal `line_at_error`, ignoring indentation. If `line` is one of them,
    or no line matches, the result is `[line]`, provided that `line` is in range.
    """
    lines, expected = proof.split("\n"), line_at_error.strip()
    matches = [
        number for number, text in enumerate(lines, 1) if expected and text.strip() == expected
    ]
    if line and 1 <= line <= len(lines) and (line in matches or not matches):
        return [line]
    return matches


def normalize_row(row: dict[str, Any]) -> dict[str, Any]:
    """Return `row` without file headers or the goal placeholder, and with `line` adjusted.

    The headers stay if the error or the repair is in them. `line` is null if it is ambiguous.
    """
    correct, incorrect = (
        convert_crlf_to_lf(row["correct_proof"]),
        convert_crlf_to_lf(row["incorrect_proof"]),
    )
    line_at_error = row["line_at_error"] or ""
    lines = find_error_lines(incorrect, row["line"], line_at_error)
    correct_body, _ = strip_header(correct)
    incorrect_body, header_line_count = strip_header(incorrect)
    is_error_in_header = any(line <= header_line_count for line in lines)
    if not is_error_in_header and correct_body.strip() not in ("", incorrect_body.strip()):
        correct, incorrect = correct_body, incorrect_body
        lines = [line - header_line_count for line in lines]
    return row | {
        "correct_proof": correct,
        "incorrect_proof": incorrect,
        "line": lines[0] if len(lines) == 1 else None,
        "line_at_error": line_at_error,
        "state_at_error": read_goal(row["state_at_error"]),
    }
