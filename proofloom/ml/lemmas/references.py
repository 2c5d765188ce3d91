"""Find the theorem references in a failing proof, which are the candidates for substitution."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.ml.formats.edit import TOKEN
from proofloom.ml.lemmas.index import Lemma, LemmaScope
from proofloom.ml.problem import Problem

#: The maximum number of references, taken in order of distance from the error.
MAX_REFERENCES = 12
#: Theorem names that occur far more often as a tactic or as a projection of another theorem.
_IGNORED_NAMES = frozenset(("congr", "ext", "mp", "mpr", "rfl", "subst", "symm", "trivial"))
_UNKNOWN_NAME = re.compile(r"[Uu]nknown (?:identifier|constant) [`']([^`\s]+)[`']")


class LemmaReference(NamedTuple):
    lemma: Lemma
    """Its signature is empty if Lean reports the name as unknown."""
    start: int
    prefix: str
    spelling: str
    suffix: str
    """`h.trans.symm` has the prefix `h.`, the spelling `trans` and the suffix `.symm`."""
    is_field: bool

    @property
    def token(self) -> str:
        return self.prefix + self.spelling + self.suffix

    def substitute_lemma(self, other: Lemma) -> str:
        """Return the token with `other` substituted, omitting the same namespace prefix."""
        if self.is_field:
            return self.prefix + other.name.rpartition(".")[2] + self.suffix
        short_name = other.name.removeprefix(self.lemma.name.removesuffix(self.spelling))
        return (
            other.name if other.protected and "." not in short_name else short_name
        ) + self.suffix


def find_lemma_references(problem: Problem, scope: LemmaScope) -> list[LemmaReference]:
    code, offset = problem.code, problem.offset
    names = [
        t for t in TOKEN.finditer(code, problem.body_start) if len(t[0]) > 2 and t[0][0].isalpha()
    ]
    names.sort(key=lambda token: max(token.start() - offset, offset - token.end(), 0))
    if unknown := _UNKNOWN_NAME.match(problem.error):
        for token in names:
            if f".{unknown[1]}".endswith(f".{token[0]}") and ("_" in token[0] or "." in token[0]):
                return [
                    LemmaReference(Lemma(unknown[1], ""), token.start(), "", token[0], "", False)
                ]
    references: dict[str, LemmaReference] = {}
    for token in names:
        if token[0] not in references and (
            reference := next(_iter_interpretations(token, scope), None)
        ):
            references[token[0]] = reference
            if len(references) == MAX_REFERENCES:
                break
    return list(references.values())


def _iter_interpretations(token: re.Match[str], scope: LemmaScope) -> Iterator[LemmaReference]:
    """Yield the references that `token` may contain: name prefixes, longest first, then fields."""
    parts = token[0].split(".")
    spans = [(0, stop) for stop in range(len(parts), 0, -1)]
    for first, stop in (*spans, *((index, index + 1) for index in range(1, len(parts)))):
        spelling = ".".join(parts[first:stop])
        if spelling in _IGNORED_NAMES or not (lemma := scope.resolve_name(spelling)):
            continue
        is_field = first > 0 or token.string[token.start() - 1] == "."
        # An alphanumeric word is a variable or a tactic, unless the namespace resolves it to this
        # theorem.
        if is_field or not spelling.isalnum() or scope.is_namespace_open(lemma, spelling):
            prefix = "".join(f"{part}." for part in parts[:first])
            suffix = "".join(f".{part}" for part in parts[stop:])
            yield LemmaReference(lemma, token.start(), prefix, spelling, suffix, is_field)
