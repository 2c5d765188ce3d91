r"""Finds statements in prose by their typed-out headings, such as `{\bf Theorem A.}`."""

import re
from typing import NamedTuple

from proofloom.papers.latex.headings import NUMBER_PATTERN, Heading, parse_heading
from proofloom.papers.latex.kinds import PROOF, PROVABLE_KINDS, find_kinds
from proofloom.papers.latex.stream import find_group_end
from proofloom.papers.latex.text import LABEL_NAME_PATTERN

_SPACE = r"[ \t~\0]*+(?:\n[ \t\0]*+)?"
_NUMBER_AFTER = re.compile(
    rf"{_SPACE}(?:\{{\\bf[\s\0]*{NUMBER_PATTERN}\0*\.?\}}|\\ref\{{{LABEL_NAME_PATTERN}\}}"
    rf"|(?=\d|[A-Z]\0*[.:]){NUMBER_PATTERN})"
)
_NOTE_AFTER = re.compile(
    rf"{_SPACE}(?:(?:\{{\\rm[\s\0]*)?\((?![a-z1]\)|i+\))(?:[^()]|\([^()]*\)){{2,200}}+\)\.?\}}?"
    r"|\[[^][]{1,100}\]|\\cite[a-z]*(?:\[[^][]*\])?\{[^{}]*\})"
)
_NUMBER_BEFORE = re.compile(
    r"(?:\{\\bf|\\textbf\{)[\s\0]*\(?\d[\d.\0]*\)?\.?[ \0]*\}[ ~\0]*\Z|\(\d[\d.\0]*\)[ ~\0]*\Z"
)
_PUNCTUATION = re.compile(r"[ \0]*+(?:[.:]|-{2,3}|[–—])(?:[ ~\0]*+(?:-{2,3}|[–—]))?")
_FINAL_PUNCTUATION = re.compile(r"[.:—-](?:[\s\0}~]|\\[ /])*\Z")
_PARAGRAPH_BREAK = r"\n[ \t\0]*\n|\\(?:par|(?:small|med|big)(?:skip|break)|vskip|noindent)(?![a-z])"
_PARAGRAPH_START = re.compile(
    rf"(?:{_PARAGRAPH_BREAK}|\\vspace\*?\{{[^{{}}]*\}}|\\begin\{{[a-z]+\}})"
    r"(?:[\s\0{]|-?[\d.]+ ?(?:true ?)?(?:pt|cm|mm|in|ex|em))*\Z"
)
_SENTENCE_START = re.compile(r"(?:[.:}$\]]|\\\\)[ \t\0]*\n[ \t\0{]*\Z")
_BODY_PREFIX = re.compile(
    rf"(?:[\s\0~]|\\(?:[ /\\]|q?quad\b|enspace|newline|label\{{{LABEL_NAME_PATTERN}\}}))*+"
)
_ITALIC_GROUP = re.compile(
    r"[\s\0]*+(?:\\(?:emph|textit|textsl)\s*(\{)|(\{)[\s\0]*\\(?:it|em|sl|itshape|slshape)\b)"
)
_ITALIC_SWITCH = re.compile(r"\\(?:it|em|sl|itshape|slshape)\b")
_BODY_TOKEN = re.compile(
    rf"({_PARAGRAPH_BREAK})|(\\(?:rm|upshape|normalfont)\b)|(\\begin\{{|\{{)|(\\end\{{|\}})|\\."
    r"|(\$\$?)",
    re.S,
)
_CONTINUATION = re.compile(
    rf"(?:{_PARAGRAPH_BREAK}|[\s\0])*+"
    r"(?:\$\$|\\\[|\\item|\\begin\{(?:equation|align|eqnarray|enumerate|itemize|gather)"
    r"|(?:\{\\rm )?\(?(?:[a-h]|[ivx]+|\d)\)|[a-z])"
)
_MATH_AHEAD = re.compile(r"[ \0]*+\n?[ \0]*+(?:\$|\\[\[(]|\\begin\{)")
_COMPLETE_SENTENCE = re.compile(r"[.?!](?:[\s\0}$)]|\\\]|\\end\{[a-z*]+\}|\\qed)*\Z")
_TITLE_KINDS = {"question", "problem", "notation", "convention", "assumption", "construction"}
_CONTEXT_LENGTH = 60


class TypedHeading(NamedTuple):
    heading: Heading
    start: int
    end: int


