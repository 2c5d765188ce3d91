"""The engine's input stack, with readers for tokens and arguments."""

import re
from collections.abc import Callable
from functools import lru_cache

from proofloom.papers.latex.records import NotLatex
from proofloom.papers.latex.text import COMMAND_NAME_PATTERN

Span = tuple[int, int]


def _build_balanced_pattern(depth: int) -> str:
    inner = rf"|\{{{_build_balanced_pattern(depth - 1)}\}}" if depth else ""
    return rf"(?:[^{{}}\\]++|\\[\s\S]{inner})*+"


GROUP = re.compile(rf"\{{{_build_balanced_pattern(12)}\}}")
_BRACE = re.compile(r"\\[\s\S]|[{}]")
_TOKEN = re.compile(rf"\\(?:{COMMAND_NAME_PATTERN})|[\s\S]")
# TeX treats a blank line as a token, so lookahead stops there.
_SPACE = re.compile(r"[ \t\0]{0,999}+(?:\n[ \t\0]{0,999}+)?")
_WHITESPACE = re.compile(r"[\s\0]*")
_ENVIRONMENT_DELIMITER = re.compile(r"\\(?:(begin)|(end))\s*\{|\\\\")
_BASE_WORK_BUDGET = 3_000_000
_WORK_BUDGET_PER_CHARACTER = 40
_BASE_EXPANSION_BUDGET = 200_000
_EXPANSION_BUDGET_PER_CHARACTER = 30


def find_group_end(text: str, start: int) -> int | None:
    """Return the offset after the group that opens at `start`, or None if it is unclosed."""
    if match := GROUP.match(text, start):
        return match.end()
    depth = 0
    for match in _BRACE.finditer(text, start):
        depth += (match[0] == "{") - (match[0] == "}")
        if not depth:
            return match.end()
    return None


@lru_cache(maxsize=16)
def compile_groups_pattern(count: int) -> re.Pattern[str]:
    """Return a pattern that captures the contents of `count` adjacent, shallow groups."""
    return re.compile(rf"\{{({_build_balanced_pattern(3)})\}}" * count)


@lru_cache(maxsize=256)
def _compile_delimiter_pattern(delimiter: str, opener: str) -> re.Pattern[str]:
    boundary = r"(?![A-Za-z@])" if delimiter[-1].isalpha() and "\\" in delimiter else ""
    delimiter_pattern = r"\s" if delimiter == " " else re.escape(delimiter) + boundary
    return re.compile(rf"({delimiter_pattern})|\\[\s\S]|[{{}}{re.escape(opener)}]")


