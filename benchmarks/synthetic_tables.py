"""Storage of many synthetic partitions of a table in one commit."""

import duckdb
import pyarrow as pa
from deltalake import write_deltalake

from proofloom.home import Home
from proofloom.pipeline.stages import ASSETS
from proofloom.warehouse import delta
from proofloom.warehouse.materialization_records import MaterializationRecord, write_record
from proofloom.warehouse.tables import TABLES


def store_partitions(home: Home, asset: str, rows: duckdb.DuckDBPyRelation) -> None:
    """Add `rows` to `asset` as the new partitions in their column `partition`, with records.

    The table's other columns are null.
    """
    table = TABLES[ASSETS[asset].table]
    columns = ", ".join(
        f'{f"t.{c.name}" if c.name in rows.columns else "NULL"}::{c.type} AS "{c.name}"'
        for c in table.stored_columns
    )
    query = f'SELECT {columns}, \'{asset}\' AS asset, "partition" FROM t ORDER BY "partition"'
    stored: pa.Table = rows.query("t", query).to_arrow_table()
    write_deltalake(
        home.storage.get_url(delta.get_table_key(table)),
        stored,
        mode="append",
        partition_by=delta.PARTITION_COLUMNS,
    )
    snapshot = delta.load_snapshot(home.storage, table)
    for partition in stored["partition"].unique().to_pylist():
        sizes, row_count = snapshot.get_files(asset, partition)
        record = MaterializationRecord("", partition, row_count, None, {table.name: sizes})
        write_record(home.storage, asset, partition, record)
