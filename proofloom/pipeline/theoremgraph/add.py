"""Imports a directory of TheoremGraph's CSV files, through an on-disk DuckDB database."""

import logging
import tempfile
from pathlib import Path
from typing import NamedTuple

import duckdb

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.graph.dumps import check_dump_name
from proofloom.home import Home
from proofloom.papers.imported import register_import, store_month
from proofloom.pipeline.theoremgraph.files import find_csv_files, load_csv_table
from proofloom.pipeline.theoremgraph.formal import import_declarations
from proofloom.pipeline.theoremgraph.informal import partition_by_month
from proofloom.pipeline.theoremgraph.layout import CSV_LAYOUTS
from proofloom.warehouse import engine

logger = logging.getLogger(__name__)


class ImportCounts(NamedTuple):
    name: str
    read_count: int
    imported_count: int
    skip_reason: str
    """Why the other rows were not imported."""


_COUNTED_TABLES = (
    ("papers", "paper_arxiv paper_lean_community", "papers", "no statement, and not cited"),
    ("statements", "statement_informal", "statement_ids", "repeated, or of an unlisted paper"),
    (
        "slogans",
        "slogan",
        "(SELECT slogan FROM slogans UNION ALL SELECT slogan FROM formal_slogans)",
        "lacking context, model-free, or of no imported statement or declaration",
    ),
    (
        "informal edges",
        "informal_dependency",
        "edges",
        "unresolved, loops, or proposed by a judge alone",
    ),
    ("declarations", "statement_formal", "nodes", "unnamed, or repeated in one module"),
    ("formal edges", "formal_dependency", "links", "unresolved, loops, or repeated"),
)


class ImportResult(NamedTuple):
    parts: list[ImportCounts]
    months: list[str]
    withheld_count: int
    """The number of statements that have no body text."""


def add_theoremgraph(home: Home, name: str, directory: Path) -> ImportResult:
    """Import the CSV files in `directory` as `name`.

    The statements replace any that were imported as `name`. The declarations become a corpus.
    """
    files = find_csv_files(directory)
    check_dump_name(home.storage, name)
    (home.directory / "scratch").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix="import.", dir=home.directory / "scratch"
    ) as temporary_directory:
        scratch_directory = Path(temporary_directory)
        # The system's temporary directory is often a tmpfs, so spilling there would use RAM.
        settings = engine.get_duckdb_config() | {"temp_directory": str(scratch_directory / "spill")}
        with duckdb.connect(scratch_directory / "tables.duckdb", config=settings) as database:
            database.execute("SET enable_progress_bar = false")
            read_counts = {}
            for table in CSV_LAYOUTS:
                if table in files:
                    logger.info(f"Reading {files[table].name}")
                read_counts[table] = load_csv_table(database, table, files.get(table))

            def count_rows(relation: str) -> int:
                return int(database.execute(f"SELECT count(*) FROM {relation}").fetchall()[0][0])

            months = {
                month: store_month(home.storage, parquet, non_arxiv_ids)
                for month, parquet, non_arxiv_ids in partition_by_month(database, scratch_directory)
            }
            if read_counts["statement_informal"] and not count_rows("statement_ids"):
                raise InvalidInputError(
                    "No paper_id of statement_informal.csv is in a table of papers"
                )
            if not import_declarations(database, home.storage, name) and not months:
                raise InvalidInputError(f"There are no statements in {directory}")
            if "statement_informal" in files:
                register_import(home.storage, name, months)
            parts = [
                ImportCounts(
                    part,
                    sum(read_counts[table] for table in tables.split()),
                    count_rows(imported_relation),
                    reason,
                )
                for part, tables, imported_relation, reason in _COUNTED_TABLES
            ]
            return ImportResult(parts, sorted(months), count_rows("statements WHERE body IS NULL"))
