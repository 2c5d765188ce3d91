"""User-defined macros: parameter specifications, argument reading and substitution."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial

from proofloom.papers.latex.stream import InputStream, compile_groups_pattern
from proofloom.papers.latex.text import COMMAND, TOKEN_BOUNDARY, collapse_whitespace

ArgumentReader = Callable[[InputStream], str | None]
"""Reads one argument from the stream, and returns None if it is missing."""

NO_VALUE = "-NoValue-"
TRUE, FALSE = r"\BooleanTrue", r"\BooleanFalse"

_EMPTY_ARGUMENTS = ("",) * 9
_TEMPLATE_TOKEN = re.compile(r"(\\[A-Za-z@]++(?=#[1-9]))|\\[\s\S]|#([1-9#])(?=([A-Za-z#])?)|[{}]")


def read_optional_argument(
    default: str, stream: InputStream, opener: str = "[", closer: str = "]", is_nested: bool = False
) -> str:
    argument = stream.read_optional(opener, closer, is_nested)
    return default if argument is None else argument


def read_flag(char: str, stream: InputStream) -> str:
    return TRUE if stream.consume_char(char) else FALSE


def _read_optional_group(default: str, stream: InputStream) -> str | None:
    return stream.read_argument() if stream.peek() == "{" else default


def _read_embellishment(char: str, stream: InputStream) -> str | None:
    return stream.read_argument() if stream.consume_char(char) else NO_VALUE


def _read_delimited_argument(delimiter: str, stream: InputStream) -> str | None:
    return stream.read_until(delimiter)


def _read_after_prefix(
    prefix: re.Pattern[str], read_argument: ArgumentReader, stream: InputStream
) -> str | None:
    return read_argument(stream) if stream.consume_pattern(prefix) else None


def build_latex_parameters(count: int, default: str | None) -> list[ArgumentReader]:
    r"""Return the argument readers for `\newcommand{..}[count][default]`."""
    parameters: list[ArgumentReader] = [InputStream.read_argument] * count
    if default is not None and count:
        parameters[0] = partial(read_optional_argument, default)
    return parameters


def parse_tex_parameters(text: str) -> list[ArgumentReader]:
    r"""Return the argument readers for `\def\name<text>{..}`."""
    prefix, *delimiters = re.split(r"#[1-9]", text.replace(TOKEN_BOUNDARY, "").rstrip("#"))
    parameters: list[ArgumentReader] = [
        partial(_read_delimited_argument, delimiter.strip() or " ")
        if delimiter
        else InputStream.read_argument
        for delimiter in delimiters
    ]
    if prefix := prefix.strip():
        first = parameters[0] if parameters else lambda _: ""
        parameters[:1] = [partial(_read_after_prefix, re.compile(re.escape(prefix)), first)]
    return parameters


def parse_xparse_parameters(specification: str) -> list[ArgumentReader] | None:
    """Return the argument readers for an xparse `specification`, or None if it is unsupported."""
    stream = InputStream()
    stream.push(collapse_whitespace(specification), "")
    parameters: list[ArgumentReader] = []
    while kind := stream.read_token():
        if kind in ">=":
            stream.read_argument()
        elif kind == "m":
            parameters.append(InputStream.read_argument)
        elif kind in "st":
            parameters.append(partial(read_flag, "*" if kind == "s" else stream.read_token()))
        elif kind in "oOdDrR":
            opener, closer = (
                "[]" if kind in "oO" else (stream.read_token(), stream.read_token() or "]")
            )
            default = stream.read_required() if kind.isupper() else NO_VALUE
            parameters.append(
                partial(
                    read_optional_argument, default, opener=opener, closer=closer, is_nested=True
                )
            )
        elif kind in "gG":
            default = stream.read_required() if kind == "G" else NO_VALUE
            parameters.append(partial(_read_optional_group, default))
        elif kind == "e":
            parameters += [partial(_read_embellishment, char) for char in stream.read_required()]
        elif kind not in "+!":
            return None
    return parameters


def read_parameters(stream: InputStream, is_xparse: bool) -> list[ArgumentReader] | None:
    """Read an xparse specification or `[count][default]`. Return None if it is unsupported."""
    if is_xparse:
        return parse_xparse_parameters(stream.read_required())
    count = collapse_whitespace(stream.read_optional() or "0")
    default = stream.read_optional()
    return build_latex_parameters(int(count), default) if count in set("0123456789") else None


class Macro:
    """A replacement text with parameters."""

    def __init__(self, body: str, parameters: Sequence[ArgumentReader] = ()) -> None:
        self.body = body
        self.parameters = parameters
        self.is_nonterminating = False
        self.mismatch_count = 0
        """The number of calls that scanned far ahead and did not find their arguments."""
        self.is_readable: bool | None = None
        """Whether the expansion is more informative than the name. Computed on first use."""

    @cached_property
    def command_names(self) -> frozenset[str]:
        """The names of the control sequences in `body`."""
        return frozenset(COMMAND.findall(self.body))

    @cached_property
    def delimiter_names(self) -> frozenset[str]:
        """The names of the control sequences that end an argument, and need no definition."""
        return frozenset(
            name
            for parameter in self.parameters
            if isinstance(parameter, partial) and parameter.func is _read_delimited_argument
            for name in COMMAND.findall(parameter.args[0])
        )

    @cached_property
    def _template(self) -> str:
        def convert_token(match: re.Match[str]) -> str:
            if match[1]:
                return match[1] + TOKEN_BOUNDARY
            if match[2] == "#":
                return "#"
            if match[2] and int(match[2]) <= len(self.parameters):
                return f"{{{int(match[2]) - 1}}}{TOKEN_BOUNDARY if match[3] else ''}"
            return match[0].replace("{", "{{").replace("}", "}}")

        return _TEMPLATE_TOKEN.sub(convert_token, self.body)

    @cached_property
    def _groups_pattern(self) -> re.Pattern[str] | None:
        """The pattern of one group for each parameter, or None unless all are undelimited."""
        is_undelimited = set(self.parameters) == {InputStream.read_argument}
        return compile_groups_pattern(len(self.parameters)) if is_undelimited else None

    def read_arguments(self, stream: InputStream) -> list[str]:
        """Read and return the arguments from `stream`, up to the first missing one."""
        # Most calls give each argument as a group, and one match reads them all.
        if self._groups_pattern and (
            match := self._groups_pattern.match(stream.text, stream.position)
        ):
            stream.position = match.end()
            return list(match.groups())
        arguments = []
        for number, parameter in enumerate(self.parameters, 1):
            if (argument := parameter(stream)) is None:
                # A paragraph break is an argument in TeX, and can be kept if the body drops it.
                if f"#{number}" in self.body or stream.peek() != "\n":
                    break
                argument = ""
            arguments.append(argument)
        return arguments

    def substitute_arguments(self, arguments: Sequence[str]) -> str:
        """Return `body` with `arguments` substituted. Missing arguments are empty."""
        if "#" not in self.body:
            return self.body
        return self._template.format(*arguments, *_EMPTY_ARGUMENTS)
