"""Damage to stored tables and artefacts, as an incomplete restore leaves it."""

import json
import os
import shutil
from collections import Counter
from dataclasses import replace

import duckdb
import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.core.errors import DamagedDataError
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline import executor
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise, upgrade_old_records
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.search.engine import Engine
from proofloom.warehouse.tables import TABLES
from tests.support.cli import run_cli, run_cli_json
from tests.support.papers import materialize_assets, query_rows, write_paper
from tests.support.small_inputs import BRIEF_TRAINING, write_inputs

STORED_TABLES = [name for name, table in TABLES.items() if not table.query]


def get_table_directory(home, table):
    return home.storage.fetch(f"tables/{table}")


def list_log_entries(directory):
    return sorted((directory / "_delta_log").glob("*.json"))


def delete_last_log_entry(directory):
    list_log_entries(directory)[-1].unlink()


def delete_parquet_files(directory):
    for file in directory.glob("asset=*/*/*.parquet"):
        file.unlink()


def truncate_parquet_files(directory):
    for file in directory.glob("asset=*/*/*.parquet"):
        os.truncate(file, 100)


FAULTS = {
    "missing table": shutil.rmtree,
    "missing last log entry": delete_last_log_entry,
    "missing first log entry": lambda directory: list_log_entries(directory)[0].unlink(),
    "missing log": lambda directory: shutil.rmtree(directory / "_delta_log"),
    "truncated log entry": lambda directory: os.truncate(list_log_entries(directory)[-1], 50),
    "missing Parquet files": delete_parquet_files,
    "truncated Parquet files": truncate_parquet_files,
}


def mark_as_operations(values, default_count):
    """Return `values` as parameters, of which only the first `default_count` run by default."""
    rest = (pytest.param(value, marks=pytest.mark.operations) for value in values[default_count:])
    return [*values[:default_count], *rest]


def read_views(home, views=tuple(TABLES)):
    """Return the rows of each view, or None for one that reports damage."""
    rows_by_view = {}
    with open_warehouse(home) as warehouse:
        for view in views:
            try:
                rows = warehouse.execute(f"FROM {view}").fetchall()
                rows_by_view[view] = Counter(json.dumps(row, default=str) for row in rows)
            except DamagedDataError:
                rows_by_view[view] = None
    return rows_by_view


def list_damage(home):
    return sorted(damage[:2] for damage in Plan(home, Selection()).damage)


def assert_detected_and_restored(home, expected, *assets):
    actual = read_views(home, expected)
    assert all(actual[view] in (None, rows) for view, rows in expected.items())
    assert bool(list_damage(home)) == (None in actual.values())
    assert materialise(home, Selection(stages_named(assets))) == []
    assert read_views(home, expected) == expected
    assert list_damage(home) == []
    return None in actual.values()


def add_lemma_paper(home, directory, word, month="2020-01"):
    body = rf"\begin{{lemma}} Every {word} is flat. \end{{lemma}}"
    add_papers(home, [write_paper(directory / f"paper-{month}", body)], month)


@pytest.fixture
def built_home(home, tmp_path):
    """Two months, each with one statement. The second has a reject."""
    add_lemma_paper(home, tmp_path, "field")
    add_lemma_paper(home, tmp_path, "torus", "2020-02")
    (tmp_path / "scan.pdf").write_bytes(b"%PDF-1.4")
    add_papers(home, [tmp_path / "scan.pdf"], "2020-02")
    materialize_assets(home, "statements")
    return home


@pytest.mark.parametrize("fault", mark_as_operations(list(FAULTS), 3))
def test_damaged_table_fails_queries_and_run_restores_it(built_home, fault):
    expected = read_views(built_home, ["papers", "statements", "rejects"])
    for table in ("papers", "rejects"):
        FAULTS[fault](get_table_directory(built_home, table))
        assert assert_detected_and_restored(built_home, expected, "statements")


def test_truncated_record_fails_queries_and_run_restores_it(built_home):
    expected = read_views(built_home, ["papers", "statements", "rejects"])
    built_home.storage.write("receipts/papers/2020-02", b"")
    assert assert_detected_and_restored(built_home, expected, "statements")

    built_home.storage.write("corpora/lib", b'[{"corpus": ')
    assert "corpora/lib is not valid JSON" in run_cli("status", expected_exit_code=1).stderr


