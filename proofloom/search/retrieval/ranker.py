"""Ranking: collect the candidates of a query, compute their signals, fuse them and rerank."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from operator import call
from typing import Any, NamedTuple

import numpy as np

from proofloom.search.calibration.parameters import REFERENCE_CALIBRATION, Calibration
from proofloom.search.embedding.encoders import Vectors, open_encoder
from proofloom.search.index.dense import RowIndices, to_cosines, to_fixed_point
from proofloom.search.index.matrix import Floats
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking.proposals import propose_declarations
from proofloom.search.reranking.reranker import Reranker, ScoredCandidates
from proofloom.search.retrieval import signals as evidence
from proofloom.search.retrieval.answerability import is_answerable
from proofloom.search.retrieval.candidate_rows import CandidateRows
from proofloom.search.retrieval.candidates import (
    NO_CANDIDATES,
    SHARD_STRIDE,
    CandidateRetriever,
    Candidates,
    get_search_pool,
    merge_candidates,
)
from proofloom.search.retrieval.fusion import WEIGHTS, ScoreFusion
from proofloom.search.retrieval.query import ParsedQuery, parse_query
from proofloom.search.retrieval.query_terms import QueryTerms
from proofloom.search.retrieval.signals import Signals

TERM_CANDIDATE_COUNTS = {"claims": 200, "concepts": 100}
VECTOR_CANDIDATE_COUNT, NAME_CANDIDATE_COUNT = 150, 30
#: Graph expansion starts from this many top candidates of each retriever.
SEED_COUNT = 8


class RankedEntry(NamedTuple):
    shard_index: int
    row: int
    score: float
    similarity: float | None


class Ranker:
    def __init__(
        self,
        retriever: CandidateRetriever,
        premises: bool = False,
        without: Collection[str] = (),
        calibration: Calibration = REFERENCE_CALIBRATION,
    ) -> None:
        """Create a ranker with the components of `WEIGHTS` in `without` disabled."""
        self.retriever, self._premises, self.calibration = retriever, premises, calibration
        self._components = WEIGHTS.keys() - set(without)
        self.fusion = ScoreFusion(self._components, premises, calibration)
        self.reranker = Reranker(retriever.shards, self._components, calibration)
        configs = (
            shard.embedding_config for shard in retriever.shards if "dense" in self._components
        )
        self._embedding_config = next(filter(None, configs), None)

    def rank_entries(
        self, text: str, limit: int, all_shards: Sequence[IndexShard]
    ) -> list[RankedEntry]:
        """Return the best `limit` entries, or none if nothing in `all_shards` relates to `text`."""
        query = parse_query(text)
        query = replace(query, concept_score=0.0) if self._premises else query
        # The reranker is fitted to descriptions of a declaration.
        is_reranked = not self._premises and not query.is_identifier
        scored = self.score_candidates(
            query, limit, adds_proposals=is_reranked and "lexical" in self._components
        )
        if not scored or not is_answerable(
            query, scored.signals, all_shards, self._embedding_config
        ):
            return []
        candidates, signals = scored.candidates, scored.signals
        scores = self.reranker.rerank_scores(scored) if is_reranked else scored.scores
        ranked = []
        for index in np.argsort(-scores, kind="stable")[:limit]:
            shard_index, row = divmod(int(candidates[index]), SHARD_STRIDE)
            has_vectors = (
                self._embedding_config and self.retriever.shards[shard_index].embedding_config
            )
            similarity = round(float(signals["similarity"][index]), 4) if has_vectors else None
            ranked.append(RankedEntry(shard_index, row, round(float(scores[index]), 4), similarity))
        return ranked

    def score_candidates(
        self,
        query: ParsedQuery,
        limit: int,
        embedding: Vectors | None = None,
        *,
        adds_proposals: bool = False,
    ) -> ScoredCandidates | None:
        """Return the first stage's result, or None if there are no candidates.

        Pass `embedding` to skip encoding `query`. `adds_proposals` includes the reranker's
        proposals in the candidates.
        """
        if not self.retriever.shards:
            return None
        # The encoder and the index libraries release the GIL, so their work overlaps.
        tasks: list[Callable[[], Any]] = [
            lambda: self._search_vector(query, limit, embedding),
            lambda: (
                propose_declarations(self.retriever, query) if adds_proposals else NO_CANDIDATES
            ),
            lambda: self._search_terms(query, limit),
        ]
        (vector, vector_hits), proposals, (query_terms, term_hits, name_hits) = (
            get_search_pool().map_nested(call, tasks)
        )
        candidate_lists = [vector_hits, *(hits for hits, _ in term_hits)]
        seeds = np.concatenate([hits[:SEED_COUNT] for hits in candidate_lists])
        parents, votes = self.retriever.expand_dependencies(
            seeds if "graph" in self._components else NO_CANDIDATES
        )
        candidates = merge_candidates(*candidate_lists, *name_hits, parents, proposals)
        if not len(candidates):
            return None
        rows = CandidateRows(self.retriever.shards, candidates)
        signals = self._compute_signals(query, query_terms, vector, rows)
        signals["hop"], signals["bm25"] = np.zeros((2, len(candidates)))
        matched, bm25 = map(np.concatenate, zip(*term_hits, strict=True))
        signals["bm25"][candidates.searchsorted(matched)] = (bm25 / bm25.max(initial=1e-6)) ** 2
        signals["hop"][candidates.searchsorted(parents)] = np.sqrt(votes)
        signals["uses_if_found"] = signals["uses"] * signals["found_loosely"]
        signals["cosine_if_documented"] = signals["cosine"] * signals["documented"]
        scores = self.fusion.compute_scores(query, signals)
        return ScoredCandidates(query, vector, candidates, signals, scores, proposals)

    def _search_vector(
        self, query: ParsedQuery, limit: int, embedding: Vectors | None
    ) -> tuple[Vectors | None, Candidates]:
        """Return the fixed-point vector of `query`, or None without embeddings, and its hits."""
        if not self._embedding_config:
            return None, NO_CANDIDATES
        if embedding is None:
            embedding = open_encoder(self._embedding_config).encode([query.text], "query")[0]
        vector = to_fixed_point(embedding)
        count = max(VECTOR_CANDIDATE_COUNT, limit)
        return vector, self.retriever.search_vector(vector, count)

    def _search_terms(
        self, query: ParsedQuery, limit: int
    ) -> tuple[QueryTerms, list[tuple[Candidates, Floats]], list[Candidates]]:
        """Return the terms of `query`, each index's BM25 hits, and the hits by name or number."""
        query_terms, name_hits = QueryTerms(query, self.retriever.shards), []
        clauses = query_terms.select_clauses() if "lexical" in self._components else {}
        term_hits = [
            self.retriever.search_terms(clauses, i, max(n, limit))
            for i, n in TERM_CANDIDATE_COUNTS.items()
        ]
        if query.name and "name" in self._components:
            name_hits.append(self.retriever.search_name(query.name, NAME_CANDIDATE_COUNT))
        if query.locator and "name" in self._components:
            name_hits.append(
                self.retriever.search_number(query.locator.number, clauses, NAME_CANDIDATE_COUNT)
            )
        return query_terms, term_hits, name_hits

    def _compute_signals(
        self,
        query: ParsedQuery,
        query_terms: QueryTerms,
        vector: Vectors | None,
        rows: CandidateRows,
    ) -> Signals:
        matches = evidence.TermMatches(query_terms, rows)
        signals = self._compute_dense_signals(vector, rows)
        signals |= evidence.compute_lexical_signals(query, query_terms, matches, rows)
        signals |= (
            evidence.compute_source_signals(signals["cosine"], rows)
            | evidence.compute_formula_signals(query, rows)
            | evidence.compute_name_signals(query, rows, signals)
            | evidence.compute_locator_signals(query, query_terms, matches, rows)
            | evidence.compute_feature_signals(query, rows)
        )
        return signals | evidence.compute_graph_signals(rows, signals)

    def _compute_dense_signals(self, vector: Vectors | None, rows: CandidateRows) -> Signals:
        similarity, cosine, hubness = np.zeros((3, len(rows)), np.float32)
        rescale_cosines = self.calibration.rescale_cosines
        # Statements form one pool, so that a score does not depend on the tier that holds a month.
        pools: dict[int | None, list[tuple[RowIndices, Vectors]]] = defaultdict(list)
        for shard_index, shard, shard_rows in rows.groups if vector is not None else ():
            if shard.dense:
                indices = rows.candidates.searchsorted(shard_index * SHARD_STRIDE + shard_rows)
                pool = pools[shard_index if shard.formality == "formal" else None]
                pool.append((indices, shard.dense.get_vectors(shard_rows)))
        for pool in pools.values():
            indices, vectors = map(np.concatenate, zip(*pool, strict=True))
            similarity[indices] = to_cosines(vectors @ vector)
            cosine[indices] = rescale_cosines(similarity[indices])
            # An entry near the centroid of the candidates is near most queries.
            hubness[indices] = rescale_cosines(to_cosines(vectors @ vectors.mean(axis=0)))
        return {"similarity": similarity, "cosine": cosine, "typical": hubness}
