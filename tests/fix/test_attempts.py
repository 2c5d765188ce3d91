"""Registered attempts, from `add attempts` to training examples and evaluation."""

import json
from itertools import count

import pytest

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.add import add_attempts, add_lean
from proofloom.fix.jobs import FixOptions, create_search_options
from proofloom.home import Home
from proofloom.lineage.trace import trace
from proofloom.ml.retriever_promotion import get_retriever_version, set_promoted_retriever
from proofloom.repair.example_import import add_examples
from proofloom.repair.splits import assign_attempt_split
from proofloom.settings.repair import RepairSettings
from tests.support.papers import materialize_assets, query_rows
from tests.support.projects import write_project

BROKEN = "  exact Nat.le_add_right a _"
ADD_INSTANCE = "instance : HAdd Nat Nat Nat := ⟨fun _ _ => 0⟩"


def find_statement(split):
    statements = (f" (a : Nat) : a ≤ {number} + a := " for number in count(2))
    return next(
        text for text in statements if assign_attempt_split(text, RepairSettings()) == split
    )


def create_row(name, statement, attempt=BROKEN):
    return {"id": name, "formal_statement": f"theorem {name}{statement}by\n", "attempt": attempt}


@pytest.fixture(scope="module")
def attempts_home(tmp_path_factory):
    directory = tmp_path_factory.mktemp("attempts")
    (directory / "proofloom.toml").write_text(
        "[lean]\nworkers = 1\n[repair]\nfailure_seconds = 60\nevaluation_seconds = 60\n"
    )
    home, held_out = Home.open(directory), find_statement("test")
    rows = [
        create_row("seen", find_statement("train")),
        create_row("validation", find_statement("val")),
        create_row("held_out", held_out),
        create_row("renamed", held_out, f"  -- The same attempt.\n{BROKEN}"),
        create_row(
            "respaced", held_out, f"theorem respaced{held_out.replace(' + ', '+')}by\n{BROKEN}"
        ),
        create_row("passing", held_out, "omega"),
        create_row("misstated", " : Nat.missing = 1 := "),
        create_row("bad_header", held_out) | {"header": "improt Std"},
        create_row("redefined", held_out, f"{ADD_INSTANCE}\ntheorem redefined{held_out}by rfl"),
        create_row(
            "not_last", " : 1 = 1 := ", "theorem not_last : 1 = 1 := rfl\ntheorem u : False := rfl"
        ),
    ]
    (file := directory / "rows.jsonl").write_text("\n".join([*map(json.dumps, rows), "{"]))
    add_lean(
        home,
        "lib",
        str(write_project(directory / "lib", {"Lib.lean": "theorem one : 1 = 1 := rfl"})),
    )
    add_attempts(home, "prover", str(file), "lib")
    leaked = {
        "correct_proof": f"theorem lean_problem{held_out.replace('a ', 'b ')}by omega",
        "incorrect_proof": f"theorem lean_problem{held_out}by rfl",
        **dict.fromkeys(("error", "explanation", "fix_suggestion"), "It fails."),
    }
    (directory / "thme_train.jsonl").write_text(json.dumps(leaked))
    add_examples(home.storage, "imported", [directory / "thme_train.jsonl"])
    materialize_assets(home, "search_evaluations")
    return home


def test_failing_rows_are_split_by_statement_and_the_rest_are_rejected(attempts_home):
    splits = dict(query_rows(attempts_home, "SELECT name, split FROM failed_attempts"))
    assert splits == {"seen": "train", "validation": "val"} | dict.fromkeys(
        ("held_out", "renamed", "respaced"), "test"
    )
    query = "SELECT item, reason FROM rejects WHERE asset = 'failed_attempts'"
    reasons = dict(query_rows(attempts_home, query))
    assert "is not the original's" in reasons.pop("rows.jsonl:9")
    assert "is not the last theorem" in reasons.pop("rows.jsonl:10")
    assert reasons.keys() == {"Row.passing", "Row.misstated", "Row.bad_header", "rows.jsonl:11"}
    assert "expected command" in reasons["Row.bad_header"]
    assert "It compiles" in reasons["Row.passing"]
    assert "in the statement" in reasons["Row.misstated"]


def test_only_repairs_of_the_train_split_reach_training(attempts_home):
    [(name, repair)] = query_rows(attempts_home, "SELECT name, correct_proof FROM verified_repairs")
    assert name == "seen" and repair.startswith("theorem seen") and BROKEN not in repair
    query = (
        "SELECT example_id, kind, split, correct_proof FROM repair_examples WHERE corpus <> 'lib'"
    )
    [(example_id, *example)] = query_rows(attempts_home, query)
    assert example == ["real", "train", repair.replace("seen", "lean_problem")]
    assert query_rows(attempts_home, "FROM rejects WHERE reason LIKE '%held-out attempt'")
    [node] = trace(attempts_home, example_id)
    assert [node.sources[0].type, node.sources[0].sources[0].type] == ["verified_repair", "attempt"]


def test_distinct_held_out_attempts_are_evaluated(attempts_home):
    scores = query_rows(attempts_home, "SELECT kind, attempted, repaired FROM evaluations")
    assert sorted(scores) == [("all", 0, 0), ("attempt", 2, 2)]
    for (example_id,) in query_rows(attempts_home, "SELECT example_id FROM attempts"):
        [node] = trace(attempts_home, example_id)
        assert (node.attributes["split"], node.sources[0].type) == ("test", "attempt")


def test_name_of_another_kind_of_corpus_is_refused(attempts_home):
    with pytest.raises(InvalidInputError, match="already has kind 'lake'"):
        add_attempts(attempts_home, "lib", "rows.jsonl", "prover")
    with pytest.raises(InvalidInputError, match="already has kind 'attempts'"):
        add_lean(attempts_home, "prover", "core")


def test_fix_uses_the_retriever_only_while_it_is_promoted(attempts_home, monkeypatch):
    def uses_retriever():
        home = Home.open(attempts_home.directory)
        return create_search_options(home, FixOptions()).premise_source is not None

    storage = attempts_home.storage
    materialize_assets(attempts_home, "premise_retriever")
    assert not uses_retriever()
    set_promoted_retriever(storage, "an earlier version")
    assert not uses_retriever()
    set_promoted_retriever(storage, get_retriever_version(storage))
    assert uses_retriever()

    materialize_assets(attempts_home, "retriever_promotions")
    query = "SELECT learned_part, attempted, repaired, rival_repaired, promoted FROM promotions"
    assert query_rows(attempts_home, query) == [("retriever", 1, 1, 1, False)]
    assert not uses_retriever()
    monkeypatch.setenv("PROOFLOOM_REPAIR__USE_RETRIEVER", "always")
    assert uses_retriever()
