"""Parses a formula into a tree of tokens, and reads command arguments from it."""

import re
from collections import deque
from collections.abc import Iterable
from typing import TypeAlias

Token: TypeAlias = "str | list[Token]"
"""A character, a control sequence, or the content of a brace group."""

MAX_NESTING_DEPTH = 40

_TOKEN = re.compile(r"\\[A-Za-z]+|\\.|\s+|.", re.DOTALL)


class UnsupportedLatexError(Exception):
    """The LaTeX cannot be typeset faithfully, so it must be shown as source."""


def parse_tokens(latex: str) -> list[Token]:
    """Return the token tree of `latex`. Each run of whitespace becomes one space.

    Raise `UnsupportedLatexError` if its braces do not balance or it exceeds `MAX_NESTING_DEPTH`.
    """
    groups: list[list[Token]] = [[]]
    delimiter_depth = 0
    for token in _TOKEN.findall(latex):
        if token == "{":
            groups.append([])
            groups[-2].append(groups[-1])
        elif token == "}":
            groups.pop()
        else:
            groups[-1].append(" " if token.isspace() else token)
            delimiter_depth += token in (r"\left", r"\begin")
            delimiter_depth -= delimiter_depth > 0 and token in (r"\right", r"\end")
        if not groups or len(groups) + delimiter_depth > MAX_NESTING_DEPTH:
            raise UnsupportedLatexError
    if len(groups) > 1:
        raise UnsupportedLatexError
    return groups[0]


def is_control_word(token: Token) -> bool:
    return isinstance(token, str) and token[0] == "\\" and token[1:].isalpha()


def format_tokens(tokens: Iterable[Token]) -> str:
    """Return `tokens` as LaTeX."""
    return "".join(
        token if isinstance(token, str) else f"{{{format_tokens(token)}}}" for token in tokens
    )


class TokenStream(deque[Token]):
    """The unread tokens of one group."""

    def peek(self) -> "Token | None":
        """Skip spaces, and return the next token without consuming it."""
        while self and self[0] == " ":
            self.popleft()
        return self[0] if self else None

    def consume(self, token: str) -> bool:
        """Consume `token` if it is the next one after spaces, and return whether it was."""
        return self.peek() == token and bool(self.popleft())

    def read_argument(self) -> list[Token]:
        """Read and return a group's content or a single token."""
        if self.peek() is None:
            raise UnsupportedLatexError
        token = self.popleft()
        return token if isinstance(token, list) else [token]

    def read_until(self, closing: str) -> list[Token]:
        """Consume the tokens through `closing`, and return those before it."""
        tokens: list[Token] = []
        while self:
            if (token := self.popleft()) == closing:
                return tokens
            tokens.append(token)
        raise UnsupportedLatexError

    def read_optional(self) -> list[Token] | None:
        """Read and return an argument in square brackets, or None if there is none."""
        return self.read_until("]") if self.consume("[") else None

    def read_groups(self) -> list[list[Token]]:
        """Read and return the contents of the groups that follow without a space."""
        groups = []
        while self and isinstance(self[0], list):
            groups.append(self.read_argument())
        return groups

    def read_environment_body(self) -> list[Token]:
        r"""Consume the tokens through the matching `\end{..}`, and return those before it."""
        tokens: list[Token] = []
        depth = 1
        while self:
            token = self.popleft()
            depth += (token == r"\begin") - (token == r"\end")
            if not depth:
                self.read_argument()
                return tokens
            tokens.append(token)
        raise UnsupportedLatexError


def split_tokens(tokens: Iterable[Token], separator: str) -> list[list[Token]]:
    """Split `tokens` at each `separator` that is outside nested environments."""
    parts: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token == r"\begin") - (token == r"\end")
        if token == separator and not depth:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts
