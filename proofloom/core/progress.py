"""Progress of long work: a log record at intervals, and a bar if standard error is a terminal."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from proofloom.core.terminal import PROGRESS_RECORD, show_progress_bar

logger = logging.getLogger(__name__)

Item = TypeVar("Item")

#: The delay before a task's first record. Shorter work logs nothing.
FIRST_REPORT_SECONDS = 10.0
REPORT_INTERVAL_SECONDS = 30.0


@dataclass(eq=False)
class ProgressTask:
    description: str
    total: int | None
    """The item count, or None if it is unknown."""
    completed: int = 0
    start_time: float = field(default_factory=time.monotonic)

    def format_status(self) -> str:
        """Return the completed count, the elapsed time and the estimate of the remaining time."""
        elapsed_seconds = time.monotonic() - self.start_time
        elapsed = format_duration(elapsed_seconds)
        if not self.total:
            return f"running for {elapsed}"
        status = f"{self.completed:,} of {self.total:,} in {elapsed}"
        return status + format_estimate(elapsed_seconds, self.completed, self.total)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.tasks: dict[ProgressTask, ExitStack] = {}
        """The thread's active tasks, outermost first, each with the stack that ends it."""


_thread_state = _ThreadState()


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def format_estimate(elapsed_seconds: float, completed: int, total: int) -> str:
    """Return ", about DURATION left" at the mean rate so far, or "" if there is no estimate."""
    if not 0 < completed < total:
        return ""
    return f", about {format_duration(elapsed_seconds * (total - completed) / completed)} left"


@contextmanager
def report_progress(description: str, total: int | None = None) -> Iterator[ProgressTask]:
    """Report the yielded task, whose `completed` the caller increments, while the block runs.

    A task without a `total` is logged only while no later task is active.
    """
    task, has_ended = ProgressTask(description, total), threading.Event()
    tasks = _thread_state.tasks

    def log_periodically() -> None:
        # A thread, so that one slow item does not silence the log.
        delay = FIRST_REPORT_SECONDS
        while not has_ended.wait(delay):
            if task.total or list(tasks)[-1:] == [task]:
                logger.info(f"{description}: {task.format_status()}", extra={PROGRESS_RECORD: True})
            delay = REPORT_INTERVAL_SECONDS

    with ExitStack() as stack:
        stack.callback(has_ended.set)
        tasks[task] = stack
        stack.callback(tasks.pop, task)
        stack.enter_context(
            show_progress_bar(description, total, lambda: (task.completed, task.format_status()))
        )
        threading.Thread(target=log_periodically, daemon=True).start()
        try:
            yield task
        finally:
            # A traceback keeps the generators of `track_progress` suspended after an exception.
            while task in tasks and (innermost := list(tasks)[-1]) is not task:
                tasks[innermost].close()


def track_progress(
    items: Iterable[Item],
    description: str,
    total: int,
    get_size: Callable[[Item], int] = lambda item: 1,
) -> Iterator[Item]:
    """Yield `items`, and count `get_size(item)` of `total` as completed when each is consumed."""
    with report_progress(description, total) as task:
        for item in items:
            yield item
            task.completed += get_size(item)
