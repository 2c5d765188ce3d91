"""Rename a project's declaration whose name a library now declares too, with its uses.

The project could not import both before, so each use of the name meant its own declaration. The new
name is fresh, so Lean reports each renamed field that belongs to another type.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, chain, count, groupby
from typing import NamedTuple

from proofloom.bump.command_state import assign_diagnostics
from proofloom.bump.libraries import DECLARED_NAME
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.records import Migration, MigrationKind, list_line_migrations
from proofloom.bump.removed_definitions import TYPE_KEYWORDS
from proofloom.fix.commands import (
    PROOF_KEYWORDS,
    Command,
    Scope,
    compile_component_pattern,
    get_last_component,
    list_name_prefixes,
    split_commands,
)
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.fix.error_patterns import DUPLICATE_NAME
from proofloom.repair.edits import Edit, apply_edits, map_offset

#: Lean reports one unknown field per tactic block, so a file can need several compilations.
MAX_COMPILATIONS = 8
_UNKNOWN_CONSTANT = re.compile(r"(?:Unknown constant|does not contain) `([^`]+)`")
_NAME_SUFFIX = re.compile(r"[\w.'?!]*\Z")


class ClashRename(NamedTuple):
    declaration: Command
    old_name: str
    primes: str
    """What is appended to the name."""
    is_hidden: bool
    """Whether the declaring file does not import the library's declaration."""

    @property
    def new_name(self) -> str:
        return self.old_name + self.primes

    @property
    def explanation(self) -> str:
        return f"`{self.old_name}` is now declared upstream, so the project's is `{self.new_name}`."


class _Use(NamedTuple):
    edit: Edit
    rename: ClashRename
    is_field: bool


def list_duplicate_names(diagnostics: Sequence[CompilerDiagnostic]) -> set[str]:
    errors = (item.message.partition("\n")[0] for item in diagnostics if item.is_error)
    return {match[1] for error in errors if (match := DUPLICATE_NAME.search(error))}


def _is_generated(name: str, knowledge: KnowledgeBase) -> bool:
    """Return whether the declaration of a type generates the duplicate `name`, as `T.ctorIdx`.

    A name that the project itself declares twice, also as a field or a constructor, is not new.
    """
    if name in knowledge.repeated_names:
        return False
    for prefix in reversed(list_name_prefixes(name)[:-1]):
        if own_type := knowledge.project_types.get(prefix):
            return not own_type.mentions(name)
        if library_type := knowledge.sources.find_declaration(prefix):
            return library_type.keyword in TYPE_KEYWORDS
    return False


def list_clashes(
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    hidden_names: Collection[str],
    knowledge: KnowledgeBase,
) -> list[ClashRename]:
    """Return a rename for each declaration of `text` that a library declares too.

    Either `diagnostics` report it as a duplicate, or it is one of `hidden_names`.
    """
    reported_names = list_duplicate_names(diagnostics)
    names = reported_names.union(hidden_names)
    renames: list[ClashRename] = []
    for command in split_commands(text) if names else ():
        if not (name := command.name) or name not in names or name.endswith("»"):
            continue
        # The declarations in the namespace of a renamed one follow it.
        is_covered = any(f"{name}.".startswith(f"{other.old_name}.") for other in renames)
        # The uses of an alias that `export` creates cannot be resolved from the text.
        is_exported = get_last_component(name) in knowledge.exported_names
        if is_covered or is_exported:
            continue
        if knowledge.sources.find_declaration(name) or _is_generated(name, knowledge):
            primes = next(
                suffix
                for suffix in ("'" * length for length in count(1))
                if get_last_component(name) + suffix not in knowledge.project_names
                and not compile_component_pattern(name + suffix).search(text)
                and not knowledge.sources.list_namesakes(name + suffix)
            )
            renames.append(ClashRename(command, name, primes, name not in reported_names))
    return renames


def _get_scope(command: Command) -> Scope:
    """Return the scope of `command`, with the namespaces of a `mutual` block or of `open N (…)`."""
    names = DECLARED_NAME.findall(command.code) if command.keyword == "mutual" else []
    namespaces = [prefix for name in names for prefix in list_name_prefixes(name)[:-1]]
    namespaces += re.findall(r"\Aopen +(\S+) +\(", command.code[command.keyword_offset :])
    return Scope(command.scope.namespace, (*command.scope.opened, *namespaces))


