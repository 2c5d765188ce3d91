"""A canonical form of a theorem's statement, which identifies one problem across corpora.

Imported examples have no project in which Lean could elaborate them, so the form is computed from
tokens. If two different statements get the same form, the only cost is a held-out example.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from proofloom.core.hashing import digest_values
from proofloom.lean_env.brackets import BRACKET_PAIRS
from proofloom.lean_env.syntax import IDENTIFIER_PATTERN, replace_comments

_IDENTIFIER = re.compile(IDENTIFIER_PATTERN)
#: A field or a name's later component keeps its dot, so that it never equals a variable.
_TOKEN = re.compile(rf"\.?{IDENTIFIER_PATTERN}|\d+|<->|->|=>|[<>]=|/\\|\\/|\S")
_SYNONYMS = {
    "<->": "↔",
    "->": "→",
    "=>": "↦",
    "<=": "≤",
    ">=": "≥",
    "/\\": "∧",
    "\\/": "∨",
    "forall": "∀",
    "exists": "∃",
    "λ": "fun",
    "in": "∈",
    "ℕ": "Nat",
    "ℤ": "Int",
    "ℚ": "Rat",
    "ℝ": "Real",
    "ℂ": "Complex",
}
_QUANTIFIERS = frozenset(("∀", "∃", "fun", "∑", "∏", "∫", "⋃", "⋂", "⨆", "⨅"))

#: A variable's name, or None for an anonymous instance, and the tokens of its type.
_Binder = tuple[str | None, list[str]]


def compute_canonical_hash(statement: str) -> str:
    """Return a hash of `statement`, the binders and the type of a theorem.

    It ignores whitespace, comments, ASCII notation, the names of bound variables and hypotheses,
    and the grouping and brackets of the theorem's binders.
    """
    code = replace_comments(statement, " ")
    tokens = [_SYNONYMS.get(token, token) for token in _TOKEN.findall(code)]
    binders, conclusion_start = _parse_binders(tokens, 0)
    bound_names = {name for name, _ in binders} | set(_iter_quantified_names(tokens))
    flattened = [token for name, type_ in binders for token in (name or "_", *type_, ",")]
    numbers: dict[str, int] = {}
    return digest_values(
        [
            numbers.setdefault(token, len(numbers)) if token in bound_names else token
            for token in flattened + tokens[conclusion_start:]
        ]
    )


def _parse_binders(tokens: list[str], start: int) -> tuple[list[_Binder], int]:
    """Return the consecutive bracketed binders from index `start`, and the index after them."""
    binders: list[_Binder] = []
    depth, stop = 0, start
    for index in range(start, len(tokens)):
        depth += (tokens[index] in BRACKET_PAIRS) - (tokens[index] in BRACKET_PAIRS.values())
        if depth:
            continue
        if tokens[stop] not in BRACKET_PAIRS:
            break
        inner = tokens[stop + 1 : index]
        names = list(takewhile(_IDENTIFIER.fullmatch, inner))
        if tokens[stop] == "[" and inner[1:2] != [":"]:
            binders.append((None, [":", *inner]))
        else:
            binders += [(name, inner[len(names) :]) for name in names] or [(None, inner)]
        stop = index + 1
    return binders, stop


def _iter_quantified_names(tokens: list[str]) -> Iterator[str | None]:
    for index, token in enumerate(tokens):
        if token in _QUANTIFIERS:
            # `∃!` and `∑'` are two tokens.
            start = index + 1 + (tokens[index + 1 : index + 2] in (["!"], ["'"]))
            names = list(takewhile(_IDENTIFIER.fullmatch, tokens[start:]))
            yield from names
            yield from (name for name, _ in _parse_binders(tokens, start + len(names))[0])
