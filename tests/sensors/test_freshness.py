"""Tests that the UI's events show what `proofloom status` counts, and of `update_all`."""

import dagster as dg
import pytest
from dagster._core.asset_graph_view.asset_graph_view import AssetGraphView
from dagster._core.definitions.data_version import CachingStaleStatusResolver, StaleStatus

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.stages import ASSETS, STAGE_BY_ASSET
from proofloom.pipeline.status import get_status
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from tests.search.library import add_library
from tests.support.papers import TWO_RESULTS, materialize_assets, query_rows, write_paper
from tests.support.projects import commit_files, write_files, write_project

COUNT_NAMES = ("fresh", "stale", "missing", "damaged")
FILES = {
    "Lib/A.lean": "theorem a : 1 = 1 := rfl\n",
    "Lib/B.lean": "import Lib.A\ntheorem b : 1 = 1 := a\n",
    "Lib/C.lean": "theorem c : 2 = 2 := rfl\n",
}


def read_ui_counts(daemon):
    """Evaluate `registered_inputs`, and return the checks' counts, which must equal `status`."""
    daemon.cursors.clear()
    daemon.evaluate_sensor("registered_inputs")
    counts = {}
    for name in ASSETS:
        key = dg.AssetCheckKey(dg.AssetKey(name), "up_to_date")
        evaluation = daemon.instance.get_latest_asset_check_evaluation_record(key).evaluation
        counts[name] = {state: evaluation.metadata[state].value for state in COUNT_NAMES}
        assert evaluation.passed == (sum(counts[name].values()) == counts[name]["fresh"])
    assert counts == {
        row["asset"]: {s: row[s] for s in COUNT_NAMES} for row in get_status(Home.open())
    }
    return counts


def read_stale_assets(daemon):
    return {name for name, counts in read_ui_counts(daemon).items() if counts["stale"]}


def get_latest_metadata(daemon, asset):
    event = daemon.instance.get_latest_materialization_event(dg.AssetKey(asset))
    return event.asset_materialization.metadata


def test_replaced_paper_is_stale_in_ui_until_update_all(home, daemon, tmp_path):
    add_library(home)
    add_papers(home, [write_paper(tmp_path / "paper")], "2020-01")
    materialize_assets(Home.open(), "search")
    assert read_stale_assets(daemon) == set()
    # Dagster lists what was built without it, and the dump is not missing for `proofs`.
    [shard] = daemon.instance.get_dynamic_partitions("shard")
    for asset, expected in {"statements": "2020-01", "proofs": shard}.items():
        assert daemon.instance.get_materialized_partitions(dg.AssetKey(asset)) == {expected}
    assert "does not apply" in get_latest_metadata(daemon, "proofs")["skipped"].value
    assert "dagster/row_count" not in get_latest_metadata(daemon, "search_index")

    write_paper(tmp_path / "paper", TWO_RESULTS.replace("bounded", "finite"))
    add_papers(home, [tmp_path / "paper"], "2020-01")
    assert {"papers", "statements", "search_index"} <= read_stale_assets(daemon)
    observations = daemon.instance.fetch_observations(dg.AssetKey("paper_sources"), limit=9)
    assert [record.partition_key for record in observations.records] == ["2020-01"] * 2

    assert daemon.execute_job("update_all").success
    counts = read_ui_counts(daemon)
    assert not any(count["stale"] or count["missing"] for count in counts.values())
    assert "dagster/row_count" not in get_latest_metadata(daemon, "search_index")
    assert get_latest_metadata(daemon, "cross_paper_edges")["dagster/row_count"].value == 0
    view = AssetGraphView.for_test(daemon.definitions, daemon.instance)
    resolver = CachingStaleStatusResolver(daemon.instance, view.asset_graph, view)
    global_assets = [name for name in ASSETS if STAGE_BY_ASSET[name].scope is Scope.GLOBAL]
    assert {resolver.get_status(dg.AssetKey(name)) for name in global_assets} == {StaleStatus.FRESH}

    event_id = daemon.instance.event_log_storage.get_maximum_record_id()
    read_ui_counts(daemon)
    assert daemon.instance.event_log_storage.get_maximum_record_id() == event_id


@pytest.mark.operations
def test_edited_module_is_stale_with_its_importers_until_registered(
    home, daemon, tmp_path, monkeypatch
):
    monkeypatch.setenv("PROOFLOOM_CORPORA__MODULES_PER_SHARD", "1")
    project = write_project(tmp_path / "project", FILES)
    commit = commit_files(project, {})
    add_lean(Home.open(), "lib", str(project), ["Lib"])
    materialize_assets(Home.open(), "proofs")
    assert read_ui_counts(daemon)["proofs"]["fresh"] == 3
    write_files(project, {"Lib/A.lean": "theorem a : 1 = 1 := Eq.refl 1\n"})
    assert read_ui_counts(daemon)["proofs"] == dict(zip(COUNT_NAMES, (1, 2, 0, 0), strict=True))

    [request] = daemon.evaluate_sensor("keep_up_to_date")
    assert daemon.execute_request(request).success
    assert read_ui_counts(daemon)["proofs"] == dict(zip(COUNT_NAMES, (1, 0, 2, 0), strict=True))
    assert "corpus_shard" in {r.job_name for r in daemon.evaluate_sensor("keep_up_to_date")}

    add_lean(home, "pinned", str(project), ["Lib.C"], revision=commit)
    daemon.evaluate_sensor("registered_inputs")
    [record] = daemon.instance.fetch_observations(dg.AssetKey("lean_sources"), limit=1).records
    assert record.partition_key.startswith("pinned.")
    assert record.asset_observation.metadata["commit"].value == commit


def test_keep_up_to_date_requests_batches_that_do_not_plan_again(home, daemon, tmp_path):
    add_papers(home, [write_paper(tmp_path / "paper")], "2020-01")
    request, global_request = daemon.evaluate_sensor("keep_up_to_date")
    assert global_request.asset_selection == [dg.AssetKey("premise_retriever")]
    assert (request.job_name, request.partition_key) == ("arxiv_month", "2020-01")
    assert dg.AssetKey("month_index") in request.asset_selection
    result = daemon.execute_request(request)
    check_names = {check.check_name for check in result.get_asset_check_evaluations()}
    assert result.success
    assert "unique_ids" in check_names
    assert "up_to_date" not in check_names


@pytest.mark.parametrize("partition", ["2005-03", "2020-01"])
def test_materializing_an_asset_evaluates_its_check(home, daemon, tmp_path, partition):
    add_papers(home, [write_paper(tmp_path / "paper")], "2020-01")
    job = daemon.definitions.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(
        instance=daemon.instance, partition_key=partition, asset_selection=[dg.AssetKey("papers")]
    )
    checks = {check.check_name: check.passed for check in result.get_asset_check_evaluations()}
    assert checks == {"unique_ids": True, "up_to_date": partition == "2020-01"}
    # A month without papers stores nothing.
    assert Catalog(home).get_built_partitions("papers") == {partition} & {"2020-01"}
    assert len(query_rows(home, "FROM papers")) == (partition == "2020-01")
