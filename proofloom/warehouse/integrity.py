"""Detects damaged partitions: those whose stored files differ from their materialisation records.

Only metadata is read: the records, each table's Delta log, and a listing of file sizes.
"""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from proofloom.core.errors import DamagedDataError
from proofloom.core.storage import Storage
from proofloom.warehouse.asset_layouts import ASSET_LAYOUTS
from proofloom.warehouse.materialization_records import MaterializationRecord, read_record
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import FileSizes, TableSnapshot
from proofloom.warehouse.tables import REJECTS, TABLES

MAX_LISTED_PARTITIONS = 10
_CORRUPT_RECORD = "the record of its files under receipts/ is corrupt"

#: An asset and one of its partitions.
PartitionKey = tuple[str, str]


class Damage(NamedTuple):
    asset: str
    partition: str
    table: str | None
    """None if the damage is in the partition's artefact directory."""
    cause: str


def get_asset_tables(asset: str) -> list[Table]:
    """Return the tables that the records of `asset` cover.

    The first asset of a stage also covers the stage's rejects.
    """
    _, _, table, stage = ASSET_LAYOUTS[asset]
    return [*([TABLES[table]] if table else []), *([REJECTS] * (stage == asset))]


class IntegrityChecker:
    """Compares storage with records. `get_record` may be cached: a mismatch reloads the record."""

    def __init__(
        self, storage: Storage, get_record: Callable[[str, str], MaterializationRecord | None]
    ) -> None:
        self._storage = storage
        self._get_record = get_record

    def find_damage(self, keys: Collection[PartitionKey]) -> list[Damage]:
        """Check the rows, rejects and artefacts of `keys`, loading each table once."""
        keys_by_table = defaultdict(list)
        for asset, partition in keys:
            for table in get_asset_tables(asset):
                keys_by_table[table.name].append((asset, partition))
        damage = self._check_artefacts(keys)
        for name, table_keys in keys_by_table.items():
            damage += self._check_table(TABLES[name], table_keys)[1]
        return damage

    def load_verified_snapshot(self, table: Table, refs: list[PartitionRef]) -> TableSnapshot:
        """Load `table`, and raise `DamagedDataError` if any of `refs` is damaged in it."""
        snapshot, damage = self._check_table(table, [ref[:2] for ref in refs])
        _raise_if_damaged(damage)
        return snapshot

    def verify_artefacts(self, refs: list[PartitionRef]) -> None:
        """Raise `DamagedDataError` if the artefact directory of any of `refs` is damaged."""
        _raise_if_damaged(self._check_artefacts([ref[:2] for ref in refs]))

    def _get_records(
        self, keys: Iterable[PartitionKey]
    ) -> dict[PartitionKey, MaterializationRecord]:
        return {key: record for key in keys if (record := self._get_record(*key))}

    def _refresh_records(
        self, records: dict[PartitionKey, MaterializationRecord], damage: list[Damage]
    ) -> bool:
        """Reload the `records` of `damage` from storage, and return whether any had changed.

        A writer updates the record before and after each commit, so a mismatch under an unchanged
        record is not the result of a concurrent commit.
        """
        has_changed = False
        for key in (item[:2] for item in damage):
            latest = read_record(self._storage, *key)
            has_changed |= latest != records.pop(key)
            if latest:
                records[key] = latest
        return has_changed

    def _check_table(
        self, table: Table, keys: Iterable[PartitionKey]
    ) -> tuple[TableSnapshot, list[Damage]]:
        records = self._get_records(keys)
        while records:
            from proofloom.warehouse.delta import load_snapshot

            snapshot = load_snapshot(self._storage, table)
            actual_sizes = self._list_sizes(
                posixpath.dirname(file)
                for key in records
                for file in snapshot.get_files(*key).sizes
            )
            damage = [
                Damage(*key, table.name, cause)
                for key, record in records.items()
                if (cause := _diagnose_rows(table, key, record, snapshot, actual_sizes))
            ]
            if not self._refresh_records(records, damage):
                return snapshot, damage
        return TableSnapshot({}), []

    def _check_artefacts(self, keys: Iterable[PartitionKey]) -> list[Damage]:
        records_by_asset: dict[str, dict[PartitionKey, MaterializationRecord]] = defaultdict(dict)
        for key, record in self._get_records(keys).items():
            if record.artefact or (record.is_corrupt and not ASSET_LAYOUTS[key[0]].table):
                records_by_asset[key[0]][key] = record
        return [
            item for group in records_by_asset.values() for item in self._check_directories(group)
        ]

    def _check_directories(
        self, records: dict[PartitionKey, MaterializationRecord]
    ) -> list[Damage]:
        while True:
            actual_sizes = self._list_sizes(
                stored.artefact for stored in records.values() if stored.artefact
            )
            damage = [
                Damage(*key, None, cause)
                for key, record in records.items()
                if (cause := self._diagnose_artefact(record, actual_sizes))
            ]
            if not self._refresh_records(records, damage):
                return damage

    def _diagnose_artefact(
        self, record: MaterializationRecord, actual_sizes: FileSizes
    ) -> str | None:
        if record.is_corrupt:
            return _CORRUPT_RECORD
        if record.artefact_files == {}:
            return "the files do not have their recorded content hash"
        linked_files = record.linked_files or {}
        if cause := compare_sizes(
            linked_files, self._list_sizes(map(posixpath.dirname, linked_files))
        ):
            return f"{cause} in {posixpath.commonpath(list(linked_files))}, which it refers to"
        if record.artefact_files:
            files = record.artefact_files.items()
            return compare_sizes(
                {f"{record.artefact}/{name}": size for name, size in files}, actual_sizes
            )
        if record.artefact and not self._storage.list_relative_keys(record.artefact):
            return "the directory is missing"
        return None

    def _list_sizes(self, directories: Iterable[str]) -> FileSizes:
        """List the common parent of `directories`, which takes few requests to a bucket."""
        paths = list(directories)
        return self._storage.list_sizes(posixpath.commonpath(paths)) if paths else {}


