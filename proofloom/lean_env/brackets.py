"""Lean's brackets and their nesting depth.

Every bracket counts, so mask the comments and literals of source text first.
"""

from collections.abc import Iterator
from itertools import accumulate

#: The closing bracket of each opening bracket.
BRACKET_PAIRS = {"(": ")", "[": "]", "{": "}", "⟨": "⟩", "⦃": "⦄", "‹": "›"}
OPENING_BRACKETS = frozenset(BRACKET_PAIRS)
CLOSING_BRACKETS = frozenset(BRACKET_PAIRS.values())


def _get_character_depth_change(character: str) -> int:
    return (character in OPENING_BRACKETS) - (character in CLOSING_BRACKETS)


def compute_depth_change(code: str) -> int:
    """Return the number of opening brackets in `code`, minus the number of closing ones."""
    return sum(map(_get_character_depth_change, code))


def iter_depths(code: str) -> Iterator[int]:
    """Yield the depth after each character of `code`. An unmatched closing bracket lowers it."""
    return accumulate(map(_get_character_depth_change, code))


def find_matching_bracket(code: str, offset: int) -> int:
    """Return the offset of the bracket that matches the opening or closing one at `offset`.

    Return `offset` if no bracket is there. An unmatched opening bracket gives `len(code)`, and an
    unmatched closing bracket gives -1.
    """
    step, depth = _get_character_depth_change(code[offset : offset + 1]), 0
    while 0 <= offset < len(code) and (depth := depth + _get_character_depth_change(code[offset])):
        offset += step
    return offset
