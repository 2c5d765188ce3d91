"""DuckDB views over the tables' current Parquet files."""

import glob
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, Self

import duckdb

from proofloom.core.errors import DamagedDataError, InvalidInputError
from proofloom.core.storage import Storage
from proofloom.warehouse import delta, engine
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.schema import Table
from proofloom.warehouse.snapshot import TableSnapshot
from proofloom.warehouse.tables import TABLES

HISTORY_SCHEMA = "history"


PartitionLister = Callable[[Table], list[PartitionRef]]
SnapshotLoader = Callable[[Table, list[PartitionRef]], TableSnapshot]


class Warehouse:
    """DuckDB views, each bound to one version of its table when a query first references it.

    `list_current` returns the partitions of a table's view, and `list_history` those of
    `history.NAME`, which adds the fields of `PartitionRef` as columns. `load_snapshot` replaces the
    unverified read of the Delta log, and may raise `DamagedDataError`. Reading a table in
    `forbidden_tables` fails with the message that it maps to.
    """

    def __init__(
        self,
        storage: Storage,
        list_current: PartitionLister,
        list_history: PartitionLister,
        connection: duckdb.DuckDBPyConnection | None = None,
        *,
        load_snapshot: SnapshotLoader | None = None,
        forbidden_tables: Mapping[str, str] | None = None,
    ) -> None:
        self._storage = storage
        self._forbidden_tables = forbidden_tables or {}
        self._load_snapshot = load_snapshot or (
            lambda table, _: delta.load_snapshot(storage, table)
        )
        self._partition_listers = {"main": list_current, HISTORY_SCHEMA: list_history}
        self._bound_views: set[tuple[str, str]] = set()
        self._snapshots: dict[tuple[str, str], tuple[list[PartitionRef], TableSnapshot]] = {}
        self._connection = connection or engine.connect_duckdb()
        self._connection.execute(f"CREATE SCHEMA {HISTORY_SCHEMA}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.close()

    def execute(self, query: str, *parameters: object) -> duckdb.DuckDBPyConnection:
        """Execute `query` on a new cursor, so that several results can stream concurrently."""
        cursor = self._create_cursor(query)
        if cursor.execute(query, parameters) is None:
            raise InvalidInputError("The query is empty")
        return cursor

    def query_relation(self, query: str) -> duckdb.DuckDBPyRelation:
        """Return `query` as a lazy relation on a new cursor, for reading the result as Arrow."""
        return self._create_cursor(query).sql(query)

    def query_partitions(
        self, query: str, partitions_by_table: Mapping[str, Container[str]], *parameters: object
    ) -> duckdb.DuckDBPyRelation:
        """Return the result of `query` over only the given partitions. No other file is opened.

        Each table has the columns of its `history` view.
        """
        tables = [
            f'"{name}" AS ({self._build_view_query(HISTORY_SCHEMA, TABLES[name], partitions)})'
            for name, partitions in partitions_by_table.items()
        ]
        # A view or a lazy relation is bound repeatedly, and each binding opens every file.
        prefix, cursor = f"WITH {', '.join(tables)}" if tables else "", self._connection.cursor()
        cursor.execute(f"CREATE TEMPORARY TABLE result AS {prefix} FROM ({query})", parameters)
        return cursor.sql("FROM result")

    def create_macros(self, statements: str) -> None:
        """Execute the `CREATE MACRO` `statements`. `execute` would first bind every view."""
        self._connection.execute(f"USE main; {statements}")

    def _create_cursor(self, query: str) -> duckdb.DuckDBPyConnection:
        """Bind the views that `query` references, and return a new cursor."""
        identifiers = _extract_identifiers(query)
        referenced = identifiers & TABLES.keys()
        # A query that references no view, such as SHOW TABLES, may list all of them.
        bind_view = self._bind_view if referenced else self._bind_unreferenced_view
        for name in referenced or TABLES:
            bind_view("main", TABLES[name])
            if HISTORY_SCHEMA in identifiers:
                bind_view(HISTORY_SCHEMA, TABLES[name])
        return self._connection.cursor()

    def rows(self, query: str, *parameters: object) -> Iterator[dict[str, Any]]:
        """Execute `query` with `parameters`, and yield each row as a dictionary."""
        with self.execute(query, *parameters) as cursor:
            names = _deduplicate_names(column[0] for column in cursor.description)
            while batch := cursor.fetchmany(2048):
                yield from (dict(zip(names, row, strict=True)) for row in batch)

    def _bind_view(self, schema: str, table: Table) -> None:
        if (schema, table.name) in self._bound_views:
            return
        if message := self._forbidden_tables.get(table.name):
            # The error is deferred, since a column or a string can have the name of a table.
            self._create_stub_view(schema, table, message)
            return
        if table.query:
            for name in _extract_identifiers(table.query) & TABLES.keys() - {table.name}:
                self._bind_view(schema, TABLES[name])
        self._connection.execute(f"USE {schema}")
        query = table.query or self._build_view_query(schema, table)
        self._connection.execute(f'CREATE OR REPLACE VIEW {schema}."{table.name}" AS {query}')
        self._bound_views.add((schema, table.name))

    def _bind_unreferenced_view(self, schema: str, table: Table) -> None:
        """Bind the view of `table` without downloads, and defer any error until it is read."""
        if self._storage.is_remote:
            message = f"To read {table.name} from a bucket, name it in the query's text"
            self._create_stub_view(schema, table, message)
            return
        try:
            self._bind_view(schema, table)
        except DamagedDataError as error:
            self._create_stub_view(schema, table, str(error))

    def _create_stub_view(self, schema: str, table: Table, message: str) -> None:
        """Create a view that can be listed and described, and fails with `message` when read."""
        columns = _format_null_columns(_get_column_types(schema, table))
        query = f"SELECT {columns} WHERE error({quote_literal(message)})"
        self._connection.execute(f'CREATE VIEW IF NOT EXISTS {schema}."{table.name}" AS {query}')

    def _build_view_query(
        self, schema: str, table: Table, partitions: Container[str] | None = None
    ) -> str:
        types = _get_column_types(schema, table)
        if (schema, table.name) not in self._snapshots:
            refs = self._partition_listers[schema](table)
            snapshot = self._load_snapshot(table, refs) if refs else TableSnapshot({})
            self._snapshots[schema, table.name] = refs, snapshot
        requested_refs, snapshot = self._snapshots[schema, table.name]
        files_by_partition = snapshot.partitions
        refs = [
            ref
            for ref in requested_refs
            if ref[:2] in files_by_partition and (partitions is None or ref.partition in partitions)
        ]
        if not refs:
            return f"SELECT {_format_null_columns(types)} WHERE false"
        keys = dict.fromkeys(key for ref in refs for key in files_by_partition[ref[:2]].sizes)
        scan = _format_table_scan(self._storage.fetch_immutable_files(keys))
        stored_types = {column.name: column.type for column in table.stored_columns}
        sources = {name: f'{"t" if name in stored_types else "p"}."{name}"' for name in types}
        for name in (column.name for column in table.columns if column.is_artefact_url):
            key = f"regexp_extract({sources[name]}, '.*/(artefacts/.*)', 1)"
            sources[name] = f"{quote_literal(self._storage.get_url(''))} || {key}"
        columns = ", ".join(f'{source} AS "{name}"' for name, source in sources.items())
        values = ", ".join(f"({', '.join(map(quote_literal, ref))})" for ref in refs)
        names = ", ".join(f'"{name}"' for name in PartitionRef._fields)
        # The union supplies, as nulls, the columns that were declared after every file was written.
        return f"""
            SELECT {columns}
            FROM (
                {scan}
                UNION ALL BY NAME SELECT {_format_null_columns(stored_types)} WHERE false
            ) AS t
            JOIN (VALUES {values}) AS p({names}) USING (asset, "partition")
        """


def _format_table_scan(files: list[Path]) -> str:
    """Return a query of one table's Parquet `files`, with the partition columns of their paths."""
    patterns = ", ".join(quote_literal(glob.escape(str(file))) for file in files)
    scan = f"read_parquet([{patterns}], union_by_name = true"
    if "=" not in str(files[0].parents[len(delta.PARTITION_COLUMNS)]):
        return f"FROM {scan}, hive_partitioning = true, hive_types_autocast = false)"
    # Hive partitioning would replace the column `kind` under a parent directory named `kind=x`.
    columns = ", ".join(
        f"""regexp_extract(_file, '.*/{name}=([^/]*)/', 1) AS "{name}\""""
        for name in delta.PARTITION_COLUMNS
    )
    return f"SELECT *, {columns} FROM {scan}, hive_partitioning = false, filename = '_file')"


def _get_column_types(schema: str, table: Table) -> dict[str, str]:
    types = {column.name: column.type for column in table.columns}
    if schema == HISTORY_SCHEMA:
        types |= {name: "VARCHAR" for name in PartitionRef._fields if name not in types}
    return types


def _format_null_columns(types: dict[str, str]) -> str:
    return ", ".join(f'NULL::{column_type} AS "{name}"' for name, column_type in types.items())


def _deduplicate_names(names: Iterable[str]) -> list[str]:
    """Return `names` with duplicates suffixed (`text`, `text_1`), for use as dictionary keys."""
    unique_names: list[str] = []
    for name in names:
        candidates = (f"{name}_{suffix}" if suffix else name for suffix in count())
        unique_names.append(
            next(candidate for candidate in candidates if candidate not in unique_names)
        )
    return unique_names


def _extract_identifiers(query: str) -> set[str]:
    return set(re.findall(r"\w+", query.lower()))
