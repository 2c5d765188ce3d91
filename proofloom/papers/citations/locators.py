"""Parses locators, such as "Theorem 2.1", which narrow a citation to one statement."""

import re
from typing import NamedTuple

from proofloom.papers.latex.kinds import infer_named_kind

# A number is matched whole, since its prefix would name another statement.
_NUMBER = (
    r"(?>(?:[A-Z]{1,4}\.?)?[0-9]{1,4}(?:[.-][0-9]{1,4}|\.[A-Z](?![A-Za-z])){0,4}"
    r"|[A-Z](?![\w'’]|\.\w))(?![.-]?[0-9]|st|nd|rd|th)"
    r"(?:\$?(?:'(?!['s])|\^\{?\\prime\}?))?+"
)
_SEPARATOR = r"(?:[\s~.{}($]|\\[ ,;]){0,8}"
_SUBITEM = r"(?:[a-z]\b)?[}$)]{0,2}(?:[\s~]?\(\w{1,4}\))?"
_CONJUNCTION = r"[\s~]{0,8}(?:,[\s~]?and|,|and|et|\\&)[\s~]{0,8}"
_NUMBERS = rf"(?P<numbers>{_NUMBER}(?:{_SUBITEM}{_CONJUNCTION}{_NUMBER}){{0,8}}){_SUBITEM}"

LOCATOR = re.compile(rf"(?<![^\W\d_])(?P<word>[^\W\d_]{{2,20}}+){_SEPARATOR}{_NUMBERS}")
_SINGLE_NUMBER = re.compile(rf"(?<!\w){_NUMBER}")
_HYPHENATED_RANGE = re.compile(r"(\d\.\d+)-(?=\d+\.\d)|(?<=\d)(?:--|–)(?=\d)")
_PRIME = re.compile(r"\$?(?:'|\^.*)")
# "The corollary to Theorem 4" is not Theorem 4.
_RELATIVE_PREFIX = re.compile(r"(\w+)\.?[\s~]+(?:to|of|after|before|following|preceding)[\s~]+$")
_BARE_NUMBER = re.compile(rf"[\s~{{]*((?:[A-Z]|[0-9]+)(?:\.[0-9]+)+){_SUBITEM}[\s.]*")


class Locator(NamedTuple):
    kind: str | None
    ref: str


def parse_locators(text: str) -> list[Locator]:
    """Return the locators in the citation note `text`, ignoring pages, sections and equations."""
    text = _HYPHENATED_RANGE.sub(r"\1 and ", text)
    if bare_match := _BARE_NUMBER.fullmatch(text):
        return [Locator(None, bare_match[1])]
    return [
        Locator(kind, _PRIME.sub("'", ref))
        for match in LOCATOR.finditer(text)
        if (kind := infer_named_kind(match["word"])) and not _is_relative(text, match.start())
        for ref in _SINGLE_NUMBER.findall(re.sub(r"\(\w+\)", "", match["numbers"]))
    ]


def _is_relative(text: str, start: int) -> bool:
    """Return whether the locator at `start` only gives the position of another statement."""
    prefix = _RELATIVE_PREFIX.search(text, max(0, start - 40), start)
    return bool(prefix and infer_named_kind(prefix[1]))
