"""Find the modules that declare the names, tactics and instances that a file no longer imports."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from enum import IntEnum, auto
from typing import NamedTuple

from proofloom.bump.command_state import CommandState
from proofloom.bump.instances import parse_missing_instance
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.migrations.names import list_unknown_names
from proofloom.fix.commands import get_last_component

#: The number of modules that are tried for one instance, because each costs a compilation.
MAX_INSTANCE_MODULES = 2
_ADVISED_IMPORT = re.compile(r"consider adding `((?:\w+ )*import) ([^`\s]+)`")


class NameCategory(IntEnum):
    CONSTANT = auto()
    TACTIC = auto()
    INSTANCE = auto()
    ADVISED_IMPORT = auto()


class MissingName(NamedTuple):
    category: NameCategory
    full_names: tuple[str, ...]
    """The constants that a name can denote, a tactic's first token, an instance's constants, or the
    keywords and the module of an import."""


def list_missing_names(
    states: Iterable[CommandState], *, includes_proofs: bool = True
) -> set[MissingName]:
    missing = set()
    for state in states:
        for error in state.errors:
            if not includes_proofs and state.command.is_in_proof(error.start):
                continue
            for full_names in list_unknown_names(state.command, error.message)[-1:]:
                missing.add(MissingName(NameCategory.CONSTANT, tuple(full_names)))
            if constants := parse_missing_instance(error.message):
                missing.add(MissingName(NameCategory.INSTANCE, constants))
            if advice := _ADVISED_IMPORT.search(error.message):
                missing.add(MissingName(NameCategory.ADVISED_IMPORT, advice.groups()))
            if error.message.startswith("unknown tactic"):
                # Lean reports the position after the tactic's first character.
                words = re.finditer(r"[\w'!?]+", state.command.code)
                for word in (w for w in words if w.start() <= error.start <= w.end()):
                    missing.add(MissingName(NameCategory.TACTIC, (word[0],)))
    return missing


def find_modules(
    missing: Collection[MissingName], knowledge: KnowledgeBase, is_built: Callable[[str], bool]
) -> Iterator[tuple[MissingName, str, str]]:
    """Yield each of `missing` with a built module that declares it, and its name or type.

    `missing` has no advised import.
    """
    constants = [
        item
        for item in missing
        if item.category is NameCategory.CONSTANT
        and get_last_component(item.full_names[0]) not in knowledge.project_names
    ]
    names = [name for item in constants for name in item.full_names]
    declarations = [
        (module, command.name or "")
        for module, command in knowledge.sources.iter_declarations(names)
        if is_built(module) and not command.has_modifier("private")
    ]
    for item in sorted(missing):
        if item.category is NameCategory.INSTANCE:
            instances = knowledge.sources.list_instances(item.full_names)
            types = {module: c.conclusion for module, c in instances if is_built(module)}
            for module in sorted(types, key=len)[:MAX_INSTANCE_MODULES]:
                yield item, module, types[module]
            continue
        if item.category is NameCategory.TACTIC:
            modules = filter(is_built, knowledge.sources.iter_tactic_modules(item.full_names[0]))
            # A tactic proves the same statement wherever it comes from.
            matches = [(module, item.full_names[0]) for module in sorted(modules, key=len)[:1]]
        else:
            matches = [(module, name) for module, name in declarations if name in item.full_names]
        if len(matches) == 1:
            yield item, *matches[0]
