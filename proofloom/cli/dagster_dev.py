"""Starts, reloads and stops `dagster dev` (web server and daemon) for one home."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

import proofloom
from proofloom.assets.synchronization import sync_instance
from proofloom.core.errors import ProofloomError
from proofloom.core.processes import start_process_group
from proofloom.home import Home
from proofloom.resources.instance import open_instance, prepare_dagster_home
from proofloom.sensors.attempts import mark_runs_interrupted
from proofloom.settings import SETTINGS_FILE_NAME

WARNING_FILTER = "ignore:Function `dev_command` is superseded"
#: Dagster fails a run whose process takes over 60 s to start, as it can on a busy machine.
DEFAULT_VARIABLES = {"DAGSTER_GRPC_TIMEOUT_SECONDS": "600"}


def run_dagster_dev(home: Home, host: str, port: int) -> None:
    """Run `dagster dev` on `host` and `port` until a keyboard interrupt."""
    with open_instance(home) as instance:
        # Mark the runs that a kill or a power failure left in progress.
        mark_runs_interrupted(instance)
        sync_instance(home, instance)
    dagster_directory = prepare_dagster_home(home)
    arguments = ["dev", "-m", "proofloom.definitions", "--host", host, "--port", str(port)]
    command = [
        sys.executable,
        "-W",
        WARNING_FILTER,
        "-m",
        "dagster",
        *arguments,
        "--log-level",
        "warning",
    ]
    environment = {"DAGSTER_HOME": str(dagster_directory), "PROOFLOOM_HOME": str(home.directory)}
    with tempfile.TemporaryDirectory(
        prefix="proofloom-", ignore_cleanup_errors=True
    ) as temporary_directory:
        environment["TMPDIR"] = temporary_directory
        # An orphaned daemon would launch each run a second time, beside the next daemon.
        # Dagster loads the `.env` file of its working directory.
        variables = DEFAULT_VARIABLES | dict(os.environ) | environment
        process = start_process_group(command, dagster_directory, variables)
        try:
            with suppress(KeyboardInterrupt):
                _reload_on_changes(home, process, f"http://{host}:{port}/graphql")
                raise ProofloomError(f"Dagster exited with code {process.returncode}")
        finally:
            _kill_process_tree(process)
            with open_instance(home) as instance:
                mark_runs_interrupted(instance)


def _reload_on_changes(home: Home, process: subprocess.Popen[bytes], url: str) -> None:
    """Reload the workspace whenever the settings or a prompt change, until `process` exits.

    Code versions hash both, so the UI shows staleness only after a reload.
    """
    files = [home.directory / SETTINGS_FILE_NAME, *Path(proofloom.__file__).parent.rglob("*.jinja")]

    def get_modification_times() -> list[int | bool]:
        return [file.exists() and file.stat().st_mtime_ns for file in files]

    loaded_times = get_modification_times()
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)
        with suppress(httpx.HTTPError, FileNotFoundError):
            if (current_times := get_modification_times()) != loaded_times:
                reload = {"query": "mutation { reloadWorkspace { __typename } }"}
                httpx.post(url, json=reload, timeout=180, trust_env=False).raise_for_status()
                loaded_times = current_times


def _kill_process_tree(dagster_process: subprocess.Popen[bytes]) -> None:
    """Kill `dagster_process`, its descendants and its session.

    On SIGTERM Dagster would wait for its runs. Its writes and ours are atomic, so a kill is safe.
    """
    processes = set(psutil.Process().children(recursive=True))
    for process in psutil.process_iter():
        with suppress(OSError):
            if os.getsid(process.pid) == dagster_process.pid:
                processes.add(process)
    # Suspend all processes first, so that no supervisor restarts a killed child.
    for send_signal in (psutil.Process.suspend, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                send_signal(process)
    dagster_process.communicate()
