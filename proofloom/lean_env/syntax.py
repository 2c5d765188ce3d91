"""Scans Lean text for comments, literals and the parts of a signature, without running Lean.

This is for text that Lean has not parsed or cannot parse. Offsets are string indices. Every
function takes time linear in the length of the text.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from proofloom.lean_env.analysis import Range
from proofloom.lean_env.brackets import BRACKET_PAIRS

_LETTER = r"[^\W\dλΠΣ²³¹ʰ-˿ᴬ-ᵡᶛ-ᶿ⁰-ⁿ]"
#: One unescaped name component. As in Lean, it excludes `λ`, `Π`, `Σ` and superscripts such as `ᶜ`.
IDENTIFIER_PATTERN = rf"{_LETTER}(?:{_LETTER}|[\d'!?])*+"
_NAME_COMPONENT = rf"(?:«[^»\n]*»|{IDENTIFIER_PATTERN})"
NAME_PATTERN = rf"{_NAME_COMPONENT}(?:\.{_NAME_COMPONENT})*"
#: Tokens whose content is not code. As in Lean, an unterminated string extends to the end.
_OPAQUE_TOKENS = (
    r"(?P<comment>--[^\n]*)|(?P<block_comment>/-[-!]?)"
    r"""|(?P<literal>"(?:\\.?|[^"\\])*+"?|(?<![\w'])'(?:\\.|[^\\])'"""
    r"""|(?<![\w'.])r(?P<hashes>\#*+)".*?(?:"(?P=hashes)|\Z))"""
    r"|(?P<escaped_name>«[^«»\n]*»)"
)
_OPENING, _CLOSING = "".join(BRACKET_PAIRS), "".join(BRACKET_PAIRS.values())
_BRACKETS = f"(?P<open>[{re.escape(_OPENING)}])|(?P<close>[{re.escape(_CLOSING)}])"
_STATEMENT_KEYWORDS = (
    r"(?<![\w.'])(?:(?P<binding>letI?|haveI?)|(?P<match>match|fun(?=\s*\|))|(?P<where>where))"
    r"(?![\w'])|(?P<assign>:=)|(?<=\s)(?P<bar>\|)(?=\s)"
)
_BRACKET_CHARACTERS = _OPENING + _CLOSING
_COMMENT_DELIMITER = re.compile(r"/-|-/")


def _compile_tokens(first_characters: str, *tokens: str) -> re.Pattern[str]:
    """Compile `tokens`, which start with one of `first_characters`, with the opaque tokens.

    The lookahead rejects most positions without trying each alternative.
    """
    character_class = re.escape(first_characters + "-/\"'r«")
    alternatives = "|".join([*tokens, _OPAQUE_TOKENS])
    return re.compile(f"(?=[{character_class}])(?:{alternatives})", re.DOTALL)


_OPAQUE_PATTERN = _compile_tokens("")
_STATEMENT_PATTERN = _compile_tokens(
    f"{_BRACKET_CHARACTERS}lhmfw:|", _BRACKETS, _STATEMENT_KEYWORDS
)
_SIGNATURE_PATTERN = _compile_tokens(f"{_BRACKET_CHARACTERS}:", _BRACKETS, r"(?P<colon>:(?=\s))")
_LIST_PATTERN = _compile_tokens(f"{_BRACKET_CHARACTERS},", _BRACKETS, "(?P<comma>,)")


class Binder(NamedTuple):
    is_explicit: bool
    type: str
    """The text after the binder's colon, or all of its text if it has no name."""
    stop: int
    """The offset after its closing bracket."""


class SignatureParts(NamedTuple):
    binders: list[Binder]
    conclusion: str
    colon_offset: int


def _iter_tokens(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, int, int, int]]:
    """Yield the group name, start, stop and bracket depth of each match of `pattern` in `text`.

    A block comment, including those nested in it, is one token of kind `comment`. A bracket has the
    depth of the text outside it.
    """
    stop = depth = 0
    while match := pattern.search(text, stop):
        kind, (start, stop) = match.lastgroup or "", match.span()
        if kind == "block_comment":
            kind, stop = "comment", _find_comment_end(text, stop)
        elif kind == "close" and depth:
            depth -= 1
        yield kind, start, stop, depth
        depth += kind == "open"


