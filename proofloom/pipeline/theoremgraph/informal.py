"""Partitions papers, statements, slogans and edges by month, in the warehouse's schemas."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb.func import FunctionNullHandling

from proofloom.papers.arxiv.ids import get_arxiv_month, parse_arxiv_id
from proofloom.papers.months import FIRST_MONTH, get_current_month

# Ids match those of parsed statements, so they are unchanged when a paper's source is added.
_CREATE_MONTH_STATEMENTS = r"""
    CREATE OR REPLACE TEMP TABLE this_month AS
    WITH given AS (
        SELECT * REPLACE (lower(coalesce(kind, 'statement')) AS kind) FROM statements
        WHERE month = $1
        QUALIFY row_number() OVER (PARTITION BY statement_id ORDER BY rowid) = 1
    ), named AS (
        SELECT *, row_number() OVER (
                PARTITION BY paper_id ORDER BY try_cast(ordinal AS DOUBLE), statement_id
            ) - 1 AS position,
            coalesce(label, kind || '-' || coalesce(
                sha256(regexp_replace(body, '[\s\pZ]', '', 'g'))[:8], position::VARCHAR
            )) AS name
        FROM given
    ), numbered AS (
        SELECT *, name || coalesce('~' || nullif(
            row_number() OVER (PARTITION BY paper_id, name ORDER BY position), 1
        ), '') AS numbered_name
        FROM named
    ), best AS (
        SELECT statement_id, slogan FROM slogans WHERE month = $1
        QUALIFY row_number() OVER (PARTITION BY statement_id ORDER BY prompt_name, slogan) = 1
    )
    -- The label `x~2` collides with the second `x`, which then gets its position as well.
    SELECT statement_id AS key, paper_id || '@' || numbered_name || if(
            numbered_name <> name AND count(*) OVER (PARTITION BY paper_id, numbered_name) > 1,
            '~' || position, ''
        ) AS id,
        paper_id, position, kind, upper(kind[1]) || kind[2:] AS heading, ref, ref_uncertainty,
        label, note, coalesce(body, '') AS body, proof,
        coalesce(pre_context, '') AS context_before,
        coalesce(post_context, '') AS context_after, if(label IS NULL, [], [label]) AS labels,
        []::VARCHAR[] AS proof_labels, []::VARCHAR[] AS uses,
        coalesce(regexp_extract_all(lean, '[^,\s]+'), []) AS lean, slogan
    FROM numbered LEFT JOIN best USING (statement_id)
"""

_CREATE_EDGES = """
    CREATE TABLE edges AS
    SELECT src.month, src.paper_id, src.id AS src_id, dep.id AS dep_id,
        coalesce(dep.paper_id, cited.paper_id) AS dep_paper_id, lower(methods) AS methods
    FROM informal_dependency AS e JOIN statement_ids AS src ON src.key = e.src_id
    LEFT JOIN statement_ids AS dep ON dep.key = e.dep_id
    LEFT JOIN paper_ids AS cited ON cited.key = e.cite_id
    WHERE coalesce(dep.id <> src.id, cited.paper_id <> src.paper_id)
        AND regexp_matches(methods, 'deterministic|heuristic|notation|llm', 'i')
    ORDER BY src.month
"""

_MONTH_EDGES_QUERY = """
    SELECT paper_id, src_id, dep_id, dep_paper_id,
        list_filter([
            if(bool_or(contains(methods, 'deterministic')), 'deterministic', NULL),
            if(bool_or(contains(methods, 'heuristic')), 'heuristic', NULL),
            if(bool_or(regexp_matches(methods, 'notation|llm')), 'notation', NULL)
        ], lambda method: method IS NOT NULL) AS methods,
        if(bool_or(contains(methods, 'llm')), ['imported', 'llm_notation'], ['imported']) AS rules
    FROM edges WHERE month = $1 AND (dep_paper_id = paper_id) = $2
    GROUP BY paper_id, src_id, dep_id, dep_paper_id ORDER BY src_id, dep_paper_id, dep_id
"""


def partition_by_month(
    database: duckdb.DuckDBPyConnection, scratch_directory: Path
) -> Iterator[tuple[str, Path, list[str]]]:
    """Write each month's Parquet files under `scratch_directory`.

    Yield the month, its directory, and the ids of its papers that do not encode the month.
    """
    varchar = duckdb.sqltype("VARCHAR")
    special = FunctionNullHandling.SPECIAL
    database.create_function(
        "canonical_id", _normalize_arxiv_id, [varchar], varchar, null_handling=special
    )
    database.create_function("month_of", get_arxiv_month, [varchar], varchar)
    database.execute("SET VARIABLE first_month = ?", [FIRST_MONTH])
    database.execute("SET VARIABLE last_month = ?", [get_current_month()])
    database.execute(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
    months_query = """
        SELECT month, list(paper_id ORDER BY paper_id) FILTER (arxiv_id IS DISTINCT FROM paper_id)
        FROM paper_ids GROUP BY month ORDER BY month
    """
    months = database.execute(months_query).fetchall()

    def write_parquet(month: str, part: str, query: str, *parameters: object) -> None:
        file = scratch_directory / month / f"{part}.parquet"
        file.parent.mkdir(exist_ok=True)
        options = "COMPRESSION zstd, ROW_GROUP_SIZE 16384"
        copy = f"COPY ({query}) TO ${len(parameters) + 1} ({options})"
        database.execute(copy, [*parameters, str(file)])

    for month, _ in months:
        database.execute(_CREATE_MONTH_STATEMENTS, [month])
        database.execute(
            "INSERT INTO statement_ids SELECT key, id, paper_id, ? FROM this_month", [month]
        )
        write_parquet(month, "papers", "FROM papers WHERE month = $1 ORDER BY paper_id", month)
        statements_query = "SELECT * EXCLUDE (key) FROM this_month ORDER BY paper_id, position"
        write_parquet(month, "statements", statements_query)
    database.execute(_CREATE_EDGES)
    for month, non_arxiv_ids in months:
        write_parquet(month, "edges", _MONTH_EDGES_QUERY, month, True)
        write_parquet(month, "cited", _MONTH_EDGES_QUERY, month, False)
        yield month, scratch_directory / month, non_arxiv_ids or []


def _normalize_arxiv_id(text: str) -> str | None:
    parsed = parse_arxiv_id(text or "")
    return parsed and parsed.id
