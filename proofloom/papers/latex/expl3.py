"""Translates the calls in expl3 code that have an equivalent in LaTeX2e."""

import re
from collections.abc import Iterator

from proofloom.papers.latex.stream import InputStream
from proofloom.papers.latex.text import TOKEN_BOUNDARY

_COMMAND = re.compile(r"\\(?:[A-Za-z@_:]++|[\s\S])")
_FUNCTION = re.compile(r"\\([A-Za-z@_]+):([A-Za-z]*)")
_EXPL3_NAME = re.compile(r"\\[A-Za-z@]*+[_:]")
_SPACING = re.compile(r"(\\[A-Za-z@_:]++)\s+|\\[\s\S]|\s+|~")
_PARAMETER_TEXT = re.compile(r"[^{]*+")
#: A LaTeX2e call ends at a command that follows a group or an option.
_LATEX_TOKENS = re.compile(r"(?:(?!\\[A-Za-z@_]++:)(?:\\[\s\S]|[^\\{}]))*+")
#: A conditional, or a command that takes the expl3 function after it as an operand.
_OPEN_CONSTRUCT = re.compile(
    r"\\(?:if[A-Za-z@]*+|else|fi)(?![A-Za-z@])"
    r"|\\(?:let|expandafter)[\0]*+(?:\\[A-Za-z@]++[\0=]*+)?\Z"
)
_COUNTER_REGISTER = re.compile(r"\\?c@([A-Za-z@]+)")
_INTEGER_FUNCTION = re.compile(r"int_g?(set|add|sub|incr|decr|zero)")
_COUNTER_CODE = {
    "set": r"\setcounter{%s}{%s}",
    "add": r"\addtocounter{%s}{%s}",
    "sub": r"\addtocounter{%s}{-{%s}}",
    "incr": r"\addtocounter{%s}{1}",
    "decr": r"\addtocounter{%s}{-1}",
    "zero": r"\setcounter{%s}{0}",
}


def translate_expl3(code: str) -> tuple[str, str]:
    """Return the top-level calls of `code` that can be interpreted, as LaTeX2e, and the others."""
    code = _SPACING.sub(_replace_spacing, code)
    translated_calls, skipped_calls = [], []
    for call, translation in _iter_calls(code):
        if translation is None or _EXPL3_NAME.search(translation):
            skipped_calls.append(call)
        else:
            translated_calls.append(translation)
    return "".join(translated_calls), "".join(skipped_calls).replace(TOKEN_BOUNDARY, " ")


def _replace_spacing(match: re.Match[str]) -> str:
    """Apply expl3's category codes, under which whitespace is ignored and `~` is a space."""
    if match[1]:
        return match[1] + TOKEN_BOUNDARY
    return " " if match[0] == "~" else match[0] if match[0][0] == "\\" else ""


def _iter_calls(code: str) -> Iterator[tuple[str, str | None]]:
    """Yield each top-level call in `code`, with its translation or None.

    From a call whose extent is unknown, the rest of `code` is one call with no translation.
    """
    stream = InputStream()
    stream.extend_budget(len(code))
    stream.push(code, "")
    while stream.peek():
        start = stream.position
        if function := stream.consume_pattern(_FUNCTION):
            arguments = _read_arguments(stream, function[2])
            is_delimited = arguments is not None
            translation = _translate_function(function[1], arguments or [])
        else:
            is_delimited = _skip_latex_call(stream)
            translation = code[start : stream.position]
        if not is_delimited:
            yield code[start:], None
            return
        yield code[start : stream.position], translation


def _read_arguments(stream: InputStream, signature: str) -> list[str] | None:
    """Read the arguments of `signature`. Return None if it does not determine their extent."""
    arguments = []
    for kind in signature:
        if kind in "wD":
            return None
        match = stream.consume_pattern(_PARAMETER_TEXT if kind == "p" else _COMMAND)
        if (argument := match[0] if match else stream.read_argument()) is None:
            return None
        arguments.append(argument)
    return arguments


def _skip_latex_call(stream: InputStream) -> bool:
    """Consume a LaTeX2e call, and return whether it is complete and outside any conditional."""
    start = stream.position
    while tokens := stream.consume_pattern(_LATEX_TOKENS):
        if _OPEN_CONSTRUCT.search(tokens[0]):
            return False
        if stream.peek() != "{" or stream.read_argument() is None or stream.peek() == "\\":
            break
    return stream.position > start


def _translate_function(name: str, arguments: list[str]) -> str | None:
    """Return the LaTeX2e code for an assignment to a counter, or None for any other function."""
    function = _INTEGER_FUNCTION.fullmatch(name)
    if not (function and arguments and (counter := _COUNTER_REGISTER.fullmatch(arguments[0]))):
        return None
    code = _COUNTER_CODE[function[1]]
    return code % (counter[1], *arguments[1:]) if code.count("%s") == len(arguments) else None
