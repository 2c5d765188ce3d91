"""The Dagster daemon and Celery workers, with separate homes, on Postgres, Redis and S3."""

import os
import shutil
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import dagster as dg
import httpx
import psutil
import pytest

from harness.ui import is_backfill_complete, launch_backfill, start_ui, wait_until
from proofloom.home import Home
from proofloom.resources.instance import open_instance
from tests.support.cli import COMMAND, run_cli
from tests.support.months import (
    YEAR,
    add_months,
    build_months_in_reverse,
    read_month_rows,
)
from tests.support.object_store import SECRET, create_bucket_environment, start_process
from tests.support.services import PASSWORD, start_postgres, start_redis

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(3600)]

Status = dg.DagsterRunStatus
LAUNCH_MUTATION = """mutation($given: ExecutionParams!) {
    reply: launchRun(executionParams: $given) { ... on LaunchRunSuccess { run { id } } }
}"""
TERMINATE_MUTATION = (
    "mutation($given: String!) { reply: terminateRun(runId: $given) { __typename } }"
)


@pytest.fixture(scope="module")
def expected_rows(tmp_path_factory):
    return build_months_in_reverse(tmp_path_factory.mktemp("alone"))


@pytest.fixture(scope="module")
def cluster(expected_rows, s3_endpoint, tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        shared_variables = create_bucket_environment(s3_endpoint) | {
            "PROOFLOOM_CLUSTER__POSTGRES": stack.enter_context(start_postgres()),
            "PROOFLOOM_CLUSTER__REDIS": stack.enter_context(
                start_redis(tmp_path_factory.mktemp("redis"))
            ),
            "PROOFLOOM_CLUSTER__SILENCE_SECONDS": "24",
            "PROOFLOOM_S3__LEASE_SECONDS": "20",
            "PROOFLOOM_HOME": str(directory / "ui"),
        }
        for name, value in shared_variables.items():
            patch.setenv(name, value)
        add_months(Home.open(directory / "laptop"), directory / "laptop" / "papers")
        shutil.rmtree(directory / "laptop")
        address = stack.enter_context(start_ui())

        def start_worker(name, *options):
            (directory / name / "tmp").mkdir(parents=True)
            worker_variables = {
                "PROOFLOOM_HOME": str(directory / name),
                "TMPDIR": str(directory / name / "tmp"),
            }
            log_path = directory / name / "log"
            return start_process(
                [*COMMAND, "worker", *options], log_path, env=os.environ | worker_variables
            )

        def send_graphql(query, argument):
            body = {"query": query, "variables": {"given": argument}}
            return httpx.post(f"{address}/graphql", json=body, timeout=300).json()["data"]["reply"]

        home = Home.open(directory / "observer")
        instance = stack.enter_context(open_instance(home))
        yield SimpleNamespace(
            directory=directory,
            home=home,
            instance=instance,
            start_worker=start_worker,
            send_graphql=send_graphql,
            address=address,
        )


def get_runs(cluster, *statuses):
    return cluster.instance.get_runs(dg.RunsFilter(statuses=list(statuses)))


def get_run_log(cluster, run_id):
    return "\n".join(event.message for event in cluster.instance.all_logs(run_id))


def suspend_worker_during_step(cluster, worker):
    """Suspend the processes of `worker` if its run has both finished and active steps."""

    def is_partly_executed(run):
        steps = cluster.instance.get_run_step_stats(run.run_id)
        has_active_step = any(step.start_time and not step.end_time for step in steps)
        return has_active_step and any(step.end_time for step in steps)

    for run in get_runs(cluster, Status.STARTED):
        if f"Received by worker {worker.pid} " in get_run_log(
            cluster, run.run_id
        ) and is_partly_executed(run):
            descendants = psutil.Process(worker.pid).children(recursive=True)
            for process in descendants:
                # The shell is the watchdog that kills the run when the worker exits.
                if process.name() != "sh":
                    process.suspend()
            if is_partly_executed(run):
                return run, descendants
            for process in descendants:
                process.resume()
    return None


def have_all_exited(processes):
    return all(p.status() == psutil.STATUS_ZOMBIE for p in psutil.wait_procs(processes, 0)[1])


def test_backfill_with_killed_worker_matches_single_machine_rows(cluster, expected_rows):
    launch_backfill(cluster.address, YEAR)
    with cluster.start_worker("first") as first, cluster.start_worker("second") as second:
        successes = dg.RunsFilter(statuses=[Status.SUCCESS])
        wait_until(lambda: cluster.instance.get_runs_count(successes) >= 4)
        lost_run, descendants = wait_until(lambda: suspend_worker_during_step(cluster, first))
        first.kill()
        wait_until(lambda: have_all_exited(descendants), timeout=60)
        wait_until(lambda: is_backfill_complete(cluster.home, cluster.instance))

        assert [run.run_id for run in get_runs(cluster, Status.FAILURE)] == [lost_run.run_id]
        assert "cluster.silence_seconds=24" in get_run_log(cluster, lost_run.run_id)
        [retry] = [
            run for run in get_runs(cluster, Status.SUCCESS) if run.parent_run_id == lost_run.run_id
        ]
        assert f"Received by worker {second.pid} " in get_run_log(cluster, retry.run_id)
        second.send_signal(signal.SIGTERM)
        assert second.wait(300) == 0
    assert all(expected_rows.values())
    assert read_month_rows(cluster.home) == expected_rows

    logged_texts = [get_run_log(cluster, run.run_id) for run in cluster.instance.get_runs()]
    logged_texts += [
        f.read_text() for name in ("log", "*.yaml") for f in cluster.directory.rglob(name)
    ]
    assert not [text for text in logged_texts if PASSWORD in text or SECRET in text]


def launch_run(cluster, queue):
    selector = {
        "repositoryLocationName": "proofloom.definitions",
        "repositoryName": "__repository__",
        "jobName": "arxiv_month",
        "assetSelection": [{"path": ["papers"]}],
    }
    tags = {"dagster/partition": YEAR[0], "dagster-celery/queue": queue}
    metadata = {"tags": [{"key": key, "value": value} for key, value in tags.items()]}
    return cluster.send_graphql(
        LAUNCH_MUTATION, {"selector": selector, "executionMetadata": metadata}
    )["run"]["id"]


def wait_for_status(cluster, run_id, status):
    wait_until(lambda: cluster.instance.get_run_by_id(run_id).status is status, timeout=900)


def test_run_waits_for_its_queue_and_handles_cancellation_and_crash(cluster):
    def lock_partition():
        # The lock keeps the run from finishing.
        return cluster.home.storage.hold_lock(f"papers/{YEAR[0]}")

    gpu_run_id = launch_run(cluster, "gpu")
    wait_for_status(cluster, gpu_run_id, Status.STARTING)
    with cluster.start_worker("cpu"), lock_partition():
        cpu_run_id = launch_run(cluster, "cpu")
        wait_for_status(cluster, cpu_run_id, Status.STARTED)
        assert "Received by" not in get_run_log(cluster, gpu_run_id)
        cluster.send_graphql(TERMINATE_MUTATION, cpu_run_id)
        wait_for_status(cluster, cpu_run_id, Status.CANCELED)
    with cluster.start_worker("gpu", "--queue", "gpu") as worker:
        with lock_partition():
            wait_for_status(cluster, gpu_run_id, Status.STARTED)
            descendants = psutil.Process(worker.pid).children(recursive=True)
            next(process for process in descendants if "execute_run" in process.cmdline()).kill()
            wait_for_status(cluster, gpu_run_id, Status.FAILURE)
        wait_until(
            lambda: gpu_run_id in [run.parent_run_id for run in get_runs(cluster, Status.SUCCESS)]
        )


def test_command_line_runs_use_shared_instance(cluster, monkeypatch):
    initial_count = len(get_runs(cluster, Status.SUCCESS))
    cluster.home.storage.delete(f"receipts/papers/{YEAR[1]}")
    run_cli("run", "papers")
    assert len(get_runs(cluster, Status.SUCCESS)) > initial_count
    for name in ("POSTGRES", "REDIS"):
        with monkeypatch.context() as patch:
            variable = f"PROOFLOOM_CLUSTER__{name}"
            patch.setenv(variable, os.environ[variable].replace(PASSWORD, f"{PASSWORD}-wrong"))
            message = run_cli("worker", expected_exit_code=1).stderr
        assert f"cluster.{name.lower()} cannot be used" in message
        assert PASSWORD not in message and "Traceback" not in message
