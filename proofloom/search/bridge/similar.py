"""Detection of near-duplicate statements across papers, by an exact join of pairs of months."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.search.blas_threads import SINGLE_THREADED_BLAS
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.columns import take_rows
from proofloom.search.index.shard import Segment
from proofloom.search.index.similarity_join import SketchedRows, fit_basis, iter_similar_pairs
from proofloom.warehouse.month_cache import MonthCache

#: The maximum number of links from a statement to the statements of one month.
NEIGHBOUR_COUNT = 10
#: In characters. A shorter statement, such as "The converse holds", depends on its context.
MIN_STATEMENT_LENGTH = 50

_CACHE = MonthCache(
    "similar_statements",
    pa.schema(
        dict.fromkeys(("month", "other_month", "statement_id", "other_id"), pa.string())
        | {"similarity": pa.float32()}
    ),
    ("month", "other_month"),
    checkpoint_interval=32,
)


def get_comparison_versions(months: Mapping[str, Segment], threshold: float) -> dict[str, object]:
    """Return, for each of `months` that has vectors, the values that its links depend on."""
    parameters = threshold, NEIGHBOUR_COUNT, MIN_STATEMENT_LENGTH
    return {name: (month.digest, parameters) for name, month in months.items() if month.shard.dense}


def find_similar_statements(
    storage: Storage,
    months: Mapping[str, Segment],
    threshold: float,
    scratch_directory: Path,
    added_months: Collection[str] | None = None,
) -> Iterator[pa.RecordBatch]:
    """Return the rows of `similar_statements`, comparing only the uncached pairs of `months`.

    Given `added_months`, return only the rows that link a statement of one of those.
    """
    versions = get_comparison_versions(months, threshold)
    compare_months = partial(_compare_months, months, threshold)
    with SINGLE_THREADED_BLAS:
        files = _CACHE.update_rows(storage, versions, compare_months, scratch_directory)
    return _CACHE.iter_rows(files, added_months)


def _compare_months(
    months: Mapping[str, Segment], threshold: float, new_names: list[str], cached_names: list[str]
) -> Iterator[pa.Table]:
    sampled = max((months[name] for name in new_names), key=lambda month: len(month.rows))
    assert sampled.shard.dense
    basis = fit_basis(sampled.shard.dense, np.asarray(sampled.rows))
    new_sketches = {name: _sketch_month(months[name], basis) for name in new_names}
    names = [*cached_names, *new_names]
    for name in track_progress(names, "Comparing months", len(names)):
        is_new = name in new_sketches
        sketch = new_sketches[name] if is_new else _sketch_month(months[name], basis)
        sketches, tables = new_sketches | {name: sketch}, []
        for new_name in (n for n in new_names if not is_new or n <= name):
            earlier, later = sorted((name, new_name))
            for pairs in iter_similar_pairs(sketches[later], sketches[earlier], threshold):
                tables.append(_select_links(months, later, earlier, pairs))
        if tables:
            yield pa.concat_tables(tables)


def _sketch_month(month: Segment, basis: Vectors) -> SketchedRows:
    assert month.shard.dense
    lengths = pc.utf8_length(month.shard.entries["text"].slice(month.rows.start, len(month.rows)))
    rows = month.rows.start + np.flatnonzero(lengths.to_numpy() >= MIN_STATEMENT_LENGTH)
    return SketchedRows(month.shard.dense, rows, basis)


def _select_links(
    months: Mapping[str, Segment], later: str, earlier: str, pairs: np.ndarray
) -> pa.Table:
    """Return the best `NEIGHBOUR_COUNT` of `pairs` between different papers, for each later row."""
    entries, other_entries = months[later].shard.entries, months[earlier].shard.entries
    is_other_paper = pc.not_equal(
        take_rows(entries["source"], pairs["row"]),
        take_rows(other_entries["source"], pairs["other"]),
    )
    is_ordered = (later != earlier) | (pairs["row"] > pairs["other"])
    pairs = pairs[is_other_paper.to_numpy(zero_copy_only=False) & is_ordered]
    pairs = pairs[np.lexsort((pairs["other"], -pairs["similarity"], pairs["row"]))]
    ranks = np.arange(len(pairs)) - pairs["row"].searchsorted(pairs["row"])
    pairs = pairs[ranks < NEIGHBOUR_COUNT]
    columns = [
        pa.repeat(later, len(pairs)),
        pa.repeat(earlier, len(pairs)),
        take_rows(entries["id"], pairs["row"]),
        take_rows(other_entries["id"], pairs["other"]),
        np.ascontiguousarray(pairs["similarity"]),
    ]
    return pa.table(columns, schema=_CACHE.schema)
