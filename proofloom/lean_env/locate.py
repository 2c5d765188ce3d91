"""Resolves a Lean file to its project and module."""

from collections.abc import Sequence
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_file
from proofloom.lean_env.headers import parse_headers
from proofloom.lean_env.lake import build_modules, load_lake_project
from proofloom.lean_env.lakefile import find_lakefile
from proofloom.lean_env.module_names import join_module_name
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.project import Module, Project, get_core_project
from proofloom.lean_env.toolchain import resolve_toolchain


def locate(file: Path) -> tuple[Project, Module]:
    """Return the project and module of `file`, after building its imports.

    `file` itself need not compile.
    """
    file = file.resolve()
    if not file.is_file():
        raise InvalidInputError(f"{file} is not a file")
    project = _load_enclosing_project(file)
    # The toolchain's directory can be under a symbolic link.
    if file.is_relative_to(resolved_root := project.root.resolve()):
        file = project.root / file.relative_to(resolved_root)
    scanner = ModuleScanner(project)
    [module] = resolve_modules(scanner, [file])
    build_modules(project, scanner.get_import_closure(module.imports))
    return project, module


def find_lake_root(directory: Path) -> Path | None:
    """Return the root of the Lake project that contains `directory`, if there is one.

    Inside `.lake`, return the root of the workspace, which builds its dependencies.
    """
    start = (
        Path(*directory.parts[: directory.parts.index(".lake")])
        if ".lake" in directory.parts
        else directory
    )
    return next((parent for parent in (start, *start.parents) if find_lakefile(parent)), None)


def _load_enclosing_project(file: Path) -> Project:
    if root := find_lake_root(file.parent):
        return load_lake_project(root)
    toolchain = resolve_toolchain(file.parent)
    if file.is_relative_to(toolchain.source_directory.resolve()):
        return get_core_project(toolchain)
    return Project(toolchain, file.parent)


def resolve_modules(scanner: ModuleScanner, files: Sequence[Path]) -> list[Module]:
    """Return the module of each of `files`. A file in no library gets a standalone module."""
    project = scanner.project
    names = {file: name for file in files if (name := _find_library_module_name(project, file))}
    modules_by_name = {module.name: module for module in scanner.get_import_closure(names.values())}
    modules_by_file = {
        file: modules_by_name[name] for file, name in names.items() if name in modules_by_name
    }
    standalone_files = [file for file in files if file not in modules_by_file]
    headers = zip(standalone_files, parse_headers(project.toolchain, standalone_files), strict=True)
    standalone_modules = scanner.add_context_hashes(
        [_create_standalone_module(project, *header) for header in headers]
    )
    modules_by_file.update(zip(standalone_files, standalone_modules, strict=True))
    return [modules_by_file[file] for file in files]


def _get_module_name(file: Path, directory: Path) -> str:
    return join_module_name(file.relative_to(directory).with_suffix("").parts)


def _find_library_module_name(project: Project, file: Path) -> str | None:
    for library in project.libraries:
        if file.is_relative_to(library.source_directory) and file.suffix == ".lean":
            name = _get_module_name(file, library.source_directory)
            if project.find_library(name) == library:
                return name
    return None


def _create_standalone_module(project: Project, file: Path, imports: tuple[str, ...]) -> Module:
    return Module(
        _get_module_name(file, project.root),
        file.relative_to(project.root).as_posix(),
        imports,
        dict(project.options),
        digest_file(file),
        package=project.package,
    )
