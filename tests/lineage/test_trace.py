import json

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.ml.checkpoints import METADATA_FILE
from proofloom.ml.recipe import Recipe
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    read_record,
    write_record,
)
from proofloom.warehouse.training_runs import list_training_runs, register_training_run
from tests.support.papers import query_rows
from tests.support.projects import run_git
from tests.support.releases import REAL_EXAMPLE_COUNT_QUERY


def run_trace(*names, expected_exit_code=0):
    result = CliRunner().invoke(main, ["trace", *names, "--json"], catch_exceptions=False)
    assert result.exit_code == expected_exit_code, result.stderr
    return (
        result.stderr
        if expected_exit_code
        else [json.loads(line) for line in result.stdout.splitlines()]
    )


def find_example_id(home, kind_condition):
    sql = (
        f"SELECT example_id FROM repair_examples WHERE name = 'twice_le' AND kind {kind_condition}"
    )
    return query_rows(home, sql)[0][0]


def test_real_example_traces_to_previous_release_and_source_line(built_home, tmp_path):
    example_id = find_example_id(built_home, "= 'real' AND correct_proof LIKE '%rw [twice_def]%'")
    example_node, breakage, proof, revision = run_trace(example_id)
    assert (example_node["split"], breakage["old_revision"]) == ("train", "v1.9.0")
    assert (proof["path"], proof["line"]) == ("Demo/C.lean", 5)
    assert revision["commit"] == run_git(tmp_path / "remote", "rev-parse", "v1.10.0^{commit}")


def test_synthetic_example_traces_through_its_mutant(built_home):
    nodes = run_trace(find_example_id(built_home, "<> 'real'").upper())
    assert [node["type"] for node in nodes] == ["example", "mutant", "proof", "revision"]
    assert nodes[0]["explained_by"] == "template"
    sql = f"SELECT method, proof_id FROM mutants WHERE mutant_id = '{nodes[1]['id']}'"
    assert query_rows(built_home, sql) == [(nodes[1]["method"], nodes[2]["id"])]


def test_checkpoint_traces_to_example_counts_unless_examples_changed(built_home):
    storage, [run] = built_home.storage, list_training_runs(built_home.storage)
    examples = read_record(storage, "repair_examples", run.key)
    recipe = Recipe.from_settings(built_home.settings).model_dump(mode="json")
    record = {"checkpoint_id": "abc123def", "data_version": examples.version, "recipe": recipe}
    storage.write_json(f"adapter/{METADATA_FILE}", record)
    write_record(storage, "checkpoints", run.key, MaterializationRecord("", "", 1, "adapter"))

    _, training, counts, revision = nodes = run_trace("abc123")
    assert nodes == run_trace(run.key)
    [(real_count,)] = query_rows(built_home, REAL_EXAMPLE_COUNT_QUERY)
    assert (training["id"], counts["train"]["real"]) == (run.key, real_count)
    total = sum(sum(counts.get(split, {}).values()) for split in ("train", "val", "test"))
    assert total == examples.rows
    assert revision["id"].startswith("demo.v1.10.0")

    register_training_run(storage, run.model_copy(update={"key": "same_weights"}))
    write_record(
        storage, "checkpoints", "same_weights", read_record(storage, "checkpoints", run.key)
    )
    assert [run_trace(name)[1]["id"] for name in (run.key, "abc123")] == [run.key, "same_weights"]

    write_record(storage, "repair_examples", run.key, examples._replace(version="other"))
    _, training, counts, _ = run_trace(run.key)
    assert training["examples_changed_since"]
    assert "train" not in counts


@pytest.mark.parametrize(
    "endpoints", [["Nat.le_trans"], ["2301.00001@lem:a"], ["2301.00001@lem:a", "lib:Nat.le_trans"]]
)
def test_bridge_edge_traces_to_revision_and_paper(built_home, endpoints):
    edge, declaration, revision, statement, paper = run_trace(*endpoints)
    assert (edge["method"], declaration["module"], statement["ref"]) == ("author", "Basic", "1.1")
    assert "inputs_changed_since" not in edge
    assert (revision["kind"], paper["title"]) == ("declarations", "Divisors 0")
    assert built_home.storage.exists(paper["stored_as"])


def test_text_output_is_indented_and_unknown_names_fail(built_home):
    output = CliRunner().invoke(main, ["trace", "Nat.le_trans"]).stdout
    assert "\n        paper 2301.00001\n          title: Divisors 0\n" in output
    assert "matches no checkpoint" in run_trace("x' OR 1=1 --", expected_exit_code=1)
    assert "No bridge edge joins" in run_trace("Nat.gcd", "2301.00001@lem:a", expected_exit_code=1)
    assert "empty" in run_trace(" ", expected_exit_code=2)
