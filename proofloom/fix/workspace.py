"""A scratch copy of a job's files and of the project modules that they import."""

import codecs
import logging
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter
from pathlib import Path

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.core.terminal import show_spinner
from proofloom.fix.mirror import ProjectMirror, remove_build_directories
from proofloom.fix.scratch import acquire_scratch_directory, replace_file
from proofloom.fix.targets import FixJob, Target, format_display_path
from proofloom.lean_env.lake import ensure_mathlib_cache, load_lake_project
from proofloom.lean_env.locate import resolve_modules
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Module, Project

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SourceFile:
    """A source file of the user's project, with its module."""

    module: Module
    target: Target
    is_requested: bool
    """Whether the user requested this file, rather than only a file that imports it."""
    is_standalone: bool
    """Whether the file is outside every library, so that it is neither built nor imported."""


@dataclass(frozen=True)
class Workspace:
    project: Project
    source_files: list[SourceFile]
    """In topological import order."""
    dependencies: list[Module]
    """The modules of other packages that `source_files` import directly. They have no `path`."""
    mirror: ProjectMirror

    def write_file(self, source_file: SourceFile, data: bytes) -> None:
        # Lean rejects a byte order mark, which would hide every other error.
        replace_file(
            self.project.root / source_file.module.path, data.removeprefix(codecs.BOM_UTF8)
        )

    def get_original_path(self, scratch_path: Path) -> Path:
        return self.mirror.get_original_path(scratch_path)

    def is_modified_since_build(self, source_file: SourceFile) -> bool:
        """Estimate from modification times whether Lake must compile `source_file`."""
        source = source_file.target.path
        artifacts = self.project.find_build_artifacts(source_file.module.name, ".olean")
        return source.exists() and all(
            file.stat().st_mtime < source.stat().st_mtime for file in artifacts
        )

    def prepare_dependencies(self, stale_names: Collection[str]) -> bool:
        """Prepare to build the out-of-date modules `stale_names`, fetching Mathlib's cache.

        Return whether any of them belongs to a dependency or to Mathlib's cache.
        """
        project, unaffected = self.project, self._list_unaffected_modules()
        own_names = {file.module.name for file in self.source_files}
        if project.package == "mathlib":
            own_names -= unaffected.keys()
        stale = [_create_module(project, name) for name in stale_names if name not in own_names]
        if stale:
            self.mirror.copy_linked_hashes()
            ensure_mathlib_cache(
                project,
                [*self.dependencies, *unaffected.values(), *stale],
                before_fetch=lambda: remove_build_directories(project.search_path),
            )
        return bool(stale)

    def _list_unaffected_modules(self) -> dict[str, Module]:
        """Return the project's modules that are not requested and import no requested module."""
        affected_names: set[str] = set()
        for source_file in self.source_files:
            module = source_file.module
            if source_file.is_requested or not affected_names.isdisjoint(module.imports):
                affected_names.add(module.name)
        modules = (source_file.module for source_file in self.source_files)
        return {module.name: module for module in modules if module.name not in affected_names}


@contextmanager
def open_workspace(job: FixJob) -> Iterator[Workspace]:
    root = job.root_or_toolchain if isinstance(job.root_or_toolchain, Path) else None
    with acquire_scratch_directory(root) as scratch:
        mirror = ProjectMirror(scratch)
        try:
            yield _create_workspace(job, scratch, mirror)
        except ProofloomError as error:
            raise type(error)(str(error).replace(f"{scratch}/", "/")) from error
        finally:
            # A text that is no file of the project must not outlive the call.
            for target in job.targets.values():
                if not target.path.exists():
                    mirror.get_mirror_path(target.path).unlink(missing_ok=True)


def _load_project(job: FixJob, scratch: Path, mirror: ProjectMirror) -> Project:
    if not isinstance(job.root_or_toolchain, Path):
        return Project(job.root_or_toolchain, scratch)
    with show_spinner(f"Mirroring {format_display_path(job.root_or_toolchain)}"):
        root = mirror.add_project(job.root_or_toolchain)
    project = load_lake_project(root)
    return replace(project, libraries=(*project.executables, *project.libraries))


