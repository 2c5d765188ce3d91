"""Plan the imports and the private copies that may provide a file's missing names."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from proofloom.bump.claims import ClaimChecker
from proofloom.bump.command_state import CommandState
from proofloom.bump.imports import build_import_edit, list_imports
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.migrations.undeclared import update_names
from proofloom.bump.missing_imports import (
    MissingName,
    NameCategory,
    find_modules,
    list_missing_names,
)
from proofloom.bump.private_copies import (
    find_copyable_definition,
    find_copyable_instance,
    format_private_copy,
    get_copied_name,
)
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import Command
from proofloom.repair.edits import Edit


class HeaderAddition(NamedTuple):
    missing: MissingName
    edit: Edit
    """An insertion into the header, which is the first of a file's states."""
    kind: MigrationKind
    explanation: str


def iter_imports_to_add(
    states: Sequence[CommandState],
    names: Collection[MissingName],
    knowledge: KnowledgeBase,
    is_built: Callable[[str], bool],
) -> Iterator[HeaderAddition]:
    """Yield an import for each of `names` that `states` still lack when its turn comes."""
    advised = {name for name in names if name.category is NameCategory.ADVISED_IMPORT}
    for missing in sorted(advised):
        if missing in list_missing_names(states):
            keywords, module = missing.full_names
            explanation = f"The module system now needs `{keywords} {module}`, as Lean advises."
            edit = build_import_edit(states[0].command.text, module, keywords)
            yield HeaderAddition(missing, edit, MigrationKind.IMPORT, explanation)
    for missing, module, name in find_modules(set(names) - advised, knowledge, is_built):
        if missing in list_missing_names(states):
            explanation = f"`{name}` is declared in `{module}`, which is no longer imported."
            edit = build_import_edit(states[0].command.text, module)
            yield HeaderAddition(missing, edit, MigrationKind.IMPORT, explanation)


def _find_removed_declaration(
    missing: MissingName, header: str, knowledge: KnowledgeBase, claims: ClaimChecker
) -> Command | None:
    if missing.category is not NameCategory.INSTANCE:
        return find_copyable_definition(missing.full_names, knowledge)
    old = find_copyable_instance(missing.full_names, knowledge)
    # The type of the instance may have been redefined too.
    return old and claims.compute_with_checks(
        lambda: update_names(knowledge, claims, old), list_imports(header)
    )


def iter_copies_to_add(
    states: Sequence[CommandState],
    names: Collection[MissingName],
    knowledge: KnowledgeBase,
    claims: ClaimChecker,
) -> Iterator[HeaderAddition]:
    """Yield a copy for each of `names` that `states` still lack outside proofs."""
    for missing in sorted(names):
        header = states[0].command.text
        if missing in list_missing_names(states, includes_proofs=False) and (
            old := _find_removed_declaration(missing, header, knowledge, claims)
        ):
            explanation = f"`{get_copied_name(old)}` was removed, so its last version is copied."
            copy = format_private_copy(old)
            edit = Edit(len(header), len(header), f"\n{copy}\n" if header else f"{copy}\n\n")
            yield HeaderAddition(missing, edit, MigrationKind.COPY, explanation)
