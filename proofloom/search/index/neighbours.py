"""Approximate nearest-neighbour indexes of the leading dimensions of a shard's vectors.

A corpus has an HNSW graph (hnswlib). A tier has an inverted file of product-quantised vectors
(faiss), which is smaller, and faster to build and to search. Both only propose rows for rescoring.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hnswlib
import numpy as np
from numpy.typing import NDArray

from proofloom.search.embedding.encoders import Vectors, normalize_vectors

HNSW_FILE, INVERTED_FILE = "hnsw.bin", "ivfpq.faiss"
HNSW_M, EF_CONSTRUCTION, EF_SEARCH = 16, 64, 200
#: Clusters of near-duplicates fill the HNSW beam of a large shard, so its width `ef` grows by one
#: for this many rows.
ROWS_PER_EF = 500
ROWS_PER_LIST, TRAINING_ROWS_PER_LIST, MIN_TRAINING_ROWS = 625, 40, 5000
#: A query reads this share of the inverted lists, and at least this many.
PROBED_LIST_SHARE, MIN_PROBED_LISTS = 0.2, 96
#: Quantisation reorders close neighbours, so this many rows are proposed for each requested one.
OVERSAMPLING_FACTOR = 1.5
#: Each pair of dimensions is encoded in this many bits, as faiss's SIMD scan requires.
CODE_BITS = 4
INSERTION_BATCH_SIZE = 8192


def write_graph(directory: Path, vectors: NDArray[Any]) -> None:
    """Write the HNSW graph of the non-zero `vectors` into `directory`."""
    graph = hnswlib.Index("cosine", vectors.shape[1])
    graph.init_index(len(vectors), M=HNSW_M, ef_construction=EF_CONSTRUCTION, random_seed=0)
    for batch, rows in _iter_nonzero_rows(vectors):
        # Multithreaded insertion would make the graph nondeterministic.
        graph.add_items(batch, rows, num_threads=1)
    graph.save_index(str(directory / HNSW_FILE))


def write_inverted_file(directory: Path, vectors: NDArray[Any]) -> None:
    """Write the inverted file of the non-zero `vectors`, of which there must be one or more."""
    all_rows = np.concatenate([rows for _, rows in _iter_nonzero_rows(vectors)])
    list_count = len(all_rows) // ROWS_PER_LIST + 1
    sample_size = max(list_count * TRAINING_ROWS_PER_LIST, MIN_TRAINING_ROWS)
    sample = vectors[all_rows[np.arange(sample_size) * len(all_rows) // sample_size]]
    width = vectors.shape[1] + vectors.shape[1] % 2
    with _use_one_faiss_thread() as faiss:
        index = faiss.index_factory(
            width, f"IVF{list_count},PQ{width // 2}x{CODE_BITS}fsr", faiss.METRIC_INNER_PRODUCT
        )
        index.train(_to_padded_units(sample))
        for batch, rows in _iter_nonzero_rows(vectors):
            index.add_with_ids(_to_padded_units(batch), rows)
        faiss.serialize_index(index).tofile(directory / INVERTED_FILE)


def _iter_nonzero_rows(vectors: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[np.intp]]]:
    for start in range(0, len(vectors), INSERTION_BATCH_SIZE):
        batch = vectors[start : start + INSERTION_BATCH_SIZE]
        if len(rows := np.flatnonzero(batch.any(axis=1))):
            yield batch[rows], start + rows


def _to_padded_units(vectors: NDArray[Any]) -> Vectors:
    """Return `vectors` normalised, with a zero appended if their dimension count is odd."""
    units = normalize_vectors(vectors)
    return np.pad(units, ((0, 0), (0, 1))) if units.shape[1] % 2 else units


@contextmanager
def _use_one_faiss_thread() -> Iterator[Any]:
    """Yield the faiss module. Its OpenMP threads would spin between queries."""
    import faiss

    # The limit belongs to the calling thread, and torch may share the OpenMP runtime.
    previous_count = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        faiss.omp_set_num_threads(previous_count)


class HnswGraph:
    def __init__(self, directory: Path, dimensions: int, row_count: int) -> None:
        self._graph = hnswlib.Index("cosine", dimensions)
        self._graph.load_index(str(directory / HNSW_FILE))
        self._graph.set_ef(max(EF_SEARCH, row_count // ROWS_PER_EF))

    def propose_rows(
        self, queries: Vectors, count: int, row_mask: NDArray[np.bool_] | None
    ) -> NDArray[Any] | None:
        """Return at least `count` rows in `row_mask` per query, or None if too few were found."""
        try:
            rows, _ = self._graph.knn_query(
                queries,
                k=count,
                num_threads=-1 if row_mask is None else 1,
                filter=None if row_mask is None else row_mask.tobytes().__getitem__,
            )
        except RuntimeError:
            # Duplicate vectors can leave a connected component with fewer than `count` nodes.
            return None
        return np.asarray(rows)


class InvertedFile:
    def __init__(self, directory: Path) -> None:
        with _use_one_faiss_thread() as faiss:
            self._index = faiss.deserialize_index(np.fromfile(directory / INVERTED_FILE, np.uint8))
        self._probe_count = max(int(self._index.nlist * PROBED_LIST_SHARE), MIN_PROBED_LISTS)

    def propose_rows(
        self, queries: Vectors, count: int, row_mask: NDArray[np.bool_] | None
    ) -> NDArray[Any] | None:
        """Return at least `count` rows in `row_mask` per query, or None if too few were found."""
        with _use_one_faiss_thread() as faiss:
            # The nearest rows of a filter are spread over more lists.
            probe_count = self._probe_count / (1 if row_mask is None else row_mask.mean())
            # faiss returns arbitrary rows if `nprobe` exceeds the number of lists.
            parameters = faiss.SearchParametersIVF(nprobe=min(int(probe_count), self._index.nlist))
            if row_mask is not None:
                # `parameters` does not own the selector, so a local keeps it alive.
                selector = faiss.IDSelectorBitmap(np.packbits(row_mask, bitorder="little"))
                parameters.sel = selector
            _, rows = self._index.search(
                _to_padded_units(queries), int(count * OVERSAMPLING_FACTOR), params=parameters
            )
        return np.asarray(rows) if rows.min() >= 0 else None
