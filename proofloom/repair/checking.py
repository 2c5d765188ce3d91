"""Parallel checking of a shard's mutants on the workers of a Lean pool."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil
from typing import Any

from proofloom.core.errors import LeanRequestError
from proofloom.core.progress import track_progress
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate, Span, Verdict, VerdictStatus

Row = Mapping[str, Any]

#: A worker elaborates the file up to a batch's last proof; smaller batches do not amortise that.
MIN_BATCH_SIZE = 500


def check_mutants(
    pool: LeanPool, mutants: Sequence[tuple[Module, Sequence[Row]]], worker_count: int
) -> Iterator[tuple[Row, Verdict]]:
    """Yield each mutant row with its verdict.

    `mutants` pairs each module with its rows in file order. A row has `text`, and the `start_byte`
    and `end_byte` of its proof.
    """
    max_batch_size = max(MIN_BATCH_SIZE, sum(len(rows) for _, rows in mutants) / worker_count)
    batches = []
    for module, rows in mutants:
        batch_size = ceil(len(rows) / ceil(len(rows) / max_batch_size))
        batches += [
            (module, rows[start : start + batch_size]) for start in range(0, len(rows), batch_size)
        ]

    def check_batch(batch: tuple[Module, Sequence[Row]]) -> list[tuple[Row, Verdict]]:
        module, rows = batch
        candidates = [
            Candidate(Span(mutant["start_byte"], mutant["end_byte"]), mutant["text"])
            for mutant in rows
        ]
        try:
            return list(
                zip(rows, pool.check(module, candidates, limit_heartbeats=True), strict=True)
            )
        except LeanRequestError as failure:
            return [(row, Verdict(VerdictStatus.CRASHED, reason=str(failure))) for row in rows]

    if batches and batches[0][0].trusted:
        # Schedule the largest batches first, to minimise the tail latency. Dataset rows are not
        # reordered, because rows with the same imports are adjacent.
        batches.sort(key=lambda batch: -len(batch[1]))
    total = sum(len(rows) for _, rows in batches)
    for results in track_progress(pool.map(check_batch, batches), "Checking mutants", total, len):
        yield from results
