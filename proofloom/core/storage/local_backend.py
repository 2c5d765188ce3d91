"""Storage backend for a local directory. Files are read in place, without a cache."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from obstore.store import LocalStore

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.hashing import digest_values

MIN_FREE_GB = 2


class LocalBackend:
    delta_options = None

    def __init__(self, path: Path) -> None:
        self._root = self.local_root = path.expanduser().resolve()
        self.url = str(self._root)
        if set("[]|") & set(self.url):
            raise InvalidInputError(f"Delta table paths cannot contain [, ] or |: {self.url}")
        self.store = LocalStore(self._root, mkdir=True)

    def translate_errors(self) -> AbstractContextManager[None]:
        return nullcontext()

    def exists(self, key: str) -> bool:
        return (self._root / key).is_file()

    def update(self, key: str, transform: Callable[[bytes | None], bytes]) -> None:
        with self.hold_lock(key):
            current = (self._root / key).read_bytes() if self.exists(key) else None
            self.store.put(key, transform(current))

    def delete(self, key: str) -> None:
        path = self._root / key
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    def fetch(self, key: str) -> Path:
        return self._root / key

    def fetch_immutable_files(self, keys: list[str]) -> list[Path]:
        return [self._root / key for key in keys]

    def get_local_path(self, key: str) -> Path:
        path = self._root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def open_workspace(self, key: str) -> AbstractContextManager[Path]:
        (self._root / key).mkdir(parents=True, exist_ok=True)
        return nullcontext(self._root / key)

    def hold_lock(self, key: str) -> AbstractContextManager[object]:
        from filelock import FileLock

        return FileLock(self._root / "locks" / digest_values(key))

    def verify_locks(self) -> None:
        """Do nothing: the operating system never revokes a live process's file lock."""

    def check_writable(self) -> None:
        if shutil.disk_usage(self._root).free < MIN_FREE_GB * 1e9:
            raise EnvironmentSetupError(f"{self.url} has under {MIN_FREE_GB} GB free")