def _find_comment_end(text: str, offset: int) -> int:
    """Return the end of the block comment that is open at `offset`, or of `text` if it has none."""
    depth = 1
    for delimiter in _COMMENT_DELIMITER.finditer(text, offset):
        depth += 1 if delimiter[0] == "/-" else -1
        if not depth:
            return delimiter.end()
    return len(text)


@lru_cache(maxsize=256)
def find_comments(text: str) -> tuple[Range, ...]:
    """Return the ranges of the line comments, block comments and docstrings of `text`."""
    tokens = _iter_tokens(text, _OPAQUE_PATTERN)
    return tuple(Range(start, stop) for kind, start, stop, _ in tokens if kind == "comment")


def _replace_tokens(text: str, replacements: dict[str, Callable[[str], str]]) -> str:
    pieces: list[str] = []
    offset = 0
    for kind, start, stop, _ in _iter_tokens(text, _OPAQUE_PATTERN):
        if kind in replacements:
            pieces += text[offset:start], replacements[kind](text[start:stop])
            offset = stop
    return "".join(pieces) + text[offset:]


def replace_comments(text: str, replacement: str | Callable[[str], str]) -> str:
    """Return `text` with each comment replaced by `replacement`, a string or a function of it."""
    replace = replacement if callable(replacement) else lambda _: replacement
    return _replace_tokens(text, {"comment": replace})


def _fill_lines(text: str, character: str) -> str:
    return "\n".join(character * len(line) for line in text.split("\n"))


def mask_comments(text: str) -> str:
    """Return `text` with its comments overwritten by spaces. Offsets and lines are preserved."""
    return replace_comments(text, lambda comment: _fill_lines(comment, " "))


@lru_cache(maxsize=256)
def mask_comments_and_literals(text: str) -> str:
    """Return `mask_comments(text)` with string and character literals overwritten by `"`."""
    return _replace_tokens(
        text,
        {
            "comment": lambda comment: _fill_lines(comment, " "),
            "literal": lambda literal: _fill_lines(literal, '"'),
        },
    )


def find_statement_end(text: str) -> int | None:
    """Return the offset of the `:=`, `where` or `|` that starts the value of a declaration.

    Those inside brackets, and those of a `let`, `have`, `match` or `fun` in the statement, are
    skipped. Return None if `text` has no value.
    """
    open_binding_count, is_in_match = 0, False
    for kind, start, _, depth in _iter_tokens(text, _STATEMENT_PATTERN):
        if depth:
            continue
        if kind == "where" or (kind == "bar" and not is_in_match):
            return start
        if kind == "assign" and not open_binding_count:
            return start
        open_binding_count += (kind == "binding") - (kind == "assign")
        is_in_match |= kind == "match"
    return None


def split_list(text: str, offset: int) -> tuple[list[Range], int]:
    """Return the ranges of the items of the list whose bracket is at `offset`, and the list's end.

    The ranges exclude surrounding whitespace. An unterminated list has no items.
    """
    items, item_start = [], offset + 1
    for kind, start, stop, depth in _iter_tokens(text[offset:], _LIST_PATTERN):
        if (kind, depth) in (("comma", 1), ("close", 0)):
            item = text[item_start : offset + start]
            if stripped := item.strip():
                item_start += item.index(stripped)
                items.append(Range(item_start, item_start + len(stripped)))
            item_start = offset + stop
            if kind == "close":
                return items, item_start
    return [], len(text)


def split_signature(signature: str) -> SignatureParts | None:
    """Split a printed `signature`, such as `(n : Nat) : n = n`, at its first top-level colon.

    Return None if it has no such colon.
    """
    binders: list[Binder] = []
    binder_start: int | None = None
    type_start: int | None = None
    for kind, start, stop, depth in _iter_tokens(signature, _SIGNATURE_PATTERN):
        if kind == "colon" and depth == 0:
            return SignatureParts(binders, signature[stop:].strip(), start)
        if kind == "colon" and depth == 1 and type_start is None:
            type_start = stop
        elif kind == "open" and depth == 0:
            binder_start, type_start = start, None
        elif kind == "close" and depth == 0 and binder_start is not None:
            binder_type = signature[type_start or binder_start + 1 : start].strip()
            binders.append(Binder(signature[binder_start] == "(", binder_type, stop))
            binder_start = None
    return None
