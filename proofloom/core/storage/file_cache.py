"""A local cache of a bucket's files, with the bucket's directory layout."""

import fcntl
import os
import shutil
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_values
from proofloom.core.storage.connection import S3Connection

MAX_CONCURRENT_DOWNLOADS = 8

_registered_directories: set[Path] = set()
_registration_lock = threading.Lock()


class FileCache:
    def __init__(self, connection: S3Connection, directory: Path, max_bytes: int) -> None:
        self._connection, self._directory, self._max_bytes = connection, directory, max_bytes
        self.files_directory = directory / "files"
        self._stamp_directory, self._download_directory = (
            directory / "stamps",
            directory / "partial",
        )
        self._lock_directory = directory / "locks"

    def fetch(self, key: str) -> Path:
        """Synchronise the file or directory at `key` with the bucket, and return its local path."""
        self._register_process()
        path = self.files_directory / key
        # Without the lock, a process with an older listing could delete a newly fetched file.
        with FileLock(self._lock_directory / digest_values(key)[:2]):
            e_tags = self._list_e_tags(key)
            for file in (path, *path.rglob("*")):
                if (
                    file.is_file()
                    and file.relative_to(self.files_directory).as_posix() not in e_tags
                ):
                    file.unlink(missing_ok=True)
            if not e_tags:
                for directory in sorted((path, *path.rglob("*")), reverse=True):
                    if directory.is_dir():
                        directory.rmdir()
            self._download_files(
                name for name, e_tag in e_tags.items() if not self._is_current(name, e_tag)
            )
        return path

    def fetch_immutable_files(self, keys: list[str]) -> list[Path]:
        self._register_process()
        self._download_files(
            key for key in dict.fromkeys(keys) if not (self.files_directory / key).exists()
        )
        return [self.files_directory / key for key in keys]

    def _register_process(self) -> None:
        """Hold a shared lock on the cache until exit, since this process may retain any path.

        If no other process holds the lock, evict files first.
        """
        with _registration_lock:
            if self._directory in _registered_directories:
                return
            self._directory.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(self._directory / "users", os.O_CREAT | os.O_RDWR, 0o666)
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._evict_files()
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            for directory in (
                self.files_directory,
                self._stamp_directory,
                self._download_directory,
            ):
                directory.mkdir(exist_ok=True)
            _registered_directories.add(self._directory)

    def _evict_files(self) -> None:
        """Delete the least recently accessed files until the cache is within `max_bytes`."""
        shutil.rmtree(self._download_directory, ignore_errors=True)
        cached_files = [
            (path.stat(), path) for path in self.files_directory.rglob("*") if path.is_file()
        ]
        excess_bytes = sum(status.st_size for status, _ in cached_files) - self._max_bytes
        for status, path in sorted(cached_files, key=lambda item: item[0].st_atime):
            if excess_bytes <= 0:
                break
            path.unlink()
            (
                self._stamp_directory
                / digest_values(path.relative_to(self.files_directory).as_posix())
            ).unlink(missing_ok=True)
            excess_bytes -= status.st_size

    def _list_e_tags(self, key: str) -> dict[str, str | None]:
        store = self._connection.store
        with self._connection.translate_errors():
            items = [item for page in store.list(key, chunk_size=1000) for item in page]
            try:
                return {item["path"]: item["e_tag"] for item in items or [store.head(key)]}
            except FileNotFoundError:
                return {}

    def _is_current(self, key: str, e_tag: str | None) -> bool:
        try:
            return (self._stamp_directory / digest_values(key)).read_text() == _compute_stamp(
                self.files_directory / key, e_tag
            )
        except FileNotFoundError:
            return False

    def _download_files(self, keys: Iterable[str]) -> None:
        with ThreadPoolExecutor(MAX_CONCURRENT_DOWNLOADS) as threads:
            list(threads.map(self._download_file, keys))

    def _download_file(self, key: str) -> None:
        with self._connection.translate_errors():
            try:
                response = self._connection.store.get(key)
            except FileNotFoundError:
                return
            e_tag, path = response.meta["e_tag"], self.files_directory / key
            with write_atomically(
                path, self._download_directory / uuid.uuid4().hex
            ) as temporary_path:
                with temporary_path.open("wb") as file:
                    file.writelines(response)
                (self._stamp_directory / digest_values(key)).write_text(
                    _compute_stamp(temporary_path, e_tag)
                )
                path.parent.mkdir(parents=True, exist_ok=True)


def _compute_stamp(file: Path, e_tag: str | None) -> str:
    """Return a hash of `e_tag` and of the inode, modification time and size of `file`.

    Including the file's identity prevents a kill or a race from pairing it with another ETag.
    """
    status = file.stat()
    return digest_values(
        e_tag and e_tag.strip('"'), status.st_ino, status.st_mtime_ns, status.st_size
    )