class InputStream:
    """The current input frame (`text`, `position`, `source`) and a `stack` of suspended frames.

    `source` is a file path, an empty string for an isolated text, or None for a macro expansion.
    Argument reading continues past the end of a frame only if it is a macro expansion.
    """

    def __init__(self) -> None:
        self.text = ""
        self.position = 0
        self.source: str | None = ""
        self.stack: list[tuple[str, int, str | None]] = []
        self.work_budget = _BASE_WORK_BUDGET
        self.expansion_budget = _BASE_EXPANSION_BUDGET
        """The number of characters that the last command read from a file may still expand to."""
        self.origin = ("", 0)
        """The file path and end offset of that command."""
        self._lookahead_position = 0

    def extend_budget(self, character_count: int) -> None:
        """Increase `work_budget` in proportion to `character_count`, to keep the time linear."""
        self.work_budget += _WORK_BUDGET_PER_CHARACTER * character_count

    def charge_budget(self, cost: int) -> None:
        self.work_budget -= cost
        if self.work_budget < 0:
            raise NotLatex("its macros, includes or unclosed groups multiply the text without end")

    def push(self, text: str, source: str | None = None) -> None:
        if self.source and self.origin != (self.source, self.position):
            self.origin = self.source, self.position
            self.expansion_budget = _BASE_EXPANSION_BUDGET + _EXPANSION_BUDGET_PER_CHARACTER * len(
                text
            )
        cost = len(text) + 40
        if not source:
            self.expansion_budget -= cost
        self.stack.append((self.text, self.position, self.source))
        self.text, self.position, self.source = text, 0, source
        self.charge_budget(cost)

    def pop(self) -> None:
        self.text, self.position, self.source = self.stack.pop()

    def truncate_source(self, find_end: Callable[[str, int, str], int]) -> None:
        """Cut the innermost file or isolated text at `find_end(text, position, source)`."""
        frames = [*self.stack, (self.text, self.position, self.source)]
        index = max(index for index, frame in enumerate(frames) if frame[2] is not None)
        text, position, source = frames[index]
        text = text[: find_end(text, position, source or "")]
        if index == len(self.stack):
            self.text = text
        else:
            self.stack[index] = text, position, source

    def list_open_files(self) -> list[str]:
        """Return the paths of the files being read, innermost first."""
        sources = [self.source, *(source for _, _, source in reversed(self.stack))]
        return [source for source in sources if source]

    def peek(self) -> str:
        """Return the next non-whitespace character without consuming it."""
        while True:
            text, position = self.text, self.position
            char = text[position : position + 1]
            if char in " \t\n\0":
                position = _SPACE.match(text, position).end()  # type: ignore[union-attr]
                char = text[position : position + 1]
            if char or self.source is not None:
                self._lookahead_position = position
                return char
            self.pop()

    def is_next(self, text: str) -> bool:
        """Return whether `text` follows any whitespace, without consuming it."""
        self.peek()
        return self.text.startswith(text, self._lookahead_position)

    def skip_whitespace(self) -> None:
        self.consume_pattern(_WHITESPACE)

    def consume_char(self, char: str) -> bool:
        """Consume `char` if it is the next character, and return whether it was."""
        if self.peek() != char:
            return False
        self.position = self._lookahead_position + 1
        return True

    def consume_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Consume `pattern` if it matches after any whitespace, and return the match."""
        self.peek()
        if match := pattern.match(self.text, self._lookahead_position):
            self.position = match.end()
        return match

    def read_token(self) -> str:
        """Read and return the next control sequence or character."""
        match = self.consume_pattern(_TOKEN)
        return match[0] if match else ""

    def read_argument(self) -> str | None:
        """Read and return a group's content or a single token. Return None if there is neither."""
        # Most arguments are groups that follow immediately.
        if match := GROUP.match(self.text, self.position):
            self.position = match.end()
            return match[0][1:-1]
        char = self.peek()
        if char != "{":
            return None if char in "}\n" else self.read_token()
        start = self._lookahead_position
        end = find_group_end(self.text, start)
        if end is None:
            self.charge_budget(2 * (len(self.text) - start))
            return None
        self.position = end
        return self.text[start + 1 : end - 1]

    def read_required(self) -> str:
        """Read a mandatory argument, and return an empty string if it is missing."""
        return self.read_argument() or ""

    def read_optional(
        self, opener: str = "[", closer: str = "]", is_nested: bool = False
    ) -> str | None:
        """Read and return the argument between `opener` and `closer`, or None if it is absent.

        If `is_nested`, each inner `opener` matches a `closer`, as in xparse.
        """
        if not self.consume_char(opener):
            return None
        content = self.read_until(closer, opener if is_nested else "")
        if content is None:
            self.position -= 1
        elif content[:1] == "{" and find_group_end(content, 0) == len(content):
            return content[1:-1]
        return content

    def read_until(self, delimiter: str, opener: str = "") -> str | None:
        """Consume the input through `delimiter` outside braces, and return the preceding text.

        Each `opener` outside braces skips one `delimiter`.
        """
        pattern = _compile_delimiter_pattern(delimiter, opener)

        def find_delimiter(text: str, position: int) -> Span | None:
            depth = open_count = 0
            for match in pattern.finditer(text, position):
                if match[1] and not depth:
                    if not open_count:
                        return match.span()
                    open_count -= 1
                elif match[0] == opener and not depth:
                    open_count += 1
                depth += (match[0] == "{") - (match[0] == "}")
                if depth < 0:
                    break
            return None

        return self.read_until_span(find_delimiter)

    def read_until_pattern(self, pattern: re.Pattern[str]) -> str | None:
        """Consume the input through `pattern`, ignoring braces, and return the preceding text."""
        return self.read_until_span(
            lambda text, position: (
                match.span() if (match := pattern.search(text, position)) else None
            )
        )

    def read_environment_body(self) -> str | None:
        r"""Consume and return the input before the first `\end` that has no `\begin`."""
        depth = 0

        def find_end(text: str, position: int) -> Span | None:
            nonlocal depth
            for match in _ENVIRONMENT_DELIMITER.finditer(text, position):
                depth += bool(match[1]) - bool(match[2])
                if depth < 0:
                    return match.start(), match.start()
            return None

        body = self.read_until_span(find_end)
        self.charge_budget(len(body or ""))
        return body

    def read_until_span(self, find_span: Callable[[str, int], Span | None]) -> str | None:
        """Consume the input through the span from `find_span`, and return the preceding text.

        If no span is found before the end of the file, consume nothing and return None.
        """
        skipped_parts = []
        text, position, source, stack_depth = self.text, self.position, self.source, len(self.stack)
        while (span := find_span(text, position)) is None:
            self.charge_budget(2 * (len(text) - position))
            if source is not None:
                return None
            skipped_parts.append(text[position:])
            stack_depth -= 1
            text, position, source = self.stack[stack_depth]
        del self.stack[stack_depth:]
        self.text, self.position, self.source = text, span[1], source
        return "".join(skipped_parts) + text[position : span[0]]
