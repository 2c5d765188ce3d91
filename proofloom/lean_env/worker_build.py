"""Builds the worker once for each toolchain and each version of its sources."""

import logging
import shutil
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_file, digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.terminal import show_spinner
from proofloom.lean_env.toolchain import Toolchain

logger = logging.getLogger(__name__)

SOURCE_DIRECTORY = Path(__file__).parent / "worker"
#: The path at which Lake writes the executable, and at which lean-interact expects it.
EXECUTABLE_PATH = Path(".lake/build/bin/repl")
#: In the sources: the modules that are replaced by an empty file if they do not compile.
OPTIONAL_DIRECTORY = Path("Worker/Optional")
#: In a build: `PART.log` with the compiler's errors, for each omitted part.
OMITTED_DIRECTORY = Path("omitted")
#: Each build takes about 200 MB.
MAX_CACHED_BUILDS = 6


def _list_source_files() -> list[Path]:
    files = (file.relative_to(SOURCE_DIRECTORY) for file in SOURCE_DIRECTORY.rglob("*.lean"))
    return [Path("lakefile.toml"), *sorted(file for file in files if ".lake" not in file.parts)]


@cache
def get_worker_version() -> str:
    return digest_values(
        [(file.as_posix(), digest_file(SOURCE_DIRECTORY / file)) for file in _list_source_files()]
    )


def build_worker(toolchain: Toolchain) -> Path:
    """Return the directory with `EXECUTABLE_PATH` for `toolchain`, building it if necessary."""
    name = f"{toolchain.version}-{digest_values(str(toolchain.prefix), toolchain.commit)[:8]}"
    builds = get_cache_directory("workers", name, "builds")
    directory = builds / get_worker_version()
    if not (directory / EXECUTABLE_PATH).exists():
        with FileLock(builds.parent / "lock"):
            if not (directory / EXECUTABLE_PATH).exists():
                workspace = builds.parent / "lake"
                _publish_build(workspace, directory, _compile_worker(toolchain, workspace))
    _warn_about_omitted_parts(directory, toolchain.version)
    directory.touch()
    return directory


def list_optional_parts() -> list[str]:
    """Return the names of the optimizations and repair queries that a build may omit."""
    return sorted(file.stem for file in (SOURCE_DIRECTORY / OPTIONAL_DIRECTORY).glob("*.lean"))


def list_omitted_parts(build_directory: Path) -> list[str]:
    """Return the optional parts that the worker in `build_directory` lacks."""
    return sorted(file.stem for file in (build_directory / OMITTED_DIRECTORY).glob("*.log"))


@cache
def _warn_about_omitted_parts(build_directory: Path, version: str) -> None:
    for part in list_omitted_parts(build_directory):
        logger.warning(
            f"The worker's optional part {part} does not build with Lean {version} and is omitted. "
            f"Verdicts are unaffected. See {build_directory / OMITTED_DIRECTORY / part}.log"
        )


def _compile_worker(toolchain: Toolchain, workspace: Path) -> dict[str, str]:
    """Build the worker in `workspace`, and return the errors of each omitted optional part.

    `workspace` persists, so that Lake can build incrementally.
    """
    for file in _list_source_files():
        (workspace / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(SOURCE_DIRECTORY / file, workspace / file)
    (workspace / "lean-toolchain").write_text(f"leanprover/lean4:v{toolchain.version}\n")
    logger.info(f"Building the worker for Lean {toolchain.version} (once; a few minutes)")
    part_errors = {}
    if (errors := _run_lake_build(toolchain, workspace)) is not None:
        for part in list_optional_parts():
            target = "+" + ".".join((*OPTIONAL_DIRECTORY.parts, part))
            if (errors := _run_lake_build(toolchain, workspace, target)) is not None:
                part_errors[part] = errors
                (workspace / OPTIONAL_DIRECTORY / f"{part}.lean").write_text("")
        errors = _run_lake_build(toolchain, workspace)
    if errors is not None:
        raise EnvironmentSetupError(
            f"The worker does not build with Lean {toolchain.version}. Either there is no working "
            f"C compiler, or that version is incompatible (see docs/lean.md).\n{errors[:4000]}"
        )
    return part_errors


def _run_lake_build(toolchain: Toolchain, workspace: Path, *targets: str) -> str | None:
    """Build `targets`, by default the executable. Return Lake's errors, or None on success."""
    log = []
    try:
        with (
            show_spinner("Starting Lake") as status,
            subprocess.Popen(
                [toolchain.lake, "build", *targets],
                cwd=workspace,
                env=toolchain.get_environment(),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
            ) as lake,
        ):
            for line in lake.stdout or ():
                log.append(line)
                if line.startswith("✔"):
                    status.update(line.strip().replace("[", "\\["))
    except OSError as error:
        raise EnvironmentSetupError(f"Could not run {toolchain.lake}: {error}") from error
    if not lake.returncode:
        return None
    return "".join(line for line in log if not line.startswith(("✔", "trace:")))


def _publish_build(workspace: Path, directory: Path, part_errors: dict[str, str]) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    (directory / EXECUTABLE_PATH).parent.mkdir(parents=True)
    (directory / OMITTED_DIRECTORY).mkdir()
    for part, errors in part_errors.items():
        (directory / OMITTED_DIRECTORY / f"{part}.log").write_text(errors, "utf-8")
    shutil.copy(workspace / "lean-toolchain", directory)
    with write_atomically(directory / EXECUTABLE_PATH) as temporary_path:
        shutil.copy(workspace / EXECUTABLE_PATH, temporary_path)
    builds = sorted(directory.parent.iterdir(), key=lambda path: path.stat().st_mtime)
    for old_build in builds[:-MAX_CACHED_BUILDS]:
        shutil.rmtree(old_build, ignore_errors=True)
