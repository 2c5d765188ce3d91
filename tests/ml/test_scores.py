import pytest

from proofloom.ml.scores import compute_scores


def test_real_breakages_are_excluded_from_total():
    attempts = [{"kind": "tactic", "repaired": n < 3} for n in range(6)]
    attempts += [{"kind": "theorem", "repaired": False}] * 4 + [{"kind": "real", "repaired": True}]
    rows = {row["kind"]: row for row in compute_scores(attempts)}
    counts = {kind: (row["attempted"], row["repaired"]) for kind, row in rows.items()}
    assert counts == {"all": (10, 3), "theorem": (4, 0), "tactic": (6, 3), "real": (1, 1)}
    interval = rows["all"]["ci_low"], rows["all"]["ci_high"]
    assert interval == pytest.approx((0.1078, 0.6032), abs=1e-4)


def test_zero_attempts_give_no_pass_rate():
    assert list(compute_scores([])) == [{"kind": "all", "attempted": 0, "repaired": 0}]
