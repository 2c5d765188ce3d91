"""Loads the workspace of a Lake project and builds its modules."""

import json
import logging
import os
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from filelock import FileLock

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.storage import Storage
from proofloom.core.terminal import show_spinner
from proofloom.lean_env import lakefile
from proofloom.lean_env.default_layout import derive_search_paths
from proofloom.lean_env.module_names import get_module_path
from proofloom.lean_env.project import Library, Module, Project
from proofloom.lean_env.toolchain import ELAN_URL, Toolchain, resolve_toolchain

logger = logging.getLogger(__name__)

MAX_ERROR_LINES = 40
#: The environment variable that permits a source build of Mathlib, if it is `1`.
BUILD_MATHLIB_VARIABLE = "PROOFLOOM_BUILD_MATHLIB"
MATHLIB_PACKAGE = "mathlib"
#: The only lines of `lake env` that are cached. Others can contain a proxy's credentials.
_PATHS = ("LEAN_PATH=", "LEAN_SRC_PATH=")


def load_lake_project(directory: Path) -> Project:
    """Return the project in `directory`, fetching its dependencies. `build_modules` compiles it."""
    directory = directory.resolve()
    file = lakefile.find_lakefile(directory)
    if file is None:
        raise InvalidInputError(
            f"{directory} is not a Lake project: it has no lakefile.toml or lakefile.lean"
        )
    toolchain = resolve_toolchain(directory)
    variables, config = _load_workspace(toolchain, file)

    def get_path_list(variable: str) -> list[Path]:
        paths = ((directory / path).resolve() for path in variables[variable].split(os.pathsep))
        return [p for p in dict.fromkeys(paths) if not p.is_relative_to(toolchain.prefix.resolve())]

    project_libraries = lakefile.parse_libraries(directory, config)
    return Project(
        toolchain,
        directory,
        tuple(get_path_list("LEAN_PATH")),
        lakefile.get_package_name(config),
        (
            *project_libraries,
            *_iter_dependency_libraries(directory, get_path_list("LEAN_SRC_PATH")),
        ),
        lakefile.parse_lean_options(config),
        tuple(lakefile.parse_executables(directory, config)),
    )


def _load_workspace(toolchain: Toolchain, file: Path) -> tuple[dict[str, str], lakefile.LakeConfig]:
    """Return the search path variables and the configuration of the lakefile `file`.

    Lake runs only if `_digest_workspace` changed since its output was cached.
    """
    directory, cache = file.parent, _open_cache()
    key = f"workspaces/{digest_values(str(directory))}"
    digest = _digest_workspace(toolchain, directory)
    cached = cache.read_json(key)
    if not cached or cached["digest"] != digest:
        with _get_build_lock(directory):
            cached = {
                "digest": digest,
                "variables": derive_search_paths(directory) or _query_paths(toolchain, directory),
                "config": _read_config_text(toolchain, file),
            }
        # Lake may have fetched a dependency or written the manifest.
        if _digest_workspace(toolchain, directory) == digest:
            cache.write_json(key, cached)
    return cached["variables"], tomllib.loads(cached["config"])


def _query_paths(toolchain: Toolchain, directory: Path) -> dict[str, str]:
    lines = run_lake_checked(toolchain, directory, "env").splitlines()
    return dict(line.split("=", 1) for line in lines if line.startswith(_PATHS))


def _digest_workspace(toolchain: Toolchain, directory: Path) -> str:
    """Hash the toolchain and the files from which Lake resolves the workspace in `directory`."""
    files = [directory / "lake-manifest.json", directory / lakefile.OVERRIDES_PATH]
    packages = {directory: ""}
    # Lake reports a malformed manifest.
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        packages = _read_package_names(directory)
    for package_directory in packages:
        files += [package_directory / name for name in lakefile.LAKEFILE_NAMES]
        if package_directory != directory:
            files.append(package_directory / ".git" / "HEAD")
    digests = [(str(file), digest_file(file)) for file in files if file.is_file()]
    return digest_values(str(toolchain.prefix), toolchain.commit, digests)


