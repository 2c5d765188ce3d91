"""Process a workspace in import order: build, repair the failing files, and build again."""

import logging
import math
import subprocess
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager

from proofloom.core.machine import count_usable_cores
from proofloom.core.storage.lease import run_periodically
from proofloom.core.thread_pool import NestedThreadPool
from proofloom.fix.compiler import Compiler, ModuleDiagnostics, get_timeout
from proofloom.fix.file_processor import FileProcessor
from proofloom.fix.file_state import FileRepairState
from proofloom.fix.migration import FileMigrator
from proofloom.fix.proof_search import SearchOptions
from proofloom.fix.records import FileResult, Finding, Outcome
from proofloom.fix.stubs import build_import_stubs
from proofloom.fix.workspace import Workspace
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.settings import LeanSettings

logger = logging.getLogger(__name__)

PROGRESS_INTERVAL_SECONDS = 15


@contextmanager
def open_workspace_repairer(
    workspace: Workspace,
    settings: LeanSettings,
    options: SearchOptions,
    deadline: float = math.inf,
    migrate_file: FileMigrator | None = None,
) -> Iterator["WorkspaceRepairer"]:
    with ExitStack() as stack:
        pool = stack.enter_context(LeanPool(workspace.project, settings))
        compiler = Compiler(workspace.project, settings, deadline)
        stack.callback(compiler.kill_processes)
        thread_pool = NestedThreadPool(settings.workers or count_usable_cores())
        stack.callback(thread_pool.shutdown)
        processor = FileProcessor(workspace, pool, compiler, thread_pool, options, migrate_file)
        yield WorkspaceRepairer(processor, deadline)


