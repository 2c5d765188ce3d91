"""A training run launched from the UI is cancelled, killed, and then resumed."""

import json

import dagster as dg
import psutil
import pytest
from dagster_graphql import DagsterGraphQLClient

from harness.ui import is_alive, start_ui, wait_until
from proofloom.corpora.add import add_lean
from proofloom.resources.instance import PROCESS_TAG, open_instance
from tests.support.cli import run_cli
from tests.support.papers import query_rows
from tests.support.small_inputs import BRIEF_TRAINING, write_inputs

pytestmark = [pytest.mark.operations, pytest.mark.timeout(1800)]

Status = dg.DagsterRunStatus
STEP_COUNT = 40


def test_cancelled_or_killed_training_leaves_no_process_and_resumes(home, tmp_path, monkeypatch):
    overrides = {"max_steps": STEP_COUNT, "max_epochs": 99, "patience": 99, "batch_size": 1}
    monkeypatch.setenv("PROOFLOOM_TRAINING", json.dumps(json.loads(BRIEF_TRAINING) | overrides))
    add_lean(home, "tiny", str(write_inputs(tmp_path, 1)[0]))
    *_, last_line = run_cli("run", "declarations", "repair_examples", "--json").stdout.splitlines()
    tags = {"dagster/partition": json.loads(last_line)["partition"]}
    with open_instance(home) as instance, start_ui() as address:
        client = DagsterGraphQLClient("127.0.0.1", int(address.rpartition(":")[2]))

        def launch_training():
            return client.submit_job_execution(
                "training_run", tags=tags, asset_selection=["checkpoints"]
            )

        def start_training_and_wait():
            run_id = launch_training()
            wait_until(
                lambda: (
                    sum(
                        ": loss" in event_record.message
                        for event_record in instance.all_logs(run_id)
                    )
                    > 2
                )
            )
            run = psutil.Process(int(instance.get_run_by_id(run_id).tags[PROCESS_TAG].split()[1]))
            process_tree = [run, *run.children(recursive=True)]
            assert any("proofloom.ml.train" in process.cmdline() for process in process_tree)
            return run_id, process_tree

        def assert_run_ends(run_id, status, process_tree=()):
            wait_until(lambda: instance.get_run_by_id(run_id).is_finished, timeout=300)
            assert instance.get_run_by_id(run_id).status is status
            wait_until(lambda: not any(map(is_alive, process_tree)), timeout=30)

        cancelled_id, process_tree = start_training_and_wait()
        client.terminate_run(cancelled_id)
        assert_run_ends(cancelled_id, Status.CANCELED, process_tree)
        killed_id, process_tree = start_training_and_wait()
        process_tree[0].kill()
        assert_run_ends(killed_id, Status.FAILURE, process_tree)
        assert_run_ends(launch_training(), Status.SUCCESS)
        event = instance.get_latest_materialization_event(dg.AssetKey("checkpoints"))
    assert event.asset_materialization.metadata["resumed_from_step"].value >= 4
    assert query_rows(home, "SELECT steps FROM checkpoints") == [(STEP_COUNT,)]
