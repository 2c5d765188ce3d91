"""Pairs of a declaration and a statement, and each declaration's nearest statement."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.search.bridge.match_cache import get_cache_key, read_array, write_array
from proofloom.search.index.dense import to_cosines
from proofloom.search.index.shard import IndexShard, Segment
from proofloom.search.index.similarity_join import PAIR_DTYPE

QUERY_BATCH_SIZE = 1024


class EntryRef(NamedTuple):
    shard: IndexShard
    row: int

    def read_column(self, column: str) -> Any:
        return self.shard.entries[column][self.row].as_py()


class BridgePair(NamedTuple):
    declaration: EntryRef
    statement: EntryRef

    def compute_similarity(self) -> float | None:
        vectors = [shard.dense.get_vectors(np.array([row])) for shard, row in self if shard.dense]
        return to_cosines(vectors[0] @ vectors[1].T).item() if len(vectors) == 2 else None


def find_nearest_pairs(
    storage: Storage,
    corpus: IndexShard,
    months: Sequence[Segment],
    threshold: float,
    cache_threshold: float,
) -> Iterator[BridgePair]:
    """Yield each declaration's nearest statement if its cosine is at least `threshold`.

    Ties go to the earliest month. Matches are cached down to `cache_threshold`, so the cache serves
    any higher `threshold`.
    """
    best_similarities = np.full(len(corpus.entries), -np.inf)
    best_matches = np.zeros((len(best_similarities), 2), np.intp)
    for month_index, month in enumerate(track_progress(months, "Matching months", len(months))):
        key = get_cache_key(corpus, month, f"nearest-{cache_threshold}.npy")
        if (matches := read_array(storage, key)) is None:
            matches = np.fromiter(_iter_best_matches(corpus, month, cache_threshold), PAIR_DTYPE)
            write_array(storage, key, matches)
        matches = matches[matches["similarity"] >= threshold]
        improved = matches[matches["similarity"] > best_similarities[matches["row"]]]
        best_similarities[improved["row"]] = improved["similarity"]
        best_matches[improved["row"], 0] = month_index
        best_matches[improved["row"], 1] = improved["other"]
    for row in np.flatnonzero(np.isfinite(best_similarities)):
        month_index, statement = best_matches[row].tolist()
        shard, rows, _ = months[month_index]
        yield BridgePair(EntryRef(corpus, int(row)), EntryRef(shard, rows[statement]))


def _iter_best_matches(
    corpus: IndexShard, month: Segment, threshold: float
) -> Iterator[tuple[int, int, float]]:
    """Yield each declaration's row, its nearest statement's index in `month`, and their cosine."""
    if corpus.dense and (dense := month.shard.dense):
        # The scan is exact, so its result does not depend on the tier that holds the month.
        month_rows = np.arange(month.rows.start, month.rows.stop)
        for start in range(0, len(corpus.entries), QUERY_BATCH_SIZE):
            queries = corpus.dense.get_vectors(slice(start, start + QUERY_BATCH_SIZE))
            rows, scores = dense.scan_rows(queries, 1, month_rows)
            for offset in np.flatnonzero(scores[:, 0] >= threshold):
                yield start + int(offset), rows[offset, 0] - month.rows.start, scores[offset, 0]
