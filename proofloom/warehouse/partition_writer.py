"""Buffers a partition's new rows in a local Parquet file until they are committed."""

import glob
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from proofloom.core.storage import Storage
from proofloom.warehouse import delta
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.materialization_records import MaterializationRecord
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import FileSizes

BATCH_ROWS = 4096


class PartitionWriter:
    def __init__(self, table: Table, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        self.table = table
        self._connection = connection
        self._glob_pattern = glob.escape(str(path))
        nulls = ", ".join(
            f'NULL::{column.type} AS "{column.name}"' for column in table.stored_columns
        )
        self.schema = connection.sql(f"SELECT {nulls} LIMIT 0").to_arrow_table().schema
        self._column_names = frozenset(self.schema.names)
        self._writer = pq.ParquetWriter(path, self.schema)
        self._buffer: list[Mapping[str, Any]] = []
        self.base: MaterializationRecord | None = None
        """The record of the stored rows that the commit keeps. If None, it replaces them."""

    def add_row(self, row: Mapping[str, Any]) -> None:
        """Append `row`. Columns that it omits are null."""
        if not self._column_names.issuperset(row):
            unknown = sorted(row.keys() - self._column_names)
            raise ValueError(f"Table {self.table.name} has no stored columns {unknown}")
        self._buffer.append(row)
        if len(self._buffer) == BATCH_ROWS:
            self._flush_buffer()

    def add_rows(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            self.add_row(row)

    def add_arrow(self, rows: "pa.Table | pa.RecordBatch") -> None:
        """Append `rows` that are already in Arrow format, which is faster than `add_rows`."""
        self._writer.write(rows.select(self.schema.names).cast(self.schema))

    def _flush_buffer(self) -> None:
        if self._buffer:
            self._writer.write(pa.Table.from_pylist(self._buffer, self.schema))
            self._buffer = []

    def close(self) -> None:
        self._flush_buffer()
        self._writer.close()

    def read_relation(
        self, cursor: duckdb.DuckDBPyConnection | None = None
    ) -> duckdb.DuckDBPyRelation:
        """Return the written rows as a relation, on `cursor` if given. Call `close` first."""
        connection = cursor or self._connection
        return connection.read_parquet(self._glob_pattern, hive_partitioning=False)

    def count_and_hash_rows(self) -> tuple[int, str]:
        """Return the row count and an order-independent hash of the rows, with those of `base`."""
        row_count, content_hash = count_and_hash_files(self._connection, [self._glob_pattern])
        if not (self.base and self.base.content_hash):
            return row_count, content_hash
        return self.base.rows + row_count, str(int(self.base.content_hash) + int(content_hash or 0))

    def commit_partition(self, storage: Storage, asset: str, partition: str) -> FileSizes:
        rows = self.read_relation()
        if self.base and not rows.limit(1).fetchall():
            return self.base.get_table_files(self.table.name) or {}
        return commit_relation(storage, self.table, asset, partition, rows, append=bool(self.base))


def count_and_hash_files(
    connection: duckdb.DuckDBPyConnection, patterns: list[str]
) -> tuple[int, str]:
    """Return the row count and an order-independent row hash of the Parquet files in `patterns`."""
    source = f"read_parquet([{', '.join(map(quote_literal, patterns))}], hive_partitioning = false)"
    query = f"SELECT count(*), sum(hash(t))::VARCHAR FROM {source} t"
    row_count, content_hash = connection.execute(query).fetchall()[0]
    return row_count, content_hash or ""


def commit_relation(
    storage: Storage,
    table: Table,
    asset: str,
    partition: str,
    rows: duckdb.DuckDBPyRelation,
    *,
    append: bool = False,
) -> FileSizes:
    """Replace the partition by `rows`, or `append` them, and return all of its files.

    `rows` are written in the table's sort order.
    """
    rows = rows.order(table.sort_key) if table.sort_key else rows
    keyed = rows.project(
        f'*, {quote_literal(asset)} AS asset, {quote_literal(partition)} AS "partition"'
    )
    write_rows = delta.append_to_partition if append else delta.replace_partition
    return write_rows(storage, table, asset, partition, keyed.to_arrow_reader(BATCH_ROWS))