def test_commands_report_damaged_partitions(built_home):
    shutil.rmtree(get_table_directory(built_home, "statements"))
    message = "statements [2020-01, 2020-02]: in tables/statements, the table or"
    runner = CliRunner()
    for arguments, exit_code in ((["sql", "FROM statements"], 1), (["status"], 0)):
        result = runner.invoke(main, arguments)
        assert result.exit_code == exit_code and message in result.output
    rows = map(json.loads, runner.invoke(main, ["status", "--json"]).stdout.splitlines())
    [row] = [row for row in rows if row["asset"] == "statements"]
    assert (row["fresh"], row["damaged"]) == (0, 2)
    assert row["damaged_partitions"] == ["2020-01", "2020-02"]


@pytest.mark.operations
def test_doctor_reports_damaged_partitions_and_run_rebuilds_them(built_home):
    shutil.rmtree(get_table_directory(built_home, "statements"))
    assert (
        "statements [2020-01, 2020-02]"
        in run_cli_json("doctor", expected_exit_code=1)[0]["problems"]["data"]
    )
    assert "Done." in run_cli("run", "statements").stderr
    assert query_rows(built_home, "SELECT count(*) FROM statements") == [(2,)]


def test_queries_that_read_no_damaged_table_succeed(built_home):
    shutil.rmtree(get_table_directory(built_home, "statements"))
    assert len(query_rows(built_home, "SHOW TABLES")) == len(TABLES)
    assert query_rows(built_home, "SELECT count(*) FROM papers") == [(2,)]
    with pytest.raises(duckdb.Error, match="damaged"):
        query_rows(built_home, "FROM query_table('state' || 'ments')")


def test_stage_does_not_read_damaged_upstream(built_home):
    delete_last_log_entry(get_table_directory(built_home, "papers"))
    with pytest.raises(DamagedDataError, match=r"papers \[2020-02\]"):
        executor.build_partition(built_home, *stages_named(["statements"]), "2020-02")


def test_older_table_with_equal_row_count_is_detected(built_home, tmp_path):
    directory = get_table_directory(built_home, "statements")
    shutil.copytree(directory, tmp_path / "backup")
    add_lemma_paper(built_home, tmp_path, "sheaf")
    materialize_assets(built_home, "statements")
    expected = read_views(built_home, ["statements"])
    shutil.rmtree(directory)
    shutil.copytree(tmp_path / "backup", directory)
    assert list_damage(built_home) == [("statements", "2020-01")]
    assert assert_detected_and_restored(built_home, expected, "statements")


def test_damage_is_detected_after_another_commit_reuses_the_log_version(built_home, tmp_path):
    delete_last_log_entry(get_table_directory(built_home, "papers"))
    add_lemma_paper(built_home, tmp_path, "sheaf")
    materialize_assets(built_home, "papers", months=["2020-01"])
    assert list_damage(built_home) == [("papers", "2020-02")]


@pytest.mark.operations
def test_missing_log_entry_of_a_checkpoint_is_recovered(home, tmp_path):
    for index in range(9):
        add_lemma_paper(home, tmp_path, "field", f"2020-0{index + 1}")
    materialize_assets(home, "papers")
    expected, directory = read_views(home, ["papers"]), get_table_directory(home, "papers")
    assert (directory / "_delta_log" / f"{9:020}.checkpoint.parquet").exists()
    delete_last_log_entry(directory)
    assert assert_detected_and_restored(home, expected, "papers")
    assert home.storage.list_relative_keys("corrupt_logs/papers")


def test_interrupted_commit_is_stale_and_not_damaged(built_home, tmp_path, monkeypatch):
    write_record = executor.write_record

    def fail_final_write(storage, asset, partition, record):
        if record.inputs:
            raise KeyboardInterrupt
        write_record(storage, asset, partition, record)

    monkeypatch.setattr(executor, "write_record", fail_final_write)
    add_papers(built_home, [write_paper(tmp_path / "second")], "2020-01")
    with pytest.raises(KeyboardInterrupt):
        materialize_assets(built_home, "papers")
    assert query_rows(built_home, "SELECT count(*) FROM papers") == [(3,)]
    assert list_damage(built_home) == []
    shutil.rmtree(get_table_directory(built_home, "papers"))
    assert list_damage(built_home) == [("papers", "2020-01"), ("papers", "2020-02")]


