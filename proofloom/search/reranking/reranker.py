"""Reordering of the best declarations, by a linear correction of the first stage's scores."""

import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from proofloom.search.calibration.parameters import Calibration
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.matrix import Floats
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking import signals as evidence
from proofloom.search.reranking.kind_model import (
    KIND_CLASSES,
    get_kind_classes,
    load_kind_model,
)
from proofloom.search.reranking.term_model import load_term_model
from proofloom.search.retrieval.candidate_rows import CandidateRows
from proofloom.search.retrieval.candidates import SHARD_STRIDE, Candidates, merge_candidates
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.retrieval.signals import Signals, SignalValues

WEIGHTS_PATH = Path(__file__).with_name("weights.toml")
#: One weight per gate, by component and signal. `benchmarks/fit_reranker.py` writes the file.
WEIGHTS: dict[str, dict[str, list[float]]] = tomllib.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
#: The number of the first stage's best declarations that are reordered, with the proposals.
RERANK_COUNT = 60
#: The temperature of the softmax that turns the first stage's scores into probabilities.
FEEDBACK_TEMPERATURE = 1.5


class ScoredCandidates(NamedTuple):
    """The result of the first stage."""

    query: ParsedQuery
    vector: Vectors | None
    """The query's fixed-point vector, or None without embeddings."""
    candidates: Candidates
    signals: Signals
    scores: SignalValues
    proposals: Candidates
    """The candidates that are reranked whatever their scores."""


def compute_gates(query: ParsedQuery, kind_probabilities: Floats) -> list[float]:
    """Return a constant, query length, concept probability, presence of a formula and brevity."""
    concept_probability = kind_probabilities[KIND_CLASSES.index("definition") :].sum()
    brevity = 0 if query.shapes else min(max(5 - len(query.raw_text.split()), 0) / 3, 1)
    return [1, query.length_score, float(concept_probability), bool(query.shapes), brevity]


class Reranker:
    def __init__(
        self, shards: Sequence[IndexShard], components: Collection[str], calibration: Calibration
    ) -> None:
        self._shards, self._calibration = shards, calibration
        self._is_corpus = np.array([shard.formality == "formal" for shard in shards], bool)
        parts = ("first_stage", *components)
        weights = {name: row for part in parts for name, row in WEIGHTS[part].items()}
        self._names = sorted(weights)
        self._weights = np.array([weights[name] for name in self._names])

    def rerank_scores(self, scored: ScoredCandidates) -> SignalValues:
        """Return `scored.scores`, permuted among the best declarations and the proposals.

        The models are fitted to declarations, so every statement keeps its score and its rank.
        """
        indices = self.select_declarations(scored)
        # If no declaration has a word of the query, priors would outweigh the embedder's evidence.
        if not len(indices) or (scored.query.terms and not scored.signals["found"][indices].any()):
            return scored.scores
        kind_probabilities = load_kind_model().predict_probabilities(scored.query.raw_text)
        signals = self.compute_signals(scored, indices, kind_probabilities)
        weights = self._weights @ compute_gates(scored.query, kind_probabilities)
        corrected = scored.scores[indices] + weights @ np.array([signals[n] for n in self._names])
        scores = scored.scores.copy()
        scores[indices[np.argsort(-corrected, kind="stable")]] = np.sort(scores[indices])[::-1]
        return scores

    def select_declarations(self, scored: ScoredCandidates) -> RowIndices:
        """Return the sorted indices of the `RERANK_COUNT` best declarations and the proposals."""
        indices = np.flatnonzero(self._is_corpus[scored.candidates // SHARD_STRIDE])
        best = indices[np.argsort(-scored.scores[indices], kind="stable")[:RERANK_COUNT]]
        return merge_candidates(best, scored.candidates.searchsorted(scored.proposals))

    def compute_signals(
        self, scored: ScoredCandidates, indices: RowIndices, kind_probabilities: Floats
    ) -> Signals:
        """Return the signals of both stages for the candidates at `indices`."""
        rows = CandidateRows(self._shards, scored.candidates[indices])
        signals = {name: values[indices] for name, values in scored.signals.items()}
        scores = scored.scores[indices]
        odds = np.exp((scores - scores.max()) / FEEDBACK_TEMPERATURE)
        kind_likelihoods = np.log(kind_probabilities + 0.02) / 2
        return (
            signals
            | evidence.compute_term_signals(scored.query, rows, load_term_model())
            | evidence.compute_mention_signals(scored.vector, rows, self._calibration)
            | evidence.compute_feedback_signals(rows, odds / odds.sum(), signals["like_skeleton"])
            | evidence.compute_spelling_signals(scored.query.raw_text, rows)
            | {
                "score": scores / 3,
                "rank": np.log1p((-scores).argsort(kind="stable").argsort()) / 3,
            }
            | {"kind_likelihood": kind_likelihoods[get_kind_classes(signals)]}
        )
