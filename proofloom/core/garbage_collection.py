"""Garbage collector settings for Proofloom's processes, and for code that allocates heavily."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

#: Allocations between collections. At the default of 700, collection takes 20% of import time.
ALLOCATION_THRESHOLD = 100_000


def reduce_gc_frequency() -> None:
    """Raise the collection threshold to `ALLOCATION_THRESHOLD`, and skip collections at exit."""
    gc.set_threshold(ALLOCATION_THRESHOLD)
    # Interpreter shutdown would otherwise traverse the whole heap several times.
    atexit.register(gc.freeze)


@contextmanager
def disable_garbage_collection() -> Iterator[None]:
    """Disable the cyclic garbage collector, which repeatedly scans objects that are in use."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
