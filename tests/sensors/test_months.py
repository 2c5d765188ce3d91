import time
from datetime import date

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from proofloom.papers import months as paper_months
from proofloom.papers import parsing
from proofloom.sensors import attempts, build_target, months, run_requests
from tests.support.arxiv_server import build_arxiv_record, start_arxiv_server
from tests.support.months import YEAR, add_months
from tests.support.papers import create_eprint, query_rows

FIRST_MONTH, SECOND_MONTH, THIRD_MONTH = YEAR[:3]
BRIDGED_MONTHS_SQL = "SELECT DISTINCT statement_id[:4] FROM bridge_edges ORDER BY 1"


def simulate_backfill(daemon, statuses, final_status="COMPLETED_SUCCESS", run_config=None):
    """Store a backfill that ended with `final_status`, and its runs with `statuses` by month."""
    daemon.evaluate_sensor("finish_backfills")
    backfill_record = PartitionBackfill(
        "b", BulkActionStatus.REQUESTED, False, {}, time.time(), run_config=run_config
    )
    daemon.instance.add_backfill(backfill_record)
    assert daemon.evaluate_sensor("finish_backfills") == []
    for month, status in statuses.items():
        tags = {"dagster/backfill": "b", "dagster/partition": month}
        daemon.create_run_record(dg.RunRequest(job_name="arxiv_month", tags=tags), status)
    daemon.instance.update_backfill(backfill_record.with_status(BulkActionStatus[final_status]))


@pytest.fixture
def papers(home, tmp_path):
    add_months(home, tmp_path, YEAR[:3])


@pytest.mark.operations
def test_failed_month_does_not_block_others_and_is_retried_alone(home, daemon, papers, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SENSORS__RETRY_MINUTES", "[0, 60]")
    parse_paper, failing_ids = parsing.parse_stored_paper, ["2302.00001"]

    def parse_or_fail(storage, paper):
        assert paper["paper_id"] not in failing_ids
        return parse_paper(storage, paper)

    monkeypatch.setattr(parsing, "parse_stored_paper", parse_or_fail)
    statuses = {FIRST_MONTH: "SUCCESS", SECOND_MONTH: "FAILURE", THIRD_MONTH: "CANCELED"}
    simulate_backfill(daemon, statuses, "COMPLETED_FAILED")
    launched = daemon.run_until_idle("finish_backfills")
    assert [launched.count(month) for month in statuses] == [1, 2, 0]
    assert f"Failed: {SECOND_MONTH}. The next attempt" in daemon.skip_message
    assert query_rows(home, BRIDGED_MONTHS_SQL) == [("2301",)]

    with monkeypatch.context() as patch:
        for module in (attempts, build_target, run_requests):
            patch.setattr(module, "time", lambda: time.time() + 2 * 3600)
        [last_request] = daemon.evaluate_sensor("finish_backfills")
    daemon.execute_request(last_request)
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert "Re-execute a failed run" in daemon.skip_message

    failing_ids.clear()
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert daemon.execute_request(last_request).success
    assert daemon.run_until_idle("finish_backfills") == ["whole_graph"]
    assert query_rows(home, BRIDGED_MONTHS_SQL) == [("2301",), ("2302",)]
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert daemon.skip_message == "No backfill is unfinished."


def test_cancelled_backfill_requests_no_runs(daemon, papers):
    simulate_backfill(daemon, {FIRST_MONTH: "SUCCESS"}, "CANCELED")
    assert daemon.evaluate_sensor("finish_backfills") == []


@pytest.mark.parametrize(
    ("resource", "config", "expected"),
    [
        ("arxiv", {"download": "yes"}, "Invalid value 'yes' for papers.download"),
        ("lean", {"workers": -1}, "Invalid value -1 for lean.workers"),
        ("lean", {"workers": "many"}, "many"),
        ("llm", {"modell": "x"}, "modell"),
    ],
)
def test_backfill_with_invalid_resource_value_is_abandoned(daemon, resource, config, expected):
    run_config = {"resources": {resource: {"config": config}}}
    simulate_backfill(daemon, {FIRST_MONTH: "FAILURE"}, "COMPLETED_FAILED", run_config)
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert expected in daemon.skip_message
    assert daemon.evaluate_sensor("finish_backfills") == []
    assert daemon.skip_message == "No backfill is unfinished."


def test_cancelled_or_active_partition_is_not_requested_again(daemon, papers):
    config = {"resources": {"lean": {"config": {"workers": 1}}}}
    simulate_backfill(
        daemon, dict.fromkeys(YEAR[:3], "SUCCESS"), run_config=config | {"loggers": {}}
    )
    launched = {
        request.partition_key: request for request in daemon.evaluate_sensor("finish_backfills")
    }
    assert launched[FIRST_MONTH].run_config == config
    daemon.create_run_record(launched[FIRST_MONTH], "CANCELED")
    daemon.create_run_record(
        dg.RunRequest(job_name="mine", tags={"dagster/partition": SECOND_MONTH}), "STARTED"
    )
    next_partitions = {
        request.partition_key for request in daemon.evaluate_sensor("finish_backfills")
    }
    assert next_partitions & set(YEAR) == {THIRD_MONTH}


def test_new_months_are_fetched_daily_until_final(home, daemon, monkeypatch):
    def run_on_date(day):
        for module in (months, paper_months):
            monkeypatch.setattr(module, "get_utc_date", lambda: day)
            monkeypatch.setattr(module, "get_current_month", lambda: f"{day:%Y-%m}")
        return [key for key in daemon.run_until_idle("new_months") if key != "whole_graph"]

    with start_arxiv_server(monkeypatch) as arxiv:
        ids = ("2401.00001", "2402.00001", "2403.00001")
        arxiv.records = [
            build_arxiv_record(paper, update_date=f"2024-{paper[2:4]}-01") for paper in ids
        ]
        arxiv.eprints = {paper: create_eprint() for paper in ids}
        assert run_on_date(date(2024, 2, 10)) == []
        assert "papers.download" in daemon.skip_message
        assert arxiv.requests == []

        monkeypatch.setenv("PROOFLOOM_PAPERS__DOWNLOAD", "eprints")
        assert run_on_date(date(2024, 2, 10)) == ["2024-02"]
        assert run_on_date(date(2024, 2, 10)) == []
        assert run_on_date(date(2024, 4, 20))[:2] == ["2024-02", "2024-03"]
        assert run_on_date(date(2024, 4, 20)) == []
        assert daemon.skip_message == "Following 2024-03, 2024-04. All assets are up to date."
    assert query_rows(home, "SELECT paper_id FROM papers ORDER BY 1") == [
        (paper,) for paper in ids[1:]
    ]
