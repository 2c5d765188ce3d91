"""An order-preserving, streaming parallel map over a process pool."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from itertools import chain, islice
from typing import TypeVar

from proofloom.core.errors import ProofloomError
from proofloom.core.processes import exit_with_parent

Item = TypeVar("Item")
Result = TypeVar("Result")

#: Fewer papers than this are parsed in less time than a process takes to start.
MIN_ITEMS_FOR_POOL = 12
#: Enough queued items to keep the other workers busy while one parses a book.
MAX_PENDING_PER_WORKER = 32


def map_in_processes(
    function: Callable[[Item], Result], items: Iterable[Item], worker_count: int = 0
) -> Iterator[Result]:
    """Apply `function` to `items` in `worker_count` processes, and yield the results in order.

    If `worker_count` is 0, use one process per core.
    """
    items = iter(items)
    initial_items = list(islice(items, MIN_ITEMS_FOR_POOL))
    if len(initial_items) == MIN_ITEMS_FOR_POOL and not worker_count:
        from proofloom.core.machine import count_usable_cores

        worker_count = count_usable_cores()
    if len(initial_items) < MIN_ITEMS_FOR_POOL or worker_count == 1:
        yield from map(function, chain(initial_items, items))
        return

    # Unlike multiprocessing, loky neither forks a threaded process nor reruns `__main__`.
    from loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(worker_count, initializer=exit_with_parent, initargs=(os.getpid(),))
    pending_futures: deque[Future[Result]] = deque()
    try:
        for item in chain(initial_items, items):
            pending_futures.append(pool.submit(function, item))
            if len(pending_futures) >= worker_count * MAX_PENDING_PER_WORKER:
                yield pending_futures.popleft().result()
        while pending_futures:
            yield pending_futures.popleft().result()
    except BrokenProcessPool as error:
        raise ProofloomError(f"A paper-parsing worker process was killed: {error}") from error
    finally:
        pool.shutdown(kill_workers=bool(pending_futures))
