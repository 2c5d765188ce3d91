"""A limit of one BLAS thread, for searches and similarity joins.

Both multiply many small matrices, between which idle BLAS threads would spin on the other cores.
"""

from functools import cached_property
from threading import Lock
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController


class SharedBlasLimit:
    """A reference-counted context manager, since OpenBLAS's thread count is process-wide.

    The first thread to enter sets the count to 1, and the last to exit restores it.
    """

    def __init__(self) -> None:
        self._lock, self._reference_count = Lock(), 0
        self._limiter: Any = None

    @cached_property
    def _controller(self) -> ThreadpoolController:
        # The count of faiss's OpenMP build is per thread, and `index.neighbours` limits it.
        return ThreadpoolController().select(threading_layer="pthreads")

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._limiter = self._controller.limit(limits=1)
                # Otherwise threadpoolctl ignores the calls of every other thread.
                OpenBLASController.clear_controlling_thread()
            self._reference_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


SINGLE_THREADED_BLAS = SharedBlasLimit()
