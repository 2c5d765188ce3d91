"""Background tasks: the process that updates the lookup tables, and periodic refresh threads."""

import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from proofloom.core.processes import block_interrupts, exit_with_parent
from proofloom.core.terminal import configure_logging
from proofloom.home import Home

logger = logging.getLogger(__name__)

#: Remote storage is polled less often, because each request is billed.
POLL_SECONDS, REMOTE_POLL_SECONDS, RETRY_DELAY_SECONDS = 0.5, 10, 10
#: Idle time per second of work, so that updates take at most a third of the time during a
#: continuous backfill.
IDLE_TIME_RATIO = 2


def run_periodically(
    action: Callable[[], None], stop_event: threading.Event, interval_seconds: float = POLL_SECONDS
) -> None:
    """Call `action` every `interval_seconds` until `stop_event` is set.

    A repeated exception is logged once, and the previous data stays in use.
    """
    delay, last_error = interval_seconds, None
    while not stop_event.wait(delay):
        start_time = time.monotonic()
        try:
            action()
            min_delay, last_error = interval_seconds, None
        except Exception as error:
            if str(error) != last_error:
                logger.warning(f"Reading new data failed, and will be retried: {error}")
            min_delay, last_error = RETRY_DELAY_SECONDS, str(error)
        delay = max(min_delay, IDLE_TIME_RATIO * (time.monotonic() - start_time))


@contextmanager
def start_periodic_thread(action: Callable[[], None]) -> Iterator[None]:
    """Call `action` periodically in a daemon thread while the context is open."""
    stop_event = threading.Event()
    threading.Thread(target=run_periodically, args=(action, stop_event), daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


def _run_updater(home: Home) -> None:
    os.nice(5)
    exit_with_parent(signal_number=signal.SIGTERM)
    configure_logging()
    from proofloom.serve.lookup.update import WarehouseWatcher

    run_periodically(
        WarehouseWatcher(home).poll,
        threading.Event(),
        REMOTE_POLL_SECONDS if home.storage.is_remote else POLL_SECONDS,
    )


@contextmanager
def start_updater_process(home: Home) -> Iterator[None]:
    """Update the lookup tables of `home` while the context is open.

    The updater is a process, because a thread cannot be terminated during a query.
    """
    process = multiprocessing.get_context("spawn").Process(target=_run_updater, args=(home,))
    with block_interrupts():
        process.start()
    try:
        yield
    finally:
        process.terminate()
        process.join()
