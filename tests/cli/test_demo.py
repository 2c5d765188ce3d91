import json

import pytest

from proofloom.warehouse.tables import TABLES
from tests.support.cli import run_cli, run_cli_json

BRIEF_TRAINING = {"max_steps": 1, "lora_layers": 1, "val_examples": 1, "test_examples": 2}
#: The demo has one revision, no attempts, no LLM, and no two papers that state the same.
MAY_BE_EMPTY = {
    "real_breakages",
    "failed_attempts",
    "verified_repairs",
    "edit_rules",
    "move_weights",
    "formalizations",
    "similar_statements",
    "rejects",
}


@pytest.mark.operations
def test_demo_populates_views_and_second_run_is_a_no_op(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_TRAINING", json.dumps(BRIEF_TRAINING))
    rows = {line["view"]: line["rows"] for line in run_cli_json("demo")}
    assert {view for view in TABLES if not rows[view]} <= MAY_BE_EMPTY
    assert rows["diagnostics"] >= 1000

    second_run = run_cli("demo")
    assert second_run.stderr == ""
    assert "Nat.gcd" in second_run.stdout
    assert "Try next" in second_run.stdout
    assert run_cli_json("run", "all") == []
    assert {(line["stale"], line["missing"]) for line in run_cli_json("status")} == {(0, 0)}

    [response] = run_cli_json("search", "gcd is commutative")
    assert "Nat.gcd_comm" in [result["name"] for result in response["results"]]
