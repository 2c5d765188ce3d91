"""Content-addressed storage of a paper's text files, as one zip archive per paper."""

import io
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.core.storage import Storage


def get_snapshot_key(snapshot: str) -> str:
    return f"papers/snapshots/{snapshot[:2]}/{snapshot}.zip"


def write_snapshot(storage: Storage, files: Mapping[str, bytes], main: str | None) -> str:
    """Store `files` and the main file's path `main`, and return the snapshot's digest."""
    snapshot = digest_values(main, {name: digest_bytes(data) for name, data in files.items()})
    if not storage.exists(get_snapshot_key(snapshot)):
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.comment = (main or "").encode()
            for name in sorted(files):
                archive.writestr(name, files[name])
        storage.write(get_snapshot_key(snapshot), buffer.getvalue())
    return snapshot


class Snapshot(Mapping[str, bytes]):
    """Maps relative paths to file contents, which are decompressed on access."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.main = archive.comment.decode() or None

    def __getitem__(self, name: str) -> bytes:
        return self._archive.read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._archive.namelist())

    def __len__(self) -> int:
        return len(self._archive.filelist)


@contextmanager
def open_snapshot(storage: Storage, snapshot: str) -> Iterator[Snapshot]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(storage.read(get_snapshot_key(snapshot)) or b""))
    except zipfile.BadZipFile as error:
        path = storage.get_url(get_snapshot_key(snapshot))
        raise EnvironmentSetupError(
            f"Snapshot {path} is missing or corrupt. Add that paper again."
        ) from error
    with archive:
        yield Snapshot(archive)
