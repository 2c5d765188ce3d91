"""Move a file's own declarations to the new namespace of a library type that was renamed.

Dot notation finds `T.f` only in the namespace of `T`, so such declarations must follow the type.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from proofloom.bump.claims import ClaimChecker, claim_equal
from proofloom.bump.deprecations import parse_deprecated_name, parse_deprecation_warning
from proofloom.bump.imports import get_line_ending, list_imports
from proofloom.bump.migrations.candidates import KnowledgeBase, is_equivalent
from proofloom.bump.records import Migration, MigrationKind, list_line_migrations
from proofloom.fix.commands import split_commands
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.lean_env.syntax import NAME_PATTERN, mask_comments_and_literals
from proofloom.repair.edits import Edit, apply_edits

_MISSING_FIELD = re.compile(rf"The environment does not contain `({NAME_PATTERN})\.([^.`]+)`")


def _iter_renames(
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    knowledge: KnowledgeBase,
    claims: ClaimChecker,
) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each library type whose namespace `text` depends on.

    Either the type is deprecated, or `text` declares a field that Lean misses in its successor.
    """
    warnings = (parse_deprecation_warning(item.message) for item in diagnostics)
    for old, new in sorted({(item.old_name, item.new_names[0]) for item in warnings if item}):
        is_used = any(chain(_iter_edits(text, old, new), _iter_open_edits(text, old, new)))
        if is_used and claims.is_confirmed(claim_equal(old, f"@{new}")):
            yield old, new
    fields = {pair for item in diagnostics for pair in _MISSING_FIELD.findall(item.message)}
    for command in split_commands(text) if fields else ():
        old, _, component = (command.name or "").rpartition(".")
        for new in sorted(new for new, field in fields if field == component and old != new):
            rename = knowledge.find_successor([old], is_definition=True) if old else None
            if rename and new in rename.new_names and is_equivalent(rename, new, claims):
                yield old, new


def _iter_edits(text: str, old: str, new: str) -> Iterator[Edit]:
    offset = 0
    for command in split_commands(text):
        head = command.head
        is_declaring = command.name or command.keyword in ("namespace", "end")
        if head and is_declaring and f"{head['name']}.".startswith(f"{old}."):
            start = offset + head.start("name")
            yield Edit(start, start + len(old), new)
        offset += len(command.text)


def _iter_open_edits(text: str, old: str, new: str) -> Iterator[Edit]:
    """Yield the edits that take the name `old` from its new namespace in each `open N (…)`."""
    namespace, _, component = old.rpartition(".")
    new_namespace, _, new_component = new.rpartition(".")
    if component != new_component or not (namespace and new_namespace):
        return
    pattern = rf"^ *open +({re.escape(namespace)}) +\(([^()\n]*)\)(?= *\r?$)"
    for match in re.finditer(pattern, mask_comments_and_literals(text), re.M):
        names = match[2].split()
        if names == [component]:
            yield Edit(*match.span(1), new_namespace)
        elif component in names:
            others = " ".join(name for name in names if name != component)
            new_line = f"{get_line_ending(text)}open {new_namespace} ({component}"
            yield Edit(*match.span(2), f"{others}){new_line}")


def _count_problems(diagnostics: Sequence[CompilerDiagnostic]) -> tuple[int, int]:
    """Return the number of errors, and then that of deprecation warnings."""
    warnings = (item for item in diagnostics if parse_deprecated_name(item.message))
    return sum(item.is_error for item in diagnostics), len(list(warnings))


def migrate_namespaces(
    file: str,
    text: str,
    diagnostics: Sequence[CompilerDiagnostic],
    compile_text: CompileText,
    knowledge: KnowledgeBase,
) -> tuple[str, Sequence[CompilerDiagnostic], list[Migration]]:
    """Return `text` with its namespaces migrated, its diagnostics, and the migrations."""
    migrations, claims = [], ClaimChecker(compile_text, knowledge.confirmed_claims)
    renames = claims.compute_with_checks(
        lambda: list(_iter_renames(text, diagnostics, knowledge, claims)), list_imports(text)
    )
    for old, new in dict.fromkeys(renames):
        edits = [*_iter_edits(text, old, new), *_iter_open_edits(text, old, new)]
        edited = apply_edits(text, edits)
        results = compile_text(edited) if edits else diagnostics
        if _count_problems(results) >= _count_problems(diagnostics):
            continue
        explanation = f"`{old}` is now `{new}`, so each `open` and declaration under it follows."
        migrations += list_line_migrations(file, text, edits, MigrationKind.RENAME, explanation)
        for before_move, moved in zip(_list_names(text), _list_names(edited), strict=True):
            if before_move != moved:
                knowledge.successors.add_alias(before_move, moved, f"moved with `{old}`")
        text, diagnostics = edited, results
    return text, diagnostics, migrations


def _list_names(text: str) -> list[str]:
    return [command.name for command in split_commands(text) if command.name]
