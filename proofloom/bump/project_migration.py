"""Migrate a project: its imports first, and then each file just before its proofs are repaired."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from proofloom.bump.auto_bound import AutoBoundFinder, list_remaining_uses
from proofloom.bump.clash_resolution import ClashResolver
from proofloom.bump.file_migration import FileMigrator
from proofloom.bump.hidden_clashes import HiddenClashFinder
from proofloom.bump.imports import ImportMigrator, list_imports
from proofloom.bump.inferred_types import build_importer_uses, list_changed_results
from proofloom.bump.libraries import LibraryHistory
from proofloom.bump.migrations.candidates import KnowledgeBase
from proofloom.bump.migrations.references import is_bound
from proofloom.bump.name_clashes import ClashRename
from proofloom.bump.namespaces import migrate_namespaces
from proofloom.bump.nested_actions import (
    iter_undecided_findings,
    migrate_nested_actions,
    parses_do_element,
)
from proofloom.bump.notation_priorities import migrate_notation_priorities
from proofloom.bump.notices import iter_notices
from proofloom.bump.project_renames import ProjectRenames
from proofloom.bump.records import BumpEvent, BumpReport, Migration, Notice
from proofloom.bump.removed_definitions import TYPE_KEYWORDS
from proofloom.bump.revealed_deprecations import iter_proofs_with_successor
from proofloom.bump.sources import LibrarySources
from proofloom.bump.successors import SuccessorIndex
from proofloom.bump.tactic_indentation import migrate_tactic_indentation
from proofloom.corpora.graph.diff import Change
from proofloom.fix.commands import NAME, Command, get_last_component, split_commands
from proofloom.fix.compiler import CompilerDiagnostic, CompileText
from proofloom.fix.jobs import FixOptions, run_fix_jobs
from proofloom.fix.migration import MigratedFile, MigrationContext
from proofloom.fix.patch import FileChange, write_changes
from proofloom.fix.records import FileResult, Finding, FixInterrupted, Outcome
from proofloom.fix.targets import FixJob, Target, create_fix_jobs, format_display_path
from proofloom.fix.workspace import Workspace, open_workspace
from proofloom.home import Home

logger = logging.getLogger(__name__)

_BYTE_ORDER_MARK = "\ufeff"
_PARENT_PROJECTION = re.compile(r"\bto[A-Z]\w*")
_EXTERN_SYMBOL = re.compile(r'\bextern +(?:\w+ +)*"(\w+)"')
_UNFINISHED_RENAME = (
    "The run stopped before each use of a renamed definition was updated, so the edits since that "
    "rename are withheld. Run the command again: it repeats no search."
)


def _decode_source(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encode_source(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _list_dependency_directories(workspace: Workspace) -> list[Path]:
    """Return the source directory of each dependency, outside the scratch copy if it is fetched."""
    project = workspace.project
    copies = (lib.source_directory for lib in project.libraries if lib.package != project.package)
    pairs = ((workspace.get_original_path(copy), copy) for copy in copies)
    return list(dict.fromkeys(original if original.is_dir() else copy for original, copy in pairs))


def _map_transitive_imports(workspace: Workspace, job: FixJob) -> dict[str, set[str]]:
    """Return what each module imports with the overlay of `job`, also through the project's own."""
    imports: dict[str, set[str]] = {}
    for source_file in workspace.source_files:
        migrated = _decode_source(job.overlay.get(source_file.target.path, b""))
        direct = {*source_file.module.imports, *list_imports(migrated)}
        imports[source_file.module.name] = direct.union(*(imports.get(n, ()) for n in direct))
    return imports


def _collect_names(commands: Sequence[Command], keyword: str) -> frozenset[str]:
    """Return the identifiers in those of `commands` that have `keyword`."""
    codes = (command.code for command in commands if command.keyword == keyword)
    return frozenset(NAME.findall(" ".join(codes)))


def _is_enabled(context: MigrationContext, option: str) -> bool:
    """Return whether `option`, which is on by default, may be on somewhere in the file."""
    is_disabled = context.source_file.module.options.get(option) == "false"
    return not is_disabled or f"{option} true".encode() in context.data


def _is_built(context: MigrationContext, module: str) -> bool:
    return bool(context.project.find_build_artifacts(module, ".olean"))


