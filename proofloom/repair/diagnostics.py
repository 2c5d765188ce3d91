"""Classification of Lean errors, and their conversion to table columns."""

import re
from typing import Any

from proofloom.lean_env.records import Diagnostic

#: An error's class is the key of the first pattern that matches its first line.
ERROR_CLASS_PATTERNS = {
    "syntax": r"^(unexpected (token|end|identifier)|expected ('|token|term)|unknown tactic)",
    "unknown_name": r"^unknown (identifier|constant)",
    "invalid_field": r"^invalid (field|dotted identifier|projection)",
    "type_mismatch": r"^(application )?type mismatch",
    "function_expected": r"^function expected",
    "unsolved_goals": r"^unsolved goals",
    "no_goals": r"^no goals",
    "no_progress": r"made no progress",
    "rewrite_failed": r"^(tactic .(rewrite|rw). fail|invalid (rewrite|.[▸←])|failed to rewrite)",
    "apply_failed": r"^tactic .apply. failed",
    "bad_pattern": r"^(invalid .⟨|insufficient number of fields|too many variable|invalid alt)",
    "bad_argument": r"^(invalid (argument|target)|too many arg)",
    "missing_instance": r"^(failed to synthesize|typeclass instance)",
    "not_inferred": r"^(don't know how to synthesize|failed to infer)",
    "termination": r"^(fail(ed)? to (show|prove) termination|well-founded|structural rec)",
    "recursion_depth": r"maximum recursion depth",
    "tactic_failed": r"failed|^omega could not|^expected type must not contain|^tactic ",
}
_PATTERNS = {
    name: re.compile(pattern, re.IGNORECASE) for name, pattern in ERROR_CLASS_PATTERNS.items()
}


def classify_error(error: str) -> str:
    """Return the key of `ERROR_CLASS_PATTERNS` that matches the message `error`, or `"other"`."""
    first_line = error.partition("\n")[0]
    return next(
        (name for name, pattern in _PATTERNS.items() if pattern.search(first_line)), "other"
    )


def build_diagnostic_columns(text: str, diagnostic: Diagnostic) -> dict[str, Any]:
    """Return the `diagnostics` columns for `diagnostic`, an error in the declaration `text`."""
    line = text.split("\n")[diagnostic.line - 1 : diagnostic.line]
    return {
        "error": diagnostic.error,
        "error_class": classify_error(diagnostic.error),
        "line": diagnostic.line,
        "col": diagnostic.column,
        "line_at_error": "".join(line).removesuffix("\r"),
        "state_at_error": diagnostic.goal,
    }
