"""Key-value storage in a local directory or an S3 bucket, shared by all runs. Writes are atomic."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote, urlsplit

from proofloom.core.errors import DamagedDataError, InvalidInputError
from proofloom.core.storage.local_backend import LocalBackend
from proofloom.core.storage.settings import S3Settings

if TYPE_CHECKING:
    from proofloom.core.storage.s3_backend import S3Backend

_JSON_CACHE: ContextVar[dict[tuple[str, str], Any] | None] = ContextVar("json_cache", default=None)


@contextmanager
def cache_json_reads() -> Iterator[None]:
    """Make this thread's `Storage.read_json` read each key once. Do not mutate its results."""
    token = _JSON_CACHE.set({})
    try:
        yield
    finally:
        _JSON_CACHE.reset(token)


class StorageEntry(NamedTuple):
    key: str
    size: int
    modified_at: datetime


class Storage:
    """The storage at `url`. Files downloaded from a bucket are cached in `cache_directory`."""

    def __init__(
        self, url: str, s3: S3Settings | None = None, cache_directory: Path | None = None
    ) -> None:
        self._arguments = url, s3, cache_directory
        self._backend: LocalBackend | S3Backend
        parts = urlsplit(url)
        if parts.scheme == "s3":
            from proofloom.core.storage import s3_backend

            self._backend = s3_backend.S3Backend(url, s3 or S3Settings(), cache_directory)
        elif parts.scheme in ("", "file"):
            self._backend = LocalBackend(Path(unquote(parts.path) if parts.scheme else url))
        else:
            raise InvalidInputError(
                f"Storage must be a directory, file:// or s3://, not {parts.scheme}://"
            )
        self.url = self._backend.url
        """The directory path or bucket URL, without credentials."""
        self.is_remote = parts.scheme == "s3"

    def __reduce__(self) -> tuple[object, ...]:
        return _get_cached_storage, self._arguments

    def read(self, key: str) -> bytes | None:
        with self._backend.translate_errors():
            try:
                return bytes(self._backend.store.get(key).bytes())
            except FileNotFoundError:
                return None

    def write(self, key: str, data: bytes | Path) -> None:
        """Store `data` at `key`. If `data` is a path, store a copy of that file."""
        self.verify_locks()
        with self._backend.translate_errors():
            self._backend.store.put(key, data)

    def read_json(self, key: str) -> Any:
        values = {} if (active_cache := _JSON_CACHE.get()) is None else active_cache
        if (self.url, key) not in values:
            data = self.read(key)
            try:
                values[self.url, key] = None if data is None else json.loads(data)
            except ValueError as error:
                raise DamagedDataError(
                    f"{self.get_url(key)} is not valid JSON ({error}). Restore it from a backup."
                ) from error
        return values[self.url, key]

    def write_json(self, key: str, value: object) -> None:
        self.write(key, json.dumps(value).encode())

    def update_json(self, key: str, transform: Callable[[Any], object]) -> None:
        """Atomically replace the value at `key` (None if absent) by `transform(value)`.

        `transform` is called again if another machine updates the key concurrently.
        """
        self._backend.update(
            key, lambda stored: json.dumps(transform(json.loads(stored or "null"))).encode()
        )

    def write_directory(self, key: str, directory: Path) -> None:
        """Copy `directory` to the prefix `key`.

        This is not atomic: publish `key` only afterwards.
        """
        for file in directory.rglob("*"):
            if file.is_file():
                self.write(f"{key}/{file.relative_to(directory).as_posix()}", file)

    def delete(self, key: str) -> None:
        """Delete the file or directory at `key`, if it exists."""
        self.verify_locks()
        self._backend.delete(key)

    def exists(self, key: str) -> bool:
        """Return whether a file exists at `key`."""
        return self._backend.exists(key)

    def list_entries(self, prefix: str = "") -> Iterator[StorageEntry]:
        """Yield every file under `prefix`, recursively and in unspecified order."""
        with self._backend.translate_errors():
            for page in self._backend.store.list(prefix or None, chunk_size=1000):
                yield from (
                    StorageEntry(item["path"], item["size"], item["last_modified"]) for item in page
                )

    def list_sizes(self, prefix: str) -> dict[str, int]:
        """Return the size in bytes of each file under `prefix`, by key."""
        return {entry.key: entry.size for entry in self.list_entries(prefix)}

    def list_relative_keys(self, prefix: str) -> list[str]:
        """Return the sorted keys under `prefix`, relative to it."""
        return sorted(entry.key.removeprefix(f"{prefix}/") for entry in self.list_entries(prefix))

    def fetch(self, key: str) -> Path:
        """Return a read-only local path to the current file or directory at `key`."""
        return self._backend.fetch(key)

    def fetch_immutable_files(self, keys: Iterable[str]) -> list[Path]:
        """Return local paths for the immutable files at `keys`, downloading each at most once."""
        return self._backend.fetch_immutable_files(list(keys))

    def get_url(self, key: str) -> str:
        """Return the path or URL of `key`, valid on all machines that share the storage."""
        return f"{self.url}/{key}"

    def get_key(self, location: Path | str) -> str:
        """Return the key of `location`, which is a result of `fetch` or `get_url`."""
        if isinstance(location, str) and location.startswith(f"{self.url}/"):
            return location.removeprefix(f"{self.url}/")
        return Path(location).relative_to(self._backend.local_root).as_posix()

    def get_local_path(self, key: str) -> Path:
        """Return a writable path for `key` that persists across runs, on this machine at least."""
        return self._backend.get_local_path(key)

    def open_workspace(self, key: str) -> AbstractContextManager[Path]:
        """Open a writable directory from which any machine can resume. The caller must lock it."""
        return self._backend.open_workspace(key)

    def hold_lock(self, key: str) -> AbstractContextManager[object]:
        """Hold the exclusive lock `key`, across threads and processes. Process exit releases it."""
        return self._backend.hold_lock(key)

    def verify_locks(self) -> None:
        """Raise `LeaseLostError` if another process has acquired one of this process's locks."""
        self._backend.verify_locks()

    def check_writable(self) -> None:
        """Raise `EnvironmentSetupError` if disk space is low or conditional writes are ignored."""
        self._backend.check_writable()

    def get_delta_options(self) -> dict[str, str] | None:
        """Return the `storage_options` for `deltalake`, which include the credentials."""
        return self._backend.delta_options


@cache
def _get_cached_storage(url: str, s3: S3Settings | None, cache_directory: Path | None) -> Storage:
    """Return one `Storage` per process, since a pool worker unpickles it with every item."""
    return Storage(url, s3, cache_directory)