def _iter_uses(command: Command, rename: ClashRename, knowledge: KnowledgeBase) -> Iterator[_Use]:
    """Yield each identifier of `command` that denotes the renamed declaration, or may do so."""
    name, code, head = rename.old_name, command.code, command.head
    is_declaring = head and (command.name or command.keyword in ("namespace", "section"))
    for match in compile_component_pattern(name).finditer(code):
        line_start = command.get_line_span(match.start())[0]
        written = "".join(_NAME_SUFFIX.findall(code, line_start, match.start())) + match[0]
        use = _Use(Edit(match.end(), match.end(), rename.primes), rename, False)
        if head and is_declaring and head.start("name") <= match.start() < head.end():
            if command.outer_scope.list_full_names(written)[0] == name:
                yield use
            continue
        full_names = [] if written[0] == "." else _get_scope(command).list_full_names(written)
        own_name = next((n for n in full_names if n in knowledge.project_full_names), None)
        if own_name == name:
            if (
                "." in written
                or command.name == name
                or not rename.declaration.has_modifier("protected")
            ):
                yield use
        elif "." in name and "." in written and not own_name:
            is_constant = any(c.name in full_names for c in knowledge.sources.list_namesakes(name))
            if not is_constant:
                yield use._replace(is_field=True)


def _may_use_library_theorem(use: _Use) -> bool:
    is_theorem = use.rename.declaration.keyword in PROOF_KEYWORDS
    return use.is_field and is_theorem and not use.rename.is_hidden


def _list_uses(
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    renames: Collection[ClashRename],
    knowledge: KnowledgeBase,
    is_imported: bool,
) -> list[_Use]:
    """Return the uses in `text`. Unless `is_imported`, they start at the declarations."""
    commands = split_commands(text)
    texts = [command.text for command in commands]
    assigned = assign_diagnostics(texts, diagnostics)
    visible, uses, opened = list(renames if is_imported else ()), [], list[list[_Use]]()
    for index, offset in enumerate(accumulate(map(len, texts[:-1]), initial=0)):
        command = commands[index]
        visible += [r for r in renames if r.old_name == command.name and r not in visible]
        matches = [use for rename in visible for use in _iter_uses(command, rename, knowledge)]
        if command.keyword in ("namespace", "section"):
            opened.append(matches)
        elif command.keyword == "end":
            matches = [
                _Use(Edit(match.end(), match.end(), use.rename.primes), use.rename, False)
                for use in (opened.pop() if opened else ())
                for match in compile_component_pattern(use.rename.old_name).finditer(command.code)
            ]
        # A field such as `.trans` is common, and a proof that compiles may use any theorem.
        has_error = index >= len(assigned) or any(item.is_error for item in assigned[index])
        if has_error or not all(map(_may_use_library_theorem, matches)):
            for use in matches:
                stop = offset + use.edit.stop
                uses.append(use._replace(edit=use.edit._replace(start=stop, stop=stop)))
    return uses


def _select_use_per_offset(uses: Sequence[_Use]) -> list[_Use]:
    """Return one of `uses` per identifier, because a field can match several renames."""
    ordered = sorted(uses, key=lambda use: (use.edit.start, use.is_field))
    return [next(group) for _, group in groupby(ordered, key=lambda use: use.edit.start)]


def _list_foreign_fields(
    text: str, uses: Sequence[_Use], diagnostics: Sequence[CompilerDiagnostic]
) -> list[_Use]:
    """Return the `uses` that Lean looked up in another namespace, in the edited `text`."""
    edits, foreign = [use.edit for use in uses], []
    offsets = [map_offset(edit.start - 1, edits) for edit in edits]
    for error in chain.from_iterable(assign_diagnostics([text], diagnostics)):
        if not (unknown := _UNKNOWN_CONSTANT.search(error.headline)):
            continue
        for use in uses[bisect_left(offsets, error.start) :]:
            if compile_component_pattern(new_name := use.rename.new_name).search(unknown[1]):
                # The new name itself is unknown if its declaration has an error.
                foreign += [use] if use.is_field and new_name not in unknown[1] else []
                break
    return foreign


def apply_renames(
    file: str,
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    compile_text: CompileText,
    knowledge: KnowledgeBase,
    renames: Collection[ClashRename],
    *,
    is_imported: bool,
) -> tuple[str, Sequence[CompilerDiagnostic], list[Migration]]:
    """Return `text` with `renames` applied, its diagnostics, and the migrations.

    `is_imported` tells whether the declarations are in the imports, and not in `text`.
    """
    matches = _list_uses(text, diagnostics, renames, knowledge, is_imported) if renames else []
    for compilation_count in count(1):
        uses = _select_use_per_offset(matches)
        edited = apply_edits(text, (use.edit for use in uses))
        results = compile_text(edited) if uses else diagnostics
        foreign = _list_foreign_fields(edited, uses, results)
        if not foreign or compilation_count == MAX_COMPILATIONS:
            break
        matches = [use for use in matches if use not in foreign]
    migrations: list[Migration] = []
    for rename in renames:
        edits = [use.edit for use in uses if use.rename == rename]
        migrations += list_line_migrations(
            file, text, edits, MigrationKind.RENAME, rename.explanation
        )
    return edited, results, migrations
