"""Measures wall and CPU time of this process and all its descendants."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    wall: float
    cpu: float


def _get_cpu_seconds() -> float:
    total = time.process_time() + sum(psutil.Process().cpu_times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:4])
    return total


def measure_cost(action: Callable[[], object], repeats: int = 1) -> Cost:
    cpu, wall = _get_cpu_seconds(), time.perf_counter()
    for _ in range(repeats):
        action()
    return Cost((time.perf_counter() - wall) / repeats, (_get_cpu_seconds() - cpu) / repeats)
