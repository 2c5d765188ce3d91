"""Parses the citation commands of LaTeX, natbib, biblatex and amsrefs, and adjacent locators."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.papers.citations.locators import LOCATOR, Locator, parse_locators

_COMMAND = re.compile(
    r"\\(?:[Cc]ite(?:al)?[tpNA]?|citeyear(?:par)?|citenum"
    r"|(?:[Pp]aren|[Tt]ext|[Aa]uto|foot|(?:foot)?full|online|short|smart|super|o|y)cite)"
    r"(?P<several>s)?(?![a-zA-Z])\*?"
)
_OPTION = r"\[(?:[^\[\]{}]|\{[^{}]{0,200}\}){0,300}+\]"
_ARGUMENTS = re.compile(rf"\s*(?P<notes>(?:{_OPTION}\s*){{0,2}})\{{(?P<keys>[^{{}}]{{1,2000}})\}}")
_NOTE_AFTER = re.compile(rf"\s?(?:{_OPTION}|\*\{{[^{{}}]{{0,200}}\}})")
_LOCATOR_AFTER = re.compile(rf"[,:]?[\s~]{{0,4}}\(?{LOCATOR.pattern}")
_PREPOSITION = re.compile(r"[\s~,](?:in|of|from|de|dans|aus)[\s~]+(?:[A-Z][\w'-]+[\s~]+)?$")
_MAX_LOCATOR_DISTANCE = 90


class Citation(NamedTuple):
    key: str
    locators: list[Locator]
    start: int
    end: int
    """The span `start:end` includes a locator outside the command."""


def find_citations(text: str) -> Iterator[Citation]:
    if "cite" not in text and "\\Cite" not in text:
        return
    for command in _COMMAND.finditer(text):
        start, end = command.span()
        while arguments := _ARGUMENTS.match(text, end):
            end = arguments.end()
            keys = [key for part in arguments["keys"].split(",") if (key := part.strip())]
            note = arguments["notes"]
            if not note and len(keys) == 1 and not command["several"]:
                note, start, end = _find_adjacent_note(text, start, end)
            locators = parse_locators(note.strip("[]* \n")) if note else []
            # The note applies to the last key, after which LaTeX prints it.
            yield from (
                Citation(key, locators if key == keys[-1] else [], start, end) for key in keys
            )
            if not command["several"]:
                break


def _find_adjacent_note(text: str, start: int, end: int) -> tuple[str, int, int]:
    r"""Return the note adjacent to the citation at `start:end`, and the extended span.

    Matches `\cite{k}[Lemma 2]`, `Lemma 2 of \cite{k}` and `\cite{k}, Lemma 2`.
    """
    if match_after := _NOTE_AFTER.match(text, end):
        return match_after[0], start, match_after.end()
    window_start = max(0, start - _MAX_LOCATOR_DISTANCE)
    if preposition := _PREPOSITION.search(text, window_start, start):
        for match_before in LOCATOR.finditer(text, window_start, preposition.start()):
            if not text[match_before.end() : preposition.start()].strip(" \n,.~"):
                return match_before[0], match_before.start(), end
    if (match_after := _LOCATOR_AFTER.match(text, end)) and parse_locators(match_after[0]):
        return match_after[0], start, match_after.end()
    return "", start, end