def _diagnose_rows(
    table: Table,
    key: PartitionKey,
    record: MaterializationRecord,
    snapshot: TableSnapshot,
    sizes: FileSizes,
) -> str | None:
    if record.is_corrupt:
        return _CORRUPT_RECORD
    stored = snapshot.get_files(*key)
    expected_files = record.get_table_files(table.name)
    has_expected_rows = table is REJECTS or stored.row_count == record.rows
    is_committed = has_expected_rows and expected_files in (None, stored.sizes)
    is_pending = stored.row_count in (record.pending_rows or {}).get(table.name, ())
    if snapshot.log_error and not (is_committed and expected_files == {}):
        return f"the Delta log is corrupt ({snapshot.log_error})"
    if is_committed or is_pending:
        return compare_sizes(stored.sizes, sizes)
    if not stored.sizes:
        return "the table or the Delta log entry that added the rows is missing"
    return "the Delta log lists other rows than those that were last committed"


def compare_sizes(expected: FileSizes, actual: FileSizes) -> str | None:
    """Return how `actual` differs for the files of `expected`, or None if it does not."""
    if not expected.keys() <= actual.keys():
        return "a file is missing"
    if not expected.items() <= actual.items():
        return "a file does not have its recorded size"
    return None


def format_damage(damage: Collection[Damage], max_partitions: int | None = None) -> str:
    """Return a line for each asset and cause, with its partitions, and then the remedy."""
    groups = defaultdict(list)
    for asset, partition, table, cause in damage:
        groups[asset, f"tables/{table}" if table else f"artefacts/{asset}", cause].append(partition)
    lines = ["Stored data is damaged:"]
    for (asset, directory, cause), partitions in groups.items():
        listed = sorted(partitions)[:max_partitions]
        if omitted_count := len(partitions) - len(listed):
            listed.append(f"and {omitted_count} more")
        lines.append(f"  {asset} [{', '.join(listed)}]: in {directory}, {cause}")
    assets = " ".join(dict.fromkeys(item.asset for item in damage))
    return "\n".join([*lines, f"`proofloom run {assets}` rebuilds these partitions."])


def _raise_if_damaged(damage: list[Damage]) -> None:
    if damage:
        raise DamagedDataError(format_damage(damage, MAX_LISTED_PARTITIONS))
