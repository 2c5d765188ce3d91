"""Log records and progress displays on standard error. Standard output is reserved for results."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.status import Status
from rich.text import Text

#: The attribute of a log record that repeats what a progress bar shows.
PROGRESS_RECORD = "proofloom_progress"

_STYLES = {logging.WARNING: "yellow", logging.ERROR: "red"}
_console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


class TerminalHandler(logging.Handler):
    """Prints each record through Rich, above any live progress display.

    Rich's own handler wraps lines even in a pipe, which would split paths and commands.
    """

    def emit(self, record: logging.LogRecord) -> None:
        if not (is_terminal() and hasattr(record, PROGRESS_RECORD)):
            _console.print(self.format(record), style=_STYLES.get(record.levelno))


_handler = TerminalHandler()


def configure_logging() -> None:
    """Print the records of the `proofloom` logger from level INFO up. Call it in an entry point."""
    logger = logging.getLogger("proofloom")
    logger.setLevel(logging.INFO)
    logger.addHandler(_handler)
    # Some libraries add a handler to the root logger, which would print each record again.
    logger.propagate = False


def is_terminal() -> bool:
    """Return whether standard error is an interactive terminal."""
    return _console.is_terminal


def show_spinner(description: str) -> Status:
    """Return a context manager that shows a spinner, if standard error is a terminal."""
    return _console.status(description)


@contextmanager
def show_progress_bar(
    description: str, total: int | None, get_state: Callable[[], tuple[int, str]]
) -> Iterator[None]:
    """Show a bar while the block runs, if standard error is a terminal.

    `get_state` returns the completed count and the status text. The bars of nested blocks stack.
    """
    # Rich requires live displays to end in reverse order, which concurrent threads would violate.
    if not is_terminal() or threading.current_thread() is not threading.main_thread():
        yield
        return
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def render_bar() -> Table:
        completed, status = get_state()
        grid = Table.grid(padding=(0, 1))
        grid.add_row(Text(description), ProgressBar(total or None, completed, 24), Text(status))
        return grid

    # Rich would otherwise move results from standard output to its console.
    with Live(console=_console, get_renderable=render_bar, transient=True, redirect_stdout=False):
        yield
