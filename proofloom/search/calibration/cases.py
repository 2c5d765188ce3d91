"""Labelled queries, and the signals of their candidates."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.index.columns import take_rows
from proofloom.search.index.dense import Mask
from proofloom.search.index.matrix import Floats
from proofloom.search.retrieval.candidates import group_by_shard
from proofloom.search.retrieval.fusion import WEIGHTS, compute_gates
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.query_file import parse_query_file
from proofloom.search.retrieval.ranker import Ranker
from proofloom.search.retrieval.signals import Signals
from proofloom.search.row import Row

SIGNAL_NAMES = [name for signals in WEIGHTS.values() for name in signals]
DOCSTRING_GROUP = "docstrings"


class RankingCase(NamedTuple):
    group: str
    fold: int
    """0 or 1. The queries for one answer are in the same fold."""
    gates: list[float]
    signals: Floats
    """One row per candidate, and one column per name in `SIGNAL_NAMES`."""
    is_answer: Mask


def get_fold(row: Row) -> int:
    """Return 0 or 1 for the labelled query `row`, as a function of its answer."""
    return zlib.crc32(min(row["gold"]).encode()) % 2


def select_comparable(group: str, signals: Signals) -> Mask:
    """Return which candidates with `signals` belong in a training case of `group`."""
    # An answer whose docstring was held out is no evidence against having a docstring.
    return np.asarray((signals["documented"] == 0) | (group != DOCSTRING_GROUP))


def read_written_queries(name: str) -> list[Row]:
    """Return the model-written `queries`, `paraphrases`, `statements` or `project_statements`."""
    path = Path(__file__).with_name("queries") / f"{name}.jsonl"
    return parse_query_file(path.read_bytes(), str(path))


def collect_cases(
    group: str, ranker: Ranker, queries: Sequence[Row], embedder: CachedEmbedder
) -> Iterator[RankingCase]:
    """Yield a case for each of `queries` that has candidates. `embedder` has the query role."""
    if not queries:
        return
    parsed_queries = [parse_query(row["query"]) for row in queries]
    vectors = embedder.embed_texts([query.text for query in parsed_queries])
    for row, query, vector in zip(queries, parsed_queries, vectors, strict=True):
        if not (scored := ranker.score_candidates(query, 10, vector)):
            continue
        candidates, signals = scored.candidates, scored.signals
        names = [
            name
            for index, rows in group_by_shard(candidates)
            for name in take_rows(ranker.retriever.shards[index].entries["name"], rows).to_pylist()
        ]
        is_kept = select_comparable(group, signals)
        values = np.array([signals[name][is_kept] for name in SIGNAL_NAMES], np.float32).T
        is_answer = np.isin(names, row["gold"])[is_kept]
        yield RankingCase(group, get_fold(row), compute_gates(query), values, is_answer)
