"""A local directory that is periodically archived to a bucket, so that any machine can resume."""

import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from proofloom.core.errors import ProofloomError
from proofloom.core.storage.connection import S3Connection
from proofloom.core.storage.lease import run_periodically

SAVE_INTERVAL_SECONDS = 30.0


@contextmanager
def open_synced_directory(
    connection: S3Connection, key: str, directory: Path, verify_locks: Callable[[], None]
) -> Iterator[Path]:
    """Restore `directory` from the archive under `key`, and upload changes while the block runs."""
    archive_key = f"{key}/workspace.tar"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    _restore_archive(connection, archive_key, directory)
    saved_state = _stat_files(directory)

    def upload_archive() -> None:
        nonlocal saved_state
        # The archive is uploaded only if no file changed while it was created, so it equals a state
        # that a killed process could leave.
        with suppress(OSError, ProofloomError):
            if (state := _stat_files(directory)) == saved_state:
                return
            with tempfile.NamedTemporaryFile(dir=directory.parent) as archive_file:
                with tarfile.open(archive_file.name, "w") as tar:
                    tar.add(directory, ".")
                if _stat_files(directory) == state:
                    verify_locks()
                    with connection.translate_errors():
                        connection.store.put(archive_key, Path(archive_file.name))
                    saved_state = state

    try:
        with run_periodically(upload_archive, SAVE_INTERVAL_SECONDS):
            yield directory
    except BaseException:
        upload_archive()
        raise
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _restore_archive(connection: S3Connection, archive_key: str, directory: Path) -> None:
    with (
        connection.translate_errors(),
        tempfile.TemporaryFile(dir=directory.parent) as archive_file,
    ):
        try:
            archive_file.writelines(connection.store.get(archive_key))
        except FileNotFoundError:
            return
        archive_file.seek(0)
        with tarfile.open(fileobj=archive_file) as tar:
            tar.extractall(directory, filter="data")


def _stat_files(directory: Path) -> dict[Path, tuple[int, int]]:
    statuses = {path: path.stat() for path in directory.rglob("*")}
    return {path: (status.st_size, status.st_mtime_ns) for path, status in statuses.items()}
