"""Converts a worker's result to the Lean REPL's response, from which Kimina's client reads it.

The client calls a snippet valid unless it has an error message or a `sorries` entry, so each
refusal of the strict verdict becomes one of those.
"""

from typing import Any

from proofloom.lean_env.protocol import SnippetMessage, SnippetResponse, SorryGoal, SourceRange
from proofloom.lean_env.records import AuditResult

#: The client's `parse_client_response` searches warnings for this text. Recent versions of Lean
#: print backticks instead of the quotes.
SORRY_WARNING = "declaration uses 'sorry'"
REFUSAL_PREFIX = "Refused by the strict verdict: "


def build_repl_response(result: SnippetResponse) -> dict[str, Any]:
    """Return the REPL's JSON for `result`. Like the REPL, omit an empty list."""
    messages = [_convert_message(message) for message in result.messages]
    # A `sorry` that runs on several goals, or is elaborated twice, can repeat an entry.
    sorries = list({repr(hole): hole for hole in result.sorries}.values())
    refused = [item for item in result.declarations if not item.verdict.accepted]
    incomplete = [item for item in refused if item.sorry_origin]
    if incomplete and not sorries:
        sorries = [SorryGoal(_get_start_range(item), goal="") for item in incomplete]
    if ("warning", SORRY_WARNING) not in ((item["severity"], item["data"]) for item in messages):
        messages += [
            _build_message("warning", _get_start_range(item), SORRY_WARNING) for item in incomplete
        ]
    refusals = [
        (_get_start_range(item), f"{item.name or 'a command'}: {item.verdict.reason}")
        for item in refused
        if not item.sorry_origin
    ]
    if result.refusal:
        refusals.append((result.refusal.range, result.refusal.reason))
    # A query such as `#check Nat` declares nothing, and the client's self-test sends one.
    has_output = any(message.severity != "warning" for message in result.messages)
    if not (refusals or result.declarations or has_output):
        refusals.append((SourceRange(1, 0, 1, 0), "the text contains no declaration or example"))
    messages += [
        _build_message("error", source_range, REFUSAL_PREFIX + reason)
        for source_range, reason in refusals
    ]
    lists = {
        "messages": messages,
        "sorries": [_convert_range(hole.range) | {"goal": hole.goal.strip()} for hole in sorries],
    }
    return {"env": 0} | {name: items for name, items in lists.items() if items}


def _convert_message(message: SnippetMessage) -> dict[str, Any]:
    text = message.text.strip()
    if message.severity == "warning" and text.startswith("declaration uses `sorry"):
        text = SORRY_WARNING
    fields: dict[str, Any] = {
        "severity": message.severity,
        "pos": {"line": message.line, "column": message.column},
    }
    if message.end_line is not None:
        fields["endPos"] = {"line": message.end_line, "column": message.end_column}
    return fields | {"data": text}


def _build_message(severity: str, source_range: SourceRange, text: str) -> dict[str, Any]:
    return {"severity": severity, **_convert_range(source_range), "data": text}


def _convert_range(source_range: SourceRange) -> dict[str, Any]:
    return {
        "pos": {"line": source_range.line, "column": source_range.column},
        "endPos": {"line": source_range.end_line, "column": source_range.end_column},
    }


def _get_start_range(declaration: AuditResult) -> SourceRange:
    return SourceRange(declaration.line, declaration.column, declaration.line, declaration.column)
