"""Retrieval metrics on labelled queries."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from proofloom.core.errors import InvalidInputError
from proofloom.search.engine import Engine
from proofloom.search.retrieval.query_file import read_query_file
from proofloom.search.row import Row

RANK_CUTOFF = 10
#: The query fields by which scores are grouped.
GROUP_FIELDS = ("kind", "style")


class RetrievalScore(NamedTuple):
    group: str
    queries: int
    hit_at_1: float
    recall_at_10: float
    ndcg_at_10: float


def read_benchmark(path: Path) -> list[Row]:
    """Read labelled queries: each line has a `query` and a `gold` list of accepted names or ids."""
    queries = read_query_file(path)
    for query in queries:
        if not isinstance(query.get("gold"), list):
            raise InvalidInputError(
                f"{path} gives no `gold` list for the query {query['query'][:80]!r}"
            )
    return queries


def evaluate_retrieval(
    engine: Engine, queries: Sequence[Row], group_fields: Sequence[str] = GROUP_FIELDS
) -> Iterator[RetrievalScore]:
    """Yield the score of all `queries` and of each value of `group_fields`, sorted by name."""
    ranks: dict[str, list[int | None]] = defaultdict(list)
    for query in queries:
        results = enumerate(engine.search(query["query"], RANK_CUTOFF), 1)
        hits = (rank for rank, r in results if r.name in query["gold"] or r.id in query["gold"])
        rank = next(hits, None)
        for group in (
            "all",
            *(f"{field} {query[field]}" for field in group_fields if field in query),
        ):
            ranks[group].append(rank)
    for group, group_ranks in sorted(ranks.items()):
        metrics = ((r == 1, 1, 1 / math.log2(r + 1)) if r else (0, 0, 0) for r in group_ranks)
        yield RetrievalScore(
            group, len(group_ranks), *(round(fmean(m), 3) for m in zip(*metrics, strict=True))
        )
