"""A thread pool whose idle threads help a caller with its list of subtasks."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class NestedThreadPool:
    def __init__(self, size: int) -> None:
        self._executor = ThreadPoolExecutor(size)

    def submit(self, function: Callable[[Item], Result], item: Item) -> Future[Result]:
        """Start a task from outside the pool."""
        return self._executor.submit(function, item)

    def map_nested(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Apply `function` to `items`, also from inside a task, and return the results in order.

        The calling thread runs each item that no idle thread has started. In `fix`, a file's proofs
        therefore stay on the Lean worker that has the file open, until no other file is queued.
        """
        futures = {
            index: self._executor.submit(function, items[index])
            for index in range(len(items) - 1, 0, -1)
        }
        local_results = {
            index: function(item)
            for index, item in enumerate(items)
            if index not in futures or futures[index].cancel()
        }
        return [
            local_results[index] if index in local_results else futures[index].result()
            for index in range(len(items))
        ]

    def shutdown(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._executor.shutdown()
