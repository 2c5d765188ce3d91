"""Removal of the warnings that Lean and its linters report on a repair."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from proofloom.lean_env.analysis import LeanWarning
from proofloom.lean_env.proof_session import TrialRequest
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.search.branches import Repair
from proofloom.repair.search.evaluator import CandidateEvaluator
from proofloom.repair.search.layout import find_line_end, get_column
from proofloom.repair.search.lexing import TOKEN

#: The most warnings that are removed from one repair. Each costs two elaborations.
MAX_CLEANUP_COUNT = 12
_UNUSED_VARIABLE = re.compile(r"unused variable|is not explicitly referenced")
_LONG_LINE = re.compile(r"exceeds the (\d+) character limit")


class LintedRepair(NamedTuple):
    repair: Repair
    added_warnings: tuple[str, ...]
    """The remaining warnings that the repair caused."""
    other_warnings: tuple[str, ...]


def remove_warnings(
    evaluator: CandidateEvaluator, original: str, value_offset: int, repair: Repair
) -> LintedRepair:
    """Edit the proof in `repair` to remove the warnings that the error in `original` hid."""
    warnings, tried = evaluator.list_warnings(repair.text), {repair.text}
    for _ in range(MAX_CLEANUP_COUNT):
        edits = (
            edit
            for warning in warnings
            for edit in _iter_cleanup_edits(original, repair.text, warning)
            if edit.start >= value_offset
        )
        texts = dict.fromkeys(apply_edits(repair.text, [edit]) for edit in edits)
        candidates = [text for text in texts if text not in tried and evaluator.is_allowed(text)]
        if not candidates:
            break
        trials = evaluator.evaluate_cleanups([TrialRequest(text) for text in candidates])
        tried.update(candidates[: len(trials)])
        if trials[-1].kind == "accepted":
            repair = repair._replace(text=candidates[len(trials) - 1], trial=trials[-1])
            warnings = evaluator.list_warnings(repair.text)
    added = [item for item in warnings if _is_caused_by_repair(original, repair.text, item)]
    return LintedRepair(
        repair,
        tuple(item.message for item in added),
        tuple(item.message for item in warnings if item not in added),
    )


def _is_caused_by_repair(original: str, repaired: str, warning: LeanWarning) -> bool:
    """Return whether `warning` would not apply to `original`. Linters skip a text with an error."""
    start, stop = warning.range
    old, new = TOKEN.findall(original), list(TOKEN.finditer(repaired))
    if limit := _LONG_LINE.search(warning.message):
        old_count, new_count = (
            sum(len(line) > int(limit[1]) for line in text.split("\n"))
            for text in (original, repaired)
        )
        return new_count > old_count
    new_tokens = [token[0] for token in new]
    if _UNUSED_VARIABLE.search(warning.message):
        old_roots, new_roots = ([t.partition(".")[0] for t in item] for item in (old, new_tokens))
        return new_roots.count(repaired[start:stop]) != old_roots.count(repaired[start:stop])
    # A warning about the whole declaration, such as a missing docstring, is not about an edit.
    return start > 0 and any(
        token.start() < stop and start < token.end()
        for tag, _, _, first, last in SequenceMatcher(None, old, new_tokens, False).get_opcodes()
        if tag != "equal"
        for token in new[first:last]
    )


def _iter_cleanup_edits(original: str, text: str, warning: LeanWarning) -> Iterator[Edit]:
    message, (start, stop) = warning
    if message.startswith("This simp argument is unused"):
        yield from _iter_deletions(text, start, stop, (r",\s*", ""), ("", r",\s*"), (r" \[", r"\]"))
    elif re.search("tactic does nothing|never executed", message):
        separators = (r"\s*<;>\s*", ""), (r";\s*", ""), (r"\n *", ""), ("", r";\s*|\s*<;>\s*|\n *")
        yield from _iter_deletions(text, start, stop, *separators)
    elif _UNUSED_VARIABLE.search(message):
        yield from (Edit(start, stop, "_"), Edit(start, start, "_"))
    elif re.search(r"[`']simp[`'] instead of [`']simpa", message):
        tactic = text[start:stop].replace("simpa", "simp", 1)
        yield Edit(start, stop, re.sub(r"\s+using\b.*", "", tactic, flags=re.DOTALL))
    elif re.search(r"`simp at \S+` instead of `simpa", message):
        tactic = text[start:stop].replace("simpa", "simp", 1)
        yield Edit(start, stop, re.sub(r"\busing\b", "at", tactic))
    elif "(tac1; tac2)" in message:
        yield from (Edit(*match.span(), ";") for match in re.finditer(r"\s*<;>", text[:stop]))
    elif _is_caused_by_repair(original, text, warning):
        if successor := re.search(r"deprecated.*?[Uu]se `(\S+)` instead", message, re.DOTALL):
            yield Edit(start, stop, successor[1])
            yield Edit(start, stop, successor[1].rpartition(".")[2])
        elif limit := _LONG_LINE.search(message):
            yield from _iter_line_breaks(text, start, int(limit[1]))


def _iter_deletions(text: str, start: int, stop: int, *contexts: tuple[str, str]) -> Iterator[Edit]:
    """Yield a deletion of `text[start:stop]` with each of `contexts` that surrounds it."""
    for before, after in contexts:
        prefix = re.search(rf"(?:{before})\Z", text[:start])
        if prefix and (suffix := re.match(after, text[stop:])):
            yield Edit(prefix.start(), stop + suffix.end(), "")


def _iter_line_breaks(text: str, offset: int, limit: int) -> Iterator[Edit]:
    """Yield edits that break the line at `offset` before column `limit`, after a comma if any."""
    line_start = offset - get_column(text, offset)
    line = text[line_start : find_line_end(text, offset)]
    indentation = len(line) - len(line.lstrip(" ·"))
    columns = [match.start() for match in re.finditer(" ", line[: limit + 1])]
    columns = [column for column in reversed(columns) if column > max(indentation, limit // 2)]
    for column in sorted(columns, key=lambda column: line[column - 1] != ",")[:4]:
        yield Edit(line_start + column, line_start + column + 1, "\n" + " " * (indentation + 2))
