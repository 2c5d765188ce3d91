"""Run commands for the benchmarks, and measure their time."""

import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

#: The installed command.
PROOFLOOM = str(Path(sys.executable).with_name("proofloom"))


def run_timed(
    command: Sequence[str], directory: Path, environment: dict[str, str] | None = None
) -> tuple[subprocess.CompletedProcess[str], float, float]:
    """Return the result of `command`, its CPU seconds with descendants, and its wall seconds."""
    start_usage, start_time = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    result = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return result, sum(usage[:2]) - sum(start_usage[:2]), time.monotonic() - start_time
