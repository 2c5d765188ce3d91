"""Candidates from a scan of each corpus's most used declarations with the term model.

A query for a basic concept often shares no rare word with it, and thousands of lemmas about the
concept fill the first stage's candidate lists.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.features import EntryFeatures
from proofloom.search.index.matrix import Floats
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking.term_model import (
    MODEL_FIELD_MASK,
    load_term_model,
    read_entry_terms,
)
from proofloom.search.retrieval.candidates import (
    NO_CANDIDATES,
    CandidateRetriever,
    Candidates,
    merge_top_hits,
)
from proofloom.search.retrieval.query import ParsedQuery

#: The number of declarations that are scanned in each corpus, and that are proposed in total.
SCAN_ROW_COUNT, PROPOSAL_COUNT = 12_000, 30
#: The weight of the feature `uses` in a proposal's score, relative to the cosine.
USES_WEIGHT = 0.15


class ScanTable(NamedTuple):
    rows: RowIndices
    vectors: Vectors
    priors: Floats


#: Rankers with different filters share a shard's table, which is freed with the shard.
_SCAN_TABLES: WeakKeyDictionary[IndexShard, ScanTable] = WeakKeyDictionary()


def build_scan_table(shard: IndexShard) -> ScanTable:
    """Encode up to `SCAN_ROW_COUNT` rows of `shard`: its types, and then its most used entries."""
    features = EntryFeatures(*shard.matrix.features.T)
    uses = np.asarray(features.uses)
    rows = np.sort(np.argsort(-uses - features.is_type, kind="stable")[:SCAN_ROW_COUNT])
    [vectors] = load_term_model().encode_entries(
        read_entry_terms(shard.matrix, rows), MODEL_FIELD_MASK
    )
    return ScanTable(rows, vectors, USES_WEIGHT * uses[rows])


def get_scan_table(shard: IndexShard) -> ScanTable:
    if shard not in _SCAN_TABLES:
        _SCAN_TABLES[shard] = build_scan_table(shard)
    return _SCAN_TABLES[shard]


def propose_declarations(retriever: CandidateRetriever, query: ParsedQuery) -> Candidates:
    """Return the `PROPOSAL_COUNT` best scanned declarations that `retriever` allows."""
    vector, hits = load_term_model().encode_query(query), []
    if not vector.any():
        return NO_CANDIDATES
    for shard_index, shard in enumerate(retriever.shards):
        if shard.formality == "formal":
            table = get_scan_table(shard)
            rows, scores = table.rows, table.vectors @ vector + table.priors
            if (row_mask := retriever.get_row_mask(shard_index)) is not None:
                rows, scores = rows[row_mask[rows]], scores[row_mask[rows]]
            is_top = scores >= np.sort(scores)[-PROPOSAL_COUNT:].min(initial=np.inf)
            hits.append((shard_index, rows[is_top], scores[is_top]))
    return merge_top_hits(hits, PROPOSAL_COUNT)[0]
