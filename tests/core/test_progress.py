import io
import threading

import pytest
from rich.console import Console

from harness.ui import wait_until
from proofloom.core import progress, terminal
from proofloom.core.progress import format_estimate, report_progress, track_progress


@pytest.fixture
def short_intervals(monkeypatch):
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", 0.01)
    monkeypatch.setattr(progress, "REPORT_INTERVAL_SECONDS", 0.01)


@pytest.mark.parametrize(
    ("elapsed_seconds", "completed", "total", "expected"),
    [
        (10, 0, 4, ""),
        (10, 1, 4, ", about 30 s left"),
        (120, 1, 4, ", about 6 min left"),
        (120, 1, 61, ", about 2 h 0 min left"),
        (10, 4, 4, ""),
    ],
)
def test_estimate_extrapolates_mean_rate(elapsed_seconds, completed, total, expected):
    assert format_estimate(elapsed_seconds, completed, total) == expected


def test_progress_is_logged_while_one_item_blocks(short_intervals, caplog):
    for batch in track_progress([[1, 2], [3]], "Checking", 3, len):
        if batch == [3]:
            wait_until(lambda: "Checking: 2 of 3" in caplog.text, timeout=60)
    assert any(", about " in message for message in caplog.messages)


def test_terminal_shows_nested_bars_instead_of_records(short_intervals, monkeypatch, caplog):
    output = io.StringIO()
    console = Console(file=output, force_terminal=True, force_interactive=True, width=100)
    monkeypatch.setattr(terminal, "_console", console)
    with report_progress("Outer [red]"), report_progress("Inner", 4) as task:
        task.completed = 1
        wait_until(lambda: "1 of 4" in output.getvalue() and "Inner: 1" in caplog.text, timeout=60)
    assert all(text in output.getvalue() for text in ("Outer [red]", "Inner", "━"))
    assert "Inner: " not in output.getvalue()


def test_exception_ends_suspended_inner_task():
    previous_threads = set(threading.enumerate())
    items = track_progress([1, 2], "Inner", 2)
    with pytest.raises(ZeroDivisionError), report_progress("Outer"):
        next(items) / 0
    wait_until(lambda: set(threading.enumerate()) <= previous_threads, timeout=60)
    assert list(items) == [2]
