import random

import pytest

from proofloom.ml.gains import PairedOutcome, compute_gain


def create_outcomes(win_count, loss_count, tie_count):
    pairs = [(True, False)] * win_count + [(False, True)] * loss_count + [(True, True)] * tie_count
    return [PairedOutcome(str(index), *pair) for index, pair in enumerate(pairs)]


def test_distinct_statements_give_the_adjusted_wald_interval():
    # (13 - 4) / 102 ± 1.96 * sqrt((17 / 102 - (9 / 102) ** 2) / 102)
    expected = {"gain": 0.09, "gain_low": 0.0109, "gain_high": 0.1656}
    assert compute_gain(create_outcomes(12, 3, 85)) == pytest.approx(expected, abs=1e-4)


def test_equal_results_give_an_interval_around_zero():
    gain = compute_gain(create_outcomes(0, 0, 20))
    assert gain["gain_low"] < gain["gain"] == 0 < gain["gain_high"]
    assert compute_gain([]) == {}


def test_interval_covers_true_gain_when_attempts_at_one_statement_agree():
    generator, covered_count = random.Random(0), 0
    for _ in range(300):
        draws = [generator.random() for _ in range(40)]
        outcomes = [PairedOutcome(str(draw), draw < 0.2, draw > 0.9) for draw in draws] * 5
        gain = compute_gain(outcomes)
        covered_count += gain["gain_low"] <= 0.1 <= gain["gain_high"]
    assert covered_count >= 0.9 * 300
