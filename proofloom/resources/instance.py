"""The Dagster instance of a home, shared by the command line and the UI."""

import socket
from pathlib import Path

import dagster as dg
import psutil
import yaml
from obstore.store import LocalStore

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.resources.dagster_internals.configuration import load_instance_ref
from proofloom.resources.instance_config import (
    CONFIG_FILE_NAME,
    build_instance_config,
)

PROCESS_TAG = "proofloom/process"
#: Set by Dagster's Celery launcher on the runs that it sends to workers.
WORKER_TAG = "dagster-celery/task_id"
#: A process's start time is relative to the boot time, which shifts when the system clock is set.
CLOCK_TOLERANCE_SECONDS = 600


def prepare_dagster_home(home: Home) -> Path:
    """Write the merged `dagster.yaml` of `home`, and return its directory for `DAGSTER_HOME`.

    This also sets the environment variables that the file refers to.
    """
    directory = home.directory / "dagster" / "merged"
    directory.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump(
        build_instance_config(home, directory.parent / CONFIG_FILE_NAME), sort_keys=False
    )
    header = f"# Generated at each start. Edit ../{CONFIG_FILE_NAME} instead.\n"
    LocalStore(directory).put(CONFIG_FILE_NAME, (header + text).encode())
    return directory


def open_instance(home: Home) -> dg.DagsterInstance:
    """Open the Dagster instance of `home`, creating its databases if necessary."""
    directory = prepare_dagster_home(home)
    try:
        reference = load_instance_ref(directory)
    except dg.DagsterInvalidConfigError as error:
        raise InvalidInputError(
            f"Invalid setting in {directory.parent / CONFIG_FILE_NAME}. {error.message}"
        ) from error
    if home.settings.cluster.postgres:
        from proofloom.resources.services import check_services

        check_services(home.settings.cluster)
    # Concurrent creation by two processes can corrupt Dagster's databases.
    with home.storage.hold_lock("dagster"):
        instance = dg.DagsterInstance.from_ref(reference)
    start_process_heartbeat(home)
    return instance


def start_process_heartbeat(home: Home) -> None:
    """On a cluster, keep the runs that this process executes itself from being failed as lost."""
    if home.settings.cluster.redis:
        from proofloom.resources.heartbeat import start_heartbeat_thread

        start_heartbeat_thread(home.settings.cluster, get_process_identity())


def get_process_identity(pid: int | None = None) -> str:
    """Return "HOST PID START_TIME" for the local process `pid`, by default the current one."""
    process = psutil.Process(pid)
    return f"{socket.gethostname()} {process.pid} {process.create_time():.0f}"


def tag_run_with_process(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    """Tag `run` with the identity of this process, so that a kill can be detected later."""
    if run.tags.get(PROCESS_TAG) != get_process_identity():
        instance.add_run_tags(run.run_id, {PROCESS_TAG: get_process_identity()})


def finalize_run(instance: dg.DagsterInstance, run_id: str, exit_code: int | None) -> None:
    """Mark `run_id` as cancelled or failed if its process exited without finishing it."""
    run = instance.get_run_by_id(run_id)
    if run and run.status is dg.DagsterRunStatus.CANCELING:
        instance.report_run_canceled(run)
    elif run and not run.is_finished:
        instance.report_run_failed(run, f"The run's process exited with code {exit_code}.")


def fail_orphaned_runs(instance: dg.DagsterInstance) -> None:
    """Fail the runs of killed local processes, which would otherwise keep their queue slots."""
    statuses = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=statuses)):
        identity = run.tags.get(PROCESS_TAG)
        # A re-execution inherits its parent's tags.
        parent = instance.get_run_by_id(run.parent_run_id) if run.parent_run_id else None
        if (
            not identity
            or WORKER_TAG in run.tags
            or (parent and parent.tags.get(PROCESS_TAG) == identity)
        ):
            continue
        host, *process = identity.split(" ")
        if host == socket.gethostname() and has_process_exited(*map(int, process)):
            instance.report_run_failed(run, "The process that executed this run was killed.")


def has_process_exited(pid: int, start_time: int | None = None) -> bool:
    """Return whether `pid` is absent, a zombie, or reused by a process newer than `start_time`."""
    try:
        process = psutil.Process(pid)
        is_pid_reused = (
            start_time is not None and process.create_time() > start_time + CLOCK_TOLERANCE_SECONDS
        )
        return bool(is_pid_reused or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
