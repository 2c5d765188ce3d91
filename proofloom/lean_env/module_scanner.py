"""Scans a project's modules on disk, and hashes each one's transitive dependencies."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_file, digest_values
from proofloom.lean_env.headers import get_cached_headers, read_cached_headers
from proofloom.lean_env.module_names import (
    find_module_files,
    get_module_path,
    has_name_prefix,
    join_module_name,
    split_name,
)
from proofloom.lean_env.project import Library, Module, Project


class ModuleScanner:
    """Reads each source file once. Create a new scanner to see later changes."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._headers: dict[str, dict[str, Sequence[str]]] = {}
        self._sources: dict[str, tuple[Module, Library]] = {}
        self._modules: dict[str, Module] = {}

    def select_modules(self, prefixes: Sequence[str] = ()) -> list[Module]:
        """Return the project's modules under `prefixes`, or else its default targets."""
        project_libraries = [
            library for library in self.project.libraries if library.package == self.project.package
        ]
        if prefixes:
            names = {
                name
                for prefix in prefixes
                for name in self._match_prefix(prefix, project_libraries)
            }
            return [module for module in self.get_import_closure(names) if module.name in names]
        default_modules = [
            name
            for library in project_libraries
            for glob in library.globs
            for name in self._expand_glob(glob)
        ]
        if not default_modules:
            raise InvalidInputError(f"{self.project.root} has no Lean library with source files")
        return [
            module
            for module in self.get_import_closure(default_modules)
            if module.package == self.project.package
        ]

    def _match_prefix(self, prefix: str, project_libraries: list[Library]) -> list[str]:
        names = self._list_modules_under(join_module_name(split_name(prefix)))
        if matching := [name for name in names if self._sources[name][1] in project_libraries]:
            return matching
        roots = ", ".join(
            dict.fromkeys(root for library in project_libraries for root in library.roots)
        )
        raise InvalidInputError(
            f"No module is named {prefix!r} or is under it. The libraries are: {roots}"
        )

    def _expand_glob(self, glob: str) -> list[str]:
        root = glob.removesuffix(".*").removesuffix(".+")
        names = self._list_modules_under(root)
        if glob == root and root in names:
            return [root]
        return [name for name in names if name != root or not glob.endswith("+")]

    def _list_modules_under(self, prefix: str) -> list[str]:
        libraries = self.project.libraries if prefix else ()
        names = dict.fromkeys(
            name for library in libraries for name in _find_library_files(library, prefix)
        )
        return [name for name in names if self._scan_module(name)]

    def _scan_module(self, name: str) -> Module | None:
        """Return the module `name` without its context hash, or None if it has no source file."""
        if name not in self._sources:
            library = self.project.find_library(name)
            if library is None:
                return None
            file = get_module_path(library.source_directory, name)
            digest = digest_file(file)
            imports = self._get_imports(library, join_module_name(split_name(name)[:1]), digest)
            if imports is None:
                return None
            path = Path(os.path.relpath(file, self.project.root)).as_posix()
            options = dict(library.options)
            module = Module(name, path, tuple(imports), options, digest, package=library.package)
            self._sources[name] = module, library
        return self._sources[name][0]

    def _get_imports(self, library: Library, root: str, digest: str) -> Sequence[str] | None:
        """Return the imports of the file with `digest` among the modules under `root`.

        A cache miss parses all of those modules, because each call to Lean has a fixed cost.
        """
        toolchain = self.project.toolchain
        group = f"{library.source_directory} {library.roots} {root}"
        if group not in self._headers:
            self._headers[group] = read_cached_headers(toolchain, group)
        if digest not in self._headers[group]:
            files = {
                digest_file(file): file for file in _find_library_files(library, root).values()
            }
            self._headers[group] = get_cached_headers(toolchain, group, files)
        return self._headers[group].get(digest)

    def get_import_closure(self, names: Iterable[str]) -> list[Module]:
        """Return the modules `names` and their transitive imports, sorted by name.

        Modules whose source is not in the project, such as the toolchain's, are omitted.
        """
        graph: dict[str, tuple[str, ...]] = {}
        pending = list(names)
        while pending:
            name = pending.pop()
            if name not in graph:
                scanned = self._scan_module(name)
                graph[name] = scanned.imports if scanned else ()
                pending += graph[name]
        try:
            order = [n for n in TopologicalSorter(graph).static_order() if n in self._sources]
        except CycleError as error:
            raise InvalidInputError(
                f"Modules import each other: {' → '.join(error.args[1])}"
            ) from error
        for name in order:
            if name not in self._modules:
                module, library = self._sources[name]
                self._modules[name] = self._add_context_hash(module, library.lakefile_digest)
        return [self._modules[name] for name in sorted(order)]

    def add_context_hashes(self, modules: Sequence[Module]) -> list[Module]:
        """Return `modules`, which are outside the project's libraries, with `context` computed."""
        self.get_import_closure(name for module in modules for name in module.imports)
        return [self._add_context_hash(module, "") for module in modules]

    def _add_context_hash(self, module: Module, lakefile_digest: str) -> Module:
        imported = [self._modules[name] for name in module.imports if name in self._modules]
        toolchain = self.project.toolchain
        context = digest_values(
            toolchain.version,
            toolchain.commit,
            module.options,
            lakefile_digest,
            module.imports,
            [(other.digest, other.context) for other in imported],
        )
        return replace(module, context=context)


def _find_library_files(library: Library, prefix: str) -> dict[str, Path]:
    return {
        name: file
        for name, file in find_module_files(library.source_directory, prefix).items()
        if any(has_name_prefix(name, root) for root in library.roots)
    }


def get_transitive_imports(modules: Mapping[str, Module], imports: Iterable[str]) -> set[str]:
    """Return the names in `modules` that are among `imports` or their transitive imports."""
    imported: set[str] = set()
    pending = list(imports)
    while pending:
        name = pending.pop()
        if name in modules and name not in imported:
            imported.add(name)
            pending += modules[name].imports
    return imported
