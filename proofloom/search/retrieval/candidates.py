"""Candidate retrieval by terms, by vector, by name and by one-hop graph expansion."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from tantivy import Query

from proofloom.core.machine import count_usable_cores
from proofloom.core.thread_pool import NestedThreadPool
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import DenseIndex, Mask, RowIndices
from proofloom.search.index.matrix import Floats, find_hashes, hash_terms
from proofloom.search.index.shard import IndexShard

#: A candidate is encoded as `shard_index * SHARD_STRIDE + row`.
SHARD_STRIDE = 1 << 32
Candidates = NDArray[np.int64]
NO_CANDIDATES: Candidates = np.empty(0, np.int64)
#: A query has too few tasks, and too much Python code in them, to occupy more helper threads.
MAX_HELPER_THREADS = 3


@cache
def get_search_pool() -> NestedThreadPool:
    """Return the helper threads that all searches of this process share."""
    return NestedThreadPool(min(max(count_usable_cores() - 1, 1), MAX_HELPER_THREADS))


# A forked process inherits the pool, but not its threads.
os.register_at_fork(after_in_child=get_search_pool.cache_clear)


class FilteredShard:
    """A shard restricted to `kinds`, `sources` and `rows`. Empty or None means no restriction."""

    def __init__(
        self,
        shard: IndexShard,
        kinds: Collection[str],
        sources: Collection[str],
        rows: range | None = None,
    ) -> None:
        self.shard, self._rows = shard, rows
        self._allowed_values = {"kind": kinds, "source": sources}

    @cached_property
    def row_mask(self) -> Mask | None:
        masks = [
            pc.is_in(self.shard.entries[column], pa.array(list(values))).to_numpy()
            for column, values in self._allowed_values.items()
            if values
        ]
        if self._rows is not None:
            masks.append(np.zeros(len(self.shard.entries), bool))
            masks[-1][self._rows.start : self._rows.stop] = True
        return np.logical_and.reduce(masks) if masks else None

    @cached_property
    def lexical_filters(self) -> dict[str, list[Query]]:
        return {
            name: index.build_filters(self._rows, **self._allowed_values)
            for name, index in self.shard.lexical.items()
        }


class CandidateRetriever:
    def __init__(self, filtered_shards: Sequence[FilteredShard]) -> None:
        self._filtered_shards = filtered_shards
        self.shards = [filtered.shard for filtered in filtered_shards]

    def get_row_mask(self, shard_index: int) -> Mask | None:
        """Return which rows of a shard pass its filters, or None if all do."""
        return self._filtered_shards[shard_index].row_mask

    def search_terms(
        self, weights: Mapping[str, float], index_name: str, count: int
    ) -> tuple[Candidates, Floats]:
        """Return the top `count` candidates of the index `index_name`, with their BM25 scores."""
        term_hashes, hits = hash_terms(weights), []
        for shard_index, filtered in enumerate(self._filtered_shards):
            if postings := (shard := filtered.shard).postings.get(index_name):
                term_ids = find_hashes(shard.matrix.vocabulary, term_hashes)
                top = postings.search_terms(term_ids, weights.values(), count, filtered.row_mask)
            else:
                filters = filtered.lexical_filters[index_name]
                top = shard.lexical[index_name].search_terms(weights, count, filters)
            hits.append((shard_index, *top))
        return merge_top_hits(hits, count)

    def search_vector(self, vector: Vectors, count: int) -> Candidates:
        """Return the `count` candidates nearest to `vector`. Shards are searched in parallel."""

        def search_shard(item: tuple[int, DenseIndex]) -> tuple[int, RowIndices, Floats]:
            shard_index, dense = item
            row_mask = self._filtered_shards[shard_index].row_mask
            rows, scores = dense.find_nearest_rows(vector[None], count, row_mask)
            return shard_index, rows[0], scores[0]

        items = [(n, shard.dense) for n, shard in enumerate(self.shards) if shard.dense]
        return merge_top_hits(get_search_pool().map_nested(search_shard, items), count)[0]

    def search_name(self, name: str, count: int) -> Candidates:
        """Return the declarations called `name` or, if there are none, fuzzy matches."""
        for max_distance in sorted({0, min(len(name) // 4, 2)}):
            hits = (
                (
                    shard_index,
                    *lexical.search_name(
                        name, max_distance, count, filtered.lexical_filters[index_name]
                    ),
                )
                for shard_index, filtered in enumerate(self._filtered_shards)
                if filtered.shard.formality == "formal"
                for index_name, lexical in filtered.shard.lexical.items()
            )
            if len(candidates := merge_top_hits(hits, 2 * count)[0]):
                return candidates
        return NO_CANDIDATES

    def search_number(self, number: str, weights: Mapping[str, float], count: int) -> Candidates:
        """Return statements with the printed `number`, preferring those that match `weights`."""
        hits = []
        for shard_index, filtered in enumerate(self._filtered_shards):
            if filtered.shard.formality == "informal":
                for index_name, lexical in filtered.shard.lexical.items():
                    filters = filtered.lexical_filters[index_name]
                    number_filters = [*filters, *lexical.build_filters(names=[number])]
                    hits += [
                        (shard_index, *lexical.search_terms(weights, count, number_filters)),
                        (shard_index, *lexical.search_name(number, 0, count, filters)),
                    ]
        return merge_top_hits(hits, 2 * count)[0]

    def expand_dependencies(self, seeds: Candidates) -> tuple[Candidates, Floats]:
        """Return the sorted dependencies of the statements of `seeds`, and a vote for each.

        A vote is the fraction of `seeds` with that dependency, discounted by its use count.
        """
        candidates, votes = [NO_CANDIDATES], [np.empty(0, np.float32)]
        for shard_index, rows in group_by_shard(merge_candidates(seeds)):
            row_mask = self._filtered_shards[shard_index].row_mask
            _, mentioned = self.shards[shard_index].list_mentions(rows)
            mentioned = mentioned if row_mask is None else mentioned[row_mask[mentioned]]
            if not len(mentioned):
                continue
            parents, counts = np.unique(mentioned, return_counts=True)
            specificity = self.shards[shard_index].compute_specificity(parents)
            candidates.append(shard_index * SHARD_STRIDE + parents)
            votes.append((counts * specificity / len(seeds)).astype(np.float32))
        return np.concatenate(candidates), np.concatenate(votes)


def group_by_shard(candidates: Candidates) -> Iterator[tuple[int, RowIndices]]:
    """Yield each shard index with its rows. `candidates` must be sorted."""
    shards, rows = np.divmod(candidates, SHARD_STRIDE)
    bounds = [0, *np.bincount(shards).cumsum().tolist()]
    for shard_index, (start, end) in enumerate(pairwise(bounds)):
        if start < end:
            yield shard_index, rows[start:end]


def merge_candidates(*lists: Candidates) -> Candidates:
    """Return the sorted union of `lists`. `np.unique` hashes, which is slower at this size."""
    candidates = np.sort(np.concatenate(lists))
    return np.concatenate([candidates[:1], candidates[1:][candidates[1:] != candidates[:-1]]])


def merge_top_hits(
    hits: Iterable[tuple[int, RowIndices, Floats]], count: int
) -> tuple[Candidates, Floats]:
    lists = [(shard_index * SHARD_STRIDE + rows, scores) for shard_index, rows, scores in hits]
    candidates, scores = map(
        np.concatenate, zip((NO_CANDIDATES, np.empty(0, "f")), *lists, strict=True)
    )
    order = np.lexsort((candidates, -scores))[:count]
    return candidates[order], scores[order]
