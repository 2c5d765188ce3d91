"""The HTTP server: one listening socket, shared by a worker process for each core."""

import gc
import logging
import signal
from functools import partial
from typing import TYPE_CHECKING

from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from proofloom.core.errors import ProofloomError
from proofloom.core.machine import count_usable_cores
from proofloom.core.processes import block_interrupts, exit_with_parent
from proofloom.core.terminal import configure_logging
from proofloom.home import Home
from proofloom.serve.background import start_updater_process
from proofloom.serve.listener import create_listener, create_uvicorn_config, log_server_url

if TYPE_CHECKING:
    from fastapi import FastAPI

logger = logging.getLogger(__name__)

#: Each worker process holds the embedder and the vector indexes in memory.
DEFAULT_WORKERS = 4


class WorkerSupervisor(Multiprocess):
    """A supervisor that exits as soon as a worker dies during start-up.

    uvicorn's would wait `timeout_worker_healthcheck` for the dead worker, ignoring signals.
    """

    startup_exit_code: int | None = None
    _has_started = False

    def init_processes(self) -> None:
        with block_interrupts():
            super().init_processes()

    def keep_subprocess_alive(self) -> None:
        exit_codes = [w.exitcode for w in self.processes if w.exitcode is not None]
        if self._has_started or self.should_exit.is_set():
            super().keep_subprocess_alive()
        elif exit_codes:
            self.startup_exit_code = exit_codes[0]
            self.should_exit.set()
        else:
            self._has_started = all(worker.is_ready(timeout=0.1) for worker in self.processes)


def run_server(home: Home, host: str, port: int, workers: int | None = None) -> None:
    """Serve `home` on `host` and `port` until SIGINT or SIGTERM."""
    with create_listener(home.settings.serve, host, port) as listener:
        from proofloom.serve.lookup.update import update_lookup_tables

        update_lookup_tables(home)
        default_workers = (
            1 if home.settings.profile == "gpu" else min(count_usable_cores(), DEFAULT_WORKERS)
        )
        config = create_uvicorn_config(
            partial(_create_worker_app, home, host),
            factory=True,
            workers=workers or default_workers,
            # Loading a large index holds the GIL for longer than the default timeout.
            timeout_worker_healthcheck=300,
        )
        log_server_url(host, listener)
        supervisor = WorkerSupervisor(config, sockets=[listener])
        with start_updater_process(home):
            supervisor.run()
        exit_codes = [supervisor.startup_exit_code, *(w.exitcode for w in supervisor.processes)]
        if STARTUP_FAILURE in exit_codes:
            raise ProofloomError("A server process could not start. Its error is logged above.")
        if (exit_code := supervisor.startup_exit_code) is not None:
            hint = " The system may be out of memory." if exit_code == -signal.SIGKILL else ""
            raise ProofloomError(f"A server process exited with code {exit_code} on start.{hint}")


def _create_worker_app(home: Home, host: str) -> "FastAPI":
    # uvicorn's handler would defer SIGTERM until the whole index is loaded.
    shutdown_handler = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    exit_with_parent(signal_number=signal.SIGTERM)
    configure_logging()
    from proofloom.serve.app import create_app

    try:
        app = create_app(home, host)
    except Exception as error:
        is_expected = isinstance(error, ProofloomError)
        logger.error(f"The server process failed: {error}", exc_info=not is_expected)
        # With any other exit code, uvicorn would restart the worker indefinitely.
        raise SystemExit(STARTUP_FAILURE) from None
    # Exclude the imported modules from garbage collection, and collect less often, since each
    # search allocates many short-lived lists.
    gc.freeze()
    gc.set_threshold(20_000)
    signal.signal(signal.SIGTERM, shutdown_handler)
    return app
