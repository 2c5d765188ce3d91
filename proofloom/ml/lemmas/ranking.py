"""Rank substitutions of a referenced theorem by the probability that they repair the proof.

A linear softmax model scores each substitution against the outcome that none is a repair. `python
-m benchmarks.lemmas` fits its weights.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import exp, log, log1p
from pathlib import Path
from typing import NamedTuple

from rapidfuzz import fuzz

from proofloom.ml.lemmas.index import Lemma, LemmaScope
from proofloom.ml.lemmas.premises import PREMISE_COUNT
from proofloom.ml.lemmas.references import LemmaReference, find_lemma_references
from proofloom.ml.lemmas.term_features import (
    StatementFeatures,
    extract_statement_features,
    extract_term_features,
    split_conclusion,
)
from proofloom.ml.problem import CandidateLemma, Problem

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
NEIGHBOUR_COUNT = 100
#: A less probable substitution does not justify its prompt tokens.
MIN_PROBABILITY = 0.05
#: The lengths of the preceding file text that is searched for names, and of its recent part.
CONTEXT_CHARACTERS, RECENT_CHARACTERS = 30_000, 1500
_EXPECTED_TYPE = re.compile(
    r"(?:target expression|expected to have type|with the goal|⊢)(.*?)(?=\n\n|\nin the app|\Z)",
    re.DOTALL,
)
_NAME = re.compile(r"[\w'!?]{3,}")

Features = dict[str, float]


class Substitution(NamedTuple):
    reference: LemmaReference
    lemma: Lemma
    reference_features: Features
    lemma_features: Features


def attach_candidate_lemmas(problem: Problem, scope: LemmaScope, max_count: int) -> Problem:
    """Return `problem` with at most `max_count` candidate lemmas, the most probable first."""
    substitutions = list(iter_substitutions(problem, scope)) if max_count else []
    features_by_reference = {item.reference: item.reference_features for item in substitutions}
    scores = {
        reference: _compute_score(features) for reference, features in features_by_reference.items()
    }
    odds = [
        exp(scores[item.reference] + _compute_score(item.lemma_features)) for item in substitutions
    ]
    # An unknown name must be replaced, so "no substitution" gets no probability then.
    total = sum(odds) + any(reference.lemma.signature for reference in features_by_reference)
    top_ranked = sorted(zip(odds, substitutions, strict=True), key=lambda pair: -pair[0])[
        :max_count
    ]
    candidates = (
        CandidateLemma(
            old.token,
            old.substitute_lemma(lemma),
            split_conclusion(lemma.signature)[0],
            weight / total,
        )
        for weight, (old, lemma, *_) in top_ranked
    )
    return replace(problem, lemmas=tuple(c for c in candidates if c.chance >= MIN_PROBABILITY))


def _compute_score(features: Features) -> float:
    return sum(WEIGHTS[name] * value for name, value in features.items())


def iter_substitutions(problem: Problem, scope: LemmaScope) -> Iterator[Substitution]:
    if not (references := find_lemma_references(problem, scope)):
        return
    context = _FailureContext(problem, scope)
    for reference in references:
        namespace, _, base_name = reference.lemma.name.rpartition(".")
        backwards = problem.proof[: reference.start].rstrip().endswith("←")
        old = extract_statement_features(reference.lemma.name, reference.lemma.signature)
        match_features = context.compute_match_features(old, base_name, backwards)
        match_features |= context.compute_premise_features(reference.lemma)
        reference_features = {f"old_{name}": value for name, value in match_features.items()}
        reference_features |= _compute_position_features(problem, reference) | {
            "suspects": log(len(references))
        }
        neighbours = scope.find_nearest(reference.lemma, NEIGHBOUR_COUNT)
        neighbours += [lemma for lemma in context.premise_ranks if lemma not in neighbours]
        for rank, lemma in enumerate(neighbours, 1):
            lemma_namespace, _, lemma_base = lemma.name.rpartition(".")
            is_unknown = not reference.lemma.signature
            if (lemma_base == base_name and not is_unknown) or (
                reference.is_field and lemma_namespace != namespace
            ):
                continue
            new = extract_statement_features(lemma.name, lemma.signature)
            similarity = {
                "rank": log(rank),
                "like_name": fuzz.ratio(base_name, lemma_base) / 100,
                "same_namespace": lemma_namespace == namespace,
                "same_arguments": new.argument_count == old.argument_count,
            }
            features = context.compute_match_features(new, lemma_base, backwards) | similarity
            features |= context.compute_premise_features(lemma)
            yield Substitution(reference, lemma, reference_features, features)


class _FailureContext:
    def __init__(self, problem: Problem, scope: LemmaScope) -> None:
        header = problem.code[: problem.body_start]
        expected_type = " ; ".join(_EXPECTED_TYPE.findall(problem.message)[:2]) or problem.target
        self._expected_type, self._claim = (
            extract_term_features(expected_type),
            extract_term_features(split_conclusion(header)[0]),
        )
        self._all_terms = extract_term_features(" ; ".join((expected_type, problem.goal, header)))
        self._name_counts = Counter(_NAME.findall(scope.preceding_text[-CONTEXT_CHARACTERS:]))
        self._recent_names = set(_NAME.findall(scope.preceding_text[-RECENT_CHARACTERS:]))
        premises = scope.find_premises(problem.goal)
        self.premise_ranks = {lemma: rank for rank, lemma in enumerate(premises, 1)}

    def compute_premise_features(self, lemma: Lemma) -> Features:
        """Return features of the retriever's rank of `lemma`. They are 0 without a retriever."""
        rank = self.premise_ranks.get(lemma, PREMISE_COUNT + 1)
        return {
            "premise_rank": log((PREMISE_COUNT + 1) / rank),
            "premise_missing": bool(self.premise_ranks) and rank > PREMISE_COUNT,
        }

    def compute_match_features(
        self, theorem: StatementFeatures, name: str, backwards: bool
    ) -> Features:
        """Return features for how `theorem` matches the expected type, and the file's use of
        `name`.
        """
        side, conclusion = theorem.right if backwards else theorem.left, theorem.conclusion
        return {
            "side_is_expected": bool(side.symbols) and side.symbols <= self._expected_type.symbols,
            "side_pairs_expected": _compute_overlap(side.pairs, self._expected_type.pairs),
            "side_symbols_seen": _compute_overlap(side.symbols, self._all_terms.symbols),
            "side_pairs_seen": _compute_overlap(side.pairs, self._all_terms.pairs),
            "pairs_expected": _compute_overlap(conclusion.pairs, self._expected_type.pairs),
            "pairs_seen": _compute_overlap(conclusion.pairs, self._all_terms.pairs),
            "symbols_unseen": log1p(len(conclusion.symbols - self._all_terms.symbols)),
            "covers_expected": _compute_overlap(self._expected_type.pairs, conclusion.pairs),
            "covers_claim": _compute_overlap(self._claim.pairs, conclusion.pairs),
            "size": log1p(len(conclusion.pairs)),
            "name_words": len(theorem.name_words),
            "in_file": name in self._name_counts,
            "file_uses": log(self._name_counts.get(name, 1)),
            "recent": name in self._recent_names,
        }


def _compute_overlap(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / max(len(part), 1)


def _compute_position_features(problem: Problem, reference: LemmaReference) -> Features:
    line_distance = problem.proof.count("\n", 0, reference.start) + 1 - problem.line
    error = problem.message.partition("\n")[0]
    unsolved = error.startswith("unsolved goals")
    return {
        "bias": 1,
        "named_in_error": reference.spelling in problem.message,
        "at_error": 0 <= problem.offset - reference.start <= len(reference.token),
        "on_line": line_distance == 0,
        "lines_away": log1p(abs(line_distance)),
        "not_reached": line_distance > 0 and not unsolved,
        "unsolved": unsolved,
        "no_progress": "no progress" in error,
        "mismatch": "mismatch" in error or error.startswith("Function expected"),
        "rewrite_failed": "rewrite" in error,
        "dsimp": "dsimp" in problem.line_at_error,
    }