class WorkspaceRepairer:
    """Runs Lake on the calling thread, and each file whose imports are done in the thread pool."""

    def __init__(self, processor: FileProcessor, deadline: float) -> None:
        self.pool = processor.pool
        self.file_states = processor.file_states
        self.results: dict[FileRepairState, FileResult] = {}
        self.unfinished_states: set[FileRepairState] = set()
        """The files that a stopped run did not finish."""
        self._processor = processor
        self._workspace = processor.workspace
        self._deadline = deadline
        self._tasks: dict[FileRepairState, Future[None]] = {}
        self._unbuilt_dependencies: list[Module] = []
        self._is_building = False
        self._on_file_done: Callable[[FileResult], None] = lambda result: None

    def repair_files(self, on_file_done: Callable[[FileResult], None]) -> str | None:
        """Process every file, and fill `results`. Return the reason if the run stopped early."""
        self._on_file_done, stop_reason = on_file_done, None
        try:
            with run_periodically(self._log_progress, PROGRESS_INTERVAL_SECONDS):
                self._start_processing()
                self._process_until_done(self.file_states)
                self._end_postponement()
                self._process_until_done(self.file_states)
        except (subprocess.TimeoutExpired, TimeoutError):
            stop_reason = "time limit"
        except KeyboardInterrupt:
            stop_reason = "signal"
        self.unfinished_states = {state for state in self.file_states if state not in self.results}
        for state in self.file_states:
            self._report_file(state)
        return stop_reason

    def build_imports(self, state: FileRepairState) -> bool:
        """Build every file except that of `state`, and return whether its imports can be loaded."""
        self._start_processing()
        self._process_until_done([other for other in self.file_states if other is not state])
        self._block_importers_of_failed_files()
        if not state.is_done:
            self._build_files([])
        return not state.is_done

    def _start_processing(self) -> None:
        """Report the missing imports, and take the diagnostics of the up-to-date modules."""
        for state in self.file_states:
            state.report_commented_lines()
        self._report_missing_imports()
        self._block_importers_of_failed_files()
        workspace, pending = self._workspace, [s for s in self.file_states if not s.is_done]
        states = [state for state in pending if not state.source_file.is_standalone]
        imported_names = {name for state in pending for name in state.source_file.module.imports}
        imported_names -= {name for state in pending for name in state.missing_imports}
        dependencies = [item for item in workspace.dependencies if item.name in imported_names]
        stale_names, diagnostics = self._check_modules(dependencies, states)
        if workspace.prepare_dependencies(stale_names):
            self._unbuilt_dependencies = dependencies
        else:
            self._assign_diagnostics(states, diagnostics, stale_names)
        requested = [state for state in pending if state.source_file.is_requested]
        stale = [state for state in requested if state.source_file.module.name in stale_names]
        # The only suspect is assumed to be broken, which saves one compilation.
        for suspects in (requested, stale):
            if len(suspects) == 1 and not self._processor.migrates_files:
                suspects[0].is_presumed_broken = True
        if len(requested) == 1:
            requested[0].is_always_audited = True

    def _check_modules(
        self, dependencies: Sequence[Module], states: Sequence[FileRepairState]
    ) -> tuple[set[str], ModuleDiagnostics]:
        """Return the result of `Compiler.check_modules` on `dependencies` and `states`.

        If only one file seems modified, a worker loads its imports while Lake runs.
        """
        modules = [*dependencies, *(state.source_file.module for state in states)]
        processor, workspace = self._processor, self._workspace
        edited = [state for state in states if workspace.is_modified_since_build(state.source_file)]
        if len(edited) != 1 or not edited[0].source_file.is_requested or processor.migrates_files:
            return processor.compiler.check_modules(modules)
        loading = processor.start_import_loading(edited[0])
        stale_names, diagnostics = processor.compiler.check_modules(modules)
        if not wait([loading], get_timeout(self._deadline)).done:
            raise TimeoutError
        # Lake lists a module only if its imports are up to date.
        if edited[0].source_file.module.name not in stale_names:
            for state in self.file_states:
                state.invalidate_loaded_imports()
        return stale_names, diagnostics

    def _end_postponement(self) -> None:
        self._processor.searcher.end_postponement()
        for state in self.file_states:
            if state.is_postponed:
                state.end_postponement()

    def _is_settled(self, state: FileRepairState) -> bool:
        """Return whether `state` is reported, or needs only the searches that are postponed."""
        is_idle = state.is_done and state not in self._tasks
        return state in self.results or (is_idle and state.is_postponed)

    def _process_until_done(self, states: Sequence[FileRepairState]) -> None:
        while True:
            self._finish_tasks()
            self._block_importers_of_failed_files()
            for state in states:
                self._start_task_if_ready(state)
            if all(map(self._is_settled, states)):
                return
            buildable = self._select_buildable_files(states)
            if buildable or self._unbuilt_dependencies:
                self._build_files(buildable)
            elif not wait(self._tasks.values(), get_timeout(self._deadline), FIRST_COMPLETED).done:
                raise TimeoutError

    def _finish_tasks(self) -> None:
        for state, task in list(self._tasks.items()):
            if task.done():
                self._tasks.pop(state).result()
                if state.diagnostics is None:
                    self._discard_importer_diagnostics(state)

    def _start_task_if_ready(self, state: FileRepairState) -> None:
        if state in self._tasks or state in self.results:
            return
        if not state.is_done and all(map(self._is_settled, state.imports)):
            state.is_postponed |= any(other.is_postponed for other in state.imports)
            if self._processor.is_clean(state):
                state.is_done = True
            elif not self._unbuilt_dependencies and not state.needs_build:
                self._tasks[state] = self._processor.start_task(state)
                return
        if state.is_done and not state.is_postponed:
            self._report_file(state)

    def _report_file(self, state: FileRepairState) -> None:
        if state not in self.results:
            result = state.build_result(state not in self.unfinished_states)
            # If a signal interrupts the callback, the file is reported again.
            self._on_file_done(result)
            self.results[state] = result

    def _select_buildable_files(self, states: Sequence[FileRepairState]) -> list[FileRepairState]:
        """Return the files that need a build and import no file that is failing or in progress."""
        unsettled: set[FileRepairState] = set()
        buildable = []
        for state in states:
            if state.is_done and state not in self._tasks:
                continue
            is_reachable = state not in self._tasks and unsettled.isdisjoint(state.imports)
            if is_reachable and state.needs_build:
                buildable.append(state)
            # A migration can change a file that compiles, which would waste its importers' builds.
            may_change = self._processor.migrates_files and not state.is_migrated
            if not is_reachable or may_change or state.errors or state.awaits_elaboration:
                unsettled.add(state)
        return buildable

    def _build_files(self, states: Sequence[FileRepairState]) -> None:
        """Build `states` and, on the first call, the out-of-date dependencies."""
        dependencies, self._unbuilt_dependencies = self._unbuilt_dependencies, []
        self._is_building = True
        diagnostics = self._processor.compiler.build_modules(
            [*dependencies, *(state.source_file.module for state in states)]
        )
        self._is_building = False
        self._assign_diagnostics(states, diagnostics, set())

    def _assign_diagnostics(
        self, states: Sequence[FileRepairState], diagnostics: ModuleDiagnostics, skipped: set[str]
    ) -> None:
        """Give each of `states` its `diagnostics`, unless Lake `skipped` it or an import failed."""
        unbuilt_names = set(skipped)
        for state in states:
            module = state.source_file.module
            if unbuilt_names.isdisjoint((module.name, *module.imports)):
                state.diagnostics = diagnostics.get(module.name, [])
            if state.diagnostics is None or state.errors:
                unbuilt_names.add(module.name)

    def _discard_importer_diagnostics(self, changed_state: FileRepairState) -> None:
        affected = {changed_state}
        for state in self.file_states:
            if not affected.isdisjoint(state.imports):
                affected.add(state)
                state.diagnostics = None

    def _report_missing_imports(self) -> None:
        project = self._workspace.project
        names = {name for state in self.file_states for name in state.source_file.module.imports}
        missing = {name for name in names if not project.can_import(name)}
        for state in self.file_states:
            data = state.source_file.target.data
            for name in filter(missing.__contains__, state.source_file.module.imports):
                line = data.count(b"\n", 0, max(0, data.find(f"import {name}".encode()))) + 1
                scope = "this project" if project.package else "Lean's core library"
                explanation = f"The error is in the imports: {scope} has no module `{name}`."
                if not (self._processor.can_stub_file(state) and build_import_stubs(data, [name])):
                    state.mark_failed(Outcome.OUTSIDE, explanation, line)
                elif name not in state.missing_imports:
                    file = state.source_file.target.display_path
                    state.missing_imports[name] = f"{file}:{line}"
                    finding = Finding(file, None, Outcome.OUTSIDE, explanation, line)
                    state.other_findings.append(finding)
                    self._processor.write_edits(state)

    def _block_importers_of_failed_files(self) -> None:
        for state in self.file_states:
            failed_imports = (
                other for other in state.imports if other.failure and other not in self._tasks
            )
            if not state.is_done and (failed := next(failed_imports, None)):
                explanation = f"It was not checked, because of the error at {failed.failure}."
                state.mark_failed(Outcome.BLOCKED, explanation, caused_by=failed.failure)

    def _log_progress(self) -> None:
        proofs = [proof for state in self.file_states for proof in state.list_broken_proofs()]
        repaired_count = sum(proof.repaired_text is not None for proof in proofs)
        files = [state.source_file.target.display_path for state in list(self._tasks)]
        activities = ", ".join(["lake build"] * self._is_building + files[:3]) or "lake"
        logger.info(
            f"Finished {len(self.results)} of {len(self.file_states)} files, and repaired "
            f"{repaired_count} of {len(proofs)} errors so far. In progress: {activities}"
        )