def _read_config_text(toolchain: Toolchain, file: Path) -> str:
    if file.suffix == ".toml":
        return file.read_text("utf-8-sig")
    with tempfile.TemporaryDirectory() as temporary_directory:
        translated = Path(temporary_directory) / "lakefile.toml"
        run_lake_checked(toolchain, file.parent, "translate-config", "toml", str(translated))
        return translated.read_text("utf-8")


def _read_package_names(directory: Path) -> dict[Path, str]:
    """Map the directory of each dependency in the manifest to its name, and `directory` to ""."""
    file = directory / "lake-manifest.json"
    manifest = json.loads(file.read_bytes()) if file.exists() else {}
    packages = {directory: ""}
    for entry in manifest.get("packages", []):
        name = lakefile.get_package_name(entry)
        clone_directory = Path(manifest.get("packagesDir") or ".lake/packages", name)
        package_directory = (
            entry["dir"]
            if entry["type"] == "path"
            else clone_directory / (entry.get("subDir") or "")
        )
        packages[(directory / package_directory).resolve()] = name
    return packages


def _iter_dependency_libraries(
    directory: Path, source_directories: list[Path]
) -> Iterator[Library]:
    packages = _read_package_names(directory)
    for source_directory in source_directories:
        package_directory = next(
            (
                parent
                for parent in (source_directory, *source_directory.parents)
                if parent in packages
            ),
            directory,
        )
        if package_directory != directory:
            lakefile_path = lakefile.find_lakefile(package_directory)
            lakefile_digest = digest_file(lakefile_path) if lakefile_path else ""
            yield Library(
                packages[package_directory], source_directory, lakefile_digest=lakefile_digest
            )


def build_modules(project: Project, closure: Sequence[Module]) -> None:
    """Build the modules of `closure`, which must include their transitive imports."""
    if not project.search_path or not closure:
        return
    cache, key = _open_cache(), f"builds/{digest_values(str(project.root))}"
    if _compute_stamps(project, closure).items() <= (cache.read_json(key) or {}).items():
        return
    with _get_build_lock(project.root), show_spinner(f"Building {project.root}"):
        uses_mathlib = any(module.package == MATHLIB_PACKAGE for module in closure)
        # With Mathlib, a build needs two calls to Lake, and confirming that none is needed one.
        if not uses_mathlib or _has_unbuilt_modules(project, closure):
            ensure_mathlib_cache(project, closure)
            run_lake_checked(project.toolchain, project.root, "build", *get_lake_targets(closure))
        cache.write_json(key, (cache.read_json(key) or {}) | _compute_stamps(project, closure))


def get_lake_targets(modules: Sequence[Module]) -> list[str]:
    """Return the minimal list of `lake build` targets that builds all of `modules`."""
    imported = {name for module in modules for name in module.imports}
    return [f"+{module.name}" for module in modules if module.name not in imported]


