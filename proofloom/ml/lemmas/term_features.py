"""Represent Lean terms as sets of symbols and symbol bigrams, with all variables normalised."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from proofloom.lean_env.syntax import split_signature

VARIABLE = "_"
_SYMBOL = re.compile(
    r"\?[\w.]+|[^\W\d][\w'!?✝]*(?:\.[^\W\d][\w'!?✝]*)*|\d+|[-+*/<>=|&^~:%!]+|[^\s(){},.]"
)
_VARIABLE = re.compile(r"\?.*|.*✝.*|[^\W\d][a-z]?[\d'₀-₉ᵢ-ᵪ]*|init|head|tail|start|stop")
_RELATION = re.compile(r" [=↔] ")
_WORD = re.compile(r"[^_.]+")


class TermFeatures(NamedTuple):
    symbols: frozenset[str]
    pairs: frozenset[str]
    """Bigrams of adjacent symbols, computed both with and without the variables."""


class StatementFeatures(NamedTuple):
    argument_count: int
    """The number of explicit binders."""
    conclusion: TermFeatures
    left: TermFeatures
    right: TermFeatures
    name_words: frozenset[str]


def extract_symbols(text: str) -> list[str]:
    return [part for token in _SYMBOL.findall(text) for part in _split_token(token)]


def extract_term_features(text: str) -> TermFeatures:
    tokens = extract_symbols(text)
    constants = [token for token in tokens if token != VARIABLE]
    pairs = {f"{a} {b}" for run in (tokens, constants) for a, b in pairwise(run)}
    return TermFeatures(frozenset(constants), frozenset(pairs - {f"{VARIABLE} {VARIABLE}"}))


@lru_cache(maxsize=65_536)
def _split_token(token: str) -> tuple[str, ...]:
    """Split `token` at dots and drop its namespaces, which signatures have and goals omit."""
    if token[0] == "?":
        return (VARIABLE,)
    first, *fields = token.split(".")
    parts = [VARIABLE if _VARIABLE.fullmatch(first) and first != "fun" else first, *fields]
    return (*(part for part in parts[:-1] if not part[:1].isupper()), parts[-1])


def split_conclusion(signature: str) -> tuple[str, int]:
    """Return the text after the binders of `signature`, and the number of explicit binders.

    A colon at the end of a line does not count. `weights.json` and users' checkpoints were fitted
    to features with that rule, so changing it needs a refit and a new stage version.
    """
    if (parts := split_signature(signature.replace(":\n", " \n"))) is None:
        return signature, 0
    conclusion = signature[parts.colon_offset + len(": ") :]
    return conclusion, sum(binder.is_explicit for binder in parts.binders)


def split_name_words(name: str) -> frozenset[str]:
    return frozenset(_WORD.findall(name))


@lru_cache(maxsize=65_536)
def extract_statement_features(name: str, signature: str) -> StatementFeatures:
    conclusion, argument_count = split_conclusion(signature)
    left, right = conclusion, conclusion
    for relation in sorted(_RELATION.finditer(conclusion), key=lambda match: "↔" not in match[0]):
        left_side = conclusion[: relation.start()]
        if left_side.count("(") == left_side.count(")"):
            left, right = left_side, conclusion[relation.end() :]
            break
    name_words = split_name_words(name.rpartition(".")[2])
    return StatementFeatures(
        argument_count,
        extract_term_features(conclusion),
        extract_term_features(left),
        extract_term_features(right),
        name_words,
    )
