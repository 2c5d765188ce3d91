"""Tests that sensors follow inputs that return to an earlier state."""

import json

import dagster as dg

from proofloom.assets.synchronization import sync_instance
from proofloom.corpora.add import add_lean
from proofloom.papers.add import add_papers
from proofloom.repair.example_import import add_examples
from proofloom.sensors.build_target import BuildTarget
from proofloom.warehouse.tables.repair import REQUIRED
from tests.support.papers import TWO_RESULTS, query_rows, write_paper
from tests.support.projects import write_files, write_project


def build_asset(daemon, home, asset):
    target = BuildTarget(assets=[asset], months=None)
    while requests := target.request_next_runs(daemon.instance, home):
        sync_instance(home, daemon.instance)
        assert all(daemon.execute_request(request).success for request in requests)
    assert target.reached, str(target)


def test_reverted_paper_is_built_without_a_retry_delay(home, daemon, tmp_path):
    for word in ("bounded", "finite", "bounded"):
        paper = write_paper(tmp_path / "paper", TWO_RESULTS.replace("bounded", word))
        add_papers(home, [paper], "2020-01")
        build_asset(daemon, home, "papers")


def test_view_returns_to_the_training_run_of_a_reverted_corpus(home, daemon, tmp_path):
    for version in ("first", "second", "first"):
        row = {column: f"theorem lean_problem : {column} := {version}" for column in REQUIRED}
        write_files(tmp_path, {"thme_train.jsonl": json.dumps(row)})
        add_examples(home.storage, "imported", [tmp_path / "thme_train.jsonl"])
        build_asset(daemon, home, "repair_examples")
        assert query_rows(home, "SELECT error FROM repair_examples") == [(row["error"],)]


def test_repeated_edit_is_registered_after_another_update(home, daemon, tmp_path):
    project = write_project(tmp_path / "project", {"Demo.lean": "def a := 1\n"})
    add_lean(home, "lib", str(project))
    write_files(project, {"Demo.lean": "def a := 2\n"})

    def list_update_requests():
        requests = daemon.evaluate_sensor("keep_up_to_date")
        return [request for request in requests if request.job_name == "update_all"]

    [request] = list_update_requests()
    daemon.create_run_record(request, "SUCCESS")
    assert not list_update_requests()
    other = daemon.create_run_record(dg.RunRequest(job_name="update_all"), "STARTED")
    # Only this event stores an end time. A run's other timestamps are whole seconds, and can tie.
    success = dg.DagsterEvent(dg.DagsterEventType.RUN_SUCCESS.value, other.job_name)
    daemon.instance.report_dagster_event(success, other.run_id)
    assert len(list_update_requests()) == 1
