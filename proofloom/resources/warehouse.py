"""The warehouse resource: a home, and a DuckDB connection for querying its tables."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import duckdb
from dagster_duckdb import DuckDBResource
from pydantic import Field

from proofloom.home import Home
from proofloom.warehouse import engine


class WarehouseResource(DuckDBResource):
    """An in-memory DuckDB database for each step. The rows are stored in Delta tables."""

    database: str = ":memory:"
    home: str = Field(description="The directory that contains proofloom.toml.")

    def open_home(self) -> Home:
        return Home.open(self.home)

    @contextmanager
    def get_connection(self) -> Iterator[duckdb.DuckDBPyConnection]:
        configuration = engine.get_duckdb_config() | self.connection_config
        resource = DuckDBResource(database=self.database, connection_config=configuration)
        # `DuckDBResource` leaves its connection open on an exception.
        with resource.get_connection() as connection, closing(connection):
            yield connection
