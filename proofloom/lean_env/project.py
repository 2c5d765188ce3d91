"""Projects (the toolchain's own library, or a Lake project), their libraries and their modules."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError
from proofloom.lean_env.module_names import get_module_path, has_name_prefix
from proofloom.lean_env.toolchain import Toolchain, get_default_toolchain

#: The package name assigned to the toolchain's modules.
CORE_PACKAGE = "core"


@dataclass(frozen=True)
class Library:
    """A source directory and its build configuration."""

    package: str
    source_directory: Path
    roots: tuple[str, ...] = ("",)
    """The prefixes of its modules' names. The empty prefix matches every name."""
    globs: tuple[str, ...] = ()
    """The modules that `lake build` builds by default, with their imports: `A`, `A.*` or `A.+`."""
    options: tuple[tuple[str, str], ...] = ()
    lakefile_digest: str = ""
    """For a dependency, a hash of its lakefile, which substitutes for its options."""


@dataclass(frozen=True)
class Project:
    toolchain: Toolchain
    root: Path
    """The directory to which each `Module.path` is relative."""
    search_path: tuple[Path, ...] = ()
    """Directories of compiled modules, excluding the toolchain's own: the worker's `LEAN_PATH`."""
    package: str = ""
    libraries: tuple[Library, ...] = ()
    """The project's libraries, followed by those of its dependencies."""
    options: tuple[tuple[str, str], ...] = ()
    """The options of a file that is in none of its libraries."""
    executables: tuple[Library, ...] = ()
    """The root module of each of the project's executables, as a library."""
    watched_files: tuple[tuple[Path, int | None], ...] = ()
    """The source files that `verify_sources` checks, with their modification times."""

    def watch_sources(self, modules: Iterable["Module"]) -> "Project":
        """Return this project with the files of `modules` as its `watched_files`."""
        files = (self.root / module.path for module in modules)
        return replace(self, watched_files=tuple((f, _get_modified_time(f)) for f in files))

    def verify_sources(self) -> None:
        """Raise `EnvironmentSetupError` if one of `watched_files` was modified or deleted."""
        for file, modified_time in self.watched_files:
            if _get_modified_time(file) != modified_time:
                raise EnvironmentSetupError(
                    f"{file} changed while Lean was using it, so the results are discarded. "
                    "Run this again."
                )

    def find_library(self, module: str) -> Library | None:
        for library in self.libraries:
            matches_root = any(has_name_prefix(module, root) for root in library.roots)
            if matches_root and get_module_path(library.source_directory, module).is_file():
                return library
        return None

    def find_build_artifacts(self, module: str, suffix: str) -> list[Path]:
        """Return the files of `module` with `suffix` (`.olean` or `.ilean`), in search order."""
        directories = (*self.search_path, self.toolchain.prefix / "lib" / "lean")
        files = (get_module_path(directory, module, suffix) for directory in directories)
        return [file for file in files if file.is_file()]

    def can_import(self, module: str) -> bool:
        compiled = get_module_path(self.toolchain.prefix / "lib" / "lean", module, ".olean")
        return self.find_library(module) is not None or compiled.is_file()

    def get_package(self, module: str) -> str:
        """Return the Lake package of the importable `module`, or `CORE_PACKAGE`."""
        library = self.find_library(module)
        return library.package if library else CORE_PACKAGE


@dataclass(frozen=True)
class Module:
    name: str
    path: str
    """Relative to the project's root, with forward slashes."""
    imports: tuple[str, ...] = ()
    options: dict[str, str] = field(default_factory=dict)
    """The options that its build passes to Lean as `-Dname=value`."""
    digest: str = ""
    """A hash of the file's bytes."""
    context: str = ""
    """A hash of the toolchain, the options and all transitive imports."""
    package: str = ""
    trusted: bool = True
    """False for a dataset's row, whose text must not be allowed to run IO."""


def _get_modified_time(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


def get_core_project(toolchain: Toolchain | None = None) -> Project:
    """Return the project of the toolchain's own library.

    It has no options, because its build sets none that affects the meaning of a proof.
    """
    toolchain = toolchain or get_default_toolchain()
    libraries = (
        Library(CORE_PACKAGE, toolchain.source_directory, ("Init", "Std"), ("Init.*", "Std.*")),
        Library(CORE_PACKAGE, toolchain.source_directory, ("Lean",)),
        Library(CORE_PACKAGE, toolchain.source_directory / "lake", ("Lake",)),
    )
    return Project(toolchain, toolchain.source_directory, package=CORE_PACKAGE, libraries=libraries)
