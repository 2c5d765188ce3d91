"""Delete or rename the declarations of one file whose names a library now declares too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from proofloom.bump.file_migration import FileMigrator
from proofloom.bump.imports import build_import_edit
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.name_clashes import (
    ClashRename,
    apply_renames,
    list_clashes,
    list_duplicate_names,
)
from proofloom.bump.records import Migration, MigrationKind
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.repair.edits import apply_edits


def _count_other_errors(diagnostics: Sequence[CompilerDiagnostic]) -> int:
    """Return the number of errors that report no duplicate."""
    return sum(item.is_error and not list_duplicate_names([item]) for item in diagnostics)


@dataclass
class ClashResolver:
    """Each method updates `text` and its `diagnostics`, and adds to `migrations`."""

    file: str
    text: str
    diagnostics: Sequence[CompilerDiagnostic]
    compile_text: CompileText
    knowledge: KnowledgeBase
    create_migrator: Callable[[str], FileMigrator]
    migrations: list[Migration] = field(default_factory=list)

    def apply_renames(self, renames: Sequence[ClashRename], *, is_imported: bool) -> None:
        self.text, self.diagnostics, migrations = apply_renames(
            self.file,
            self.text,
            self.diagnostics,
            self.compile_text,
            self.knowledge,
            renames,
            is_imported=is_imported,
        )
        self.migrations += migrations

    def resolve_clashes(self, importer_clashes: Mapping[str, str]) -> list[ClashRename]:
        """Delete each declaration that the library's replaces, and return the others' renames.

        `importer_clashes` has the library module of each name that clashes in an importer.
        """
        reported_names = list_duplicate_names(self.diagnostics)
        hidden = {name: m for name, m in importer_clashes.items() if name not in reported_names}
        for module in dict.fromkeys(hidden.values()):
            self._replace_by_import(module, {name for name in hidden if hidden[name] == module})
        renames = list_clashes(self.text, self.diagnostics, hidden, self.knowledge)
        if not all(rename.is_hidden for rename in renames):
            text, diagnostics, deletions = self._delete_duplicates(self.text, self.diagnostics)
            if deletions:
                self.text, self.diagnostics = text, diagnostics
                self.migrations += deletions
                renames = list_clashes(text, diagnostics, hidden, self.knowledge)
        self.apply_renames(renames, is_imported=False)
        return renames

    def _delete_duplicates(
        self, text: str, diagnostics: Sequence[CompilerDiagnostic]
    ) -> tuple[str, Sequence[CompilerDiagnostic], list[Migration]]:
        migrator = self.create_migrator(text)
        reduced = migrator.delete_duplicates(diagnostics)
        results = self.compile_text(reduced) if migrator.migrations else diagnostics
        return reduced, results, migrator.migrations

    def _replace_by_import(self, module: str, names: set[str]) -> None:
        """Import `module`, if that replaces one of the declarations `names` and adds no error."""
        edit = build_import_edit(self.text, module)
        extended = apply_edits(self.text, [edit])
        text, diagnostics, deletions = self._delete_duplicates(
            extended, self.compile_text(extended)
        )
        deleted_names = sorted(names.intersection(item.name for item in deletions))
        has_new_error = _count_other_errors(diagnostics) > _count_other_errors(self.diagnostics)
        if deleted_names and not has_new_error:
            explanation = f"`{deleted_names[0]}` is now in `{module}`, which an importer loads too."
            line = self.text.count("\n", 0, edit.start) + 1
            addition = Migration(
                self.file, line, None, MigrationKind.IMPORT, explanation, "", edit.new.strip()
            )
            self.text, self.diagnostics = text, diagnostics
            self.migrations += [addition, *deletions]