class ProjectMigrator:
    def __init__(self, root: Path, user_root: Path, on_event: Callable[[BumpEvent], None]) -> None:
        """Migrate the project in `root`, and report its paths as if it were in `user_root`."""
        self._root = root
        self._user_root = user_root
        self._on_event = on_event
        self._report = BumpReport()
        self._migrations: dict[Path, list[Migration]] = {}
        self._findings: dict[Path, list[Finding]] = {}
        self._silent_changes: dict[Path, list[Finding | Notice]] = {}
        self._display_paths: dict[str, str] = {}
        self._renames: dict[str, str] = {}
        self._raised_tokens: set[str] = set()
        self._unwritten_changes: list[FileChange] = []

    def run(
        self, home: Home, options: FixOptions, clones: Sequence[Path], changes: Sequence[Change]
    ) -> BumpReport:
        """Return the report. After a signal, it has the files that were finished."""
        [job] = create_fix_jobs([self._root])
        with open_workspace(job) as workspace:
            self._knowledge = self._build_knowledge(workspace, clones, changes)
            self._migrate_imports(workspace, job)
            self._imports = _map_transitive_imports(workspace, job)
            self._project_renames = ProjectRenames(workspace.source_files, self._imports)
            self._clash_finder = HiddenClashFinder(self._imports, self._knowledge)
        self._writes_files = options.write
        self._auto_bound_finder = AutoBoundFinder(self._knowledge)
        options = replace(
            options,
            write=False,
            renames=self._renames,
            migrate_file=self._migrate_file,
            revise_repair=iter_proofs_with_successor,
            on_file_done=self._finish_file,
        )
        try:
            repairs = run_fix_jobs([job], home, options)
        except FixInterrupted as interruption:
            repairs = interruption.report
        if repairs.stop_reason and any(self._project_renames.iter_outdated_uses()):
            logger.warning(_UNFINISHED_RENAME)
            repairs.changes = [c for c in repairs.changes if c not in self._unwritten_changes]
        else:
            self._report_outdated_uses()
            self._write_changes()
        self._report.repairs = replace(
            repairs,
            findings=[finding for findings in self._findings.values() for finding in findings],
            changes=[replace(c, path=self._relocate_path(c.path)) for c in repairs.changes],
        )
        return self._report

    def _write_changes(self) -> None:
        changes = self._unwritten_changes if self._writes_files else []
        write_changes([item for item in dict.fromkeys(changes) if item.is_unwritten])
        self._unwritten_changes = []

    def _report_outdated_uses(self) -> None:
        for source_file, line, rename in self._project_renames.iter_outdated_uses():
            message = f"{rename.explanation} Rename its uses in this file, which was not checked."
            notice = Notice(self._get_display_path(source_file.target), line, message)
            self._report.notices.append(notice)
            self._on_event(notice)

    def _relocate_path(self, path: Path) -> Path:
        is_inside = path.is_relative_to(self._root)
        return self._user_root / path.relative_to(self._root) if is_inside else path

    def _get_display_path(self, target: Target) -> str:
        display_path = format_display_path(self._relocate_path(target.path))
        return self._display_paths.setdefault(target.display_path, display_path)

    def _relocate_finding(self, finding: Finding) -> Finding:
        def relocate(text: str) -> str:
            return text.replace(f"{self._root}/", f"{format_display_path(self._user_root)}/")

        return replace(
            finding,
            file=self._display_paths.get(finding.file, finding.file),
            explanation=relocate(finding.explanation),
            caused_by=finding.caused_by and relocate(finding.caused_by),
        )

    def _build_knowledge(
        self, workspace: Workspace, clones: Sequence[Path], changes: Sequence[Change]
    ) -> KnowledgeBase:
        directories = _list_dependency_directories(workspace)
        texts = [_decode_source(source_file.target.data) for source_file in workspace.source_files]
        commands = [command for text in texts for command in split_commands(text)]
        name_counts = Counter(command.name for command in commands if command.name)
        full_names = frozenset(name_counts)
        return KnowledgeBase(
            SuccessorIndex([LibraryHistory(path) for path in (*directories, *clones)], changes),
            LibrarySources([*directories, workspace.project.toolchain.source_directory]),
            self._renames,
            frozenset(map(get_last_component, full_names)),
            project_full_names=full_names,
            repeated_names=frozenset(name for name in full_names if name_counts[name] > 1),
            project_types={c.name: c for c in commands if c.name and c.keyword in TYPE_KEYWORDS},
            used_projections=frozenset(_PARENT_PROJECTION.findall("\n".join(texts))),
            exported_names=_collect_names(commands, "export"),
            variable_names=_collect_names(commands, "variable"),
            extern_symbols=frozenset(_EXTERN_SYMBOL.findall("\n".join(texts))),
        )

    def _migrate_imports(self, workspace: Workspace, job: FixJob) -> None:
        migrator = ImportMigrator(workspace.project, self._knowledge.successors.histories)
        for source_file in workspace.source_files:
            target = source_file.target
            text, migrations = migrator.migrate_imports(
                self._get_display_path(target), _decode_source(target.data)
            )
            if migrations:
                job.overlay[target.path] = _encode_source(text)
                self._migrations[target.path] = migrations

    def _migrate_file(self, context: MigrationContext) -> MigratedFile:
        def compile_text(text: str) -> list[CompilerDiagnostic]:
            return context.compile(_encode_source(text))

        original = _decode_source(context.data)
        text = original.removeprefix(_BYTE_ORDER_MARK)
        target = context.source_file.target
        file, undecided_names = self._get_display_path(target), set[str | None]()
        text, diagnostics, migrations = migrate_tactic_indentation(
            file, text, context.diagnostics, compile_text
        )
        self._migrations.setdefault(target.path, []).extend(migrations)
        text, diagnostics, renames = self._resolve_name_clashes(
            context, text, diagnostics, compile_text
        )
        if parses_do_element(context.project.toolchain.version):
            path = self._relocate_path(target.path)
            text, diagnostics, migrations, undecided_names = migrate_nested_actions(
                file, text, diagnostics, compile_text, path, self._user_root
            )
            self._migrations.setdefault(target.path, []).extend(migrations)
        text, diagnostics, migrations = migrate_notation_priorities(
            file, text, diagnostics, compile_text, self._raised_tokens
        )
        self._migrations.setdefault(target.path, []).extend(migrations)
        has_errors = False
        if not all(diagnostic.reports_sorry for diagnostic in diagnostics):
            logger.info(f"Migrating {file}")
            text, diagnostics, migrations = migrate_namespaces(
                file, text, diagnostics, compile_text, self._knowledge
            )
            self._migrations.setdefault(target.path, []).extend(migrations)
            text, has_errors = self._apply_rules(context, text, diagnostics, compile_text)
        options = "autoImplicit", "relaxedAutoImplicit"
        if all(_is_enabled(context, option) for option in options) and not context.missing_imports:
            text = self._migrate_auto_bound_names(context, text, compile_text)
        if not context.missing_imports:
            text = self._migrate_inferred_types(context, text, compile_text)
        findings = iter_undecided_findings(file, text, undecided_names)
        self._silent_changes.setdefault(target.path, []).extend(findings)
        text = _BYTE_ORDER_MARK * original.startswith(_BYTE_ORDER_MARK) + text
        self._project_renames.add_migrated_module(context.source_file.module.name, renames)
        return MigratedFile(_encode_source(text), has_errors)

    def _resolve_name_clashes(
        self,
        context: MigrationContext,
        text: str,
        diagnostics: Sequence[CompilerDiagnostic],
        compile_text: CompileText,
    ) -> tuple[str, Sequence[CompilerDiagnostic], list[ClashRename]]:
        """Follow the imported renames, and then delete or rename what a library declares too.

        Return the text, its diagnostics, and its own renames. Other rules come later, because they
        would adapt the uses of a name to the library's declaration.
        """
        target, module = context.source_file.target, context.source_file.module.name
        resolver = ClashResolver(
            self._get_display_path(target),
            text,
            diagnostics,
            compile_text,
            self._knowledge,
            partial(self._create_file_migrator, context, compile_text=compile_text),
        )
        imported, renames = self._project_renames.list_imported_renames(module), []
        resolver.apply_renames(imported, is_imported=True)
        if not context.missing_imports:
            is_built = partial(_is_built, context)
            clashes = self._clash_finder.map_clashes(module, text, compile_text, is_built)
            renames = resolver.resolve_clashes(clashes)
        self._migrations.setdefault(target.path, []).extend(resolver.migrations)
        return resolver.text, resolver.diagnostics, renames

    def _create_file_migrator(
        self, context: MigrationContext, text: str, compile_text: CompileText
    ) -> FileMigrator:
        return FileMigrator(
            self._get_display_path(context.source_file.target),
            text,
            compile_text,
            self._knowledge,
            partial(_is_built, context),
            has_missing_imports=bool(context.missing_imports),
            allows_auto_bound=_is_enabled(context, "autoImplicit"),
        )

    def _apply_rules(
        self,
        context: MigrationContext,
        text: str,
        diagnostics: Sequence[CompilerDiagnostic],
        compile_text: CompileText,
    ) -> tuple[str, bool]:
        """Return the migrated `text`, and whether it still has an error."""
        target = context.source_file.target
        migrator = self._create_file_migrator(context, text, compile_text)
        migrated = migrator.migrate_text(diagnostics, context.deadline)
        recorded = self._migrations.setdefault(target.path, [])
        recorded += [migration for migration in migrator.migrations if migration not in recorded]
        self._renames.update(migrator.renames)
        return migrated, migrator.has_errors

    def _migrate_auto_bound_names(
        self, context: MigrationContext, text: str, compile_text: CompileText
    ) -> str:
        """Replace or report each name of a signature that Lean binds because it is unknown."""
        target, finder = context.source_file.target, self._auto_bound_finder
        names = finder.find_names(text, compile_text)
        origins = {use.name: finder.describe_origin(use) for use in names}
        renamed = [
            use
            for use in names
            if origins[use.name]
            and self._knowledge.find_successor(use.full_names, is_definition=True)
        ]

        def compile_strictly(text: str) -> list[CompilerDiagnostic]:
            errors = (
                CompilerDiagnostic(f"Unknown identifier `{use.name}`", use.line, use.column)
                for use in list_remaining_uses(text, renamed)
            )
            return [*errors, *compile_text(text)]

        if renamed:
            text, _ = self._apply_rules(context, text, compile_strictly(text), compile_strictly)
        file, events = self._get_display_path(target), dict[tuple[str, Command], Finding | Notice]()
        whole_file = Command(text)
        for use in reversed(list_remaining_uses(text, names)):
            message = f"`{use.name}` is unknown, so `autoImplicit` binds it as a variable."
            if origin := origins[use.name]:
                explanation = f"{message} {origin}. Replace it, or bind it explicitly."
                finding = Finding(file, use.command.name, Outcome.OUTSIDE, explanation, use.line)
                events[use.name, use.command] = finding
            # A name that the file binds elsewhere is its convention for a variable.
            elif use.is_spelled_as_constant and not is_bound(whole_file, use.name, is_strict=True):
                message += " If it was a constant, the declaration has changed its meaning."
                events[use.name, use.command] = Notice(file, use.line, message)
        self._silent_changes[target.path] = list(reversed(events.values()))
        return text

    def _migrate_inferred_types(
        self, context: MigrationContext, text: str, compile_text: CompileText
    ) -> str:
        """Restore each changed inferred type that an importer needs, and report the others."""
        target, module = context.source_file.target, context.source_file.module.name
        if not (changes := list_changed_results(text, self._knowledge, compile_text)):
            return text
        importer_texts = [
            _decode_source(other.target.data).removeprefix(_BYTE_ORDER_MARK)
            for other in context.workspace.source_files
            if module in self._imports[other.module.name]
        ]
        names = (change.definition.name or "" for change in changes)
        if uses := build_importer_uses(text, names, importer_texts):
            migrator = self._create_file_migrator(context, text, compile_text)
            text = migrator.restore_result_types(uses, context.deadline)
            self._migrations.setdefault(target.path, []).extend(migrator.migrations)
            if migrator.migrations:
                changes = list_changed_results(text, self._knowledge, compile_text)
        file = self._get_display_path(target)
        notices = (Notice(file, change.line, change.message) for change in changes)
        self._silent_changes.setdefault(target.path, []).extend(notices)
        return text

    def _finish_file(self, result: FileResult) -> None:
        self._unwritten_changes += filter(None, [result.change])
        # A rename is written with its uses, which a later run could not tell from the library's.
        if not self._project_renames.has_exported_definitions:
            self._write_changes()
        target = result.source_file.target
        migrations = sorted(self._migrations.get(target.path, ()), key=lambda m: m.line)
        notices = list(
            iter_notices(result, self._get_display_path(target), self._knowledge.successors)
        )
        findings = list(map(self._relocate_finding, result.findings))
        for item in self._silent_changes.get(target.path, ()):
            if any(f.status is Outcome.OUTSIDE and f.line == item.line for f in result.findings):
                continue
            if isinstance(item, Notice):
                notices.append(item)
            else:
                findings.append(item)
        self._report.migrations += migrations
        self._report.notices += notices
        self._findings[target.path] = findings
        events: list[BumpEvent] = [*migrations, *findings, *notices]
        for event in events:
            self._on_event(event)
