"""Loads the CSV files into DuckDB tables of the same names, as text."""

import csv
import glob
from pathlib import Path

import duckdb

from proofloom.core.errors import InvalidInputError
from proofloom.pipeline.theoremgraph.layout import CSV_LAYOUTS

#: Far above any real row size, and low enough that an unmatched quote fails early.
MAX_ROW_BYTES = 2**23
_ID_COLUMNS = {"paper_id", "statement_id", "src_id", "dep_id", "cite_id"}


def find_csv_files(directory: Path) -> dict[str, Path]:
    """Return the CSV files in `directory` by table name, after validating their headers."""
    try:
        paths_by_name = {path.name.lower(): path for path in directory.iterdir()}
    except OSError as error:
        raise InvalidInputError(
            f"Cannot read the directory {directory}: {error.strerror}"
        ) from error
    files = {
        name: paths_by_name[f"{name}.csv"] for name in CSV_LAYOUTS if f"{name}.csv" in paths_by_name
    }
    if not files.keys() & {"statement_informal", "statement_formal"}:
        raise InvalidInputError(
            f"{directory} has neither statement_informal.csv nor statement_formal.csv"
        )
    if "statement_informal" in files and not files.keys() & {"paper_arxiv", "paper_lean_community"}:
        raise InvalidInputError(
            "statement_informal.csv needs paper_arxiv.csv or paper_lean_community.csv"
        )
    for name, file in files.items():
        header = _read_header(file)
        if missing := [
            column for column in CSV_LAYOUTS[name].required.split() if column not in header
        ]:
            raise InvalidInputError(
                f"{file} has no column {missing[0]}. It must be UTF-8 with commas, and its first "
                f"line must name the columns. That line is: {','.join(header)[:200]!r}"
            )
    return files


def load_csv_table(database: duckdb.DuckDBPyConnection, name: str, file: Path | None) -> int:
    """Load `file` into the table `name`, and return the row count. If `file` is None, it is empty.

    Ids are hashed to integers, which need less memory in joins.
    """
    header = _read_header(file) if file else []
    columns = []
    for column in f"{CSV_LAYOUTS[name].required} {CSV_LAYOUTS[name].optional}".split():
        source_column = f"c{header.index(column)}" if column in header else "NULL::VARCHAR"
        text = f"nullif(trim(replace({source_column}, chr(13) || chr(10), chr(10))), '')"
        columns.append(
            f'{f"md5_number(lower({text}))" if column in _ID_COLUMNS else text} AS "{column}"'
        )
    create = f"CREATE TABLE {name} AS SELECT {', '.join(columns)}"
    if file is None:
        database.execute(f"{create} LIMIT 0")
        return 0
    _require_closed_quotes(file)
    # A parallel reader cannot distinguish a row terminator from a newline inside a quoted field.
    source = f"""read_csv(
        ?, columns = ?, header = true, auto_detect = false, delim = ',', quote = '"', escape = '"',
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {4 * MAX_ROW_BYTES}, parallel = false,
        hive_partitioning = false
    )"""
    types = {f"c{index}": "VARCHAR" for index in range(len(header))}
    try:
        cursor = database.execute(f"{create} FROM {source}", [glob.escape(str(file)), types])
    except duckdb.InvalidInputException as error:
        cause = str(error).partition("Possible")[0].removeprefix("Invalid Input Error: ")
        lines = (line[:200] for line in cause.strip().splitlines())
        raise InvalidInputError(
            f"{file} is not well-formed CSV in UTF-8. {' '.join(lines)}"
        ) from error
    row_count: int = cursor.fetchall()[0][0]
    return row_count


def _require_closed_quotes(file: Path) -> None:
    """Raise `InvalidInputError` if `file` has an odd number of quote characters.

    DuckDB's single-threaded reader silently drops all rows after an unclosed quote.
    """
    with file.open("rb") as data:
        if sum(block.count(b'"') for block in iter(lambda: data.read(2**20), b"")) % 2:
            raise InvalidInputError(
                f"{file} is not well-formed: a quote is not closed. Is it truncated?"
            )


def _read_header(file: Path) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            return [name.strip().lower() for name in next(csv.reader([text.readline(4096)]), [])]
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error
