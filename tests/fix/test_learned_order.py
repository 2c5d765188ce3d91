"""The order of moves, from registered attempts to `fix`."""

import json
from itertools import count, islice

import pytest

from proofloom.corpora.add import add_attempts, add_lean
from proofloom.fix.default_order import write_default_order
from proofloom.fix.jobs import FixOptions, create_search_options
from proofloom.home import Home
from proofloom.ml.gains import PairedOutcome
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages.bodies import promotions
from proofloom.pipeline.stages.search_parts import ORDER_PROMOTIONS
from proofloom.repair.search.move_ranking import NO_RANKER, MoveRanker, load_default_move_ranker
from proofloom.repair.search.move_training import MIN_SEARCH_COUNT
from proofloom.repair.splits import assign_attempt_split
from proofloom.settings.repair import RepairSettings
from proofloom.warehouse.training_runs import list_training_runs
from tests.fix.test_attempts import create_row
from tests.support.papers import materialize_assets, query_rows
from tests.support.projects import write_project

PROMOTED_RANKER = MoveRanker({"move=close_goal": -1.5})
PROMOTIONS_QUERY = """
    SELECT learned_part, rival_id, attempted, repaired, rival_repaired, promoted FROM promotions
"""


def get_fix_ranker(home):
    return create_search_options(Home.open(home.directory), FixOptions()).move_ranker


@pytest.mark.parametrize(
    ("setting", "expected_before", "expected_after"),
    [
        ("", NO_RANKER, PROMOTED_RANKER),
        ("learned_order = true", load_default_move_ranker(), PROMOTED_RANKER),
        ("learned_order = false", NO_RANKER, NO_RANKER),
    ],
)
def test_fix_uses_the_promoted_order_unless_disabled(
    home, setting, expected_before, expected_after
):
    home.directory.mkdir(exist_ok=True)
    (home.directory / "proofloom.toml").write_text(f"[repair]\n{setting}")
    assert get_fix_ranker(home) == expected_before
    write_default_order(home.storage, PROMOTED_RANKER)
    assert get_fix_ranker(home) == expected_after


def list_statements(split, statement_count):
    statements = (f" (a : Nat) : a ≤ {n} + a := " for n in count(2))
    matches = (text for text in statements if assign_attempt_split(text, RepairSettings()) == split)
    return list(islice(matches, statement_count))


@pytest.mark.operations
def test_order_of_the_train_split_reaches_fix_by_repairing_more(tmp_path, monkeypatch):
    (tmp_path / "proofloom.toml").write_text("[lean]\nworkers = 1\n[repair]\nfailure_seconds = 60")
    home = Home.open(tmp_path)
    statements = list_statements("train", MIN_SEARCH_COUNT) + list_statements("val", 1)
    rows = [create_row(f"t{n}", text) for n, text in enumerate(statements)]
    (file := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    library = write_project(tmp_path / "lib", {"Lib.lean": "theorem one : 1 = 1 := rfl"})
    add_lean(home, "lib", str(library))
    add_attempts(home, "prover", str(file), "lib")

    materialize_assets(home, "order_promotions")
    ranker = MoveRanker(dict(query_rows(home, "SELECT feature, weight FROM move_weights")))
    assert ranker.weights
    assert query_rows(home, PROMOTIONS_QUERY) == [("move_order", None, 1, 1, 1, False)]
    assert get_fix_ranker(home) == NO_RANKER

    def repeat_comparison():
        build_partition(home, ORDER_PROMOTIONS, list_training_runs(home.storage)[0].key)
        return query_rows(home, PROMOTIONS_QUERY)

    # A real win needs a budget so small that the limit on CPU time would decide it.
    monkeypatch.setattr(promotions, "pair_outcomes", lambda *_: [PairedOutcome("s", True, False)])
    assert repeat_comparison() == [("move_order", None, 1, 1, 0, True)]
    assert get_fix_ranker(home) == ranker
    monkeypatch.setattr(promotions, "run_searches", pytest.fail)
    assert repeat_comparison() == [("move_order", ranker.order_id, 0, 0, 0, False)]

    # A disabled order is still the rival, so that a weaker one cannot overwrite it.
    (tmp_path / "proofloom.toml").write_text("[repair]\nlearned_order = false")
    home = Home.open(tmp_path)
    assert repeat_comparison() == [("move_order", ranker.order_id, 0, 0, 0, False)]
