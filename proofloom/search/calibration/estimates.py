"""Estimators for the parameters of `Calibration`, each with a description of its data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from proofloom.search.calibration.cases import SIGNAL_NAMES, RankingCase, read_written_queries
from proofloom.search.calibration.fitting import (
    SHIPPED_WEIGHTS,
    Weights,
    compute_ndcg,
    cross_validate,
    fit_weights,
    rank_answer,
)
from proofloom.search.calibration.null_distribution import (
    REFERENCE_QUERY_DISTRIBUTION,
    estimate_distribution,
    sample_vectors,
)
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import to_fixed_point
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.fusion import WEIGHTS
from proofloom.search.retrieval.query import parse_query
from proofloom.search.text.descriptions import build_statement_tagline

#: The minimum sample size for each side of a null distribution.
MIN_VECTOR_COUNT = 100
#: The minimum number of queries per fold whose answer is among the candidates.
MIN_FOLD_SIZE = 50
#: A smaller held-out gain over the shipped weights may be sampling noise.
MIN_GAIN_STANDARD_ERRORS = 2

#: Values of `Estimate.method`.
SHIPPED, FITTED, FALLBACK = "shipped", "fitted", "fallback"


class Estimate(NamedTuple):
    parameter: str
    """A field of `Calibration`."""
    value: Any
    method: str
    detail: str


def estimate_cosine_range(
    shards: Sequence[IndexShard], query_embedder: CachedEmbedder, document_embedder: CachedEmbedder
) -> tuple[Estimate, Estimate]:
    """Return the `cosine_scale` and `cosine_offset` that give the reference's mean and spread."""
    documents, method = sample_vectors(shards), FITTED
    source = f"{len(documents)} indexed entries"
    if len(documents) < MIN_VECTOR_COUNT:
        source = _describe_substitute(len(documents), "entries", "statements")
        documents, method = _embed_written_statements(document_embedder), FALLBACK
    mean, deviation = estimate_distribution(_embed_written_queries(query_embedder), documents)
    scale = round(REFERENCE_QUERY_DISTRIBUTION.standard_deviation / deviation, 3)
    offset = round(REFERENCE_QUERY_DISTRIBUTION.mean - scale * mean, 3)
    detail = f"Cosines are {mean:.3f} ± {deviation:.3f} between model-written queries and {source}."
    return (
        Estimate("cosine_scale", scale, method, detail),
        Estimate("cosine_offset", offset, method, detail),
    )


def estimate_bridge_floor(
    corpora: Sequence[IndexShard], months: Sequence[IndexShard], embedder: CachedEmbedder
) -> Estimate:
    """Return the `bridge_floor`, from the cosines between declarations and statements."""
    samples, sources, method = [], [], FITTED
    for shards, noun, substitute, embed_substitute in (
        (corpora, "declarations", "queries", _embed_written_queries),
        (months, "statements", "statements", _embed_written_statements),
    ):
        vectors = sample_vectors(shards)
        source = f"{len(vectors)} indexed {noun}"
        if len(vectors) < MIN_VECTOR_COUNT:
            source = _describe_substitute(len(vectors), noun, substitute)
            vectors, method = embed_substitute(embedder), FALLBACK
        samples.append(vectors)
        sources.append(source)
    distribution = estimate_distribution(*samples)
    mean, deviation = distribution
    detail = f"Cosines are {mean:.3f} ± {deviation:.3f} between {' and '.join(sources)}."
    return Estimate("bridge_floor", distribution.compute_threshold(), method, detail)


def estimate_dense_weights(cases: Sequence[RankingCase]) -> Estimate:
    """Return `dense_weights` fitted to `cases`, if they beat the shipped ones when held out."""
    fold_sizes = [sum(c.fold == fold and c.is_answer.any() for c in cases) for fold in (0, 1)]
    if min(fold_sizes) < MIN_FOLD_SIZE:
        detail = (
            f"The two folds have {fold_sizes[0]} and {fold_sizes[1]} labelled queries, and each "
            f"needs {MIN_FOLD_SIZE}. The shipped weights apply to the rescaled cosines."
        )
        return Estimate("dense_weights", None, FALLBACK, detail)

    def fit_dense_weights(training_cases: Sequence[RankingCase]) -> Weights:
        return fit_weights(training_cases, SHIPPED_WEIGHTS, WEIGHTS["dense"], SHIPPED_WEIGHTS)

    shipped_ndcg = compute_ndcg(np.array([rank_answer(case, SHIPPED_WEIGHTS) for case in cases]))
    fitted_ndcg = compute_ndcg(cross_validate(cases, fit_dense_weights))
    counts = ", ".join(f"{n} {group}" for group, n in Counter(c.group for c in cases).items())
    gains = fitted_ndcg - shipped_ndcg
    required_gain = MIN_GAIN_STANDARD_ERRORS * gains.std() / np.sqrt(len(gains))
    detail = (
        f"Held-out nDCG@10 is {fitted_ndcg.mean():.3f} with fitted weights and "
        f"{shipped_ndcg.mean():.3f} with the shipped ones, on {counts}. "
        f"Fitted weights must gain more than {required_gain:.3f}."
    )
    if gains.mean() <= required_gain:
        return Estimate("dense_weights", None, SHIPPED, detail)
    rows = dict(zip(SIGNAL_NAMES, fit_dense_weights(cases).tolist(), strict=True))
    return Estimate("dense_weights", {n: rows[n] for n in WEIGHTS["dense"]}, FITTED, detail)


def _describe_substitute(count: int, noun: str, substitute: str) -> str:
    return (
        f"model-written {substitute} (the index has {count} embedded {noun}, and "
        f"{MIN_VECTOR_COUNT} are needed)"
    )


def _embed_written_queries(embedder: CachedEmbedder) -> Vectors:
    rows = read_written_queries("queries")
    return to_fixed_point(embedder.embed_texts([parse_query(row["query"]).text for row in rows]))


def _embed_written_statements(embedder: CachedEmbedder) -> Vectors:
    rows = read_written_queries("statements") + read_written_queries("project_statements")
    return to_fixed_point(
        embedder.embed_texts([build_statement_tagline(None, row["query"]) for row in rows])
    )
