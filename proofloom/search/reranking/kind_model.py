"""A logistic model of the kind of declaration that a query describes."""

import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proofloom.search.index.matrix import Floats, find_hashes, hash_terms
from proofloom.search.retrieval.signals import Signals

#: `benchmarks/fit_reranker.py` writes the file.
KIND_MODEL_PATH = Path(__file__).with_name("kind_model.npz")
KIND_CLASSES = ("theorem", "instance", "definition", "type")
MAX_TOKEN_COUNT = 60

_TOKEN = re.compile(r"\\?[a-z]+|\S")


class KindModel(NamedTuple):
    vocabulary: NDArray[np.uint64]
    """The sorted hashes of the features."""
    weights: NDArray[np.float16]
    """One row per feature, and one column per name in `KIND_CLASSES`."""
    intercepts: Floats

    def predict_probabilities(self, text: str) -> Floats:
        """Return the probability of each of `KIND_CLASSES` for the query `text`."""
        feature_ids = find_hashes(self.vocabulary, hash_terms(extract_kind_features(text)))
        weights = self.weights[feature_ids[feature_ids >= 0]].astype(np.float32)
        logits = weights.sum(axis=0) / max(len(weights), 1) ** 0.5 + self.intercepts
        odds = np.exp(logits - logits.max())
        return np.asarray(odds / odds.sum())


def extract_kind_features(text: str) -> list[str]:
    """Return the distinct unigrams and bigrams of `text`, and its length class.

    Stop words and punctuation are kept, since they distinguish a sentence from a noun phrase.
    """
    tokens = ["^"] + [
        "X" if len(token) == 1 and token.isalpha() and token != "a" else token
        for token in _TOKEN.findall(text.lower())[:MAX_TOKEN_COUNT]
    ]
    return sorted({*tokens, *map(" ".join, pairwise(tokens)), f"#{min(len(tokens) // 2, 8)}"})


def get_kind_classes(signals: Signals) -> NDArray[np.intp]:
    """Return each candidate's index in `KIND_CLASSES`."""
    classes = sum(n * signals[f"is_{kind}"] for n, kind in enumerate(KIND_CLASSES) if n)
    return np.asarray(classes, np.intp)


@cache
def load_kind_model() -> KindModel:
    with np.load(KIND_MODEL_PATH) as arrays:
        return KindModel(**arrays)