def ensure_mathlib_cache(
    project: Project, closure: Sequence[Module], before_fetch: Callable[[], None] = lambda: None
) -> None:
    """Download the Mathlib modules of `closure` that are not built or are out of date.

    If some remain, raise `EnvironmentSetupError` unless `BUILD_MATHLIB_VARIABLE` is set, because
    Lake would then compile them. `before_fetch` is called before Mathlib's cache tool runs.
    """
    mathlib_modules = [module for module in closure if module.package == MATHLIB_PACKAGE]
    if not _has_unbuilt_modules(project, mathlib_modules):
        return
    if project.toolchain.is_bundled:
        cause = (
            f"Mathlib's build cache does not match the bundled Lean {project.toolchain.version}. "
            f"To use the cache, install elan ({ELAN_URL}) and keep Mathlib's `lean-toolchain` file "
            "in the project: Proofloom then uses the official toolchain."
        )
    else:
        before_fetch()
        logger.info("Fetching Mathlib's build cache")
        result = run_lake(project.toolchain, project.root, "exe", "cache", "get")
        # The tool also exits with 0 if the server lacks some files.
        if not _has_unbuilt_modules(project, mathlib_modules):
            return
        output = "\n".join((result.stdout + result.stderr).strip().splitlines()[-MAX_ERROR_LINES:])
        cause = (
            f"`lake exe cache get` exited with code {result.returncode} and did not provide all "
            f"modules, with Lean {project.toolchain.version}. Its output:\n{output or '(none)'}"
        )
    unbuilt = [
        m.name for m in mathlib_modules if not project.find_build_artifacts(m.name, ".olean")
    ]
    example = (
        f" Modules with no compiled file: {len(unbuilt)}, such as {unbuilt[0]}." if unbuilt else ""
    )
    message = f"Mathlib is not built, or is out of date, in {project.root}.{example} {cause}"
    if os.environ.get(BUILD_MATHLIB_VARIABLE) != "1":
        raise EnvironmentSetupError(
            f"{message}\nTo compile Mathlib from source instead, which can take hours, set "
            f"{BUILD_MATHLIB_VARIABLE}=1."
        )
    logger.warning(f"{message}\nCompiling it from source, because {BUILD_MATHLIB_VARIABLE}=1.")


def _has_unbuilt_modules(project: Project, modules: Sequence[Module]) -> bool:
    arguments = "build", "--no-build", *get_lake_targets(modules)
    return bool(modules and run_lake(project.toolchain, project.root, *arguments).returncode)


def _compute_stamps(project: Project, modules: Sequence[Module]) -> dict[str, str]:
    """Return, by module name, a hash of its inputs and of the status of its `.olean` file."""
    stamps = {}
    for module in modules:
        relative_path = get_module_path(Path(), module.name, ".olean")
        files = (directory / relative_path for directory in project.search_path)
        result = next((file.stat() for file in files if file.exists()), None)
        status = result and (result.st_ctime_ns, result.st_size)
        stamps[module.name] = digest_values(module.digest, module.context, status)
    return stamps


def _open_cache() -> Storage:
    return Storage(str(get_cache_directory("lake")))


def _get_build_lock(directory: Path) -> FileLock:
    # Concurrent builds in one directory would overwrite each other's files.
    return FileLock(get_cache_directory("lake") / f"{digest_values(str(directory))}.lock")


def run_lake(
    toolchain: Toolchain,
    directory: Path,
    *arguments: str,
    timeout: float | None = None,
    variables: dict[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    with subprocess.Popen(
        [toolchain.lake, "--keep-toolchain", *arguments],
        cwd=directory,
        env=toolchain.get_environment() | (variables or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as lake:
        try:
            output = lake.communicate(timeout=timeout)
        except BaseException:
            _kill_process_tree(lake.pid)
            raise
    return subprocess.CompletedProcess(lake.args, lake.returncode, *output)


def _kill_process_tree(pid: int) -> None:
    """Kill the Lake process `pid` and its compilers, which would otherwise outlive it."""
    with suppress(psutil.Error):
        lake = psutil.Process(pid)
        lake.suspend()
        for process in (*lake.children(recursive=True), lake):
            with suppress(psutil.Error):
                process.kill()


def run_lake_checked(toolchain: Toolchain, directory: Path, *arguments: str) -> str:
    result = run_lake(toolchain, directory, *arguments)
    if result.returncode:
        lines = (result.stdout + result.stderr).splitlines()
        first_error_index = next(
            (index for index, line in enumerate(lines) if line.startswith("error")),
            -MAX_ERROR_LINES,
        )
        excerpt = "\n".join(lines[first_error_index:][:MAX_ERROR_LINES])
        raise EnvironmentSetupError(
            f"`lake {arguments[0]}` failed in {directory}, with Lean {toolchain.version}:\n"
            f"{excerpt}"
        )
    return result.stdout
