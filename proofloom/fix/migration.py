"""The hook with which a caller edits each file before its proofs are repaired."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from proofloom.fix.compiler import Compiler, CompilerDiagnostic
from proofloom.fix.edited_source import EditedSource
from proofloom.fix.stubs import build_import_stubs
from proofloom.fix.workspace import SourceFile, Workspace
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Project


@dataclass(frozen=True)
class MigrationContext:
    """A file whose imports are built."""

    source_file: SourceFile
    diagnostics: Sequence[CompilerDiagnostic]
    """The errors and warnings of `data`."""
    workspace: Workspace
    pool: LeanPool
    compiler: Compiler
    deadline: float
    """The `time.monotonic` value at which searches stop, or infinity."""
    missing_imports: Sequence[str]
    """The modules that the file or its imports need, and that do not exist."""

    @property
    def data(self) -> bytes:
        return self.source_file.target.data

    @property
    def project(self) -> Project:
        return self.workspace.project

    def compile(self, data: bytes) -> list[CompilerDiagnostic]:
        """Return the errors and warnings of plain `lean` on `data`, as the file's content."""
        stubbed = EditedSource(data, build_import_stubs(data, self.missing_imports))
        self.workspace.write_file(self.source_file, stubbed.data)
        return self.compiler.compile_file(self.source_file.module)


class MigratedFile(NamedTuple):
    data: bytes
    """The file's new content. Any import that it adds must be built."""
    has_errors: bool
    """Whether `data` is known to fail, so that Lake need not compile it before its repair."""


FileMigrator = Callable[[MigrationContext], MigratedFile]
