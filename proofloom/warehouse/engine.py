"""The DuckDB configuration that all connections share."""

import tempfile
import uuid
from pathlib import Path

import duckdb

#: DuckDB's default is 80% of RAM per process. Above this limit it spills to disk.
MEMORY_LIMIT = "1GB"


def get_duckdb_config() -> dict[str, str | bool | int | float | list[str]]:
    return {
        "autoinstall_known_extensions": False,
        "memory_limit": MEMORY_LIMIT,
        # DuckDB creates this directory only when it spills, and deletes it on close.
        "temp_directory": str(Path(tempfile.gettempdir()) / f"proofloom-{uuid.uuid4().hex}"),
    }


def connect_duckdb() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config=get_duckdb_config())
