"""Materialisation records: the input fingerprint, data version and files of each stored partition.

They are stored as JSON under `receipts/`. The prefix and field names are part of the format.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cache
from io import FileIO
from typing import NamedTuple

import orjson

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.warehouse.snapshot import FileSizes


class MaterializationRecord(NamedTuple):
    inputs: str | None
    """The fingerprint of all inputs. None while the partition is being replaced."""
    version: str
    """The data version: a hash of the rows and the artefact."""
    rows: int
    artefact: str | None
    """The storage key of the artefact directory, if there is one."""
    table_files: dict[str, FileSizes] | None = None
    """The Parquet files, by table. None in a record that an earlier release wrote."""
    artefact_files: FileSizes | None = None
    """The files under `artefact`, by relative path. Empty if they failed verification."""
    pending_rows: dict[str, list[int]] | None = None
    """By table, the row counts of commits that may have replaced `table_files`."""
    linked_files: FileSizes | None = None
    """The files outside `artefact` that it refers to, by storage key."""
    month_digests: dict[str, str] | None = None
    """For rows that a later build may append to, the digest of each month that they cover."""
    content_hash: str | None = None
    """The additive hash of those rows. It is set together with `month_digests`."""

    @property
    def is_corrupt(self) -> bool:
        """Whether this stands for a stored record that cannot be parsed."""
        return not self.version

    @property
    def needs_upgrade(self) -> bool:
        return self.table_files is None and self.inputs is not None

    def get_table_files(self, table: str) -> FileSizes | None:
        """Return the partition's files in `table`, or None if they were not recorded."""
        return None if self.table_files is None else self.table_files.get(table, {})


def compute_version(content_hash: str, artefact: str | None) -> str:
    return digest_values(content_hash, artefact and artefact.rpartition("/")[2])


def list_artefact_files(storage: Storage, artefact: str) -> FileSizes:
    sizes = storage.list_sizes(artefact)
    return {key.removeprefix(f"{artefact}/"): sizes[key] for key in sorted(sizes)}


def read_record(storage: Storage, asset: str, partition: str) -> MaterializationRecord | None:
    data = storage.read(f"receipts/{asset}/{partition}")
    return None if data is None else _parse_record(data)


def _parse_record(data: bytes) -> MaterializationRecord:
    try:
        fields = orjson.loads(data)
    except orjson.JSONDecodeError:
        return MaterializationRecord(inputs=None, version="", rows=0, artefact=None)
    return MaterializationRecord(**fields)


def create_record_reader(storage: Storage) -> Callable[[str, str], MaterializationRecord | None]:
    """Return a cached equivalent of `read_record`, for reading many records.

    On a bucket it makes one listing per asset, and downloads only changed records.
    """
    fetch_directory = cache(lambda asset: str(storage.fetch(f"receipts/{asset}")))

    @cache
    def read_cached_record(asset: str, partition: str) -> MaterializationRecord | None:
        # A plan reads thousands of records, and `pathlib` would take half of that time.
        try:
            with FileIO(f"{fetch_directory(asset)}/{partition}") as file:
                return _parse_record(file.readall())
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            return None

    return read_cached_record


def write_record(
    storage: Storage, asset: str, partition: str, record: MaterializationRecord
) -> None:
    storage.write_json(f"receipts/{asset}/{partition}", record._asdict())


def delete_record(storage: Storage, asset: str, partition: str) -> None:
    storage.delete(f"receipts/{asset}/{partition}")


def list_built_partitions(storage: Storage, asset: str) -> list[str]:
    return storage.list_relative_keys(f"receipts/{asset}")


def list_build_times(storage: Storage, asset: str) -> dict[str, datetime]:
    """Return the time of the last build of each partition of `asset`."""
    return {
        entry.key.rpartition("/")[2]: entry.modified_at
        for entry in storage.list_entries(f"receipts/{asset}")
    }
