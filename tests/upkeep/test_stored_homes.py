"""Homes that earlier releases wrote open with all their rows, checkpoints and cached results."""

import json
from collections import Counter
from pathlib import Path

import pytest

from proofloom.corpora.add import add_lean
from proofloom.home import FORMAT_VERSION, Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.status import get_status
from proofloom.search.engine import Engine
from tests.support.cli import run_cli
from tests.support.papers import materialize_assets, query_rows
from tests.support.small_inputs import write_inputs
from tests.support.stored_homes import unpack_stored_home


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored_home(request, tmp_path):
    return unpack_stored_home(f"format-{request.param}", tmp_path)


def count_rows_by_value(rows, columns):
    return Counter(json.dumps([row[name] for name in columns], default=str) for row in rows)


def test_views_return_the_rows_recorded_by_the_release(stored_home, tmp_path):
    expected_rows = json.loads((tmp_path / "rows.json").read_text("utf-8"))
    with open_warehouse(stored_home) as warehouse:
        for view, rows in expected_rows.items():
            columns = list(rows[0]) if rows else []
            if view.endswith("checkpoints"):
                columns.remove("path")
            actual_rows = warehouse.rows(f"SELECT * FROM {view}")
            assert count_rows_by_value(actual_rows, columns) == count_rows_by_value(
                rows, columns
            ), view
    assert {row["asset"]: row["rows"] for row in get_status(stored_home)}["diagnostics"] == 30


def test_checkpoint_path_is_under_the_moved_home(stored_home):
    [(path,)] = query_rows(stored_home, "SELECT path FROM checkpoints")
    assert Path(path).is_relative_to(stored_home.directory)
    assert (Path(path) / "adapter_model.safetensors").exists()


def test_new_revision_is_built_and_earlier_rows_remain(stored_home, tmp_path):
    project, papers = write_inputs(tmp_path, 3)
    add_lean(stored_home, "tiny", str(project))
    for month, paper in papers.items():
        list(add_papers(stored_home, [paper], month))
    materialize_assets(stored_home, "search", "bridge_edges", "informal_edges", "real_breakages")

    names = query_rows(
        stored_home, "SELECT name FROM history.declarations WHERE name LIKE 'double_eq%'"
    )
    assert sorted(names) == [(f"double_eq_{version}",) for version in (1, 2, 3)]
    assert query_rows(stored_home, "SELECT count(*) FROM real_breakages") == [(4,)]
    results = Engine(stored_home).search("doubling is multiplication by two")
    assert "double_eq_3" in [result.name for result in results[:3]]


def test_rebuild_repeats_no_llm_call_or_embedding(sensor_home, scripted_llm, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__MIN_JUDGED_CONFIDENCE", "0")
    home = Home.open()
    scripted_llm.reply = lambda prompt: ""
    cached_embeddings = set(home.storage.list_entries("embeddings"))
    assert cached_embeddings
    selection = Selection(stages_named(["bridge_edges", "edge_quality"]))
    assert materialise(home, selection) == []

    cache_hits = Counter()
    for stage, partition in Plan(home, selection).states:
        if {"llm", "embedder"}.intersection(stage.resources):
            metadata = build_partition(home, stage, partition)[stage.name].metadata
            cache_hits[stage.name] += metadata.get("llm_cached", 0)
    assert scripted_llm.prompts == []
    assert set(home.storage.list_entries("embeddings")) == cached_embeddings
    assert cache_hits.total() > 0

    # New mutants need new replies. The server's are invalid, so each row below is from the cache.
    query = "SELECT mutant_id, explanation FROM annotations"
    stored_annotations = dict(query_rows(home, query))
    assert materialise(home, Selection(stages_named(["repair_examples"]))) == []
    retained = stored_annotations.keys() & dict(
        query_rows(home, "SELECT mutant_id, 1 FROM mutants")
    )
    assert retained
    assert dict(query_rows(home, query)) == {key: stored_annotations[key] for key in retained}
    assert query_rows(home, "FROM mutants WHERE starts_with(method, 'llm:')")
    assert query_rows(home, "SELECT count(*) FROM checkpoints") == [(1,)]


def test_newer_storage_format_exits_2(home):
    home.storage.write_json("format.json", {"version": FORMAT_VERSION + 1})
    result = run_cli("sql", "SELECT 1", expected_exit_code=2)
    assert f"has format {FORMAT_VERSION + 1}" in result.stderr
    assert "Upgrade Proofloom" in result.stderr
