"""Reads and writes the Delta tables, which are partitioned by `asset` and `partition`."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from deltalake import DeltaTable, Schema, write_deltalake
from deltalake.exceptions import DeltaError

from proofloom.core.errors import DamagedDataError
from proofloom.core.storage import Storage
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import FileSizes, PartitionFiles, TableSnapshot

if TYPE_CHECKING:
    import pyarrow as pa

PARTITION_COLUMNS = ["asset", "partition"]
# Each read and write replays the log since its last checkpoint, which by default is 100 commits.
TABLE_PROPERTIES = {"delta.checkpointInterval": "10"}


def get_table_key(table: Table) -> str:
    return f"tables/{table.name}"


class CorruptLogError(DamagedDataError):
    """A table's Delta log cannot be replayed or appended to."""


def get_partition_key(table: Table, asset: str, partition: str) -> str:
    """Return the storage key of the directory that holds a partition's Parquet files."""
    return f"{get_table_key(table)}/asset={asset}/partition={partition}"


def _get_log_key(table: Table) -> str:
    return f"{get_table_key(table)}/_delta_log"


def open_table(storage: Storage, table: Table) -> DeltaTable | None:
    """Return the latest version of `table`, or None if it has no log.

    Raise `CorruptLogError` if the log cannot be replayed or appended to.
    """
    location, options = storage.get_url(get_table_key(table)), storage.get_delta_options()
    if not DeltaTable.is_deltatable(location, options):
        return None
    try:
        delta_table = DeltaTable(location, storage_options=options)
    except DeltaError as error:
        # A failed request to a bucket raises the same type, but not on a local copy of the log.
        try:
            DeltaTable(storage.fetch(_get_log_key(table)).parent)
        except DeltaError:
            raise CorruptLogError(str(error).splitlines()[0].strip()) from error
        raise
    # A checkpoint can be read without its log entry, but no commit can follow it.
    if not storage.exists(f"{_get_log_key(table)}/{delta_table.version():020}.json"):
        raise CorruptLogError(f"entry {delta_table.version()} is missing")
    return delta_table


def load_snapshot(storage: Storage, table: Table) -> TableSnapshot:
    """Return each partition's Parquet files, all from the newest version of `table`."""
    try:
        delta_table = open_table(storage, table)
    except CorruptLogError as error:
        return TableSnapshot({}, str(error))
    return TableSnapshot({}) if delta_table is None else _read_snapshot(table, delta_table)


def _read_snapshot(table: Table, delta_table: DeltaTable) -> TableSnapshot:
    partitions: dict[tuple[str, str], PartitionFiles] = {}
    add_actions = delta_table.get_add_actions(flatten=True)
    if add_actions.num_rows:
        names = ("partition.asset", "partition.partition", "path", "size_bytes", "num_records")
        columns = (add_actions.column(name).to_pylist() for name in names)
        for asset, partition, path, size, row_count in zip(*columns, strict=True):
            sizes, total = partitions.get((asset, partition), ({}, 0))
            sizes[f"{get_table_key(table)}/{path}"] = size
            partitions[asset, partition] = PartitionFiles(sizes, total + row_count)
    return TableSnapshot(partitions)


def replace_partition(
    storage: Storage, table: Table, asset: str, partition: str, rows: "pa.RecordBatchReader"
) -> FileSizes:
    """Replace one partition of `table` by `rows` in one commit, and return its new files.

    `rows` must include the `PARTITION_COLUMNS`.
    """
    predicate = f'asset = {quote_literal(asset)} AND "partition" = {quote_literal(partition)}'
    snapshot = _write_rows(storage, table, rows, mode="overwrite", predicate=predicate)
    return snapshot.get_files(asset, partition).sizes


def append_to_partition(
    storage: Storage, table: Table, asset: str, partition: str, rows: "pa.RecordBatchReader"
) -> FileSizes:
    """Add `rows` to one partition of `table` in one commit, and return all of its files."""
    return _write_rows(storage, table, rows, mode="append").get_files(asset, partition).sizes


def _write_rows(
    storage: Storage, table: Table, rows: "pa.RecordBatchReader", **options: Any
) -> TableSnapshot:
    delta_table = _ensure_schema(storage, table, rows.schema)
    storage.verify_locks()
    has_same_columns = _get_column_names(delta_table) == rows.schema.names
    write_deltalake(delta_table, rows, schema_mode=None if has_same_columns else "merge", **options)
    return _read_snapshot(table, delta_table)


def delete_partitions(storage: Storage, table: Table, asset: str, partitions: list[str]) -> None:
    """Delete `partitions` of `asset` in one commit. Do nothing if the log is corrupt."""
    if (delta_table := open_if_intact(storage, table)) is not None:
        values = ", ".join(map(quote_literal, partitions))
        delta_table.delete(f'asset = {quote_literal(asset)} AND "partition" IN ({values})')


def _ensure_schema(storage: Storage, table: Table, schema: "pa.Schema") -> DeltaTable:
    """Return `table`, after creating it or adding the columns of `schema` that it lacks.

    A commit that changed both the schema and the rows could conflict with a concurrent writer.
    """
    delta_table = open_if_intact(storage, table)
    if delta_table is not None and set(schema.names) <= set(_get_column_names(delta_table)):
        return delta_table
    location, options = storage.get_url(get_table_key(table)), storage.get_delta_options()
    # A second schema change would invalidate the first writer's concurrent commit.
    with storage.hold_lock(get_table_key(table)):
        delta_table = open_if_intact(storage, table)
        if delta_table is None:
            _archive_log(storage, table)
            DeltaTable.create(
                location,
                schema,
                partition_by=PARTITION_COLUMNS,
                configuration=TABLE_PROPERTIES,
                storage_options=options,
            )
        elif new_fields := [
            field
            for field in Schema.from_arrow(schema).fields
            if field.name not in _get_column_names(delta_table)
        ]:
            delta_table.alter.add_columns(new_fields)
    return DeltaTable(location, storage_options=options)


def open_if_intact(storage: Storage, table: Table) -> DeltaTable | None:
    """Return the newest version of `table`, or None if its log is missing or corrupt."""
    with suppress(CorruptLogError):
        return open_table(storage, table)
    return None


def _archive_log(storage: Storage, table: Table) -> None:
    """Move what remains of a corrupt log to `corrupt_logs/`, so that a new log can start."""
    if storage.list_relative_keys(log_key := _get_log_key(table)):
        archive_key = f"corrupt_logs/{table.name}/{datetime.now(UTC):%Y%m%dT%H%M%S}"
        storage.write_directory(archive_key, storage.fetch(log_key))
        storage.delete(log_key)


def _get_column_names(delta_table: DeltaTable) -> list[str]:
    return [field.name for field in delta_table.schema().fields]


def quote_literal(text: str | None) -> str:
    """Return `text` as an SQL string literal, or a typed NULL for None."""
    return "NULL::VARCHAR" if text is None else "'" + text.replace("'", "''") + "'"
