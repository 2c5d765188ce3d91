"""The `gpu` concurrency pool of a single-machine instance, under the Dagster daemon."""

import os
import signal
import sys
import time

import dagster as dg
import pytest

from harness.ui import wait_until
from proofloom.assets.synchronization import sync_instance
from proofloom.resources.instance import open_instance, prepare_dagster_home
from tests.support.object_store import start_process

pytestmark = pytest.mark.operations

DEFINITIONS = """
import os, pathlib, time
import dagster as dg
from proofloom.assets.specs import GPU_POOL

@dg.op(pool=GPU_POOL)
def train():
    first = pathlib.Path(__file__).with_name("first")
    if not first.exists():
        first.write_text(str(os.getpid()))
        time.sleep(600)

@dg.job(executor_def=dg.in_process_executor)
def run_training():
    train()

@dg.sensor(job=run_training, default_status=dg.DefaultSensorStatus.RUNNING)
def request_two_runs():
    return [dg.RunRequest(run_key=key) for key in "ab"]

defs = dg.Definitions(jobs=[run_training], sensors=[request_two_runs])
"""


def test_killed_run_releases_gpu_pool_slot(home, tmp_path):
    (tmp_path / "trainings.py").write_text(DEFINITIONS)
    pid_path = tmp_path / "first"
    command = [sys.executable, "-c", "from dagster._daemon.cli import main; main()", "run"]
    variables = os.environ | {"DAGSTER_HOME": str(prepare_dagster_home(home))}
    options = {"cwd": tmp_path, "env": variables, "start_new_session": True}
    with open_instance(home) as instance:
        sync_instance(home, instance)
    with (
        open_instance(home) as instance,
        start_process([*command, "-f", "trainings.py"], tmp_path / "log", **options) as daemon,
    ):

        def get_statuses():
            return {run.status for run in instance.get_runs()}

        try:
            pid = int(wait_until(lambda: pid_path.exists() and pid_path.read_text()))
            time.sleep(5 * instance.run_coordinator.dequeue_interval_seconds)
            assert get_statuses() == {dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.QUEUED}
            os.kill(pid, signal.SIGKILL)
            final_statuses = {dg.DagsterRunStatus.FAILURE, dg.DagsterRunStatus.SUCCESS}
            wait_until(lambda: get_statuses() == final_statuses, timeout=240)
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
