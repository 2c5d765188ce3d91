"""The gain of one search over another on the same real failures, with a paired interval."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

CONFIDENCE = 0.95


class PairedOutcome(NamedTuple):
    statement_hash: str
    repaired: bool
    rival_repaired: bool


def compute_gain(outcomes: Sequence[PairedOutcome]) -> dict[str, float]:
    """Return `gain`, the difference of the two pass rates, with `gain_low` and `gain_high`.

    The interval is Bonett and Price's adjusted Wald interval for paired proportions, which adds
    one win and one loss. Failures of one statement are correlated, so its variance is computed
    over statements. The result is empty if `outcomes` is.
    """
    if not outcomes:
        return {}
    differences: dict[str, list[int]] = defaultdict(list)
    for outcome in outcomes:
        differences[outcome.statement_hash].append(outcome.repaired - outcome.rival_repaired)
    clusters = [*differences.values(), [1], [-1]]
    net_wins, adjusted_count = sum(map(sum, clusters)), len(outcomes) + 2
    centre = net_wins / adjusted_count
    residuals = (sum(cluster) - centre * len(cluster) for cluster in clusters)
    margin = NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * math.hypot(*residuals) / adjusted_count
    return {
        "gain": net_wins / len(outcomes),
        "gain_low": max(centre - margin, -1),
        "gain_high": min(centre + margin, 1),
    }
