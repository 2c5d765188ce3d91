"""Finds and installs Lean toolchains."""

import logging
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.machine import get_cache_directory
from proofloom.core.terminal import is_terminal

logger = logging.getLogger(__name__)

DEFAULT_VERSION = "4.33.0"
MIN_VERSION = (4, 22)
#: Every nightly build before this date precedes the development of `MIN_VERSION`.
MIN_NIGHTLY_DATE = "2025-06-01"
ELAN_URL = "https://github.com/leanprover/elan"
CHANNEL = "conda-forge"
#: An official Lean contains a fast allocator. conda-forge's calls `malloc`, so it gets tcmalloc.
PACKAGE_SPECS = (f"lean4=={DEFAULT_VERSION}", "gperftools==2.18.1")
ALLOCATOR_PATH = Path("lib/libtcmalloc_minimal.so")
#: Written last, so that an interrupted installation is detected.
INSTALLED_MARKER = ".installed"
#: A lakefile can run code, so Lake inherits only these variables, which include no API key.
BUILD_VARIABLES = re.compile(
    r"HOME|USER|LANG|TMPDIR|SSH_AUTH_SOCK|CURL_CA_BUNDLE|ELAN_HOME|LEAN_(CC|AR|NUM_THREADS)"
    r"|MATHLIB_CACHE_(DIR|GET_URL)|GIT_SSH(_COMMAND)?|(LC|XDG|SSL_CERT)_\w+|\w+_PROXY"
    r"|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Toolchain:
    version: str
    prefix: Path
    """The output of `lean --print-prefix`: the directory with `bin/lean` and `bin/lake`."""
    commit: str = ""
    """Distinguishes elan's unreleased toolchains, which can share a version."""

    @property
    def is_bundled(self) -> bool:
        """Whether it is the conda-forge build, whose githash is not that of the official one."""
        return not self.commit

    @property
    def lean(self) -> Path:
        return self.prefix / "bin" / "lean"

    @property
    def lake(self) -> Path:
        return self.prefix / "bin" / "lake"

    @property
    def source_directory(self) -> Path:
        return self.prefix / "src" / "lean"

    def get_allocator_variables(self) -> dict[str, str]:
        """Return the variables that preload the toolchain's allocator, if it has one."""
        library = self.prefix / ALLOCATOR_PATH
        # The dynamic linker splits `LD_PRELOAD` at spaces and colons, and has no escape for them.
        is_loadable = library.exists() and not re.search("[ :]", str(library))
        return {"LD_PRELOAD": str(library)} if is_loadable else {}

    def get_environment(self) -> dict[str, str]:
        """Return the environment variables for running Lake or `lean`."""
        inherited = {
            name: value for name, value in os.environ.items() if BUILD_VARIABLES.fullmatch(name)
        }
        path = os.pathsep.join([str(self.lean.parent), *os.get_exec_path()])
        variables = {"PATH": path, "GIT_TERMINAL_PROMPT": "0"}
        return inherited | variables | self.get_allocator_variables()


def get_default_toolchain() -> Toolchain:
    """Return the conda-forge toolchain, installing it into the user's cache on first use."""
    prefix = get_cache_directory("toolchains") / f"lean-{DEFAULT_VERSION}"
    if not (prefix / INSTALLED_MARKER).exists():
        from filelock import FileLock

        with FileLock(f"{prefix}.lock"):
            if not (prefix / INSTALLED_MARKER).exists():
                _install_default_toolchain(prefix)
    return Toolchain(DEFAULT_VERSION, prefix)


def _install_default_toolchain(prefix: Path) -> None:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def install_package() -> None:
        virtual_packages = rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], PACKAGE_SPECS, virtual_packages=virtual_packages)
        await rattler.install(records, prefix, show_progress=is_terminal())

    logger.info(f"Installing Lean {DEFAULT_VERSION} into {prefix} (once; about 4 GB)")
    shutil.rmtree(prefix, ignore_errors=True)
    try:
        # Use a separate thread, because a notebook's main thread already runs an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, install_package()).result()
    except Exception as error:  # rattler's errors have no common base
        raise EnvironmentSetupError(
            f"Could not install Lean {DEFAULT_VERSION} from {CHANNEL}. Check the network and the "
            f"free space in {prefix.parent}, and run this again. The cause: {error}"
        ) from error
    (prefix / INSTALLED_MARKER).touch()


def resolve_toolchain(directory: Path) -> Toolchain:
    """Return the toolchain of the `lean-toolchain` file nearest to `directory`, or the default."""
    files = (parent / "lean-toolchain" for parent in (directory, *directory.parents))
    file = next((file for file in files if file.is_file()), None)
    requested = file.read_text("utf-8-sig", errors="replace").strip() if file else ""
    if not requested:
        return get_default_toolchain()
    _check_minimum_version(requested, f"{file} requires {requested}")
    if elan := _find_elan():
        toolchain = _resolve_with_elan(elan, requested)
        # The name of a channel, a pull request or a linked toolchain has no version.
        _check_minimum_version(
            toolchain.version, f"{file} requires {requested}, which is Lean {toolchain.version}"
        )
        return toolchain
    if requested.removeprefix("leanprover/lean4:").removeprefix("v") == DEFAULT_VERSION:
        return get_default_toolchain()
    raise EnvironmentSetupError(
        f"Toolchain mismatch: {file} requires {requested}, but the default toolchain is Lean "
        f"{DEFAULT_VERSION}. Install elan ({ELAN_URL}), which Proofloom "
        "then uses to get each project's toolchain."
    )


def _check_minimum_version(name: str, requirement: str) -> None:
    """Raise an error that starts with `requirement` if the toolchain `name` is too old."""
    release = name.rpartition(":")[2]
    version = re.fullmatch(r"v?(\d{1,9})\.(\d{1,9})(?:\.\d+(?:-.+)?)?", release)
    nightly = re.fullmatch(r"nightly-(\d{4}-\d\d-\d\d).*", release)
    if (version and (int(version[1]), int(version[2])) < MIN_VERSION) or (
        nightly and nightly[1] < MIN_NIGHTLY_DATE
    ):
        raise EnvironmentSetupError(
            f"Unsupported toolchain: {requirement}, but Proofloom needs Lean "
            f"{MIN_VERSION[0]}.{MIN_VERSION[1]} or newer. Use a later revision of the project, or "
            "update its toolchain."
        )


def _find_elan() -> str | None:
    bin_directory = Path(os.environ.get("ELAN_HOME") or Path.home() / ".elan") / "bin"
    return shutil.which("elan") or shutil.which("elan", path=bin_directory)


@cache
def _resolve_with_elan(elan: str, name: str) -> Toolchain:
    def query_lean(flag: str) -> str:
        command = [elan, "run", "--install", "--", name, "lean", flag]
        # Standard error is inherited, because it shows the download's progress.
        result = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if result.returncode or not result.stdout.strip():
            raise EnvironmentSetupError(f"elan could not install or run the toolchain {name}")
        return result.stdout.strip().splitlines()[-1]

    prefix = Path(query_lean("--print-prefix"))
    version = query_lean("--version").partition("version ")[2].partition(",")[0]
    return Toolchain(version, prefix, query_lean("--githash"))
