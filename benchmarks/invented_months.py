"""Fill an empty PROOFLOOM_HOME with synthetic papers, for `serving.py --seconds 0` to look up.

    python benchmarks/invented_months.py MONTHS

A month has 2,000 papers of 25 statements, each with 700 characters of text and two edges.
"""

import sys
import tempfile
from pathlib import Path

from proofloom.home import Home
from proofloom.pipeline.stages import ASSETS
from proofloom.warehouse import engine
from proofloom.warehouse.materialization_records import MaterializationRecord, write_record
from proofloom.warehouse.partition_writer import PartitionWriter
from proofloom.warehouse.tables import TABLES

ROWS = """
    CREATE OR REPLACE TABLE made AS
    SELECT $1 AS month, format('{}.{:05}', $1, paper) AS paper_id, position,
        format('{}@lemma:{}', paper_id, position) AS id, md5(id) AS text
    FROM range(2000) a(paper), range(25) b(position) ORDER BY paper, position
"""
QUERIES = {
    "papers": "SELECT paper_id, month, text AS title FROM made WHERE position = 0",
    "statements": """
        SELECT id, paper_id, position, 'lemma' AS kind, repeat(text, 9) AS body,
            repeat(text, 10) AS proof FROM made
    """,
    "informal_taglines": "SELECT id, repeat(text, 3) AS tagline, 'statement' AS method FROM made",
    "informal_edges": """
        SELECT id AS src_id, format('{}@lemma:{}', paper_id, (position + step) % 25) AS dep_id,
            paper_id AS dep_paper_id, ['deterministic'] AS methods FROM made, range(1, 3) c(step)
    """,
}


def main() -> None:
    home = Home.open()
    if home.storage.list_relative_keys("receipts"):
        raise SystemExit(f"{home.directory} is not empty")
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        engine.connect_duckdb() as connection,
    ):
        for month_index in range(int(sys.argv[1])):
            month = f"{2000 + month_index // 12}-{month_index % 12 + 1:02}"
            connection.execute(ROWS, [month])
            for asset, query in QUERIES.items():
                writer = PartitionWriter(
                    TABLES[ASSETS[asset].table], Path(temporary_directory, asset), connection
                )
                connection.register("schema_template", writer.schema.empty_table())
                writer.add_arrow(
                    connection.sql(
                        f"{query} UNION ALL BY NAME FROM schema_template"
                    ).to_arrow_table()
                )
                writer.close()
                files = {writer.table.name: writer.commit_partition(home.storage, asset, month)}
                record = MaterializationRecord(
                    "", month, writer.count_and_hash_rows()[0], None, files
                )
                write_record(home.storage, asset, month, record)


if __name__ == "__main__":
    main()