def test_prune_keeps_files_that_a_damaged_log_does_not_list(built_home):
    directory = get_table_directory(built_home, "papers")
    delete_last_log_entry(directory)
    files = set(directory.rglob("*.parquet"))
    for file in files:
        os.utime(file, (0, 0))
    list(prune_storage(built_home, 0))
    assert set(directory.rglob("*.parquet")) == files


@pytest.mark.parametrize(
    "pattern", mark_as_operations(["month_index/2020-01", "month_index/*/*/*", "search_index"], 1)
)
def test_missing_artefact_is_reported_and_rebuilt(built_home, monkeypatch, pattern):
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    home = Home.open()
    materialize_assets(home, "search")
    expected = Engine(home).search("every field is flat")
    path = min(home.storage.fetch("artefacts").glob(pattern))
    home.storage.delete(home.storage.get_key(path))
    if pattern == "search_index":
        with pytest.raises(DamagedDataError, match="a file is missing"):
            Engine(home)
    else:
        # A search reads the tier, and not the months that it was merged from.
        assert Engine(home).search("every field is flat") == expected
    assert [asset for asset, _ in list_damage(home)] == [pattern.partition("/")[0]]
    materialize_assets(home, "search")
    assert Engine(home).search("every field is flat") == expected


@pytest.mark.operations
def test_damage_in_a_bucket_is_detected_and_restored(s3_home, tmp_path):
    add_lemma_paper(s3_home, tmp_path, "field")
    materialize_assets(s3_home, "papers")
    expected = read_views(s3_home, ["papers"])
    for key in (f"_delta_log/{0:020}.json", "asset=papers"):
        s3_home.storage.delete(f"tables/papers/{key}")
        assert assert_detected_and_restored(s3_home, expected, "papers")


def test_format_1_records_are_upgraded_without_changing_rows(format_1_home):
    expected = read_views(format_1_home)
    before = Plan(format_1_home, Selection())
    assert upgrade_old_records(before)
    after = Plan(format_1_home, Selection())
    assert (after.damage, after.states) == ([], before.states)
    assert not upgrade_old_records(after)
    assert read_views(format_1_home) == expected


def test_format_1_earlier_revision_is_recovered_from_parquet_files(format_1_home):
    expected = read_views(format_1_home, ["history.declarations", "declarations"])
    shutil.rmtree(get_table_directory(format_1_home, "declarations") / "_delta_log")
    assert list_damage(format_1_home)
    # The stored graph is stale, and its project is gone, so only the recovery can run.
    materialise(format_1_home, Selection(stages_named(["declarations"])), lambda home, batch: None)
    assert read_views(format_1_home, expected) == expected
    assert list_damage(format_1_home) == []


def test_format_1_older_rows_of_equal_count_are_found_by_content_hash(format_1_home):
    expected = read_views(format_1_home, ["papers"])
    record = format_1_home.storage.read("receipts/papers/2020-02")
    stage = replace(
        *stages_named(["papers"]),
        build=lambda context: context.outputs["papers"].add_row({"paper_id": "x"}),
    )
    executor.build_partition(format_1_home, stage, "2020-02")
    format_1_home.storage.write("receipts/papers/2020-02", record)
    materialize_assets(format_1_home, "papers")
    assert read_views(format_1_home, ["papers"]) == expected


@pytest.mark.operations
@pytest.mark.timeout(2400)
def test_every_table_is_restored_after_every_fault(home, tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_TRAINING", BRIEF_TRAINING)
    home = Home.open()
    for version in (1, 2):
        project, papers = write_inputs(tmp_path, version)
        add_lean(home, "tiny", str(project))
        for month, paper in papers.items():
            add_papers(home, [paper], month)
        materialize_assets(home, "all" if version == 2 else "declarations")
    expected = read_views(home, [*TABLES, *(f"history.{name}" for name in TABLES)])
    shutil.copytree(home.directory, tmp_path / "backup")
    detected_tables = set()
    for table in (name for name in STORED_TABLES if get_table_directory(home, name).exists()):
        for fault in ("missing table", "missing last log entry", "missing Parquet files"):
            FAULTS[fault](get_table_directory(home, table))
            if assert_detected_and_restored(home, expected, "all"):
                detected_tables.add(table)
            shutil.rmtree(home.directory)
            shutil.copytree(tmp_path / "backup", home.directory)
    assert detected_tables >= {table for table in STORED_TABLES if expected[table]}
