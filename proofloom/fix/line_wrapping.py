"""Wrap the lines that an edit has made too long. The caller has Lean check the result."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from proofloom.fix.commands import Command
from proofloom.lean_env.brackets import iter_depths
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits

#: The limit of Lean's and Mathlib's style guides.
MAX_LINE_LENGTH = 100
#: Lean takes the column of the token after one of these as the indentation of a block.
_BLOCK_START = re.compile(r"\b(?:by|do|then|else|calc|where)\b|=>")


def _iter_lengthened_lines(before: str, after: str) -> Iterator[int]:
    """Yield the index of each long line of `after` that replaces only lines within the limit."""
    old, new = (text.replace("\r", "").split("\n") for text in (before, after))
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        old_lines = old[old_start:old_stop]
        for index in range(new_start, new_stop) if tag != "equal" else ():
            is_paired = len(old_lines) == new_stop - new_start
            originals = [old_lines[index - new_start]] if is_paired else old_lines
            if max(map(len, originals), default=0) <= MAX_LINE_LENGTH < len(new[index]):
                yield index


def _find_line_break(command: Command, start: int) -> Edit | None:
    """Return the edit that best splits the line at offset `start` into two within the limit."""
    line, _, rest = command.text[start:].partition("\n")
    line_ending = "\r\n" if "\r\n" in command.text else "\n"
    line = line.removesuffix("\r")
    code = mask_comments_and_literals(command.text)[start : start + len(line)]
    margin = len(line) - len(line.lstrip(" ·"))
    next_margin = len(rest) - len(rest.lstrip(" "))
    depths = list(iter_depths(code))
    options = []
    for space in re.finditer(r"(?<=\S) (?=\S)", code[: MAX_LINE_LENGTH + 2]):
        column, prefix = space.start(), code[: space.start()]
        is_in_signature = start <= command.keyword_offset and start + column < (
            command.value_offset or 0
        )
        width = margin + (4 if is_in_signature else 2)
        # Moving the start of a block would misalign its later lines.
        moves_block = next_margin > column and _BLOCK_START.search(code)
        is_in_string = line[column] != " " or prefix.count('"') % 2
        fits = width + len(line) - column - 1 <= MAX_LINE_LENGTH
        if column > width and fits and not (moves_block or is_in_string):
            is_separator = prefix.endswith((",", ":=", " by", " with", " then", " else"))
            # A colon inside brackets belongs to a binder, which stays on one line.
            is_separator |= prefix.endswith(" :") and not depths[column]
            edit = Edit(start + column, start + column + 1, line_ending + " " * width)
            options.append(((is_separator, -depths[column], column), edit))
    return max(options)[1] if options else None


def wrap_lengthened_lines(before: str, after: str) -> str:
    """Return the command `after`, with each line split that its edit made too long."""
    command = Command(after)
    starts = [0, *(match.end() for match in re.finditer("\n", after))]
    indexes = _iter_lengthened_lines(before, after)
    edits = (_find_line_break(command, starts[index]) for index in indexes)
    return apply_edits(after, filter(None, edits))
