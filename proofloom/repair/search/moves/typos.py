"""Moves for typos, and for tactics that the file's imports do not define."""

import re

from rapidfuzz import process
from rapidfuzz.distance import OSA

from proofloom.lean_env.brackets import BRACKET_PAIRS, CLOSING_BRACKETS
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import find_line_end, get_column, indent_lines

_TACTICS = (
    "simp", "simp_all", "simpa", "rw", "rfl", "exact", "apply", "intro", "intros", "omega",
    "induction", "cases", "rcases", "obtain", "constructor", "assumption", "decide",
    "contradiction", "refine", "unfold", "have", "trivial", "exfalso", "grind", "split", "funext",
    "subst", "specialize", "calc", "show", "left", "right", "exists",
)  # fmt: skip
_CLOSING_TACTICS = ("omega", "simp", "rfl", "decide", "simp_all", "grind")


def _find_error_line_range(context: FailureContext) -> tuple[int, int]:
    """Return the start and stop offsets of the code on the error's line, clamped to the proof."""
    code = mask_comments_and_literals(context.text)
    offset = min(context.analysis.trial.error.start, len(code.rstrip()))
    start = max(offset - get_column(code, offset), context.analysis.value_offset or 0)
    line = code[start : find_line_end(code, offset)]
    return start + len(line) - len(line.lstrip()), start + len(line.rstrip())


def replace_unknown_tactic(context: FailureContext) -> AttemptIterator:
    if not context.match_error("unknown tactic"):
        return
    error_offset = context.analysis.trial.error.start
    start, stop = _find_error_line_range(context)
    words = re.compile(r"[\w'.!?]+").finditer(context.text, start, stop)
    if not (
        word := next(
            (match for match in words if match.start() <= error_offset <= match.end()), None
        )
    ):
        return
    reason = f"No tactic here is named `{word[0]}`."
    similar_tactics = process.extract(
        word[0].lower(), _TACTICS, scorer=OSA.distance, score_cutoff=2, limit=3
    )
    for name, edit_distance, _ in similar_tactics:
        yield build_attempt(0.5 * edit_distance, Edit(*word.span(), name), reason=reason)
    end = re.compile(r"[^;\n]*?(?= *(?:;|<;>|--|\n|\Z))").match(context.text, word.end())
    for closing_tactic, cost in assign_rank_costs(_CLOSING_TACTICS, 1.2):
        yield build_attempt(
            cost,
            Edit(*word.span(), closing_tactic),
            reason=reason,
            heartbeats=SEARCH_TACTIC_HEARTBEATS,
        )
        if end:
            edit = Edit(word.start(), end.end(), closing_tactic)
            yield build_attempt(
                cost + 0.3, edit, reason=reason, heartbeats=SEARCH_TACTIC_HEARTBEATS
            )
    yield build_attempt(
        1.4, Edit(word.start(), word.start(), "exact "), reason="A term needs `exact`."
    )


def indent_proof(context: FailureContext) -> AttemptIterator:
    """Yield an edit that indents a proof in the first column, which only an earlier Lean parses."""
    text = context.text
    edits = indent_lines(text, (context.analysis.value_offset or 0) + 1, len(text), width=2)
    if edits and text[edits[0].start] != " ":
        yield build_attempt(0.5, *edits, reason="A tactic block must be indented.")


def fix_punctuation(context: FailureContext) -> AttemptIterator:
    """Yield edits for an unmatched bracket, an unexpected token, or incorrect indentation."""
    code, value_start = mask_comments_and_literals(context.text), context.analysis.value_offset or 0
    open_brackets: list[int] = []
    for offset in range(value_start, len(code)):
        if code[offset] in BRACKET_PAIRS:
            open_brackets.append(offset)
        elif open_brackets and code[offset] == BRACKET_PAIRS[code[open_brackets[-1]]]:
            open_brackets.pop()
        elif code[offset] in CLOSING_BRACKETS:
            yield build_attempt(1, Edit(offset, offset + 1, ""), reason="A bracket was unmatched.")
            if open_brackets:
                closing_bracket = BRACKET_PAIRS[code[open_brackets.pop()]]
                yield build_attempt(
                    1, Edit(offset, offset, closing_bracket), reason="A bracket was unmatched."
                )
                yield build_attempt(
                    1, Edit(offset, offset + 1, closing_bracket), reason="A bracket was unmatched."
                )
    for offset in open_brackets:
        end = len(code[: find_line_end(code, offset)].rstrip())
        location = code.find(" at ", offset, end)
        for insertion_offset in {end, location if location > 0 else end}:
            edit = Edit(insertion_offset, insertion_offset, BRACKET_PAIRS[code[offset]])
            yield build_attempt(0.8, edit, reason="A bracket was left open.")
    start, stop = context.analysis.trial.error
    token = re.compile(r"\s*(->|:=|=>|[^\w\s]|\w+)").match(code, start)
    if token:
        expected_tokens = re.findall(
            r"'([^\w\s']+|with|by|then|else|from)'", context.error_message.partition("expected")[2]
        )
        for new, cost in assign_rank_costs(dict.fromkeys(["", *expected_tokens[:6]]), 2):
            yield build_attempt(cost, Edit(*token.span(1), new))
            yield build_attempt(cost + 0.3, Edit(start, start, f" {new}" * bool(new)))
    for match in re.compile(r"(?m)^( *\|[^\n]*?) (?:->|→|:=)(?= |$)").finditer(code, value_start):
        yield build_attempt(1, Edit(match.end(1), match.end(), " =>"))
    for match in re.compile(r"(?<= )<([^<>\n]*,[^<>\n]*)>").finditer(code, value_start):
        yield build_attempt(1, Edit(*match.span(), f"⟨{match[1]}⟩"))
    indentations = [
        indentation
        for indentation in re.compile(r"\n( *)(?=\S)").finditer(code, value_start)
        if indentation.start() <= stop
    ]
    for line in indentations[-2:]:
        widths = {len(other[1]) + extra_width for other in indentations for extra_width in (0, 2)}
        for width in sorted(widths - {len(line[1])}):
            yield build_attempt(
                2.2, Edit(*line.span(1), " " * width), reason="A line was out of its column."
            )


def insert_missing_by(context: FailureContext) -> AttemptIterator:
    """Yield edits that insert `by` where a tactic occurs in term position."""
    if context.error_class not in ("syntax", "unknown_name", "function_expected"):
        return
    pattern = re.compile(rf"(?::=|=>)(?=\s*(?:{'|'.join(_TACTICS)})(?![\w'.]))")
    code, error = mask_comments_and_literals(context.text), context.analysis.trial.error
    for match in pattern.finditer(code, context.analysis.value_offset or 0):
        # A tactic that parses as a term fails at its keyword, but a syntax error can come later.
        is_adjacent = not code[match.end() : error.start].strip()
        if match.end() <= error.stop and (is_adjacent or context.error_class == "syntax"):
            edit = Edit(match.end(), match.end(), " by")
            yield build_attempt(1, edit, reason="Tactics need `by` before them.")
