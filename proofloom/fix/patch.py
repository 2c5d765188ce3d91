"""Render file changes as a unified diff, and write them atomically."""

import difflib
import io
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from proofloom.core.errors import ProofloomError
from proofloom.core.files import write_atomically


@dataclass(frozen=True)
class FileChange:
    path: Path
    """The path with symbolic links resolved."""
    before: bytes
    after: bytes

    @property
    def is_unwritten(self) -> bool:
        return self.path.read_bytes() != self.after


def get_patch_directory(changes: Sequence[FileChange]) -> Path:
    """Return the directory that the diff's paths are relative to.

    `git apply` rejects a path that leaves its working directory.
    """
    if all(change.path.is_relative_to(Path.cwd()) for change in changes):
        return Path.cwd()
    return Path(os.path.commonpath([change.path.parent for change in changes]))


def render_unified_diff(changes: Sequence[FileChange]) -> str:
    directory = get_patch_directory(changes)
    return "".join(line for change in changes for line in _iter_diff_lines(change, directory))


def _iter_diff_lines(change: FileChange, directory: Path) -> Iterator[str]:
    name = change.path.relative_to(directory).as_posix()
    # The tab tells `patch` that a space does not end the name.
    name += "\t" * (" " in name)
    lines = _split_lines(change.before), _split_lines(change.after)
    for line in difflib.unified_diff(*lines, f"a/{name}", f"b/{name}"):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _split_lines(data: bytes) -> list[str]:
    return io.StringIO(data.decode(errors="surrogateescape"), newline="\n").readlines()


def write_changes(changes: Sequence[FileChange]) -> None:
    """Replace each file atomically, once every one of `changes` is staged and validated."""
    with ExitStack() as replacements:
        try:
            for change in changes:
                _stage_change(change, replacements)
            for change in changes:
                if change.path.read_bytes() != change.before:
                    raise ProofloomError(
                        f"{change.path} has changed since it was read, so it was not written. "
                        "Run the command again."
                    )
        except OSError as error:
            raise ProofloomError(f"Cannot write {change.path}: {error}") from error


def _stage_change(change: FileChange, replacements: ExitStack) -> None:
    path, status = change.path, change.path.stat()
    if not os.access(path, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    temporary_path = path.with_name(f".proofloom-{uuid.uuid4().hex}")
    replacements.enter_context(write_atomically(path, temporary_path))
    temporary_path.touch(0o600, exist_ok=False)
    with temporary_path.open("wb") as file:
        file.write(change.after)
        file.flush()
        os.fsync(file.fileno())
    with suppress(PermissionError):
        os.chown(temporary_path, status.st_uid, status.st_gid)
    shutil.copymode(path, temporary_path)
