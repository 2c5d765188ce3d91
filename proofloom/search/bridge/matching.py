"""The confidence of the candidate pairs around the declarations' nearest statements."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.core.storage import Storage
from proofloom.search.bridge.candidates import (
    CandidateTable,
    get_cached_candidates,
    get_candidates_key,
)
from proofloom.search.bridge.confidence import (
    WEIGHTS,
    PaperContext,
    compute_confidences,
    get_pair_features,
)
from proofloom.search.bridge.pairs import BridgePair, EntryRef
from proofloom.search.calibration.parameters import Calibration
from proofloom.search.index.columns import take_rows, to_numpy
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.shard import IndexShard, Segment
from proofloom.search.retrieval.candidates import SHARD_STRIDE, CandidateRetriever, FilteredShard
from proofloom.search.retrieval.ranker import Ranker
from proofloom.warehouse.month_cache import MonthCache

#: If this share of a paper's statements are some declaration's nearest, all of them are ranked.
MIN_SHARE_FOR_WHOLE_PAPER = 0.2
#: A longer paper is scored in sections, since the context is quadratic in its statements.
MAX_CONTEXT_STATEMENTS = 1000

_CACHE = MonthCache(
    "bridge_confidences",
    pa.schema(
        {"month": pa.string(), "row": pa.int32(), "candidate": pa.int64()}
        | {"confidence": pa.float64()}
    ),
    ("month",),
)


class StatementPositions(NamedTuple):
    """The source of each statement's index in its paper."""

    month_versions: Mapping[str, object]
    """A month's value changes whenever its positions do."""
    read_positions: Callable[[list[str], list[str]], Mapping[str, int]]
    """Given months and the ids of some of their statements, returns the positions by id."""


def compute_pair_confidences(
    storage: Storage,
    corpora: Sequence[IndexShard],
    months: Mapping[str, Segment],
    statements: Iterable[EntryRef],
    calibration: Calibration,
    positions: StatementPositions,
    scratch_directory: Path,
    min_confidence: float,
) -> Iterator[tuple[BridgePair, float]]:
    """Yield the candidate pairs of `statements`, and of the papers that they are frequent in.

    Pairs below `min_confidence` are omitted. A month is scored again only if its inputs changed.
    """
    retriever = CandidateRetriever([FilteredShard(corpus, (), ()) for corpus in corpora])
    ranker = Ranker(retriever, calibration=calibration)
    rows_by_month = dict(_select_rows(months, statements))
    parameters = digest_values(WEIGHTS, calibration, MAX_CONTEXT_STATEMENTS, min_confidence)
    versions = {
        name: (
            get_candidates_key(ranker, months[name]),
            digest_bytes((rows - months[name].rows.start).tobytes()),
            positions.month_versions.get(name),
            parameters,
        )
        for name, rows in rows_by_month.items()
    }

    def score_months(new_names: list[str], cached_names: list[str]) -> Iterator[pa.Table]:
        ids = {
            name: take_rows(months[name].shard.entries["id"], rows_by_month[name]).to_pylist()
            for name in new_names
        }
        position_by_id = positions.read_positions(new_names, [*chain(*ids.values())])
        for name in new_names:
            month, rows = months[name], rows_by_month[name]
            table = get_cached_candidates(storage, ranker, month, rows)
            row_positions = np.array([position_by_id.get(key, 0) for key in ids[name]], np.intp)
            pair_positions = row_positions[rows.searchsorted(table["row"])]
            confidences = _get_cached_confidences(storage, ranker, month, table, pair_positions)
            kept = np.flatnonzero(confidences >= min_confidence)
            # Rows are relative to the month, whose offset changes when tiers merge.
            columns = table["row"][kept] - month.rows.start, table["candidate"][kept]
            yield pa.table(
                [pa.repeat(name, len(kept)), *columns, confidences[kept]], _CACHE.schema.names
            )

    files = _CACHE.update_rows(storage, versions, score_months, scratch_directory)
    pairs = pa.Table.from_batches(_CACHE.iter_rows(files), _CACHE.schema).sort_by("month")
    for name, row, candidate, confidence in zip(*pairs.to_pydict().values(), strict=True):
        corpus_index, declaration_row = divmod(candidate, SHARD_STRIDE)
        statement = EntryRef(months[name].shard, months[name].rows[row])
        yield BridgePair(EntryRef(corpora[corpus_index], declaration_row), statement), confidence


def _select_rows(
    months: Mapping[str, Segment], statements: Iterable[EntryRef]
) -> Iterator[tuple[str, RowIndices]]:
    """Yield each month's rows of `statements`, and of the papers in which they are frequent."""
    shards = {month.shard for month in months.values()}
    masks = {shard: np.zeros(len(shard.entries), bool) for shard in shards}
    for shard, row in statements:
        masks[shard][row] = True
    for name, month in months.items():
        if (is_selected := masks[month.shard][month.rows.start : month.rows.stop]).any():
            papers = _get_paper_indices(month)
            shares = np.bincount(papers, is_selected) / np.bincount(papers)
            is_ranked = is_selected | (shares[papers] >= MIN_SHARE_FOR_WHOLE_PAPER)
            yield name, month.rows.start + np.flatnonzero(is_ranked)


def _get_paper_indices(month: Segment) -> RowIndices:
    """Return the index of each row's paper among the papers of `month`."""
    sources = month.shard.entries["source"].slice(month.rows.start, len(month.rows))
    return to_numpy(sources.combine_chunks().dictionary_encode().indices)


def _get_cached_confidences(
    storage: Storage, ranker: Ranker, month: Segment, table: CandidateTable, positions: RowIndices
) -> NDArray[np.float64]:
    """Return the confidence of each pair of `table`, scoring only the sections that changed.

    A new month takes nearest declarations from a few papers of many earlier months. That
    invalidates all those months in `_CACHE`, but only those papers here.
    """
    key, floor = f"{get_candidates_key(ranker, month)}.json", ranker.calibration.bridge_floor
    stored, current = storage.read_json(key) or {}, {}
    papers, offsets = _get_paper_indices(month), table["row"] - month.rows.start
    paper_sizes, model_digest = np.bincount(papers), digest_values(WEIGHTS, floor).encode()
    sections, confidences = defaultdict(list), np.empty(len(table))
    section_keys = papers[offsets].tolist(), (positions // MAX_CONTEXT_STATEMENTS).tolist()
    for index, section_key in enumerate(zip(*section_keys, strict=True)):
        sections[section_key].append(index)
    for (paper, section), indices in sections.items():
        digest = digest_bytes(
            model_digest + offsets[indices].tobytes() + positions[indices].tobytes()
        )
        if digest not in stored:
            remaining_count = paper_sizes[paper] - section * MAX_CONTEXT_STATEMENTS
            pairs, size = table[indices], min(remaining_count, MAX_CONTEXT_STATEMENTS)
            corpora = ranker.retriever.shards
            context = PaperContext(pairs, positions[indices], size, month.shard, corpora)
            values = compute_confidences(context, get_pair_features(pairs, floor))
            current[digest] = [round(value, 6) for value in values.tolist()]
        confidences[indices] = current.setdefault(digest, stored.get(digest, []))
    if current != stored:
        storage.write_json(key, current)
    return confidences
