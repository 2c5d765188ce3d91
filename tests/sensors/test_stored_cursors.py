"""The sensors resume from the cursors and runs that release 0.1.0 stored."""

import json

import dagster as dg
import pytest

from tests.support.projects import run_git


@pytest.fixture
def restored_daemon(sensor_home, daemon, tmp_path):
    state = json.loads((tmp_path / "sensors.json").read_text("utf-8"))
    daemon.cursors = state["cursors"]
    for run in state["runs"]:
        job = dg.job(name=run["job_name"])(lambda: None)
        status = dg.DagsterRunStatus[run["status"]]
        daemon.instance.create_run_for_job(
            job, run_id=run["run_id"], status=status, tags=run["tags"]
        )
    return daemon


def test_stored_cursors_launch_no_runs_and_keep_their_fields(restored_daemon):
    stored = {name: json.loads(cursor) for name, cursor in restored_daemon.cursors.items()}
    assert stored.keys() == {"new_releases", "new_months", "finish_backfills"}
    for name, fields in stored.items():
        assert restored_daemon.evaluate_sensor(name) == []
        assert json.loads(restored_daemon.cursors[name]).keys() >= fields.keys()
    cursor = json.loads(restored_daemon.cursors["new_releases"])
    assert cursor["seen"] == ["v1.9.0", "v1.10.0"]
    assert stored["new_releases"]["goal"].items() <= cursor["goal"].items()


def test_only_the_release_tagged_since_the_stored_cursor_is_launched(restored_daemon, tmp_path):
    # A cursor that failed to load would record this tag as already seen, and launch nothing.
    run_git(tmp_path / "demo.git", "tag", "v1.11.0", "v1.10.0^{commit}")
    requests = restored_daemon.evaluate_sensor("new_releases")
    assert [request.tags["proofloom/release"] for request in requests] == ["v1.11.0"]
