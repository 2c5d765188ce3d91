"""Storage backend for an S3-compatible bucket that supports conditional writes."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.storage.connection import ObjectVersion, S3Connection
from proofloom.core.storage.file_cache import FileCache
from proofloom.core.storage.lease import Lease, iter_attempts_with_backoff
from proofloom.core.storage.settings import S3Settings
from proofloom.core.storage.workspace import open_synced_directory


class S3Backend:
    def __init__(self, url: str, settings: S3Settings, cache_directory: Path | None) -> None:
        self._connection = connection = S3Connection(url, settings)
        self.url, self.store, self.translate_errors = (
            connection.url,
            connection.store,
            connection.translate_errors,
        )
        self.delta_options = connection.options
        directory = (cache_directory or get_cache_directory("copies")) / digest_values(
            connection.endpoint, self.url
        )
        file_cache = FileCache(connection, directory, int(settings.copies_gb * 1e9))
        self.local_root, self.fetch, self.fetch_immutable_files = (
            file_cache.files_directory,
            file_cache.fetch,
            file_cache.fetch_immutable_files,
        )
        self._scratch_directory = directory / "own"
        self._lease_seconds = settings.lease_seconds
        self._leases: set[Lease] = set()
        self._update_lock = threading.RLock()

    def exists(self, key: str) -> bool:
        with self.translate_errors():
            try:
                return bool(self.store.head(key))
            except FileNotFoundError:
                return False

    def update(self, key: str, transform: Callable[[bytes | None], bytes]) -> None:
        # Threads are serialised here, so only separate processes conflict and retry.
        with self._update_lock:
            for _ in iter_attempts_with_backoff():
                current = self._connection.read_version(key)
                if self._connection.compare_and_swap(
                    key, current, transform(current.data if current else None)
                ):
                    return

    def delete(self, key: str) -> None:
        with self.translate_errors():
            child_keys = [item["path"] for page in self.store.list(key) for item in page]
            with suppress(FileNotFoundError):
                self.store.delete(child_keys or key)

    def get_local_path(self, key: str) -> Path:
        path = self._scratch_directory / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def open_workspace(self, key: str) -> AbstractContextManager[Path]:
        return open_synced_directory(
            self._connection, key, self.get_local_path(key), self.verify_locks
        )

    @contextmanager
    def hold_lock(self, key: str) -> Iterator[None]:
        lease = Lease(self._connection, f"locks/{digest_values(key)}", self._lease_seconds)
        with lease.hold_lease():
            self._leases.add(lease)
            try:
                yield
            finally:
                self._leases.remove(lease)

    def verify_locks(self) -> None:
        for lease in self._leases.copy():
            lease.verify_ownership()

    def check_writable(self) -> None:
        key, compare_and_swap = f"locks/probe-{uuid.uuid4().hex}", self._connection.compare_and_swap
        created = compare_and_swap(key, None, b"first")
        is_precondition_ignored = compare_and_swap(key, None, b"second") or compare_and_swap(
            key, ObjectVersion(b"", '"0"'), b"third"
        )
        is_supported = (
            created and not is_precondition_ignored and compare_and_swap(key, created, b"fourth")
        )
        self.delete(key)
        if not is_supported:
            raise EnvironmentSetupError(
                f"{self.url} does not honour conditional writes (If-Match and If-None-Match), "
                "so concurrent writers would overwrite each other's commits."
            )
