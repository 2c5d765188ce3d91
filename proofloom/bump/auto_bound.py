"""Find the names in signatures that `autoImplicit` binds as variables because they are unknown."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from proofloom.bump.command_state import assign_diagnostics
from proofloom.bump.imports import list_imports
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.migrations.references import is_bound
from proofloom.fix.commands import DECLARATION_KEYWORDS, NAME, Command, split_commands
from proofloom.fix.compiler import CompileText

_STRICT_PREFIX = "set_option relaxedAutoImplicit false in\n"
#: Lean binds such a name even without `relaxedAutoImplicit`.
_SINGLE_LETTER = re.compile(r".[\d₀-₉_']*")
_CONSTANT_SPELLING = re.compile(r"[A-Z_]")
_UNKNOWN_IDENTIFIER = re.compile(r"[Uu]nknown identifier [`']([^\s`]+)[`']")
_VALUE_KEYWORDS = ("theorem", "lemma", "example", "def")
_TYPE_KEYWORDS = ("structure", "class", "inductive", "mutual")


class AutoBoundName(NamedTuple):
    name: str
    command: Command
    line: int
    column: int

    @property
    def full_names(self) -> list[str]:
        return self.command.scope.list_full_names(self.name)

    @property
    def is_spelled_as_constant(self) -> bool:
        return bool(_CONSTANT_SPELLING.search(self.name))


def _iter_free_names(command: Command, line: int) -> Iterator[AutoBoundName]:
    """Yield each undotted name in the signature of `command`, which starts at `line`."""
    keywords = (*DECLARATION_KEYWORDS, *_TYPE_KEYWORDS, "example", "variable")
    if not command.head or command.keyword not in keywords:
        return
    code, start = command.code, command.head.end()
    stop = None if command.keyword in _TYPE_KEYWORDS else command.value_offset
    for match in NAME.finditer(code, start, stop or len(code)):
        name, offset = match[0], match.start()
        if not ("." in name or code[offset - 1] == "." or _SINGLE_LETTER.fullmatch(name)):
            column = offset - code.rfind("\n", 0, offset) - 1
            yield AutoBoundName(name, command, line + code.count("\n", 0, offset), column)


def _list_free_names(text: str) -> list[tuple[Command, list[AutoBoundName]]]:
    names, line = [], 1
    for command in split_commands(text):
        names.append((command, list(_iter_free_names(command, line))))
        line += command.text.count("\n")
    return names


def _remove_value(command: Command) -> str:
    offset = command.value_offset
    has_value = offset and command.keyword in _VALUE_KEYWORDS
    return f"{command.text[:offset]}:= sorry\n" if has_value else command.text


def list_remaining_uses(text: str, names: Collection[AutoBoundName]) -> list[AutoBoundName]:
    """Return the uses of `names` that remain in `text`, an edited version of their file."""
    keys = {(item.name, item.command.name) for item in names}
    uses = (use for _, uses in _list_free_names(text) for use in uses) if keys else ()
    return [use for use in uses if (use.name, use.command.name) in keys]


class AutoBoundFinder:
    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge = knowledge
        self._resolved: set[tuple[object, ...]] = set()
        """The imports, scope and name of each identifier that Lean has resolved."""

    def find_names(self, text: str, compile_text: CompileText) -> list[AutoBoundName]:
        """Return the first use, in each command of `text`, of each name that Lean auto-binds.

        Lean compiles the signatures alone, with `relaxedAutoImplicit` off.
        """
        imports, commands = tuple(list_imports(text)), _list_free_names(text)
        variables = Command("".join(c.text for c, _ in commands if c.keyword == "variable"))
        pending = {
            index: suspects
            for index, (command, uses) in enumerate(commands)
            if (
                suspects := {
                    use.name: use
                    for use in reversed(uses)
                    if use.name not in self._knowledge.project_names
                    and (imports, command.scope, use.name) not in self._resolved
                    and not is_bound(command, use.name, is_strict=True)
                    and not is_bound(variables, use.name, is_strict=True)
                }
            )
        }
        auto_bound = []
        # Lean stops after 100 errors, so one run may not reach every command.
        while pending:
            texts = [
                _STRICT_PREFIX * (index in pending) + _remove_value(command)
                for index, (command, _) in enumerate(commands[: max(pending) + 1])
            ]
            assigned = assign_diagnostics(texts, compile_text("".join(texts)))
            if len(assigned) <= min(pending):
                break
            for index in [index for index in pending if index < len(assigned)]:
                errors = [d.headline for d in assigned[index] if d.is_error]
                unknown = _UNKNOWN_IDENTIFIER.findall("\n".join(errors))
                for name, use in pending.pop(index).items():
                    if name in unknown:
                        auto_bound.append(use)
                    elif not errors:
                        self._resolved.add((imports, use.command.scope, name))
        return sorted(auto_bound, key=lambda use: (use.line, use.column))

    def describe_origin(self, use: AutoBoundName) -> str | None:
        """Return the evidence that `use` denoted a library's constant, or None."""
        successors = self._knowledge.successors
        declared = next(self._knowledge.sources.iter_declarations(use.full_names), None)
        if declared:
            # A variable such as `cmp` can share its name with a constant that was never imported.
            description = f"`{declared[1].name}` is declared in `{declared[0]}`, not imported here"
            return description if use.is_spelled_as_constant else None
        old = successors.find_old_definition(use.full_names)
        if old and not old.has_modifier("private"):
            return f"`{old.name}` was removed from a dependency"
        name = next((name for name in use.full_names if name in successors.removed_names), None)
        return name and f"`{name}` was removed from the corpus"
