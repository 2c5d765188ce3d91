"""Signal handling for commands that report their partial results."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

INTERRUPTED_EXIT_CODE = 130


def exit_if_stopped(stop_reason: str | None) -> None:
    """End the process at once if a run has a `stop_reason`."""
    if stop_reason:
        # Cleanup has finished, and a normal exit would wait for a model's reply.
        os._exit(INTERRUPTED_EXIT_CODE if stop_reason == "signal" else 1)


@contextmanager
def handle_stop_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on SIGTERM and SIGHUP while the block runs."""
    handlers = {
        stop_signal: signal.signal(stop_signal, signal.default_int_handler)
        for stop_signal in (signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for stop_signal, handler in handlers.items():
            signal.signal(stop_signal, handler)
