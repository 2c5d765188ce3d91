"""Resolve command-line paths to Lean files, grouped by the project that builds them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from proofloom.core.errors import InvalidInputError, LeanRequestError
from proofloom.lean_env.lakefile import find_lakefile
from proofloom.lean_env.locate import find_lake_root
from proofloom.lean_env.source import SourceText
from proofloom.lean_env.toolchain import Toolchain, get_default_toolchain, resolve_toolchain

#: A module name that is unlikely to collide with a library's root.
TEXT_FILE_NAME = "ProofloomText.lean"


@dataclass(frozen=True)
class Target:
    path: Path
    display_path: str
    """The path as it appears in messages."""
    data: bytes
    trusted: bool = True
    stored_data: bytes | None = None
    """The bytes on disk, if `data` is an edited version of them."""

    def with_data(self, data: bytes) -> "Target":
        stored_data = self.data if self.stored_data is None else self.stored_data
        return replace(self, data=data, stored_data=stored_data)


@dataclass
class FixJob:
    root_or_toolchain: Path | Toolchain
    """The root directory of a Lake project, or the toolchain of files outside any project."""
    targets: dict[Path, Target] = field(default_factory=dict)
    """Keyed by resolved path."""
    includes_default_targets: bool = False
    """Whether to include every module that a plain `lake build` builds."""
    overlay: dict[Path, bytes] = field(default_factory=dict)
    """Edited content for files of the project, by resolved path. It may change their imports."""


def create_fix_jobs(paths: Sequence[Path]) -> list[FixJob]:
    jobs: dict[Path | Toolchain, FixJob] = {}
    for argument in paths:
        if (
            argument.is_dir()
            and find_lakefile(argument)
            and ".lake" not in argument.resolve().parts
        ):
            jobs.setdefault(
                argument.resolve(), FixJob(argument.resolve())
            ).includes_default_targets = True
            continue
        for file in _expand_path(argument):
            root_or_toolchain, path = _locate_file(file)
            target = Target(path, str(file), read_lean_file(file))
            jobs.setdefault(root_or_toolchain, FixJob(root_or_toolchain)).targets.setdefault(
                path.resolve(), target
            )
    return list(jobs.values())


def create_text_job(text: str, project: str | Path | None, trusted: bool) -> FixJob:
    root = None if project is None else Path(project).expanduser().resolve()
    if root and not find_lakefile(root):
        raise InvalidInputError(
            f"{project} is not a Lake project: it has no lakefile.toml or lakefile.lean"
        )
    try:
        target = Target(
            (root or Path.cwd()) / TEXT_FILE_NAME, TEXT_FILE_NAME, text.encode(), trusted
        )
    except UnicodeEncodeError as error:
        raise InvalidInputError("The text is not valid Unicode") from error
    return FixJob(root or get_default_toolchain(), {target.path: target})


def _expand_path(path: Path) -> list[Path]:
    if path.is_dir():
        if files := sorted(_iter_lean_files(path)):
            return files
        raise InvalidInputError(f"{path} contains no lakefile and no .lean file")
    if not path.is_file():
        raise InvalidInputError(f"{path} is not a file or a directory")
    if path.suffix.lower() != ".lean" or path.name == "lakefile.lean":
        raise InvalidInputError(
            f"{path} is not a Lean source file. Pass .lean files or a project directory."
        )
    return [path]


def _iter_lean_files(directory: Path) -> Iterator[Path]:
    for parent, subdirectories, names in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(".")]
        for name in names:
            if name.endswith(".lean") and not name.startswith(".") and name != "lakefile.lean":
                yield Path(parent, name)


def _locate_file(file: Path) -> tuple[Path | Toolchain, Path]:
    """Return the project root or the toolchain of `file`, and its path.

    A symlink belongs to the project that contains it, or else to the project of its target.
    """
    for path in (Path(os.path.abspath(file)), file.resolve()):  # noqa: PTH100
        if path.is_file() and path.samefile(file) and (root := find_lake_root(path.parent)):
            if ".lake" in path.relative_to(root).parts:
                raise InvalidInputError(f"{file} belongs to a dependency, which Lake may overwrite")
            return root.resolve(), root.resolve() / path.relative_to(root)
    return resolve_toolchain(path.parent), path


def read_lean_file(file: Path) -> bytes:
    try:
        return SourceText(file.read_bytes(), str(file)).data
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error
    except LeanRequestError as failure:
        raise InvalidInputError(str(failure)) from failure


def format_display_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
