"""Parses the `name = {value}` fields of BibTeX and amsrefs entries."""

import re
from collections import defaultdict
from collections.abc import Mapping

_FIELD = re.compile(r"(?:[\s,]|%.*)*+([\w-]++)\s*+=\s*+")
_DELIMITER = re.compile(r'\\.|[{}",#)]', re.S)
_STRING_NAME = re.compile(r"[^\W\d][\w:.+-]*")
#: `@string` definitions that concatenate each other can grow exponentially.
_MAX_PART_COUNT, _MAX_STRING_LENGTH = 100, 2000


def parse_fields(text: str, strings: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the first entry's values in `text` by lower-case name. amsrefs repeats `author`.

    `strings` has the `@string` macros by lower-case name. An undefined one is empty, as in BibTeX.
    """
    fields = defaultdict(list)
    position = 0
    while field := _FIELD.match(text, position):
        parts, position = _split_value(text, field.end())
        fields[field[1].lower()].append(
            "".join(
                strings.get(part.lower(), "")[:_MAX_STRING_LENGTH]
                if _STRING_NAME.fullmatch(part)
                else part.strip('"')
                for part in map(str.strip, parts[:_MAX_PART_COUNT])
            )
        )
    return fields


def _split_value(text: str, start: int) -> tuple[list[str], int]:
    """Return the operands of `#` in the value at `start`, and the offset after the value."""
    parts, depth, is_quoted = [], 0, False
    for match in _DELIMITER.finditer(text, start):
        delimiter = match[0]
        depth += (delimiter == "{") - (delimiter == "}")
        if delimiter == '"' and depth == 0:
            is_quoted = not is_quoted
        elif depth < 0 or (delimiter in ",#)" and depth == 0 and not is_quoted):
            parts.append(text[start : match.start()])
            if delimiter != "#":
                return parts, match.start()
            start = match.end()
    return [*parts, text[start:]], len(text)
