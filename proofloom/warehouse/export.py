"""Exports the warehouse as one DuckDB file, or as a dataset in a published layout."""

import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from proofloom.core.errors import InvalidInputError
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.tables import TABLES
from proofloom.warehouse.views import Warehouse


class ExportFormat(NamedTuple):
    write: Callable[[Warehouse, Path], dict[str, int]]
    """Writes the file or directory, and returns the row count of each table or file."""
    file_names: Collection[str] = ()
    """For a directory format, the name of every file that it can contain."""


def write_duckdb(warehouse: Warehouse, file: Path) -> dict[str, int]:
    """Copy every view into a new DuckDB database at `file`, and return the row counts."""
    warehouse.execute(f"ATTACH {quote_literal(str(file))} AS exported")
    row_counts = {}
    for name in TABLES:
        cursor = warehouse.execute(f'CREATE TABLE exported."{name}" AS FROM "{name}"')
        row_counts[name] = cursor.fetchall()[0][0]
    warehouse.execute("DETACH exported")
    return row_counts


def export_warehouse(
    warehouse: Warehouse, export_format: ExportFormat, path: Path, force: bool
) -> dict[str, int]:
    """Write `warehouse` to `path` in `export_format`, and return the row counts.

    `path` is modified only after the export is complete, and only the format's own files are
    replaced. Existing files are an error unless `force` is true.
    """
    path = path.resolve()
    if path.exists() and path.is_dir() != bool(export_format.file_names):
        raise InvalidInputError(
            f"{path} is {'not ' if export_format.file_names else ''}a directory"
        )
    targets = [path / name for name in export_format.file_names] or [path]
    if not force and (existing := [target for target in targets if target.exists()]):
        raise InvalidInputError(f"{existing[0]} exists. Pass --force to replace it.")
    try:
        parent = path if path.is_dir() else path.parent
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".proofloom-", dir=parent) as temporary_directory:
            staging_path = Path(temporary_directory) / "draft"
            row_counts = export_format.write(warehouse, staging_path)
            for target in targets:
                staged = staging_path / target.relative_to(path)
                if staged.exists():
                    target.parent.mkdir(parents=True, exist_ok=True)
                    staged.replace(target)
                else:
                    target.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInputError(f"Cannot write {path}: {error.strerror}") from error
    return row_counts
