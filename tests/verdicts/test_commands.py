"""Regression inputs for false verdicts, run through the CLI and the MCP server."""

from pathlib import Path

import pytest

from tests.support.cli import run_cli, run_cli_json
from tests.support.projects import write_project

REGRESSIONS = Path(__file__).with_name("regressions")


def get_paths(name):
    return REGRESSIONS / f"{name}.lean", REGRESSIONS / f"{name}-candidate.lean"


@pytest.mark.parametrize(
    ("name", "exit_code", "expected_statuses"),
    [
        ("helper-example-first", 0, {"example 1": "accepted"}),
        ("proof-hole-in-definition", 0, {"three": "accepted", "three_val": "accepted"}),
        ("sorry-left-in-instance", 1, {"instHasLeastNat": "refused", "le_double": "accepted"}),
    ],
)
def test_verify_returns_expected_statuses_for_regression_input(name, exit_code, expected_statuses):
    rows = run_cli_json("verify", *get_paths(name), expected_exit_code=exit_code)
    assert {row["name"]: row["status"] for row in rows} == expected_statuses
    assert all(row["value"] is None for row in rows)


def test_verify_prints_value_of_data_hole():
    output = run_cli("verify", *get_paths("definition-hole")).stdout
    assert output == "answer: accepted\n  answer := 42\nanswer_spec: accepted\n"


@pytest.mark.parametrize(
    ("code", "expected_name", "expected_reason"),
    [
        ((REGRESSIONS / "sorry-in-example.lean").read_text(), "example 1", "`sorry`"),
        ((REGRESSIONS / "sorry-in-mutual.lean").read_text(), "self_lt", "`sorry`"),
        ("-- theorem t : False := by trivial\n", None, "no declaration"),
    ],
    ids=["example", "mutual", "comment"],
)
def test_check_proof_rejects_regression_input(call_tool, code, expected_name, expected_reason):
    reply = call_tool("check_proof", code)
    [fault] = reply["faults"]
    assert reply["ok"] is False
    assert fault.get("name") == expected_name and expected_reason in fault["reason"]


def test_repair_proof_is_not_ok_while_sorry_remains(call_tool):
    reply = call_tool("repair_proof", (REGRESSIONS / "sorry-in-example.lean").read_text())
    assert reply["ok"] is False
    assert [item["name"] for item in reply["unproved"]] == ["example 1"]


def test_fix_fails_for_implicit_sorry_and_lists_explicit_sorry(tmp_path):
    files = {
        "Top.lean": 'import Top.Open\nmacro "later" : tactic => `(tactic| sorry)\n'
        "theorem hidden : 1 = 2 := by later\n",
        "Top/Open.lean": "theorem postponed : 1 = 2 := sorry\n",
    }
    result = run_cli(
        "fix", write_project(tmp_path / "top", files, name="top"), expected_exit_code=1
    )
    assert "Top.lean:3: hidden: not repaired" in result.stdout
    assert "postponed" not in result.stdout and "(1): postponed." in result.stderr


@pytest.mark.operations
def test_fix_fails_for_sorry_from_search_tactic():
    [finding] = run_cli_json("fix", REGRESSIONS / "search-tactic-sorry.lean", expected_exit_code=1)
    assert (finding["name"], finding["status"]) == ("succ_le_self", "unmended")
