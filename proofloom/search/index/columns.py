"""Access to stored columns and arrays. It avoids pyarrow's conversions, which import pandas."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def take_rows(column: pa.ChunkedArray, rows: NDArray[Any]) -> pa.Array:
    """Return `rows` of `column`, which must have one chunk, as the columns of a shard do."""
    buffer = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
    return column.chunk(0).take(pa.Array.from_buffers(pa.int64(), len(rows), [None, buffer]))


def to_numpy(array: pa.Array) -> NDArray[Any]:
    return np.from_dlpack(array)


def map_array(file: Path) -> NDArray[Any]:
    """Memory-map the `.npy` `file` as a plain array, which is faster to index than `np.memmap`."""
    return np.asarray(np.load(file, mmap_mode="r"))
