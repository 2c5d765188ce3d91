"""A Celery worker that executes each run in a subprocess and renews the run's heartbeat.

Inside a Celery pool process, a run could not start a process pool, and its models would stay in
memory after it ended.
"""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import dagster as dg
from celery import Celery
from dagster._grpc.types import ExecuteRunArgs
from dagster_celery.config import TASK_EXECUTE_JOB_NAME
from dagster_postgres.utils import DagsterPostgresException
from dagster_shared.serdes import serialize_value, unpack_value
from sqlalchemy.exc import DBAPIError

from proofloom.core.processes import start_process_group
from proofloom.home import Home
from proofloom.resources.heartbeat import Heartbeat
from proofloom.resources.instance import finalize_run, prepare_dagster_home
from proofloom.resources.instance_config import REDIS_VARIABLE

#: The number of heartbeat intervals for which a process may outlive its finished run.
GRACE_HEARTBEAT_COUNT = 4


def run_worker(
    home: Home, instance: dg.DagsterInstance, queues: Sequence[str], concurrency: int
) -> None:
    """Execute up to `concurrency` runs at a time from `queues`, until the worker is stopped."""
    cluster = home.settings.cluster
    os.environ.update(
        DAGSTER_HOME=str(prepare_dagster_home(home)), PROOFLOOM_HOME=str(home.directory)
    )
    app = Celery("proofloom", broker=os.environ[REDIS_VARIABLE])
    app.conf.update(
        # A busy worker prefetches nothing, and a run that a dead worker had not started is
        # redelivered.
        task_acks_late=True,
        task_reject_on_worker_lost=True,
        worker_prefetch_multiplier=1,
        broker_transport_options={"visibility_timeout": 3 * cluster.silence_seconds},
        broker_connection_max_retries=None,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_remote_control=False,
        task_ignore_result=True,
    )

    def execute_job(execute_job_args_packed: Any) -> None:
        arguments = unpack_value(execute_job_args_packed, ExecuteRunArgs)
        run = instance.get_run_by_id(arguments.run_id)
        # The message of a long run is also redelivered, after the visibility timeout.
        if run and run.status is dg.DagsterRunStatus.STARTING:
            _execute_run(instance, arguments, Heartbeat(cluster, run.run_id))

    app.task(name=TASK_EXECUTE_JOB_NAME)(execute_job)
    options = [f"--queues={','.join(queues)}", f"--concurrency={concurrency}", "--loglevel=INFO"]
    isolation_options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", *options, *isolation_options])


def _execute_run(
    instance: dg.DagsterInstance, arguments: ExecuteRunArgs, heartbeat: Heartbeat
) -> None:
    """Execute the run in `arguments` in a subprocess, and record its final status."""
    run_id = arguments.run_id
    message = f"Received by worker {os.getppid()} on {socket.gethostname()}."
    instance.report_engine_event(message, run_id=run_id, job_name=arguments.job_origin.job_name)
    # The launcher's instance reference contains paths on the launcher's machine.
    local_arguments = ExecuteRunArgs(arguments.job_origin, run_id, instance_ref=None)
    heartbeat.renew()
    command = [sys.executable, "-m", "dagster", "api", "execute_run"]
    command.append(serialize_value(local_arguments))
    # Dagster loads the `.env` file of its working directory.
    with start_process_group(command, Path(os.environ["DAGSTER_HOME"])) as process:
        try:
            _supervise_run(instance, run_id, process, heartbeat)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    finalize_run(instance, run_id, process.returncode)


def _supervise_run(
    instance: dg.DagsterInstance,
    run_id: str,
    process: subprocess.Popen[bytes],
    heartbeat: Heartbeat,
) -> None:
    """Renew `heartbeat` until `process` exits or outlives its finished run.

    If the run is cancelled, send SIGTERM to `process`.
    """
    overdue_count, was_terminated = 0, False
    while overdue_count < GRACE_HEARTBEAT_COUNT:
        with suppress(subprocess.TimeoutExpired):
            process.wait(heartbeat.interval_seconds)
            return
        heartbeat.renew()
        with suppress(DagsterPostgresException, DBAPIError):
            run = instance.get_run_by_id(run_id)
            overdue_count += run is None or run.is_finished
            if run and run.status is dg.DagsterRunStatus.CANCELING and not was_terminated:
                process.terminate()
                was_terminated = True
