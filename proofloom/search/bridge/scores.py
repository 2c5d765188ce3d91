"""Evaluation of embedding-based matching against the pairs tagged by blueprint authors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from proofloom.search.batches import iter_batches
from proofloom.search.bridge.pairs import QUERY_BATCH_SIZE, BridgePair, EntryRef
from proofloom.search.index.dense import MAX_SCAN_ROWS
from proofloom.search.index.shard import IndexShard

NEIGHBOUR_COUNT = 50


def score_bridge(
    author_pairs: Iterable[BridgePair], months: Sequence[IndexShard], threshold: float
) -> dict[str, float]:
    """Return Hit@1, Hit@10 and the share bridged, matching against every statement in `months`.

    If `author_pairs` is empty, return only the counts.
    """
    expected: dict[EntryRef, set[EntryRef]] = defaultdict(set)
    for declaration, statement in author_pairs:
        if declaration.shard.dense and statement.shard.dense:
            expected[declaration].add(statement)
    outcomes = []
    for batch in iter_batches(expected, QUERY_BATCH_SIZE):
        for declaration, nearest in zip(batch, _find_top_statements(batch, months), strict=True):
            hits = [statement in expected[declaration] for _, statement in nearest]
            outcomes.append((hits[0], any(hits), hits[0] and nearest[0][0] >= threshold))
    counts = {"declarations": len(expected), "statements": sum(len(m.entries) for m in months)}
    rates = np.mean(outcomes, axis=0).round(3).tolist() if outcomes else []
    return counts | dict(zip(("hit_at_1", "hit_at_10", "bridged"), rates, strict=False))


def _find_top_statements(
    declarations: list[EntryRef], months: Sequence[IndexShard]
) -> list[list[tuple[float, EntryRef]]]:
    vectors = [
        shard.dense.get_vectors(np.array([row])) for shard, row in declarations if shard.dense
    ]
    top_matches: list[list[tuple[float, EntryRef]]] = [[] for _ in declarations]
    for month in months:
        if month.dense:
            neighbours = month.dense.find_nearest_rows(
                np.concatenate(vectors), NEIGHBOUR_COUNT, max_scan_rows=MAX_SCAN_ROWS
            )
            for matches, rows, scores in zip(
                top_matches, *(part[:, :10] for part in neighbours), strict=True
            ):
                matches += [
                    (score, EntryRef(month, int(r))) for r, score in zip(rows, scores, strict=True)
                ]
                matches[:] = sorted(matches, key=lambda match: -match[0])[:10]
    return top_matches
