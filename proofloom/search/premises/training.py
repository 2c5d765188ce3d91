"""Trains the ranker on pairs of a theorem's statement and the theorems that its proof names."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

import lightgbm
import numpy as np

from proofloom.core.progress import track_progress
from proofloom.search.premises.candidates import find_candidates
from proofloom.search.premises.library import Indices, Mask, PremiseLibrary, Scores
from proofloom.search.premises.scope import (
    Scope,
    add_indexed_premises,
    create_module_scope,
    find_earlier_theorems,
)

MAX_GOAL_COUNT = 5000
#: With fewer goals, the base scores rank better than trees that are fitted to them.
MIN_GOAL_COUNT = 100
#: The expected number of unused candidates that are kept for each goal.
NEGATIVE_COUNT = 60
#: The share of goals whose local premises are presented unordered, as LeanHammer sends them.
UNORDERED_SHARE = 0.25
TREE_COUNT = 250
PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.06,
    "num_leaves": 31,
    "min_data_in_leaf": 40,
    "lambda_l2": 5.0,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbosity": -1,
}


class TrainingGoal(NamedTuple):
    """The sampled candidates of one goal."""

    signals: Scores
    base_scores: Scores
    labels: Mask
    weights: Scores


def sample_theorems(library: PremiseLibrary, max_count: int = MAX_GOAL_COUNT) -> list[int]:
    """Return theorems whose proofs name a theorem, drawn from each corpus in turn."""
    generator = np.random.default_rng(0)
    indices = generator.permutation(np.flatnonzero(library.has_written_uses))
    corpora = library.theorems["corpus"].to_numpy()[indices]
    by_corpus = (indices[corpora == corpus].tolist() for corpus in sorted(set(corpora)))
    interleaved = [index for index in chain(*zip_longest(*by_corpus)) if index is not None]
    return sorted(interleaved[:max_count])


def iter_training_goals(library: PremiseLibrary, indices: list[int]) -> Iterator[TrainingGoal]:
    """Yield the goal of each of the sorted theorem `indices`, as if its module were new."""
    for module_index, group in groupby(indices, library.columns["module_index"].__getitem__):
        scope = create_module_scope(library, library.modules.names[module_index])
        yield from (_build_training_goal(scope, theorem_index) for theorem_index in group)


def _build_training_goal(module_scope: Scope, theorem_index: int) -> TrainingGoal:
    library, generator = module_scope.library, np.random.default_rng(theorem_index)
    module_index, line = (library.columns[name][theorem_index] for name in ("module_index", "line"))
    earlier = find_earlier_theorems(library, module_index, line)
    scope = add_indexed_premises(module_scope, earlier)
    scope = replace(scope, is_ordered=generator.random() > UNORDERED_SHARE)
    row: Indices = np.array([theorem_index])
    candidates = find_candidates(scope, library.get_fields(row))
    indices = np.concatenate([candidates.imported, earlier[candidates.local]])
    labels = np.isin(indices, library.written[row].indices)
    base_scores = candidates.compute_base_scores()
    # Likely candidates are kept more often, and the weights undo that bias.
    priorities = np.exp(base_scores / 2)
    probabilities = np.minimum(NEGATIVE_COUNT * priorities / priorities.sum(), 1)
    is_kept = labels | (generator.random(len(labels)) < probabilities)
    # Recall is averaged over goals, so the premises of a long proof each count less.
    weights = np.where(labels, 4 / np.sqrt(max(labels.sum(), 1)), 1 / probabilities)
    return TrainingGoal(
        candidates.stack_signals()[is_kept],
        base_scores[is_kept],
        labels[is_kept],
        weights[is_kept].astype(np.float32),
    )


def train_ranker(library: PremiseLibrary) -> lightgbm.Booster | None:
    """Return trees that correct the base scores, or None if `library` has too few proofs."""
    indices = sample_theorems(library)
    goals = track_progress(
        iter_training_goals(library, indices), "Selecting candidates", len(indices)
    )
    answered = [goal for goal in goals if goal.labels.any()]
    if len(answered) < MIN_GOAL_COUNT:
        return None
    signals, base_scores, labels, weights = map(np.concatenate, zip(*answered, strict=True))
    dataset = lightgbm.Dataset(signals, labels, weight=weights, init_score=base_scores)
    return lightgbm.train(PARAMETERS, dataset, min(TREE_COUNT, len(answered) // 5))