def parse_typed_heading(prose: str, start: int, end: int) -> TypedHeading | None:
    """Return the heading whose emphasised part is `prose[start:end]`, or None if it is not one.

    The result's span includes a number, note or punctuation outside the emphasis.
    """
    text = prose[start:end]
    heading = parse_heading(text)
    if heading is None or (kind := find_kinds(heading.name)[0]) == PROOF:
        return None
    has_punctuation = bool(_FINAL_PUNCTUATION.search(text))
    if not heading.number:
        if number := _NUMBER_BEFORE.search(prose, max(0, start - _CONTEXT_LENGTH), start):
            text, start = f"{number[0]} {text}", number.start()
        elif not has_punctuation and (number := _NUMBER_AFTER.match(prose, end)):
            text, end = f"{text} {number[0]}", number.end()
    note = None if heading.note else _NOTE_AFTER.match(prose, end)
    if note and (
        note[0].rstrip("}").endswith(".")
        or _PUNCTUATION.match(prose, note.end())
        or _ITALIC_GROUP.match(prose, note.end())
    ):
        text, end, has_punctuation = f"{text} {note[0]}", note.end(), True
    if punctuation := _PUNCTUATION.match(prose, end):
        end, has_punctuation = punctuation.end(), True
    heading = parse_heading(text) or heading
    body_start = _skip_body_prefix(prose, end)
    is_italic = bool(
        _ITALIC_GROUP.match(prose, body_start) or _ITALIC_SWITCH.match(prose, body_start)
    )
    before = prose[max(0, start - _CONTEXT_LENGTH) : start]
    starts_paragraph = _PARAGRAPH_START.search("\n\n" * (start < _CONTEXT_LENGTH) + before)
    if heading.number or is_italic:
        is_heading = (starts_paragraph or _SENTENCE_START.search(before)) and (
            has_punctuation or is_italic or not prose[body_start : body_start + 1].islower()
        )
    else:
        # Paragraph titles such as "Main theorem" and "Problem:" introduce prose.
        last_word = heading.name.split()[-1]
        is_heading = (
            starts_paragraph
            and not last_word.islower()
            and not last_word.lower().endswith("s")
            and kind not in _TITLE_KINDS
            and (has_punctuation or (kind in PROVABLE_KINDS and prose[body_start:][:1].isupper()))
        )
    is_heading = is_heading and (heading.is_delimited or (is_italic and not heading.number))
    return TypedHeading(heading, start, end) if is_heading else None


def _skip_body_prefix(prose: str, position: int) -> int:
    match = _BODY_PREFIX.match(prose, position)
    return match.end() if match else position


def find_body(prose: str) -> tuple[str, int]:
    """Return the body of the statement whose heading precedes `prose`, and the body's end offset.

    A body is the italic text after the heading, or else the paragraph with its displays and items.
    """
    start = _skip_body_prefix(prose, 0)
    if _ITALIC_SWITCH.match(prose, start):
        end = _find_end(prose, start, is_italic=True) or _find_end(prose, start, is_italic=False)
        return prose[start:end], end or len(prose)
    parts, position = [], start
    while (group := _ITALIC_GROUP.match(prose, position)) and (
        group_end := find_group_end(prose, group.start(group.lastindex or 0))
    ):
        parts.append(prose[group.end() : group_end - 1])
        position = group_end
    if not parts:
        end = _find_end(prose, start, is_italic=False) or len(prose)
        return prose[start:end], end
    text = " ".join(parts)
    if _COMPLETE_SENTENCE.search(text[-_CONTEXT_LENGTH:]) and not _MATH_AHEAD.match(
        prose, position
    ):
        return text, position
    end = _find_end(prose, position, is_italic=False) or len(prose)
    return text + prose[position:end], end


def _find_end(prose: str, start: int, is_italic: bool) -> int | None:
    """Return where the italic font or else the paragraph at `start` ends, or None."""
    depth, is_math = 0, False
    for token in _BODY_TOKEN.finditer(prose, start):
        paragraph_break, upright_switch, opener, closer, math_shift = token.groups()
        if opener:
            depth += 2 if opener != "{" else 1
        elif closer:
            # `\begin{` counts as two groups, of which the brace after its name closes one.
            if not depth:
                return token.start()
            depth -= closer == "}"
        elif math_shift:
            is_math = not is_math
        elif depth or is_math:
            continue
        elif is_italic and upright_switch:
            return token.start()
        elif paragraph_break and not is_italic:
            ending = prose[max(start, token.start() - _CONTEXT_LENGTH) : token.start()].rstrip()
            if not (ending.endswith((":", ",")) or _CONTINUATION.match(prose, token.end())):
                return token.start()
    return None
