"""A TF-IDF index of theorems, and the part of it that is in scope for a proof."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proofloom.ml.lemmas.term_features import (
    VARIABLE,
    extract_symbols,
    split_conclusion,
    split_name_words,
)

Mask = NDArray[np.bool_]


class Lemma(NamedTuple):
    name: str
    signature: str
    """Its binders and type, as in `declarations`."""
    protected: bool = True
    """Whether its name must be qualified. A qualified name is always valid."""


class LemmaIndex:
    """Theorems, indexed by the words of their names and the symbols of their conclusions."""

    def __init__(self, lemmas: Iterable[Lemma]) -> None:
        self.lemmas = list(lemmas)
        self.indices_by_base_name: dict[str, list[int]] = defaultdict(list)
        postings: dict[str, list[int]] = defaultdict(list)
        for index, lemma in enumerate(self.lemmas):
            self.indices_by_base_name[lemma.name.rpartition(".")[2]].append(index)
            for term in _extract_index_terms(lemma):
                postings[term].append(index)
        self._postings = {term: np.array(indices) for term, indices in postings.items()}
        self._norms = np.sqrt(self._compute_dot_products(self._postings)) + 1e-9

    def _compute_dot_products(self, terms: Iterable[str]) -> NDArray[np.float64]:
        products = np.zeros(len(self.lemmas))
        for indices in (self._postings[term] for term in terms if term in self._postings):
            products[indices] += np.log((len(self.lemmas) + 1) / len(indices)) ** 2
        return products

    def compute_similarities(self, lemma: Lemma) -> NDArray[np.float64]:
        """Return each theorem's TF-IDF cosine similarity to `lemma`, up to a common factor."""
        return (self._compute_dot_products(_extract_index_terms(lemma)) / self._norms).round(9)


@dataclass(frozen=True)
class LemmaScope:
    """The namespace, preceding text and visible theorems at the position of a proof."""

    index: LemmaIndex
    namespace: str = ""
    preceding_text: str = ""
    """The text of the file before the declaration."""
    visible: Mask | None = None
    """The mask of the theorems in `index` that the proof can reference. None means all."""
    rank_premises: Callable[[str], list[str]] | None = None
    """Returns the full names of the premise retriever's theorems for a goal, best first."""

    def find_premises(self, goal: str) -> list[Lemma]:
        """Return the visible theorems of `rank_premises`."""
        names = self.rank_premises(goal) if self.rank_premises and goal else []
        return [lemma for name in names for lemma in self._iter_matches(name) if lemma.name == name]

    def _iter_matches(self, spelling: str) -> Iterator[Lemma]:
        """Yield the visible theorems whose names end in `spelling`."""
        for index in self.index.indices_by_base_name.get(spelling.rpartition(".")[2], ()):
            lemma = self.index.lemmas[index]
            is_visible = self.visible is None or self.visible[index]
            if is_visible and f".{lemma.name}".endswith(f".{spelling}"):
                yield lemma

    def resolve_name(self, spelling: str) -> Lemma | None:
        """Return the visible theorem that `spelling` most likely refers to, or None."""

        def get_priority(lemma: Lemma) -> int:
            return len(lemma.name) if self.is_namespace_open(lemma, spelling) else -len(lemma.name)

        return max(self._iter_matches(spelling), key=get_priority, default=None)

    def is_namespace_open(self, lemma: Lemma, spelling: str) -> bool:
        """Return whether `namespace` supplies the prefix of `lemma` that `spelling` omits."""
        return f"{self.namespace}.".startswith(lemma.name.removesuffix(spelling))

    def find_nearest(self, lemma: Lemma, count: int) -> list[Lemma]:
        scores = self.index.compute_similarities(lemma)
        indices = np.flatnonzero(scores if self.visible is None else scores * self.visible)
        if len(indices) > count:
            indices = indices[scores[indices] >= np.partition(scores[indices], -count)[-count]]
        top_indices = indices[np.argsort(-scores[indices], kind="stable")[:count]]
        return [self.index.lemmas[i] for i in top_indices]


def _extract_index_terms(lemma: Lemma) -> list[str]:
    symbols = extract_symbols(split_conclusion(lemma.signature)[0])
    return sorted({*symbols, *(f"#{word}" for word in split_name_words(lemma.name))} - {VARIABLE})
