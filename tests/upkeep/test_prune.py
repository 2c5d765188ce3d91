import os
import time

import pytest

from proofloom.corpora.add import add_lean
from proofloom.papers.add import add_papers
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.upkeep.prune import prune_storage
from proofloom.search.engine import Engine
from proofloom.warehouse.catalog import fetch_current_artefacts
from tests.support.cli import run_cli_json
from tests.support.papers import materialize_assets, query_rows, write_paper
from tests.support.projects import write_project


def rebuild_with_paper(home, directory, word, asset="search"):
    paper = write_paper(
        directory / "paper", rf"\begin{{lemma}} Every {word} is flat. \end{{lemma}}"
    )
    list(add_papers(home, [paper], "2020-01"))
    materialize_assets(home, asset)


def backdate_files(home, hours, prefix=""):
    timestamp = time.time() - hours * 3600
    for entry in home.storage.list_entries(prefix):
        os.utime(home.storage.fetch(entry.key), (timestamp, timestamp))


def count_pruned_files(home, hours, *caches, **options):
    return {part.what: part.files for part in prune_storage(home, hours, caches, **options)}


def list_index_directories(home):
    return {name.split("/")[1] for name in home.storage.list_relative_keys("artefacts/month_index")}


def test_superseded_files_are_deleted_only_after_retention_period(home, tmp_path):
    rebuild_with_paper(home, tmp_path, "field", "statements")
    backdate_files(home, 1000)
    with open_warehouse(home) as reader:
        before = list(reader.rows("SELECT body FROM statements"))
        # Enough commits to create a Delta log checkpoint.
        for word in [*"abcdefghijk", "torus"]:
            rebuild_with_paper(home, tmp_path, word, "statements")
        assert count_pruned_files(home, 168) == {"table versions": 0, "indexes": 0}
        assert list(reader.rows("SELECT body FROM statements")) == before

    dry_run_results = run_cli_json("prune", "--hours", 0, "--dry-run")
    assert dry_run_results[0]["files"] > 0
    assert [part._asdict() for part in prune_storage(home, 0)] == dry_run_results
    assert count_pruned_files(home, 0)["table versions"] == 0
    assert query_rows(home, "SELECT body FROM statements") == [("Every torus is flat.",)]


@pytest.mark.parametrize(("hours_old", "expected_count"), [(1, 0), (25, 1)])
def test_uncommitted_file_is_deleted_only_after_24_hours(home, tmp_path, hours_old, expected_count):
    rebuild_with_paper(home, tmp_path, "field", "statements")
    home.storage.write("tables/statements/asset=statements/partition=2020-01/part.parquet", b"x")
    backdate_files(home, hours_old)
    assert count_pruned_files(home, 0)["table versions"] == expected_count
    assert query_rows(home, "SELECT count(*) FROM statements") == [(1,)]


def test_current_referenced_or_recently_superseded_index_is_retained(home, tmp_path):
    rebuild_with_paper(home, tmp_path, "field")
    backdate_files(home, 1000)
    rebuild_with_paper(home, tmp_path, "torus", "month_index")
    assert count_pruned_files(home, 0)["indexes"] == 0
    assert "field" in Engine(home).search("flat")[0].text

    materialize_assets(home, "search")
    assert count_pruned_files(home, 168)["indexes"] == 0
    assert len(list_index_directories(home)) == 2
    assert count_pruned_files(home, 0)["indexes"] > 0
    assert list_index_directories(home) == {
        fetch_current_artefacts(home, "month_index")["2020-01"].name
    }
    assert "torus" in Engine(home).search("flat")[0].text


def test_only_unused_entries_of_selected_caches_are_pruned(home, tmp_path):
    for name in ("one", "two"):
        text = f"theorem {name} : 1 = 1 := by rfl\n"
        add_lean(home, "tiny", str(write_project(tmp_path / "tiny", {"Tiny.lean": text})))
        materialize_assets(home, "formal_embeddings")
    active_keys = home.storage.list_relative_keys("embeddings")
    for key in ("embeddings/other/a.npy", "embeddings/other/a.keys.npy", "cache/llm/ab/abc"):
        home.storage.write(key, b"x")
    backdate_files(home, 1000)
    home.storage.write("cache/llm/cd/cde", b"x")

    assert count_pruned_files(home, 168) == {"table versions": 0, "indexes": 0}
    pruned = count_pruned_files(home, 168, "graphs", "embeddings", "llm")
    assert (pruned["graphs"], pruned["embeddings"], pruned["llm"]) == (1, 2, 1)
    assert home.storage.list_relative_keys("embeddings") == active_keys
    assert len(home.storage.list_relative_keys("graph/modules")) == 1
    assert home.storage.list_relative_keys("cache/llm") == ["cd/cde"]
