"""Tests that neither Materialize all nor `update_all` starts a download or a training unasked."""

import time

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection
from proofloom.pipeline.stages import ASSETS, STAGES
from proofloom.pipeline.update import select_update
from proofloom.warehouse.materialization_records import MaterializationRecord, write_record
from tests.support.arxiv_server import build_arxiv_record, start_arxiv_server
from tests.support.papers import create_eprint, query_rows, write_paper

BACKFILL_TAGS = {"dagster/backfill": "everything"}


@pytest.fixture
def arxiv(home, monkeypatch, tmp_path):
    """Yield a local arXiv with one paper in 2024-01. Downloads are on, and that month is added."""
    add_papers(home, [write_paper(tmp_path / "mine")], "2024-01")
    with start_arxiv_server(monkeypatch) as server:
        server.records = [build_arxiv_record("2401.00001", update_date="2024-01-01")]
        server.eprints = {"2401.00001": create_eprint()}
        monkeypatch.setenv("PROOFLOOM_PAPERS__DOWNLOAD", "eprints")
        yield server


@pytest.fixture
def training_key(home, daemon):
    add_lean(home, "core", "core", prefixes=["Init.Data.Nat.Gcd"])
    daemon.evaluate_sensor("registered_inputs")
    return Plan(home, Selection(stages=())).training_run.key


def launch_materialize_all(daemon):
    """Store the backfill that the button on the global asset graph creates."""
    daemon.evaluate_sensor("finish_backfills")
    backfill = PartitionBackfill.from_asset_partitions(
        backfill_id="everything",
        asset_graph=daemon.definitions.resolve_asset_graph(),
        partition_names=None,
        asset_selection=list(map(dg.AssetKey, ASSETS)),
        backfill_timestamp=time.time(),
        tags={},
        dynamic_partitions_store=daemon.instance,
        all_partitions=True,
        title=None,
        description=None,
        run_config=None,
    )
    daemon.instance.add_backfill(backfill)
    return backfill


def materialize_partition(daemon, job_name, asset, partition, tags):
    selection = [dg.AssetKey(asset)]
    return daemon.execute_request(
        dg.RunRequest(
            job_name=job_name, asset_selection=selection, partition_key=partition, tags=tags
        )
    )


def get_failure_message(result):
    [event] = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def store_stale_checkpoint(home, key):
    write_record(home.storage, "checkpoints", key, MaterializationRecord("old", "v", 0, None, {}))


def test_materialize_all_is_replaced_by_update_without_download(home, daemon, arxiv):
    launch_materialize_all(daemon)
    early_run = materialize_partition(daemon, "arxiv_month", "papers", "2005-03", BACKFILL_TAGS)
    assert "2005-03 was not downloaded" in get_failure_message(early_run)
    [request] = daemon.evaluate_sensor("finish_backfills")
    assert daemon.instance.get_backfill("everything").status is BulkActionStatus.CANCELING
    assert request.job_name == "update_all"
    assert daemon.execute_request(request).success
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert arxiv.requests == []

    assert daemon.execute_job("update_all", assets=["papers"], download=True).success
    assert len(query_rows(home, "FROM papers")) == 2
    assert select_update(Home.open(), STAGES, download=False, train=False).omissions == []


def test_months_of_completed_materialize_all_are_not_retried(daemon, arxiv):
    backfill = launch_materialize_all(daemon)
    tags = BACKFILL_TAGS | {"dagster/partition": "2005-03"}
    daemon.create_run_record(dg.RunRequest(job_name="arxiv_month", tags=tags), "FAILURE")
    daemon.instance.update_backfill(backfill.with_status(BulkActionStatus.COMPLETED_FAILED))
    assert daemon.evaluate_sensor("finish_backfills") == []


def test_run_of_materialize_all_never_trains(home, daemon, training_key):
    launch_materialize_all(daemon)
    arguments = daemon, "training_run", "checkpoints", training_key, BACKFILL_TAGS
    assert "was not trained" in get_failure_message(materialize_partition(*arguments))
    store_stale_checkpoint(home, training_key)
    result = materialize_partition(*arguments)
    [materialization] = result.asset_materializations_for_node("checkpoints")
    assert materialization.metadata["reused"].value
    assert materialization.metadata["settings"].value == "profile=cpu, seed=0"
    run = daemon.instance.get_run_by_id(result.run_id)
    assert run.tags["proofloom/corpora"].startswith("core.")


def test_update_trains_a_new_run_only_on_request(home, training_key):
    def get_stage_names(train):
        update = select_update(home, STAGES, download=False, train=train)
        return {stage.name for stage in update.selection.stages}

    assert "repair_examples" in get_stage_names(train=False)
    assert get_stage_names(train=False).isdisjoint({"checkpoints", "evaluations", "promotions"})
    assert "checkpoints" in get_stage_names(train=True)
    store_stale_checkpoint(home, training_key)
    assert "checkpoints" in get_stage_names(train=False)
