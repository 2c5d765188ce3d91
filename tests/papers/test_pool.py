import os
import subprocess
import sys

import psutil
import pytest

from proofloom.core.errors import ProofloomError
from proofloom.papers.isolation import UnreadablePaperError, isolate_paper_errors
from proofloom.papers.pool import MAX_PENDING_PER_WORKER, map_in_processes


def test_results_stream_in_order_from_worker_processes():
    items = iter(range(10_000))
    results = map_in_processes(lambda item: (item, os.getpid()), items, worker_count=2)
    first_results = [next(results) for _ in range(20)]
    results.close()
    assert [item for item, _ in first_results] == list(range(20))
    assert os.getpid() not in {pid for _, pid in first_results}
    assert next(items) <= 20 + 2 * MAX_PENDING_PER_WORKER


def test_killed_worker_raises_error():
    with pytest.raises(ProofloomError, match="was killed"):
        list(map_in_processes(os._exit, [1] * 20, worker_count=2))


def test_workers_exit_when_parent_is_killed():
    script = (
        "import time; from proofloom.papers.pool import map_in_processes\n"
        "for _ in map_in_processes(time.sleep, [0] + [100] * 20, 2): print(flush=True)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children()
        parent.kill()
    _, remaining_processes = psutil.wait_procs(children, timeout=3)
    assert len(children) >= 2
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in remaining_processes)


def test_cpu_timeout_raises_unreadable_paper_error():
    with pytest.raises(UnreadablePaperError, match="took over"), isolate_paper_errors(0.02):
        while True:
            pass
