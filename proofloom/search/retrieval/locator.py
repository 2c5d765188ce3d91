"""Parsing of a query that refers to a statement by its printed number."""

import re
from typing import NamedTuple

from proofloom.papers.arxiv.ids import split_arxiv_id
from proofloom.papers.citations.locators import LOCATOR, parse_locators
from proofloom.search.text.terms import extract_terms

_APPENDIX_LETTER = re.compile(r"\b[a-z](?=\.[0-9])")
#: The components of an arXiv id are longer.
_BARE_NUMBER = re.compile(r"(?<![\w.])(?:[A-Z]|[0-9]{1,3})(?:\.[0-9]{1,3}){1,4}(?!\.?\w)")
#: The parts of a citation that do not identify its paper.
_CITATION_WORDS = re.compile(
    r"\b(?:arxiv|et al|paper|article|preprint|book|see|"
    r"(?:p|page|section|chapter)\.? *[0-9]+)\b|\b(?:19|20)[0-9]{2}\b",
    re.IGNORECASE,
)


class QueryLocator(NamedTuple):
    kind: str | None
    """None for a number without a kind, as in `HoTT 9.5.4`."""
    number: str
    other_terms: frozenset[str]
    """The terms of the rest of the query, which identify the paper. Empty if `arxiv_id` does."""
    arxiv_id: str | None


def parse_query_locator(text: str) -> QueryLocator | None:
    """Return the first reference in the plain `text`, such as `Theorem 9.5.4`, or None."""
    arxiv_id, text = split_arxiv_id(text)
    text = _APPENDIX_LETTER.sub(lambda match: match[0].upper(), text)
    for match in LOCATOR.finditer(text):
        # Without a period, `le` and `ax` are more likely notation than abbreviated kinds.
        is_notation = re.match("[A-Za-z]{2}[^A-Za-z.]", match[0])
        if not is_notation and (locators := parse_locators(match[0])):
            return _build_locator(*locators[0], match, arxiv_id)
    bare_match = _BARE_NUMBER.search(text)
    return _build_locator(None, bare_match[0], bare_match, arxiv_id) if bare_match else None


def _build_locator(
    kind: str | None, number: str, match: re.Match[str], arxiv_id: str | None
) -> QueryLocator:
    if arxiv_id:
        return QueryLocator(kind, number.lower(), frozenset(), arxiv_id)
    rest = _CITATION_WORDS.sub(
        " ", f"{match.string[: match.start()]} {match.string[match.end() :]}"
    )
    return QueryLocator(kind, number.lower(), frozenset(extract_terms(rest)), None)
