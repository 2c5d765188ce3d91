"""Measures the cost of `cross_paper_edges`, for a first build and for one more month.

    python -m benchmarks.cross_paper SCRATCH [--papers 400000] [--months 400]

Title words follow Zipf's law. Each paper has five citations: one exact title, one title with a
character deleted, one arXiv id with a locator, and two to works outside the warehouse.
"""

import argparse
from pathlib import Path

import duckdb

from benchmarks.month_tiers import report_cpu_time
from benchmarks.synthetic_shards import get_month
from benchmarks.synthetic_tables import store_partitions
from proofloom.home import Home
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse import engine

STATEMENT_COUNT = 5
MACROS = """
    CREATE MACRO generate_word(i, j) AS translate(
        floor(pow(30000, hash(i || ' ' || j) % 10007 / 10007))::INT || 'word', '0123456789',
        'abcdefghkm'
    );
    CREATE MACRO generate_title(i) AS
        array_to_string([generate_word(i, j) FOR j IN range(6 + i % 6)], ' ');
"""
#: Over the table `numbered`, with each paper's index `i` and its `partition`.
QUERIES = {
    "papers": """
        SELECT "partition", i::VARCHAR AS paper_id, i::VARCHAR AS arxiv_id,
            generate_title(i) AS title, ['Ann Sample'] AS authors
        FROM numbered
    """,
    "statements": f"""
        SELECT "partition", i || '@' || j AS id, i::VARCHAR AS paper_id, 'lemma' AS kind,
            j::VARCHAR AS ref
        FROM numbered, range({STATEMENT_COUNT}) AS u(j)
    """,
    "citations": """
        SELECT "partition", i || '@' || j AS src_id, i::VARCHAR AS paper_id, 'citation' AS rule,
            j::VARCHAR AS key, if(j = 2, 'lemma', NULL) AS locator_kind,
            if(j = 2, '1', NULL) AS locator_ref, if(j = 2, cited::VARCHAR, NULL) AS arxiv_id,
            generate_title(cited + (j > 2)::INT * (j << 32))[1 + (j = 1)::INT:] AS title,
            'A. Sample, a title, 2020' AS entry
        FROM (
            SELECT *, (hash(i, j) % greatest(i, 1)::UBIGINT)::BIGINT AS cited
            FROM numbered, range(5) AS u(j)
        )
    """,
}


def number_rows(connection: duckdb.DuckDBPyConnection, indices: range, row_count: int) -> None:
    """Create the table `numbered`, with `row_count` rows for each month of `indices`."""
    connection.execute(
        f"""
        CREATE TABLE numbered AS SELECT "partition", n * {row_count} + k AS i
        FROM (SELECT unnest(?) AS "partition", unnest(?) AS n), range({row_count}) AS t(k)
        """,
        [[*map(get_month, indices)], [*indices]],
    )


def add_months(home: Home, indices: range, paper_count: int) -> None:
    with engine.connect_duckdb() as connection:
        connection.execute(MACROS)
        number_rows(connection, indices, paper_count)
        for asset, query in QUERIES.items():
            store_partitions(home, asset, connection.sql(query))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--papers", type=int, default=400_000)
    parser.add_argument("--months", type=int, default=400)
    arguments = parser.parse_args()
    home, month_count, stored_count = Home.open(arguments.scratch), arguments.months, 0
    paper_count = arguments.papers // month_count
    for count in (month_count // 10, month_count // 10 + 1, month_count, month_count + 1):
        add_months(home, range(stored_count, count), paper_count)
        with report_cpu_time(f"From {stored_count} to {count} months"):
            [result] = build_partition(home, STAGE_BY_ASSET["cross_paper_edges"], "all").values()
        print(f"  {result.record.rows:,} of {3 * count * paper_count:,} edges")
        stored_count = count


if __name__ == "__main__":
    main()
