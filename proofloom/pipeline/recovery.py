"""Recovers damaged partitions from intact Parquet files, and adds file lists to older records."""

import glob
from collections.abc import Collection, Iterable
from functools import cache, partial

import duckdb

from proofloom.core.hashing import digest_directory
from proofloom.core.storage import Storage
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse import delta, engine
from proofloom.warehouse.integrity import (
    Damage,
    IntegrityChecker,
    PartitionKey,
    compare_sizes,
    get_asset_tables,
)
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    compute_version,
    list_artefact_files,
    read_record,
    write_record,
)
from proofloom.warehouse.partition_writer import commit_relation, count_and_hash_files
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import FileSizes
from proofloom.warehouse.tables import REJECTS, TABLES

#: Data versions are DuckDB hashes. They can be recomputed only while this query gives this value.
HASH_PROBE = "SELECT hash(t) FROM (SELECT 'proofloom statement', 1, [0.5::FLOAT], true, NULL) t"
HASH_PROBE_VALUE = 1142738024625677297


def recommit_partition(storage: Storage, damage: Damage) -> bool:
    """Recommit the files of `damage` if only the log entry is lost. Return True if done."""
    if damage.table is None:
        return False
    asset, partition, table = damage.asset, damage.partition, TABLES[damage.table]
    with (
        storage.hold_lock(f"{STAGE_BY_ASSET[asset].name}/{partition}"),
        engine.connect_duckdb() as connection,
    ):
        record = read_record(storage, asset, partition)
        checker = IntegrityChecker(storage, lambda *_: record)
        if not record or not any(
            item.table == table.name for item in checker.find_damage([(asset, partition)])
        ):
            return False
        keys = _find_intact_files(storage, connection, table, (asset, partition), record)
        if not keys:
            return False
        rows = connection.read_parquet(_fetch_patterns(storage, keys), hive_partitioning=False)
        sizes = commit_relation(storage, table, asset, partition, rows)
        # A record without file lists receives all of them from `upgrade_records`.
        if record.table_files is not None:
            table_files = record.table_files | {table.name: sizes}
            write_record(storage, asset, partition, record._replace(table_files=table_files))
        return True


def _find_intact_files(
    storage: Storage,
    connection: duckdb.DuckDBPyConnection,
    table: Table,
    key: PartitionKey,
    record: MaterializationRecord,
) -> list[str]:
    """Return the files that `record` lists, or else one file whose content has its version."""
    actual_sizes = storage.list_sizes(delta.get_partition_key(table, *key))
    if expected_sizes := record.get_table_files(table.name):
        return [] if compare_sizes(expected_sizes, actual_sizes) else list(expected_sizes)
    if table is not REJECTS:
        for file in actual_sizes:
            if _has_version(storage, connection, [file], record):
                return [file]
    return []


def upgrade_records(storage: Storage, keys: Collection[PartitionKey]) -> None:
    """Add file lists to the records of `keys` that lack them, after verifying content hashes.

    A damaged partition is skipped. One whose content differs is reported as damaged afterwards.
    """
    checker = IntegrityChecker(storage, partial(read_record, storage))
    damaged_keys = {item[:2] for item in checker.find_damage(keys)}
    load_snapshot = cache(partial(delta.load_snapshot, storage))
    with engine.connect_duckdb() as connection:
        can_hash = connection.execute(HASH_PROBE).fetchall() == [(HASH_PROBE_VALUE,)]
        for asset, partition in (key for key in keys if key not in damaged_keys):
            with storage.hold_lock(f"{STAGE_BY_ASSET[asset].name}/{partition}"):
                record = read_record(storage, asset, partition)
                if not (record and record.needs_upgrade):
                    continue
                table_files: dict[str, FileSizes] = {}
                for table in get_asset_tables(asset):
                    sizes = load_snapshot(table).get_files(asset, partition).sizes
                    is_checked = can_hash and sizes and table is not REJECTS
                    if not is_checked or _has_version(storage, connection, sizes, record):
                        table_files[table.name] = sizes
                upgraded = record._replace(
                    table_files=table_files, artefact_files=_list_verified_files(storage, record)
                )
                write_record(storage, asset, partition, upgraded)


def _list_verified_files(storage: Storage, record: MaterializationRecord) -> FileSizes | None:
    """List the artefact directory of `record`. The result is empty if its content hash differs."""
    if not record.artefact:
        return None
    is_intact = record.artefact.endswith(f"/{digest_directory(storage.fetch(record.artefact))}")
    return list_artefact_files(storage, record.artefact) if is_intact else {}


def _has_version(
    storage: Storage,
    connection: duckdb.DuckDBPyConnection,
    keys: Iterable[str],
    record: MaterializationRecord,
) -> bool:
    try:
        _, content_hash = count_and_hash_files(connection, _fetch_patterns(storage, keys))
    except duckdb.InvalidInputException:
        return False
    return compute_version(content_hash, record.artefact) == record.version


def _fetch_patterns(storage: Storage, keys: Iterable[str]) -> list[str]:
    return [glob.escape(str(path)) for path in storage.fetch_immutable_files(keys)]
