"""Splits a typeset heading such as "Theorem 2.1 (Hall)." into its name, number and note."""

import re
from typing import NamedTuple

from proofloom.papers.latex.kinds import find_kinds
from proofloom.papers.latex.text import LABEL_NAME_PATTERN, normalize_text, strip_markup

NUMBER_PATTERN = (
    r"(?:Appendix )?(?:\d+|[IVX]+|[A-Z])"
    r"(?:-?\.?\d+|(?:\.(?:[IVX]+|[ivx]+|[A-Za-z])|-[A-Z])(?![^\W\d_]))*+"
    r"[a-z]?+['*]*+(?![^\W_])"
)

_MAX_LENGTH = 1000
_MAX_NAME_WORDS = 4
_PRESERVED_TEXT = re.compile(
    rf"(\$[^$]*\$|\\(?:[A-Za-z]*ref|cite[a-z]*)\*?(?:\[[^][]*\])?\{{{LABEL_NAME_PATTERN}\}})"
)
_NUMBER_IN_MATH = re.compile(
    r"\$((?:[\dA-Z.^{} ]|\\(?:bf|rm|mathbf))*(?:['*]|\\(?:prime|ast))[{}']*|[\d.]+)\$"
)
# TeX ignores the space in `\thesection .\arabic{lemma}`, but expansion keeps it.
_SPACE_IN_NUMBER = re.compile(r"(?<=[\dA-Z]) (?=\.\w|-\d)")
_LEADING_NUMBER = re.compile(
    rf"\(?(?=(?:[IVX]+|(?:Appendix )?[A-Z])[\d.-]|\d)({NUMBER_PATTERN})[.) ]+(?=[^\W\d])"
)
_WORD = re.compile(r" ?([^\W\d_][^\W\d_]*(?:['’/-]+[^\W\d_]+)*)")
_NUMBER = re.compile(
    rf" ?(?:({NUMBER_PATTERN}|\\\w*ref\*?\{{{LABEL_NAME_PATTERN}\}}'*)|\((\d[\d.]*)\))"
)
_SEPARATORS = " .:;,-–—"
_ENCLOSED_NOTE = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)|\[([^][]*)\]")
_NUMBER_AFTER_NOTE = re.compile(rf"(.+) \((\w+) ({NUMBER_PATTERN})\)[ .:]*")
_BOX_TITLE = re.compile(r"title\s*=|\\node\b")
_GROUP = re.compile(r"(?=\{((?:[^{}]|\{[^{}]*\}){5,300}+)\})")


class Heading(NamedTuple):
    name: str
    number: str | None
    note: str | None
    is_delimited: bool = True
    """False if the note continues the name like a sentence: "Theorem 1 holds"."""


def _flatten_heading(text: str) -> str:
    """Return `text` without markup, except for its formulas, references and citations."""
    text = _NUMBER_IN_MATH.sub(
        lambda match: strip_markup(match[1]), normalize_text(text[:_MAX_LENGTH])
    )
    # The bars keep the spaces next to a preserved part.
    parts = (
        part if index % 2 else strip_markup(f"|{part}|")[1:].removesuffix("|")
        for index, part in enumerate(_PRESERVED_TEXT.split(text))
    )
    return _SPACE_IN_NUMBER.sub("", "".join(parts).strip())


def find_title(code: str) -> str:
    """Return the group of `code` that is the title of a frame, or else `code` itself."""
    if _BOX_TITLE.search(code, 0, _MAX_LENGTH):
        for group in _GROUP.finditer(code, 0, _MAX_LENGTH):
            if (heading := parse_heading(group[1])) and heading.number:
                return group[1]
    return code


def parse_heading(text: str) -> Heading | None:
    """Return the parts of the LaTeX `text`, or None unless it starts with a kind of statement."""
    text = _flatten_heading(text)
    match = _NUMBER_AFTER_NOTE.fullmatch(text)
    if match and find_kinds(match[2]) and not any(map(_NUMBER.fullmatch, match[1].split())):
        return Heading(match[2], match[3], match[1])
    leading_number = _LEADING_NUMBER.match(text)
    start = end = leading_number.end() if leading_number else 0
    for _ in range(_MAX_NAME_WORDS):
        if not (word := _WORD.match(text, end)):
            return None
        end = word.end()
        if find_kinds(word[1]):
            break
    else:
        return None
    number = leading_number[1] if leading_number else None
    name = text[start:end]
    if not number and (match := _NUMBER.match(text, end)):
        number, end = match[1] or match[2], match.end()
    note = text[end:].strip(_SEPARATORS)
    if enclosed_note := _ENCLOSED_NOTE.fullmatch(note):
        note = (enclosed_note[1] or enclosed_note[2] or "").strip()
    return Heading(name, number, note or None, not _WORD.match(text, end))
