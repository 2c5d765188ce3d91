import multiprocessing
import random
import time
from dataclasses import replace

import duckdb
import pytest

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.core.markdown import render_markdown_table
from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import CheckFailedError, build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.tables import TABLES
from tests.support.papers import query_rows

ROW_COUNT = 5000
processes = multiprocessing.get_context("spawn")


def write_papers(home, month, title, ids=None, rejects=()):
    def add_rows(context):
        for paper_id in ids or (f"{month}/{n}" for n in range(ROW_COUNT)):
            context.outputs["papers"].add_row(
                {"paper_id": paper_id, "month": month, "title": title}
            )
        for item in rejects:
            context.reject(item, "unreadable")

    return build_partition(home, replace(STAGE_BY_ASSET["papers"], build=add_rows), month)["papers"]


def write_repeatedly(directory, month):
    for iteration in range(10_000):
        write_papers(Home.open(directory), month, str(iteration))


def test_views_of_new_home_are_empty_with_declared_columns(home):
    with open_warehouse(home) as warehouse:
        for table in TABLES.values():
            cursor = warehouse.execute(f"FROM {table.name}")
            assert [(c[0], str(c[1])) for c in cursor.description] == [
                (column.name, str(duckdb.sqltype(column.type))) for column in table.columns
            ]
            assert cursor.fetchall() == []
            assert warehouse.execute(f"FROM history.{table.name}").fetchall() == []


def test_parent_directories_with_equals_sign_do_not_replace_columns(tmp_path):
    home = Home.open(tmp_path / "title=wrong" / "partition=1" / "seed=0")
    write_papers(home, "2020-01", "right", ["a"], rejects=["x"])
    assert query_rows(home, 'SELECT title, "partition" FROM history.papers') == [
        ("right", "2020-01")
    ]
    assert query_rows(home, "FROM rejects") == [("papers", "2020-01", "x", "unreadable")]


def test_rebuild_replaces_rows_and_rejects_of_one_partition_only(home):
    write_papers(home, "2020-01", "kept", ["a"], rejects=["x"])
    write_papers(home, "2020-02", "old", ["b", "c"], rejects=["y"])
    write_papers(home, "2020-02", "new", ["d"])
    assert query_rows(home, "SELECT paper_id, title FROM papers ORDER BY 1") == [
        ("a", "kept"),
        ("d", "new"),
    ]
    assert query_rows(home, "FROM rejects") == [("papers", "2020-01", "x", "unreadable")]


def test_data_version_depends_on_content_and_not_row_order(home):
    versions = [
        write_papers(home, "2020-01", "t", ids).record.version for ids in ("ab", "ba", "ac")
    ]
    assert versions[0] == versions[1] != versions[2]


def test_rows_that_fail_a_check_are_not_stored(home):
    write_papers(home, "2020-01", "good", ["a"])
    with pytest.raises(CheckFailedError, match="unique_ids"):
        write_papers(home, "2020-01", "bad", ["b", "b"])
    assert query_rows(home, "SELECT title FROM papers") == [("good",)]


def test_reads_are_atomic_with_concurrent_and_killed_writers(home):
    months = ["2020-01", "2020-02"]
    writers = [processes.Process(target=write_repeatedly, args=(home.directory, m)) for m in months]
    for writer in writers:
        writer.start()
    counts_query = (
        "SELECT count(*), count(DISTINCT title), max(title::INT) FROM papers GROUP BY month"
    )
    try:
        while len(rows := query_rows(home, counts_query)) < 2 or min(row[2] for row in rows) < 5:
            assert all(row[:2] == (ROW_COUNT, 1) for row in rows)
            assert all(writer.is_alive() for writer in writers)
        time.sleep(random.Random(0).random() / 10)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    assert [row[:2] for row in query_rows(home, counts_query)] == [(ROW_COUNT, 1)] * 2
    write_papers(home, months[0], "after", ["a"])
    assert query_rows(home, "SELECT count(*) FROM papers") == [(ROW_COUNT + 1,)]


@pytest.mark.parametrize("name", ["with space é", "it's *? x=y", "50%25"])
def test_home_path_may_contain_special_characters(tmp_path, name):
    home = Home.open(tmp_path / name)
    write_papers(home, "2020-01", "t", ["a"])
    assert query_rows(home, "SELECT paper_id FROM papers") == [("a",)]


def test_duplicate_column_names_get_suffixes(home):
    with open_warehouse(home) as warehouse:
        assert list(warehouse.rows("SELECT 1 AS a, 2 AS a")) == [{"a": 1, "a_1": 2}]


def test_missing_upstream_error_names_the_partition(home):
    with pytest.raises(ProofloomError, match="statements needs papers for 2020-01"):
        build_partition(home, STAGE_BY_ASSET["statements"], "2020-01")


def build_statements(home, build):
    build_partition(home, replace(STAGE_BY_ASSET["statements"], build=build), "2020-01")


@pytest.mark.parametrize("view", ["proofs", "history.proofs", "formal_edges", "statements"])
def test_reading_undeclared_table_raises(home, view):
    write_papers(home, "2020-01", "t", ["a"])
    with pytest.raises(duckdb.Error, match=r"Stage statements reads \w+, which is not among"):
        build_statements(home, lambda context: list(context.inputs.rows(f"FROM {view}")))


def test_fetching_undeclared_artefact_raises(home):
    write_papers(home, "2020-01", "t", ["a"])
    with pytest.raises(ValueError, match=r"reads search_index, .* dependencies \['papers'\]"):
        build_statements(home, lambda context: context.fetch_artefacts("search_index"))


def test_column_may_have_the_name_of_an_undeclared_table(home):
    write_papers(home, "2020-01", "t", ["a"])
    rows, query = [], "SELECT paper_id AS proofs FROM papers"
    build_statements(home, lambda context: rows.extend(context.inputs.rows(query)))
    assert rows == [{"proofs": "a"}]


def test_newer_storage_format_raises(home):
    home.storage.write_json("format.json", {"version": 99})
    with pytest.raises(InvalidInputError, match="Upgrade Proofloom"):
        open_warehouse(Home.open())


def test_preview_escapes_markdown():
    table = render_markdown_table(["a"], [["![x](y) <b>|\n*"]])
    assert table.splitlines()[2] == r"| \!\[x\]\(y\) \<b\>\| \* |"
