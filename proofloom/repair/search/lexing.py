"""Approximate Lean tokens and names, and the edit distance between texts in tokens."""

import re

from rapidfuzz.distance import Levenshtein

PART = r"(?:«[^»\n]*»|[^\W\d][\w'!?]*)"
WORD = re.compile(PART)
_NAME = re.compile(rf"{PART}(?:\.{PART})*")
TOKEN = re.compile(rf"{_NAME.pattern}|\d+|\S")


def find_first_name(text: str) -> str:
    """Return the first dotted name in `text`, such as a lemma list's item, or "" if it has none."""
    return match[0] if (match := _NAME.search(text)) else ""


def split_name(name: str) -> list[str]:
    """Return the components of the token `name`. A dot inside `«…»` does not separate them."""
    return WORD.findall(name) or [name]


def get_base_name(text: str) -> str:
    """Return the last component of the first name in `text`, or "" if it has none."""
    return split_name(find_first_name(text))[-1]


def compute_token_distance(old: str, new: str) -> int:
    """Return the Levenshtein distance between the tokens of `old` and those of `new`."""
    return Levenshtein.distance(TOKEN.findall(old), TOKEN.findall(new))
