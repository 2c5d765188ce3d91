"""The declarations that may state the same as a statement, with the features of each pair."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import fuzz, process
from scipy.special import log_softmax

from proofloom.core.hashing import digest_values
from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.search.bridge.match_cache import get_cache_key, read_array, write_array
from proofloom.search.index.columns import take_rows
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.fields import CONCEPT_KINDS
from proofloom.search.index.shard import IndexShard, Segment
from proofloom.search.retrieval.candidates import group_by_shard
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.ranker import Ranker
from proofloom.search.text.terms import extract_terms

#: Increment when a feature changes, which invalidates the cached candidates.
FEATURE_VERSION = 1
CANDIDATE_COUNT = 8
MAX_QUERY_LENGTH = 1500
#: How much a label that resembles a name adds to the search score when candidates are selected.
LABEL_WEIGHT = 8

#: Search signals that are features as they are.
SEARCH_SIGNALS = (
    "similarity",
    "found_loosely",
    "title_asked",
    "summary_fits",
    "claim_fits",
    "like_skeleton",
    "symbols_fit",
    "documented",
    "named",
    "is_instance",
    "routine",
    "primed",
    "obscure",
    "text_length",
)
PAIR_FEATURES = (
    *SEARCH_SIGNALS,
    "search_probability",
    "search_log_probability",
    "label_ratio",
    "label_overlap",
    "same_label",
    "both_concepts",
    "only_statement_is_concept",
    "only_declaration_is_concept",
    "statement_length",
)
#: `row` is the statement's, and `candidate` is encoded as in `CandidateRetriever`.
CANDIDATE_DTYPE = np.dtype(
    [("row", "<i4"), ("candidate", "<i8"), *((name, "<f4") for name in PAIR_FEATURES)]
)
CandidateTable = NDArray[Any]

_LABEL_PREFIX = re.compile(r"^(?:\w+:|(?:thm|theorem|lem|lemma|def|prop|cor)[-_])", re.IGNORECASE)


def get_candidates_key(ranker: Ranker, month: Segment) -> str:
    """Return the storage key, without a suffix, of the results of `ranker` for `month`."""
    corpora = [corpus.directory.name for corpus in ranker.retriever.shards]
    name = digest_values(corpora, ranker.calibration._replace(bridge_floor=0), FEATURE_VERSION)
    return get_cache_key(ranker.retriever.shards[0], month, name)


def get_cached_candidates(
    storage: Storage, ranker: Ranker, month: Segment, rows: RowIndices
) -> CandidateTable:
    """Return `rank_candidates` for the `rows` of `month.shard`, ranking only the uncached ones."""
    key = f"{get_candidates_key(ranker, month)}.npy"
    stored = read_array(storage, key)
    # Stored rows are relative to the month, whose offset changes when tiers merge.
    table = np.empty(0, CANDIDATE_DTYPE) if stored is None else stored
    if len(missing_rows := rows[~np.isin(rows - month.rows.start, table["row"])]):
        ranked = rank_candidates(ranker, month.shard, missing_rows)
        ranked["row"] -= month.rows.start
        table = np.concatenate([table, ranked])
        table = table[np.argsort(table["row"], kind="stable")]
        write_array(storage, key, table)
    table["row"] += month.rows.start
    return table[np.isin(table["row"], rows)]


def rank_candidates(ranker: Ranker, shard: IndexShard, rows: RowIndices) -> CandidateTable:
    """Return the best declarations of `ranker` for each of the statements `rows` of `shard`."""
    tables = (
        _rank_statement_candidates(ranker, shard, row)
        for row in track_progress(rows.tolist(), "Ranking declarations", len(rows))
    )
    return np.concatenate([np.empty(0, CANDIDATE_DTYPE), *tables])


def _rank_statement_candidates(ranker: Ranker, shard: IndexShard, row: int) -> CandidateTable:
    assert shard.dense
    entry = shard.entries.slice(row, 1).to_pylist()[0]
    text = f"{entry['prose'] or ''} {entry['text']}"[:MAX_QUERY_LENGTH]
    query, is_concept = parse_query(text), entry["kind"] in CONCEPT_KINDS
    query = replace(query, name=None, locator=None, concept_score=float(is_concept))
    vector = shard.dense.get_vectors(np.array([row]))[0]
    if not (scored := ranker.score_candidates(query, CANDIDATE_COUNT, vector)):
        return np.empty(0, CANDIDATE_DTYPE)
    candidates, signals, scores = scored.candidates, scored.signals, scored.scores
    names = [
        name
        for shard_index, rows in group_by_shard(candidates)
        for name in take_rows(
            ranker.retriever.shards[shard_index].entries["name"], rows
        ).to_pylist()
    ]
    label = _LABEL_PREFIX.sub("", entry["id"].partition("@")[2])
    label_ratios = _compare_label_with_names(label, names)
    best = np.argsort(-scores - LABEL_WEIGHT * label_ratios**3, kind="stable")[:CANDIDATE_COUNT]
    log_probabilities = log_softmax(scores)[best]
    is_declaration_concept = (signals["is_type"] + signals["is_definition"])[best] > 0
    features = {name: signals[name][best] for name in SEARCH_SIGNALS} | {
        "search_probability": np.exp(log_probabilities),
        "search_log_probability": log_probabilities.clip(min=-10) / 5,
        "label_ratio": label_ratios[best] ** 3,
        "label_overlap": [_compute_term_overlap(label, names[index]) for index in best],
        "same_label": label_ratios[best] == 1,
        "both_concepts": is_declaration_concept & is_concept,
        "only_statement_is_concept": ~is_declaration_concept & is_concept,
        "only_declaration_is_concept": is_declaration_concept & (not is_concept),
        "statement_length": np.log1p(len(query.terms)) / 4,
    }
    table = np.empty(len(best), CANDIDATE_DTYPE)
    for name, values in (features | {"row": row, "candidate": candidates[best]}).items():
        table[name] = values
    return table


def _compare_label_with_names(label: str, names: Sequence[str]) -> NDArray[np.float32]:
    """Return the similarity, from 0 to 1, of `label` and the last one or two parts of each name."""
    ratios = [
        process.cdist(
            [label],
            ["".join(name.split(".")[-part_count:]) for name in names],
            scorer=fuzz.ratio,
            processor=_normalize_identifier,
        )[0]
        for part_count in (1, 2)
    ]
    return np.asarray(np.maximum(*ratios) / 100)


@lru_cache(maxsize=1 << 16)
def _normalize_identifier(text: str) -> str:
    return re.sub(r"[^\w']|_", "", text).lower()


def _compute_term_overlap(label: str, name: str) -> float:
    label_terms, name_terms = set(extract_terms(label)), set(extract_terms(name))
    title_terms = set(extract_terms(name.rpartition(".")[2]))
    shared_count = len(label_terms & name_terms) + len(label_terms & title_terms)
    return shared_count / max(len(label_terms) + len(title_terms), 1)
