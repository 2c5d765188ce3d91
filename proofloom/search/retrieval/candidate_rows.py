"""Access to the stored values of candidates from several shards, as single arrays."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofloom.search.index.columns import take_rows
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import SHARD_STRIDE, Candidates, group_by_shard


class CandidateRows:
    """The sorted `candidates` of `shards`. Signals are computed once, whatever the shard count."""

    def __init__(self, shards: Sequence[IndexShard], candidates: Candidates) -> None:
        self.candidates = candidates
        self.groups = [(index, shards[index], rows) for index, rows in group_by_shard(candidates)]
        """The index, the shard and the rows of each shard that has candidates."""
        self._column_cache: dict[str, list[Any]] = {}

    def __len__(self) -> int:
        return len(self.candidates)

    def gather_values(self, read: Callable[[IndexShard, RowIndices], NDArray[Any]]) -> NDArray[Any]:
        """Return the concatenation of `read(shard, rows)` over the shards."""
        return np.concatenate([read(shard, rows) for _, shard, rows in self.groups])

    def read_column(self, name: str) -> list[Any]:
        """Return each candidate's value in the column `name`, or None if its shard lacks that."""
        if name not in self._column_cache:
            values = self._column_cache[name] = []
            for _, shard, rows in self.groups:
                values += (
                    take_rows(shard.columns[name], rows).to_pylist()
                    if name in shard.columns
                    else [None] * len(rows)
                )
        return self._column_cache[name]

    def list_mentions(self) -> tuple[RowIndices, RowIndices]:
        """Return the indices of the two ends of each mention of one candidate by another."""
        sources, mentioned, offset = [], [], 0
        for shard_index, shard, rows in self.groups:
            owners, mentioned_rows = shard.list_mentions(rows)
            sources.append(offset + owners)
            mentioned.append(shard_index * SHARD_STRIDE + mentioned_rows)
            offset += len(rows)
        all_mentioned = np.concatenate(mentioned)
        targets = self.candidates.searchsorted(all_mentioned).clip(max=len(self) - 1)
        is_candidate = self.candidates[targets] == all_mentioned
        return np.concatenate(sources)[is_candidate], targets[is_candidate]

    @cached_property
    def source_groups(self) -> tuple[RowIndices, RowIndices, RowIndices]:
        """The start of each module's or paper's candidates, each candidate's group, and sizes."""
        sources = self.gather_values(lambda shard, rows: shard.source_codes[rows])
        keys = self.candidates // SHARD_STRIDE * SHARD_STRIDE + sources
        # The rows of a source are contiguous.
        is_start = np.concatenate([[True], keys[1:] != keys[:-1]])
        groups = is_start.cumsum() - 1
        return is_start.nonzero()[0], groups, np.bincount(groups)
