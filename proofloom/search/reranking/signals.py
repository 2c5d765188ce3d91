"""Signals that are too costly for every candidate, or that depend on the first stage's scores."""

import re

import numpy as np
from rapidfuzz import fuzz, process

from proofloom.search.calibration.parameters import Calibration
from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import RowIndices, to_cosines
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking.term_model import (
    FORMAL_FIELD_MASK,
    MODEL_FIELD_MASK,
    TermModel,
    read_entry_terms,
)
from proofloom.search.retrieval.candidate_rows import CandidateRows
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.retrieval.signals import Signals, SignalValues

#: The leading characters of a query's code that are compared with each signature.
MAX_CODE_LENGTH = 400

_CODE = re.compile(r"`([^`]+)`")
_IDENTIFIER = re.compile(r"[^\W\d][\w']+")
_OPERATOR_NAME = re.compile(r"\\(?:mathrm|operatorname)\{(\w+)")
_SEPARATOR = re.compile(r"[\W_]")


def compute_term_signals(query: ParsedQuery, rows: CandidateRows, model: TermModel) -> Signals:
    query_vector = model.encode_query(query)

    def compute_scores(shard: IndexShard, shard_rows: RowIndices) -> SignalValues:
        terms = read_entry_terms(shard.matrix, shard_rows)
        cosines = (
            np.array(model.encode_entries(terms, MODEL_FIELD_MASK, FORMAL_FIELD_MASK))
            @ query_vector
        )
        return np.column_stack([*cosines, model.match_words(query, terms) / 3])

    names = ("term_cosine", "formal_term_cosine", "query_coverage", "entry_coverage", "entry_cost")
    return dict(zip(names, rows.gather_values(compute_scores).T, strict=True))


def compute_mention_signals(
    vector: Vectors | None, rows: CandidateRows, calibration: Calibration
) -> Signals:
    """Compare the query `vector` with the declarations that each signature mentions.

    Their docstrings describe a theorem that has none.
    """

    def aggregate_cosines(shard: IndexShard, shard_rows: RowIndices) -> SignalValues:
        values = np.zeros((len(shard_rows), 3))
        if vector is None or not shard.dense:
            return values
        owners, mentioned = shard.list_mentions(shard_rows)
        weights = shard.compute_specificity(mentioned) ** 2
        cosines = calibration.rescale_cosines(
            to_cosines(shard.dense.get_vectors(mentioned) @ vector)
        )
        total, weight_sum, square_sum = (
            np.bincount(owners, terms, len(shard_rows))
            for terms in (weights * cosines, weights, weights**2)
        )
        values[:, 0] = total / weight_sum.clip(1e-6)
        values[:, 1] = total / np.sqrt(square_sum.clip(1e-6))
        np.maximum.at(values[:, 2], owners, cosines * np.sqrt(weights))
        return values

    names = ("mean_mention_cosine", "total_mention_cosine", "best_mention_cosine")
    return dict(zip(names, rows.gather_values(aggregate_cosines).T, strict=True))


def compute_feedback_signals(
    rows: CandidateRows, probabilities: SignalValues, formula_similarities: SignalValues
) -> Signals:
    """Propagate the first stage's `probabilities` and `formula_similarities` between `rows`.

    A definition's body is not indexed, but a lemma that is named after it often restates the body.
    """
    sources, targets = rows.list_mentions()
    weights = rows.gather_values(IndexShard.compute_specificity)[targets] ** 2
    signals = {
        name: np.sqrt(np.bincount(ends, probabilities[other_ends] * weights, len(rows)))
        for name, ends, other_ends in (
            ("dependent_support", targets, sources),
            ("dependency_support", sources, targets),
        )
    }
    namespaces, _, titles = zip(
        *(name.lower().rpartition(".") for name in rows.read_column("name")), strict=True
    )
    modules, groups = rows.source_groups[1], np.unique(namespaces, return_inverse=True)[1]
    is_named = [
        titles[t] in titles[s] for s, t in zip(sources.tolist(), targets.tolist(), strict=True)
    ]
    for name, is_kept in (
        ("local_dependent_formula", modules[sources] == modules[targets]),
        ("named_dependent_formula", np.array(is_named, bool)),
    ):
        signals[name] = np.zeros(len(rows))
        np.maximum.at(signals[name], targets, formula_similarities[sources] * is_kept)
    return signals | {
        "namespace_support": np.sqrt(np.bincount(groups, probabilities)[groups] - probabilities),
        "module_uses": rows.gather_values(lambda s, r: np.log1p(s.mean_source_uses[r]) / 4),
    }


def compute_spelling_signals(text: str, rows: CandidateRows) -> Signals:
    """Compare the unanalysed query `text` with each name and signature."""
    signatures = rows.read_column("text")
    titles = [_SEPARATOR.sub("", n.rpartition(".")[2].lower()) for n in rows.read_column("name")]
    code = " ".join(_CODE.findall(text))[:MAX_CODE_LENGTH]
    identifiers = {*_IDENTIFIER.findall(code), *_OPERATOR_NAME.findall(text[:MAX_CODE_LENGTH])}
    conclusions = [signature[-len(code) - 10 :] for signature in signatures]
    letters = _SEPARATOR.sub("", text[:MAX_CODE_LENGTH].lower())
    identifier_counts = np.array([sum(i in s for i in identifiers) for s in signatures])
    return {
        "identifier_coverage": identifier_counts / max(len(identifiers), 1),
        "code_similarity": process.cdist([code], conclusions, scorer=fuzz.ratio)[0] / 100,
        "title_similarity": process.cdist([letters], titles, scorer=fuzz.ratio)[0] / 100,
        "title_character_count": np.log([len(title) + 1 for title in titles]) / 3,
        "hypothesis_count": np.log1p([signature.count("(h") for signature in signatures]),
        "is_predicate": np.array([signature.endswith("Prop") for signature in signatures]),
    }
