"""Confines exceptions and timeouts to the paper that caused them."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError

#: CPU time, not wall time, so that results do not depend on load. A book takes about 1 s.
CPU_TIMEOUT_SECONDS = 60.0


class UnreadablePaperError(Exception):
    """A paper could not be processed. The message is stored as the reason in `rejects`."""


class _CpuTimeoutError(BaseException):
    """The CPU timer expired. Derives from `BaseException` to bypass `except Exception` handlers."""


def _raise_timeout(*_: object) -> None:
    raise _CpuTimeoutError


@contextmanager
def isolate_paper_errors(timeout_seconds: float = CPU_TIMEOUT_SECONDS) -> Iterator[None]:
    """Convert exceptions in the `with` block to `UnreadablePaperError`.

    `EnvironmentSetupError` propagates. On the main thread, the block is interrupted after
    `timeout_seconds` of CPU time, which do not count towards an enclosing block's timeout.
    """
    # Python runs signal handlers only on the main thread.
    is_main_thread = threading.current_thread() is threading.main_thread()
    if is_main_thread:
        signal.signal(signal.SIGVTALRM, _raise_timeout)
        outer_seconds, _ = signal.setitimer(signal.ITIMER_VIRTUAL, timeout_seconds)
    try:
        yield
    except _CpuTimeoutError:
        raise UnreadablePaperError(f"reading it took over {timeout_seconds:g} s") from None
    except EnvironmentSetupError:
        raise
    except InvalidInputError as error:
        raise UnreadablePaperError(str(error)) from error
    except Exception as error:
        raise UnreadablePaperError(f"the parser failed on it: {error!r}") from error
    finally:
        if is_main_thread:
            signal.setitimer(signal.ITIMER_VIRTUAL, outer_seconds)


@contextmanager
def skip_on_error(step: str, reject: Callable[[str], object]) -> Iterator[None]:
    """Run the optional `step` in the `with` block, and pass the reason to `reject` if it fails."""
    try:
        with isolate_paper_errors():
            yield
    except UnreadablePaperError as error:
        reject(f"no {step}: {error}")
