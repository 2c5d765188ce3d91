"""Tests that, without a GPU, no sensor builds the inputs of a GPU training run."""

import pytest
import torch

from proofloom.assets.synchronization import sync_instance
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.sensors import run_requests as requests
from proofloom.sensors.build_target import BuildTarget
from proofloom.warehouse.training_runs import list_requested_runs


@pytest.fixture(autouse=True)
def corpus_without_gpu(home, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    add_lean(home, "core", "core", prefixes=["Init.Data.Nat.Gcd"])


def request_training(daemon, **config):
    assert daemon.execute_job("new_training_run", **config).success


def get_asset_names(run_requests):
    return {key.path[-1] for request in run_requests for key in request.asset_selection}


def test_requested_gpu_run_is_kept_and_does_not_block_a_cpu_run(daemon, home):
    request_training(daemon, recipe="gpu-fast")
    assert daemon.evaluate_sensor("requested_training") == []
    assert "asks for a GPU" in daemon.skip_message
    request_training(daemon, max_steps=1)
    assert "proofs" in get_asset_names(daemon.evaluate_sensor("requested_training"))
    assert len(list_requested_runs(home.storage)) == 2


def test_request_is_kept_while_active_deleted_once_cancelled_and_can_be_repeated(daemon, home):
    request_training(daemon, max_steps=1)
    runs = [
        daemon.create_run_record(request, "STARTED", **{"dagster/partition": request.partition_key})
        for request in daemon.evaluate_sensor("requested_training")
    ]
    assert daemon.evaluate_sensor("requested_training") == []
    assert "in progress" in daemon.skip_message
    for run in runs:
        daemon.instance.report_run_canceled(run)
    assert daemon.evaluate_sensor("requested_training") == []
    assert list_requested_runs(home.storage) == []

    request_training(daemon, max_steps=1)
    assert "proofs" in get_asset_names(daemon.evaluate_sensor("requested_training"))
    assert len(list_requested_runs(home.storage)) == 1


def test_launchpad_lists_every_setting_and_names_an_invalid_one(daemon):
    job = daemon.definitions.resolve_job_def("new_training_run")
    assert "max_steps" in job.run_config["ops"]["request_training"]["config"]
    [event] = daemon.execute_job("new_training_run", max_steps=0).get_step_failure_events()
    assert event.step_failure_data.user_failure_data.description == (
        "Invalid value 0 for training.max_steps. Input should be greater than 0."
    )


def test_requested_gpu_run_proceeds_when_runs_execute_on_other_machines(daemon, monkeypatch):
    monkeypatch.setattr(requests, "LOCAL_LAUNCHERS", ())
    request_training(daemon, recipe="gpu")
    assert "proofs" in get_asset_names(daemon.evaluate_sensor("requested_training"))


def test_keep_up_to_date_builds_the_graph_and_no_repair_data(daemon, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_TRAINING__RECIPE", "gpu")
    asset_names = get_asset_names(daemon.evaluate_sensor("keep_up_to_date"))
    assert "declarations" in asset_names
    assert "proofs" not in asset_names


def test_build_target_reports_missing_gpu_and_resumes_with_cpu_recipe(daemon, home, monkeypatch):
    target = BuildTarget(assets=["checkpoints"])
    monkeypatch.setenv("PROOFLOOM_TRAINING__RECIPE", "gpu")
    sync_instance(home, daemon.instance)
    for _ in range(3):
        for request in target.request_next_runs(daemon.instance, Home.open()):
            assert daemon.execute_request(request).success
    assert not target.is_in_progress
    assert "asks for a GPU" in str(target)
    monkeypatch.setenv("PROOFLOOM_TRAINING__RECIPE", "cpu")
    target.rests_until = 0
    assert "proofs" in get_asset_names(target.request_next_runs(daemon.instance, Home.open()))
    assert str(target) == "Runs are in progress."
