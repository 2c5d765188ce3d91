"""The constants that a module's source names explicitly, read from its `.ilean` index."""

import re
from bisect import bisect_left
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import orjson

from proofloom.lean_env.syntax import find_statement_end

#: A zero-based line and a column in UTF-16 code units, as in `.ilean` files.
Position = tuple[int, int]
_ATTRIBUTE_COMMAND = re.compile(r"\s*attribute\s*\[")


class Constant(NamedTuple):
    module: str
    name: str

    @property
    def user_name(self) -> str:
        """The name without Lean's prefix for private names."""
        return self.name.removeprefix(f"_private.{self.module}.0.")


class Usages(NamedTuple):
    by_declaration: dict[str, dict[str, Position]]
    """For each declaration, the last position at which it references each constant."""
    outside_declarations: list[tuple[Position, Constant]]
    """The references in commands such as `alias` and `attribute`, sorted by position."""

    def find_outside_declarations(self, start: Position, end: Position) -> list[Constant]:
        """Return the constants of `outside_declarations` from `start` up to `end`."""
        first, last = (
            bisect_left(self.outside_declarations, position, key=lambda usage: usage[0])
            for position in (start, end)
        )
        return [constant for _, constant in self.outside_declarations[first:last]]


def read_usages(ilean_path: Path) -> Usages:
    usages = Usages(defaultdict(dict), [])
    for key, reference in orjson.loads(ilean_path.read_bytes())["references"].items():
        if constant := orjson.loads(key).get("c"):
            for usage in sorted(reference["usages"]):
                position = usage[0], usage[1]
                if len(usage) > 4:
                    usages.by_declaration[usage[4]][constant["n"]] = position
                else:
                    entry = position, Constant(constant["m"], constant["n"])
                    usages.outside_declarations.append(entry)
    usages.outside_declarations.sort()
    return usages


class SourceLines:
    """A source file, addressed like Lean's ranges: one-based lines, and columns in code points."""

    def __init__(self, file: Path) -> None:
        self._lines = file.read_bytes().decode(errors="replace").split("\n")

    def get_text(self, line: int, col: int, end_line: int, end_col: int) -> str:
        lines = self._lines[line - 1 : end_line] or [""]
        lines[-1] = lines[-1][:end_col]
        return "\n".join(lines)[col:]

    def find_body_start(self, line: int, col: int, end_line: int, end_col: int) -> Position:
        """Return the position of the proof or value of the declaration in the given range."""
        text = self.get_text(line, col, end_line, end_col)
        statement_lines = text[: find_statement_end(text) or 0].split("\n")
        column = len(statement_lines[-1]) + (col if len(statement_lines) == 1 else 0)
        return self.to_position(line + len(statement_lines) - 1, column)

    def to_position(self, line: int, col: int) -> Position:
        return line - 1, len(self.get_text(line, 0, line, col).encode("utf-16-le")) // 2

    def find_attribute_command(self, line: int, previous_line: int) -> int | None:
        """Return the last line in (`previous_line`, `line`] that starts an `attribute` command."""
        for number in range(min(line, len(self._lines)), previous_line, -1):
            if _ATTRIBUTE_COMMAND.match(self._lines[number - 1]):
                return number
        return None

    def get_command(self, first_line: int, last_line: int) -> str:
        """Return the lines from `first_line` to `last_line`, and the indented ones that follow."""
        lines = self._lines
        indentation = " " * (len(lines[first_line - 1]) - len(lines[first_line - 1].lstrip()) + 1)
        while last_line < len(lines) and lines[last_line].startswith(indentation):
            last_line += 1
        return "\n".join(lines[first_line - 1 : last_line])
