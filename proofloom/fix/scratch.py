"""Scratch directories in the user's cache. A project's directory persists, with its builds."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory

#: A project's scratch directory is deleted after this long without use.
MAX_IDLE_SECONDS = 14 * 24 * 3600
#: In a project's scratch directory: a file that holds the project's path.
_PROJECT_FILE_NAME = ".project"


@contextmanager
def acquire_scratch_directory(project_root: Path | None) -> Iterator[Path]:
    """Lock and yield the first unused scratch directory of `project_root`.

    With None, the directory starts empty and is deleted afterwards. Names are reused, so that a
    later run deletes what a killed run left.
    """
    parent = get_cache_directory("fix").resolve()
    prefix = f"{digest_values(str(project_root))}-" if project_root else ""
    for index in count():
        directory = parent / f"{prefix}{index}"
        with suppress(Timeout):
            lock = FileLock(f"{directory}.lock").acquire(blocking=False)
            break
    with lock:
        if project_root:
            directory.mkdir(exist_ok=True)
            (directory / _PROJECT_FILE_NAME).write_bytes(bytes(project_root))
            # Deleting a mirror of Mathlib takes seconds, mostly spent waiting for the disk.
            with ThreadPoolExecutor(1) as executor:
                deletion = executor.submit(_delete_expired_directories, parent)
                yield directory
                deletion.result()
            return
        shutil.rmtree(directory, ignore_errors=True)
        try:
            directory.mkdir()
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)


def _delete_expired_directories(parent: Path) -> None:
    """Delete each unlocked scratch directory that is idle, or whose project no longer exists."""
    for file in parent.glob(f"*/{_PROJECT_FILE_NAME}"):
        with suppress(Timeout, OSError):
            is_idle = time.time() - file.stat().st_mtime > MAX_IDLE_SECONDS
            if is_idle or not Path(file.read_text(errors="surrogateescape")).is_dir():
                with FileLock(f"{file.parent}.lock").acquire(blocking=False):
                    shutil.rmtree(file.parent)


def replace_file(file: Path, data: bytes) -> None:
    """Write `data` to a new `file`, because the old one may be a symlink to the user's file."""
    file.unlink(missing_ok=True)
    file.write_bytes(data)
