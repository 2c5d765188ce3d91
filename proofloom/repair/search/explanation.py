"""Natural-language explanations of repairs."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from proofloom.lean_env.records import Diagnostic
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.annotation_templates import describe_error
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.lexing import TOKEN

#: Longer code is truncated; the diff shows it in full.
MAX_QUOTE_LENGTH = 90
MAX_LISTED_CHANGES = 4
_STEP_BREAK = re.compile(r"(?<![,\s])\s*\n")


def _quote_code(code: str) -> str:
    # A space in place of a line break would make two tactics read as one.
    code = " ".join(_STEP_BREAK.sub(" ⏎ ", code.strip()).split()).strip(",; ")
    return f"`{code if len(code) <= MAX_QUOTE_LENGTH else code[:MAX_QUOTE_LENGTH] + ' …'}`"


def _get_changed_text(tokens: list[re.Match[str]], start: int, stop: int, may_shift: bool) -> str:
    """Return the text of `tokens[start:stop]`.

    An insertion or a deletion `may_shift` over equal tokens, and then starts at a line if it can.
    """
    if start == stop:
        return ""
    text = tokens[start].string
    ranges = [(start, stop)]
    for step in (-1, 1) if may_shift else ():
        first, last = start, stop
        while first + step >= 0 and last + step <= len(tokens):
            offset = min(step, 0)
            if tokens[first + offset][0] != tokens[last + offset][0]:
                break
            ranges.append((first := first + step, last := last + step))
    line_ranges = (
        (first, last)
        for first, last in ranges
        if first and "\n" in text[tokens[first - 1].end() : tokens[first].start()]
    )
    start, stop = next(line_ranges, ranges[0])
    return text[tokens[start].start() : tokens[stop - 1].end()]


def _describe_changes(old: str, new: str) -> Iterator[str]:
    old, new = mask_comments_and_literals(old), mask_comments_and_literals(new)
    old_tokens, new_tokens = (list(TOKEN.finditer(text)) for text in (old, new))
    matcher = SequenceMatcher(
        None, [token[0] for token in old_tokens], [token[0] for token in new_tokens], autojunk=False
    )
    # Merge changes that are at most two tokens apart.
    for group in matcher.get_grouped_opcodes(1):
        changed = [opcode for opcode in group if opcode[0] != "equal"]
        (_, old_start, _, new_start, _), (_, _, old_stop, _, new_stop) = changed[0], changed[-1]
        removed = _get_changed_text(old_tokens, old_start, old_stop, new_start == new_stop)
        added = _get_changed_text(new_tokens, new_start, new_stop, old_start == old_stop)
        if removed.strip(",;") and added.strip(",;"):
            yield f"replaced {_quote_code(removed)} with {_quote_code(added)}"
        elif (removed + added).strip(",;"):
            yield (
                f"added {_quote_code(added)}"
                if added.strip(",;")
                else f"removed {_quote_code(removed)}"
            )


def describe_failure(diagnostic: Diagnostic) -> str:
    sentence = describe_error(diagnostic.error, classify_error(diagnostic.error), diagnostic.goal)
    return f"{sentence[0].upper()}{sentence[1:]}."


def explain_repair(original: str, diagnostic: Diagnostic | None, repair: Repair) -> str:
    reasons = [
        attempt.reason
        for _, attempt in repair.steps
        if attempt.reason and all(edit.new.strip() in repair.text for edit in attempt.edits)
    ]
    if diagnostic and not (repair.steps and repair.steps[0].attempt.reason in reasons):
        reasons.insert(0, describe_failure(diagnostic))
    changes = list(dict.fromkeys(_describe_changes(original, repair.text))) or [
        "changed the layout or punctuation"
    ]
    if len(changes) > MAX_LISTED_CHANGES:
        changes[MAX_LISTED_CHANGES - 1 :] = [
            f"made {len(changes) - MAX_LISTED_CHANGES + 1} more changes"
        ]
    summary = ", ".join(changes[:-1]) + " and " * (len(changes) > 1) + changes[-1]
    return " ".join([*dict.fromkeys(reasons), f"{summary[0].upper()}{summary[1:]}."])
