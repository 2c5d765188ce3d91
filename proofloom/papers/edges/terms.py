"""Finds the terms that a definition introduces, with their inflected forms."""

import re
from collections.abc import Iterator

from proofloom.papers.edges.statement_index import get_case_variants

_EMPHASISED = re.compile(
    r"(?:\\(?:emph|textit|textbf|textsl)\s*\{|\{\s*\\(?:em|it|bf|sl|itshape|bfseries)\b)"
    r"((?:[^{}]|\{[^{}]*\}){2,70})\}"
)
_STOP_WORDS = re.compile(
    r"not|all|any|some|every|both|only|each|and|the|iff?|case.*|step.*|proof.*|etc\.?|resp\.?|"
    r"i\.e\.?|e\.g\.?|[\W\d]*|\(?[ivx]+\)?|a priori|same|unique|notation|definition|"
    r"following.*|true|false|satisfied"
)
_CONTENT_WORD = (
    r"(?!(?:iff?|of|on|in|with|for|to|at|by|is|are|and|or|that|when|whenever|as|from|over|an?|the|"
    r"be|which|such|where|between|has|associated|defined|given|provided|under|along|said|called)\b)"
    r"[^\W\d_]++(?:-[^\W\d_]++)*+"
)
_TERM = rf"({_CONTENT_WORD}(?: {_CONTENT_WORD}){{0,3}})"
#: An article, and the parameter of a term such as "$F$-analytic".
_TERM_PREFIX = r"(?:an? |the )?(?:\$[^$]{1,20}\$-)?"
_DEFINING_SENTENCES = [
    re.compile(pattern)
    for pattern in (
        rf" (?:is|are) (?:called|said to (?:be|have)) {_TERM_PREFIX}{_TERM}",
        # "A set is ample in $E$ if"
        rf" (?:is|are|has|satisfies) {_TERM_PREFIX}{_TERM}"
        r"(?: (?:with|in|on|for|at|of|over) [^.,]{1,70}?)?,? (?:iff?|when|whenever)\b",
        # "A formal solution of $R$ is a"
        rf"(?:^|\. |, then )(?:[Aa]n?|[Tt]he) {_TERM} "
        r"(?:(?:of|on|for|with|in|from|between|over) [^.]{1,90}? )?"
        r"(?:is (?:an?|the|defined|given)|consists)\b",
        rf"efine (?:the|an?) {_TERM}",
    )
]


def iter_defined_terms(note: str, body: str) -> Iterator[str]:
    """Yield the forms of the terms that the definition with `note` and `body` introduces.

    They are the names in `note`, and the emphasised phrases of `body` or, if it has none, the terms
    of its defining sentences.
    """
    phrases = _EMPHASISED.findall(body) or [
        phrase for pattern in _DEFINING_SENTENCES for phrase in pattern.findall(body)
    ]
    for phrase in phrases + note.partition("\\cite")[0].split(", "):
        term = " ".join(phrase.removesuffix("\\/").split()).strip(" .,:;~")
        is_too_short = len(term) < (3 if term.isascii() else 2)
        if not (is_too_short or "\\cite" in term or _STOP_WORDS.fullmatch(term.lower())):
            yield from _iter_forms(term)


def _iter_forms(term: str) -> Iterator[str]:
    """Yield `term` in the singular and plural, with and without a hyphen, in each letter case."""
    plural = f"{term[:-1]}ies" if term.endswith("y") else f"{term}s"
    for inflection in (term, plural, term.removesuffix("s")):
        for form in {inflection, inflection.replace("-", " "), inflection.replace(" ", "-", 1)}:
            yield from [form] if form.isupper() else get_case_variants(form)
