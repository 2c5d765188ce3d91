"""The dense index of a shard: approximate candidates, and fixed-point vectors for exact scores.

Unit vectors are multiplied by `SCALE` and rounded. No partial sum of a dot product then exceeds
2**24, so float32 is exact, and scores do not depend on batching, BLAS or the thread count.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofloom.search.embedding.encoders import Vectors, normalize_vectors
from proofloom.search.index.columns import map_array
from proofloom.search.index.neighbours import INVERTED_FILE, HnswGraph, InvertedFile

RowIndices = NDArray[np.intp]
Mask = NDArray[np.bool_]

SCALE = 4000
VECTORS_FILE = "vectors.npy"
CHUNK_SIZE = 8192
#: Up to this many rows, a matrix product answers a batch of queries faster than an index.
MAX_SCAN_ROWS = 20_000


def to_fixed_point(vectors: NDArray[Any]) -> Vectors:
    return np.rint(normalize_vectors(vectors) * SCALE)


def to_cosines(products: Vectors) -> Vectors:
    return (products / SCALE**2).clip(-1, 1)


def write_vectors(
    directory: Path, row_count: int, parts: Iterable[tuple[RowIndices, Vectors]]
) -> bool:
    """Store the mean vector of each row in `parts`, and return whether there were any."""
    stored = None
    for rows, vectors in parts:
        if stored is None:
            stored = _create_vectors_file(directory, row_count, vectors.shape[1])
            sums = np.asarray(stored)
        for row, vector in zip(
            rows.tolist(), to_fixed_point(vectors).astype(np.int16), strict=True
        ):
            sums[row] += vector
    if stored is None:
        return False
    for start in range(0, row_count, CHUNK_SIZE):
        stored[start : start + CHUNK_SIZE] = to_fixed_point(stored[start : start + CHUNK_SIZE])
    return True


def concatenate_vectors(directory: Path, row_count: int, sources: Mapping[int, Path]) -> None:
    """Copy the vectors of `sources`, the shard directories by first row. Other rows are zero."""
    stored = None
    for start, source in sources.items():
        vectors = np.load(source / VECTORS_FILE, mmap_mode="r")
        if stored is None:
            stored = _create_vectors_file(directory, row_count, vectors.shape[1])
        stored[start : start + len(vectors)] = vectors


def _create_vectors_file(directory: Path, row_count: int, width: int) -> NDArray[np.int16]:
    return np.lib.format.open_memmap(directory / VECTORS_FILE, "w+", np.int16, (row_count, width))


def index_vectors(
    directory: Path, max_dimensions: int, write_index: Callable[[Path, NDArray[Any]], None]
) -> int:
    """Call `write_index` on the leading dimensions of the vectors, and return their count."""
    vectors = map_array(directory / VECTORS_FILE)[:, :max_dimensions]
    write_index(directory, vectors)
    return int(vectors.shape[1])


class DenseIndex:
    """The vectors in `directory`. If `dimensions` is 0, they have no index and searches scan."""

    def __init__(self, directory: Path, dimensions: int) -> None:
        self._directory, self._dimensions = directory, dimensions
        self._stored = map_array(directory / VECTORS_FILE)

    @cached_property
    def _index(self) -> HnswGraph | InvertedFile:
        if (self._directory / INVERTED_FILE).exists():
            return InvertedFile(self._directory)
        return HnswGraph(self._directory, self._dimensions, len(self._stored))

    def get_vectors(self, rows: RowIndices | slice) -> Vectors:
        """Return the fixed-point vectors of `rows`, the form that `find_nearest_rows` takes."""
        stored = self._stored[rows] if isinstance(rows, slice) else self._stored.take(rows, axis=0)
        return stored.astype(np.float32)

    def find_nearest_rows(
        self, queries: Vectors, count: int, row_mask: Mask | None = None, max_scan_rows: int = 0
    ) -> tuple[RowIndices, Vectors]:
        """Return each query's `count` nearest rows in `row_mask` and their cosines, best first.

        Up to `max_scan_rows` allowed rows are scanned exactly, without loading the index.
        """
        row_count = len(self._stored)
        allowed_count = row_count if row_mask is None else int(row_mask.sum())
        # Under a selective filter, an index visits too few matching rows.
        if not self._dimensions or allowed_count <= max(4 * count, row_count // 10, max_scan_rows):
            return self.scan_rows(queries, count, self._list_rows(row_mask))
        proposed = self._index.propose_rows(queries[:, : self._dimensions], count, row_mask)
        if proposed is None:
            return self.scan_rows(queries, count, self._list_rows(row_mask))
        rows = np.sort(proposed.astype(np.intp), axis=1)
        scores = [
            self.get_vectors(query_rows) @ query
            for query, query_rows in zip(queries, rows, strict=True)
        ]
        return _sort_top_rows(rows, to_cosines(np.stack(scores)), count)

    def _list_rows(self, row_mask: Mask | None) -> RowIndices:
        return np.arange(len(self._stored)) if row_mask is None else np.flatnonzero(row_mask)

    def scan_rows(
        self, queries: Vectors, count: int, allowed_rows: RowIndices
    ) -> tuple[RowIndices, Vectors]:
        """Return the exact result of `find_nearest_rows` over the ascending `allowed_rows`."""
        rows = np.empty((len(queries), 0), np.intp)
        scores = np.empty(rows.shape, np.float32)
        for start in range(0, len(allowed_rows), CHUNK_SIZE):
            chunk = allowed_rows[start : start + CHUNK_SIZE]
            # A slice spares a copy of the vectors.
            is_contiguous = chunk[-1] - chunk[0] == len(chunk) - 1
            vectors = self.get_vectors(slice(chunk[0], chunk[-1] + 1) if is_contiguous else chunk)
            chunk_scores = to_cosines(queries @ vectors.T)
            top_indices = _find_top_indices(chunk_scores, count)
            merged_scores = np.hstack([scores, np.take_along_axis(chunk_scores, top_indices, 1)])
            rows, scores = _sort_top_rows(
                np.hstack([rows, chunk[top_indices]]), merged_scores, count
            )
        return rows, scores


def _find_top_indices(scores: Vectors, count: int) -> RowIndices:
    """Return the ascending indices of the `count` highest `scores` per row. Ties keep the first."""
    if count == 1:
        return np.asarray(scores.argmax(axis=1))[:, None]
    count = min(count, scores.shape[1])
    cutoff = np.partition(scores, -count)[:, -count, None]
    is_above, is_tied = scores > cutoff, scores == cutoff
    tie_quota = count - is_above.sum(axis=1, keepdims=True)
    is_selected = is_above | (is_tied & (is_tied.cumsum(axis=1, dtype=np.int16) <= tie_quota))
    return np.nonzero(is_selected)[1].reshape(len(scores), count)


def _sort_top_rows(rows: RowIndices, scores: Vectors, count: int) -> tuple[RowIndices, Vectors]:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    order += scores.shape[1] * np.arange(len(scores))[:, None]
    return rows.take(order), scores.take(order)
