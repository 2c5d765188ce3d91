"""Take one file, whose imports are done, through migration, repair and the final check."""

import logging
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial

from proofloom.core.errors import LeanRequestError, ProofloomError
from proofloom.core.hashing import digest_bytes, digest_file, digest_values
from proofloom.core.thread_pool import NestedThreadPool
from proofloom.fix.compiler import Compiler
from proofloom.fix.file_repair import FileRepairer
from proofloom.fix.file_state import FileRepairState
from proofloom.fix.migration import FileMigrator, MigrationContext
from proofloom.fix.proof_search import ProofSearcher, SearchOptions
from proofloom.fix.workspace import Workspace
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.records import Command
from proofloom.lean_env.worker_build import get_worker_version

logger = logging.getLogger(__name__)


class FileProcessor:
    def __init__(
        self,
        workspace: Workspace,
        pool: LeanPool,
        compiler: Compiler,
        thread_pool: NestedThreadPool,
        options: SearchOptions,
        migrate_file: FileMigrator | None,
    ) -> None:
        self.workspace = workspace
        self.pool = pool
        self.compiler = compiler
        self.migrates_files = migrate_file is not None
        self._thread_pool = thread_pool
        self.searcher = ProofSearcher(pool, options)
        self._migrate_file = migrate_file
        self.file_states: list[FileRepairState] = []
        states_by_name: dict[str, FileRepairState] = {}
        for source_file in workspace.source_files:
            names = filter(states_by_name.__contains__, source_file.module.imports)
            state = FileRepairState(source_file, [states_by_name[name] for name in names])
            state.is_migrated = not (migrate_file and source_file.is_requested)
            self.file_states.append(state)
            if not source_file.is_standalone:
                states_by_name[source_file.module.name] = state

    def is_clean(self, state: FileRepairState) -> bool:
        """Return whether the file of `state` compiles as it is, and needs no further step."""
        return (
            state.diagnostics is not None
            and not state.errors
            and state.is_migrated
            and not state.is_elaborated
            and not state.needs_audit
        )

    def start_task(self, state: FileRepairState) -> Future[None]:
        return self._thread_pool.submit(self._process_file, state)

    def start_import_loading(self, state: FileRepairState) -> Future[None]:
        """Have a worker load the imports of `state`, which may turn out not to be built."""
        return self._thread_pool.submit(self._load_imports, state)

    def _load_imports(self, state: FileRepairState) -> None:
        module = state.source_file.module
        with suppress(ProofloomError):
            self.pool.list_commands(module, source=state.scratch_data, through_offset=0)

    def _process_file(self, state: FileRepairState) -> None:
        """Advance `state` until it is done, or until Lake must build its new text."""
        while not state.is_done and not state.needs_build:
            if state.awaits_elaboration:
                self._repair_proofs(state)
            elif state.diagnostics is None:
                state.diagnostics = self.compiler.compile_file(state.source_file.module)
            elif not state.is_migrated:
                self._migrate_source(state)
            elif state.errors and not state.is_elaborated:
                self._repair_proofs(state)
            else:
                state.apply_diagnostics(partial(self._list_stubbable_commands, state))
                if state.is_done and state.needs_audit and not state.is_postponed:
                    self._audit_file(state)
            if not state.is_done:
                self.write_edits(state)

    def write_edits(self, state: FileRepairState) -> None:
        """Write the repairs and stubs of `state` to the scratch copy, if they have changed."""
        if (data := state.edited_source.data) != state.scratch_data:
            self.workspace.write_file(state.source_file, data)
            state.scratch_data, state.diagnostics = data, None

    def can_stub_file(self, state: FileRepairState) -> bool:
        """Return whether the run searches for repairs, and another file waits for `state`."""
        is_imported = any(state in other.imports for other in self.file_states)
        return is_imported and bool(self.searcher.options.seconds)

    def _migrate_source(self, state: FileRepairState) -> None:
        source_file = state.source_file
        if self._migrate_file:
            context = MigrationContext(
                source_file,
                state.diagnostics or [],
                self.workspace,
                self.pool,
                self.compiler,
                self.searcher.options.deadline,
                [command.text for command in state.list_missing_imports()],
            )
            try:
                data, has_errors = self._migrate_file(context)
            except LeanRequestError as failure:
                logger.warning(f"{source_file.target.display_path} is not migrated: {failure}")
            else:
                state.source_file = replace(source_file, target=source_file.target.with_data(data))
                state.is_presumed_broken = has_errors
            # The hook may have compiled other versions in its place.
            self.workspace.write_file(source_file, state.scratch_data)
        state.is_migrated = True

    def _repair_proofs(self, state: FileRepairState) -> None:
        if self.searcher.is_postponing and not self.can_stub_file(state):
            state.is_postponed = state.is_done = True
            return
        state.discard_postponed_proofs()
        self.write_edits(state)
        repairer = FileRepairer(
            self.pool, self._thread_pool, self.searcher, state, self._hash_imports(state)
        )
        try:
            repairer.repair_proofs()
        except LeanRequestError as failure:
            state.record_lean_failure(failure)
        state.is_elaborated = True
        state.is_postponed |= state.has_postponed_proofs

    def _hash_imports(self, state: FileRepairState) -> str:
        """Return a hash of the toolchain, the options and all imports of `state`, as built."""
        project, imports = self.workspace.project, state.list_transitive_imports()
        names = {name for other in (state, *imports) for name in other.source_file.module.imports}
        # A trace holds the hash of its module's transitive inputs.
        traces = [
            digest_file(file)
            for module in self.workspace.dependencies
            if module.name in names
            for file in project.find_build_artifacts(module.name, ".trace")
        ]
        return digest_values(
            [project.toolchain.version, project.toolchain.commit, get_worker_version()],
            state.source_file.module.options,
            sorted(names),
            traces,
            sorted(digest_bytes(other.scratch_data) for other in imports),
        )

    def _list_stubbable_commands(self, state: FileRepairState) -> list[Command]:
        """Return the commands of `state`, or none if no other file waits for it to compile."""
        if self.can_stub_file(state):
            with suppress(LeanRequestError):
                return self.pool.list_commands(state.source_file.module, source=state.scratch_data)
        return []

    def _audit_file(self, state: FileRepairState) -> None:
        try:
            results = self.pool.audit_file(state.source_file.module, state.scratch_data)
        except LeanRequestError as failure:
            state.record_audit_failure(failure)
        else:
            state.apply_audit(results)
