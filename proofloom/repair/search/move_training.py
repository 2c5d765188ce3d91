"""Training of the move ranker on the trials of earlier searches."""

from collections import Counter
from collections.abc import Sequence
from math import log

from proofloom.repair.search.move_ranking import NO_RANKER, AttemptOutcome, MoveRanker

#: A feature needs trials in this many searches, so that no weight describes one proof.
MIN_SEARCH_COUNT = 8
#: The prior's weight, in rewards: a feature with fewer keeps most of the hand-set cost.
PRIOR_STRENGTH = 6.0
#: The work of any trial, besides its own heartbeats.
TRIAL_OVERHEAD_HEARTBEATS = 20
MIN_WEIGHT = 0.02


def train_move_ranker(searches: Sequence[Sequence[AttemptOutcome]]) -> MoveRanker:
    """Return a ranker that orders attempts by their expected reward for each heartbeat.

    It is a Poisson regression of the rewards. A trial's exposure is its work times the rate that
    its hand-set cost implies, so a weight of 0 leaves that cost as it is.
    """
    import numpy as np
    from sklearn.feature_extraction import DictVectorizer
    from sklearn.linear_model import PoissonRegressor

    search_counts = Counter(
        feature for search in searches for feature in {f for item in search for f in item.features}
    )
    outcomes = [outcome for search in searches for outcome in search]
    rows = [
        {feature: 1 for feature in outcome.features if search_counts[feature] >= MIN_SEARCH_COUNT}
        for outcome in outcomes
    ]
    rewards = np.array([outcome.reward for outcome in outcomes])
    if not rewards.any() or not any(rows):
        return NO_RANKER
    exposures = np.array(
        [(item.heartbeats + TRIAL_OVERHEAD_HEARTBEATS) * 2**-item.cost for item in outcomes]
    )
    exposures *= rewards.sum() / exposures.sum()
    vectorizer = DictVectorizer()
    model = PoissonRegressor(alpha=PRIOR_STRENGTH / exposures.sum(), max_iter=1000)
    model.fit(vectorizer.fit_transform(rows), rewards / exposures, sample_weight=exposures)
    costs = zip(vectorizer.feature_names_, -model.coef_ / log(2), strict=True)
    return MoveRanker({name: round(float(c), 2) for name, c in costs if abs(c) >= MIN_WEIGHT})
