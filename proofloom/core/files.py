"""Atomic replacement of local files and directories."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path, temporary_path: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception.

    The block must create a file or directory there. The default `temporary_path` is derived from
    `path`, so that a retry deletes what a killed process left. Concurrent writers must therefore
    hold a lock, or each pass a unique `temporary_path` on the same file system.
    """
    temporary_path = temporary_path or path.with_name(f".{path.name}.partial")
    _delete_path(temporary_path)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        _delete_path(temporary_path)


def _delete_path(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