def _create_workspace(job: FixJob, scratch: Path, mirror: ProjectMirror) -> Workspace:
    project = _load_project(job, scratch, mirror)
    targets = {mirror.get_mirror_path(target.path): target for target in job.targets.values()}
    contents = {file: target.data for file, target in targets.items()}
    contents |= {mirror.get_mirror_path(path): data for path, data in job.overlay.items()}
    for file, data in contents.items():
        _check_in_scratch(file, scratch)
        file.parent.mkdir(parents=True, exist_ok=True)
        replace_file(file, data)
    # Lake checks the dependencies, and scanning Mathlib would take longer than many repairs.
    own_libraries = (library for library in project.libraries if library.package == project.package)
    scanner = ModuleScanner(replace(project, libraries=tuple(own_libraries)))
    modules_by_target = dict(
        zip(targets.values(), resolve_modules(scanner, list(targets)), strict=True)
    )
    selected = scanner.select_modules() if job.includes_default_targets else []
    requested = [*modules_by_target.values(), *selected]
    closure = scanner.get_import_closure(
        name for m in requested for name in (*m.imports, *_list_library_module_name(project, m))
    )
    requested_paths = {module.path for module in requested}
    files_by_path = {module.path: (module, target) for target, module in modules_by_target.items()}
    for module in closure:
        if module.path not in files_by_path:
            _check_in_scratch(copy := project.root / module.path, scratch)
            path = mirror.get_original_path(copy.parent.resolve() / copy.name)
            data = (path if path in job.overlay else copy).read_bytes()
            files_by_path[module.path] = module, Target(path, format_display_path(path), data)
    built_paths = {module.path for module in closure}
    source_files = [
        SourceFile(
            replace(module, trusted=target.trusted),
            target.with_data(job.overlay[target.path]) if target.path in job.overlay else target,
            path in requested_paths,
            path not in built_paths,
        )
        for path, (module, target) in sorted(files_by_path.items())
    ]
    imported_names = {name for file in source_files for name in file.module.imports}
    external_names = sorted(imported_names - {module.name for module in closure})
    dependencies = [
        _create_module(project, name) for name in external_names if project.find_library(name)
    ]
    workspace = Workspace(project, _sort_by_imports(source_files), dependencies, mirror)
    for source_file in source_files:
        if source_file.target.data.startswith(codecs.BOM_UTF8):
            logger.warning(
                f"{source_file.target.display_path} starts with a byte order mark, "
                "which Lean rejects."
            )
            workspace.write_file(source_file, source_file.target.data)
        if re.search(rb"\r(?!\n)", source_file.target.data):
            logger.warning(
                f"{source_file.target.display_path} has a CR without an LF, which does not end a "
                "line or a comment in Lean. Convert its line endings to LF or CRLF."
            )
    return workspace


def _create_module(project: Project, name: str) -> Module:
    return Module(name, "", package=project.get_package(name))


def _list_library_module_name(project: Project, module: Module) -> list[str]:
    """Return `[module.name]` if `module` is in a library of `project`, or else `[]`."""
    library = project.find_library(module.name)
    return [module.name] if library and library.package == project.package else []


def _check_in_scratch(file: Path, scratch: Path) -> None:
    if not (directory := file.parent.resolve()).is_relative_to(scratch):
        raise InvalidInputError(f"The sources in {directory} are outside the project directory")


def _sort_by_imports(source_files: list[SourceFile]) -> list[SourceFile]:
    by_name = {
        source_file.module.name: source_file
        for source_file in source_files
        if not source_file.is_standalone
    }
    graph = {
        file: [by_name[name] for name in file.module.imports if name in by_name]
        for file in source_files
    }
    return list(TopologicalSorter(graph).static_order())
