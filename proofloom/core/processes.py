"""Terminates child processes when their parent exits, even if the parent is killed."""

import multiprocessing
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path

import psutil

POLL_INTERVAL_SECONDS = 0.5
#: Executes its arguments, and kills its own process group when standard input reaches end of file.
_WATCHDOG_SCRIPT = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) & exec "$@" 3<&-'


def exit_with_parent(parent_pid: int | None = None, signal_number: int = signal.SIGKILL) -> None:
    """Start a thread that sends `signal_number` to this process once `parent_pid` has exited.

    `parent_pid` defaults to the `multiprocessing` parent. With neither, do nothing.
    """
    if parent_pid is None and (parent := multiprocessing.parent_process()):
        parent_pid = parent.pid
    if parent_pid is not None:
        arguments = parent_pid, signal_number
        threading.Thread(target=_signal_after_exit, args=arguments, daemon=True).start()


def _signal_after_exit(parent_pid: int, signal_number: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(POLL_INTERVAL_SECONDS)
    os.kill(os.getpid(), signal_number)


@contextmanager
def block_interrupts() -> Iterator[None]:
    """Block SIGINT in this thread while the context is open, and in the processes that it spawns.

    Ctrl-C then reaches only their parent, and cannot raise `KeyboardInterrupt` in their imports.
    """
    # The first spawn would start the resource tracker, which unblocks SIGINT.
    resource_tracker.ensure_running()
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def start_process_group(
    command: Sequence[str], working_directory: Path, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Start `command` in a new process group, which is killed when this process exits.

    This is for external programs, which cannot call `exit_with_parent`. Closing the result's
    `stdin` kills the group too.
    """
    return subprocess.Popen(
        ["sh", "-c", _WATCHDOG_SCRIPT, "sh", *command],
        stdin=subprocess.PIPE,
        cwd=working_directory,
        env=environment,
        start_new_session=True,
    )
