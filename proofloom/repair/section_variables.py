"""The section variables that are part of a theorem's statement.

An earlier text of a module may no longer compile, so its commands are scanned, not elaborated.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.lean_env.brackets import OPENING_BRACKETS, compute_depth_change
from proofloom.lean_env.syntax import IDENTIFIER_PATTERN, mask_comments_and_literals

_NAME = rf"(?:«[^»\n]*+»|{IDENTIFIER_PATTERN})"
_NAME_PATTERN = re.compile(_NAME)
_TOKEN = re.compile(rf"{_NAME}|\d++|\S")
_COMMAND = re.compile(
    r"(?<![\w.'`«])(?:(?P<scope>namespace|section|mutual|end)(?![\w.'»!?])"
    rf"(?:[ \t]++(?P<label>{_NAME}(?:\.{_NAME})*+))?"
    r"|(?P<keyword>variable|include|omit)(?![\w.'»!?])"
    r"|local\s++(?:notation3?|infix[lr]?|prefix|postfix|macro|macro_rules)\b"
    r"(?P<notation>.*+(?:\n[ \t].*+)*+))"
)
#: The keywords that can follow the names of an `include` or `omit` on an indented line.
_COMMAND_KEYWORD = re.compile(
    r"in|theorem|lemma|def|abbrev|instance|example|private|protected|noncomputable|nonrec|public"
    r"|variable|include|omit|namespace|section|end|open|set_option|attribute|local|mutual"
)


class ScopeItem(NamedTuple):
    """One variable of a `variable` command, one argument of `include` or `omit`, or a notation."""

    keyword: str
    bracket: str
    name: str
    tokens: tuple[str, ...]


class _Command(NamedTuple):
    start: int
    items: list[ScopeItem]
    scope_change: int = 0
    """The number of scopes that it opens, or the negated number that it closes."""
    is_wrapper: bool = False
    """Whether it ends in `in`, and so applies only to the next command."""


class SectionVariables:
    """The `variable`, `include` and `omit` commands of one file."""

    def __init__(self, text: str) -> None:
        self._commands = list(_iter_commands(mask_comments_and_literals(text)))

    def select_items(self, start: int, command_start: int, declaration: str) -> list[ScopeItem]:
        """Return the items that can affect the statement of the theorem at index `command_start`.

        These are the variables that `declaration`, an `include` or a local notation names, the
        variables in their types, and the instances on those. `start` is the index of the theorem's
        first `… in` wrapper.
        """
        items = self._list_items_in_scope(start, command_start)
        variable_names = {item.name for item in items if item.keyword == "variable"} - {""}
        used_names = set(_NAME_PATTERN.findall(mask_comments_and_literals(declaration)))
        for item in items:
            if item.keyword in ("include", "notation"):
                used_names.update((item.name, *item.tokens))
        # A variable's type names only earlier variables, so one backward pass finds them all.
        for item in reversed(items):
            if item.name and item.name in used_names:
                used_names.update(item.tokens)
        unused_names = variable_names - used_names
        return [
            item
            for item in items
            if item.keyword != "notation"
            and (
                unused_names.isdisjoint(item.tokens)
                if item.bracket == "["
                else item.name in used_names
            )
        ]

    def _list_items_in_scope(self, start: int, command_start: int) -> list[ScopeItem]:
        scopes: list[list[ScopeItem]] = [[]]
        for command in self._commands:
            if command.start >= command_start:
                break
            if command.scope_change < 0:
                del scopes[max(1, len(scopes) + command.scope_change) :]
            scopes += ([] for _ in range(command.scope_change))
            if not command.is_wrapper or command.start >= start:
                scopes[-1] += command.items
        return [item for scope in scopes for item in scope]


def _iter_commands(code: str) -> Iterator[_Command]:
    offset = 0
    while match := _COMMAND.search(code, offset):
        offset = match.end()
        if keyword := match["scope"]:
            has_label = match["label"] and keyword != "mutual"
            scope_count = len(_NAME_PATTERN.findall(match["label"])) if has_label else 1
            yield _Command(match.start(), [], -scope_count if keyword == "end" else scope_count)
            # What follows on the line may be the next command instead of a label.
            offset = match.end("scope")
        elif keyword := match["keyword"]:
            items, is_wrapper = _parse_arguments(keyword, code, offset)
            yield _Command(match.start(), items, is_wrapper=is_wrapper)
        else:
            names = tuple(_NAME_PATTERN.findall(match["notation"]))
            yield _Command(match.start(), [ScopeItem("notation", "", "", names)])
            offset = match.start("notation")


def _parse_arguments(keyword: str, code: str, offset: int) -> tuple[list[ScopeItem], bool]:
    """Return the arguments of the command `keyword` from `offset`, and whether `in` follows."""
    items: list[ScopeItem] = []
    binder: list[str] = []
    depth = 0
    for match in _TOKEN.finditer(code, offset):
        token = match[0]
        starts_line = code[match.start() - 1] == "\n"
        if depth or token in OPENING_BRACKETS:
            binder.append(token)
            depth += compute_depth_change(token[0])
            if not depth:
                items += _split_binder(keyword, binder)
                binder = []
        elif (
            keyword == "variable"
            or starts_line
            or not _NAME_PATTERN.match(token)
            or _COMMAND_KEYWORD.fullmatch(token)
        ):
            return items, token == "in"
        else:
            items.append(ScopeItem(keyword, "", token, ()))
    return items, False


def _split_binder(keyword: str, tokens: list[str]) -> list[ScopeItem]:
    """Return one item for each name of the binder `tokens`, so that grouping does not matter."""
    bracket, content = tokens[0], tokens[1:-1]
    if tokens[:2] == ["{", "{"]:
        bracket, content = "⦃", content[1:-1]
    if bracket == "[" and content[1:2] != [":"]:
        return [ScopeItem(keyword, bracket, "", tuple(content))]
    colon_index = content.index(":") if ":" in content else len(content)
    type_tokens = tuple(content[colon_index + 1 :])
    return [ScopeItem(keyword, bracket, name, type_tokens) for name in content[:colon_index]]
