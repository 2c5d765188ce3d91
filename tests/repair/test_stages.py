"""End-to-end tests of the stages from a Lake project or dataset to repair examples."""

import json
import re
import shutil

import pytest

from proofloom.core.errors import LeanRequestError
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.lean_env import worker_slot
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.repair.judge import judge_repairs
from proofloom.repair.mutations.mistakes import MISTAKES
from tests.support.projects import commit_files, write_project

FILES = {
    "Demo.lean": "import Demo.Base\nimport Demo.Top\nimport Demo.Aside\n",
    "Demo/Base.lean": """
namespace Demo

def twice (n : Nat) := n + n

theorem twice_def (n : Nat) : twice n = n + n := rfl
theorem twice_zero : twice 0 = 0 := rfl
protected theorem twice_two : twice 2 = 4 := rfl
private theorem twice_secret : twice 1 = 2 := rfl

inductive Even : Nat → Prop
  | zero : Even 0
  | step {n} : Even n → Even (n + 2)

theorem Even.add_four {n} (h : Even n) : Even (n + 4) := h.step.step
theorem Even.add_six {n} (h : Even n) : Even (n + 6) := h.add_four.step
""",
    "Demo/Aside.lean": """
import Demo.Base
theorem Demo.twice_unimported (n : Nat) : twice n = 2 * n := by
  rw [twice_def]
  omega
""",
    "Demo/Top.lean": """
import Demo.Base
namespace Demo

/-- 𝓣wice a sum; see `Demo.twice_add`. -/
theorem twice_add (a b : Nat) : twice (a + b) = twice a + twice b := by
  rw [twice_def]
  rw [twice_def]
  rw [twice_def]
  omega

theorem twice_succ (a : Nat) : twice (a + 1) = twice a + 2 := by
  have h := twice_add a 1
  rw [h]
  unfold twice
  rfl

theorem Even.add_eight {n} (𝓱 : Even n) : Even (n + 8) := 𝓱.add_four.add_four

theorem Even.plus_twice {n} (h : Even n) : ∀ k, Even (n + 2 * k)
  | 0 => by exact h
  | k + 1 => by have := plus_twice h k; exact (h.plus_twice k).step

theorem unfinished : twice 3 = 6 := sorry
""".replace("\n", "\r\n"),
}
EXAMPLES = Selection(stages_named(["repair_examples"]))


def query_rows(home, query):
    with open_warehouse(home) as warehouse:
        return list(warehouse.rows(query))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Return a Lake project whose earlier commit references a lemma that was later removed."""
    earlier = {"Demo/Aside.lean": FILES["Demo/Aside.lean"].replace("twice_def", "twice_eq")}
    commit_files(directory := write_project(tmp_path_factory.mktemp("project"), FILES | earlier))
    commit_files(directory, FILES)
    return directory


@pytest.fixture(scope="module")
def materialized_home(project, tmp_path_factory):
    directory = tmp_path_factory.mktemp("home")
    (directory / "proofloom.toml").write_text("[lean]\nworkers = 1\n")
    home = Home.open(directory)
    add_lean(home, "demo", str(project), history=5)
    materialise(home, EXAMPLES)
    return home


@pytest.fixture
def home_copy_directory(materialized_home, tmp_path):
    return shutil.copytree(materialized_home.directory, tmp_path / "copy")


def test_proof_text_matches_file_bytes_and_sorry_proof_is_rejected(materialized_home, project):
    proofs = query_rows(materialized_home, "FROM proofs")
    assert len(proofs) == 11
    for proof in proofs:
        data = (project / proof["path"]).read_bytes()
        assert data[proof["start_byte"] : proof["end_byte"]].decode() == proof["text"]
    rejects = query_rows(materialized_home, "SELECT item FROM rejects WHERE asset = 'proofs'")
    assert rejects == [{"item": "Demo.Top:Demo.unfinished"}]


def test_every_mutation_kind_has_diagnostics_and_annotations(materialized_home):
    query = (
        "FROM mutants JOIN diagnostics USING (mutant_id) JOIN annotations AS a USING (mutant_id)"
    )
    kind_rows = query_rows(
        materialized_home, f"SELECT DISTINCT kind, a.method {query} ORDER BY kind"
    )
    kinds = ["line", "multi_line", "tactic", "theorem"]
    assert kind_rows == [{"kind": kind, "method": "template"} for kind in kinds]


def test_swapped_theorems_are_in_scope(materialized_home):
    swaps = query_rows(
        materialized_home, "FROM repair_examples WHERE kind = 'theorem' AND module = 'Demo.Top'"
    )
    assert {"unknown_name", "invalid_field", "syntax"}.isdisjoint(
        swap["error_class"] for swap in swaps
    )
    names = {swap["incorrect_name"] for swap in swaps}
    assert "Demo.twice_zero" in names
    assert any(name.startswith("Nat.") for name in names)
    assert not any(name.startswith("BitVec.") or name.endswith("brecOn") for name in names)
    assert all(swap["incorrect_formal"] and swap["incorrect_informal"] for swap in swaps)
    assert names.isdisjoint({"Demo.twice_secret", "Demo.twice_unimported"})
    assert any("𝓱.add_six.add_four" in swap["incorrect_proof"] for swap in swaps)


def test_examples_do_not_contain_theorem_name(materialized_home):
    examples = query_rows(materialized_home, "FROM repair_examples")
    assert any("h.lean_problem k" in example["correct_proof"] for example in examples)
    for example in examples:
        base_name = example.pop("name").rpartition(".")[2]
        assert not re.search(rf"\b{base_name}\b|\r", " ".join(map(str, example.values())))
        assert example["split_key"] == example["module"]


def test_real_breakage_becomes_example(materialized_home):
    examples = query_rows(materialized_home, "FROM repair_examples WHERE kind = 'real'")
    repairs = query_rows(materialized_home, "FROM verified_repairs")
    [breakage] = query_rows(materialized_home, "FROM real_breakages")
    assert [repair["incorrect_proof"] for repair in repairs] == [breakage["incorrect_proof"]]

    def get_bodies(rows):
        return {row["correct_proof"].partition(":=")[2] for row in rows}

    assert get_bodies(examples) == get_bodies([breakage, *repairs])
    [real] = [row for row in examples if get_bodies([row]) == get_bodies([breakage])]
    assert (real["error_class"], real["line_at_error"]) == ("unknown_name", "  rw [twice_eq]")
    assert real["fix_suggestion"] == "At line 2, replace `rw [twice_eq]` with `rw [twice_def]`."


def test_judge_rejects_sorry_self_reference_and_changed_statement(materialized_home):
    examples = query_rows(
        materialized_home, "SELECT DISTINCT ON (name) * FROM repair_examples ORDER BY name"
    )
    correct = [example["correct_proof"] for example in examples]
    assert all(
        judgements.repaired for judgements in judge_repairs(materialized_home, examples, correct)
    )
    example = next(example for example in examples if example["name"] == "Demo.twice_add")
    statement = example["correct_proof"].partition(":=")[0]
    attempts = [
        example["incorrect_proof"],
        f"{statement}:= sorry",
        f"{statement}:= lean_problem a b",
        "theorem lean_problem : True := trivial",
        "",
        f"{statement}:= by simp only [twice]; omega",
    ]
    judgements = judge_repairs(materialized_home, [example] * len(attempts), attempts)
    assert [judgement.repaired for judgement in judgements] == [False] * 5 + [True]
    assert judgements[0].reason == example["error"]


def test_judge_raises_if_lean_cannot_process_the_file(materialized_home, monkeypatch):
    [example] = query_rows(materialized_home, "FROM repair_examples LIMIT 1")
    monkeypatch.setenv("PROOFLOOM_LEAN__FILE_TIMEOUT", "0.001")
    home, uncached_repair = Home.open(materialized_home.directory), "-- A new reply.\ntheorem"
    with pytest.raises(LeanRequestError):
        judge_repairs(home, [example], [uncached_repair])


def test_repair_with_preamble_is_judged_by_its_declaration(materialized_home):
    [example] = query_rows(
        materialized_home, "FROM repair_examples WHERE name = 'Demo.twice_add' LIMIT 1"
    )
    correct = example["correct_proof"]
    statement = correct.partition(":=")[0]
    needs_open = f"{statement}:= by simp only [twice]; exact add_add_add_comm a b a b"
    expected = {
        f"import Mathlib\r\nimport Aesop\r\n\r\n{correct}": True,
        f"import Mathlib\nset_option maxHeartbeats 0\nopen Real\n  Topology\n\n{correct}": True,
        f"-- The repair.\nopen Nat\nnamespace Demo\n{correct}\n\nend Demo\n": True,
        needs_open: False,
        f"open Nat (add_add_add_comm)\n{needs_open}": True,
        f"open Nat (add_add_add_comm) in\n{needs_open}": True,
        f"import Mathlib\n{example['incorrect_proof']}": False,
        f"import Mathlib\naxiom assumed : False\n{statement}:= assumed.elim": False,
        f"set_option debug.proofAsSorry true\n{example['incorrect_proof']}": False,
        f"variable (h : False)\n{statement}:= h.elim": False,
        "import Mathlib": False,
    }
    judgements = judge_repairs(materialized_home, [example] * len(expected), list(expected))
    assert dict(zip(expected, (item.repaired for item in judgements), strict=True)) == expected


def test_mutants_are_independent_of_shard_layout(
    materialized_home, project, home_copy_directory, monkeypatch
):
    monkeypatch.setenv("PROOFLOOM_CORPORA__MODULES_PER_SHARD", "1")
    home = Home.open(home_copy_directory)
    assert len(add_lean(home, "demo", str(project)).shards) == 4
    materialise(home, Selection(stages_named(["mutants"])))
    query = "FROM mutants ORDER BY mutant_id"
    assert query_rows(home, query) == query_rows(materialized_home, query)


def test_configured_llm_generates_line_mutants_and_annotations(home_copy_directory, scripted_llm):
    def build_reply(prompt):
        if "REDACTED" in prompt:
            return "```lean\nskip\n```" if "on one line" in prompt else "skip\nskip"
        if "omega could not" in prompt:
            return "No JSON here."
        return json.dumps({"explanation": "It fails.", "fix_suggestion": "Repair it."})

    scripted_llm.reply = build_reply
    home = Home.open(home_copy_directory)
    materialise(home, EXAMPLES)
    methods = "SELECT DISTINCT method FROM mutants WHERE kind LIKE '%line' UNION "
    rows = query_rows(home, methods + "SELECT method FROM annotations")
    assert {row["method"] for row in rows} - MISTAKES.keys() == {"llm:openai/scripted"}
    assert not any("theorem twice" in prompt for prompt in scripted_llm.prompts)
    unannotated = query_rows(
        home, "SELECT mutant_id FROM diagnostics ANTI JOIN annotations USING (mutant_id) ORDER BY 1"
    )
    rejected = query_rows(
        home, "SELECT item AS mutant_id FROM rejects WHERE asset = 'annotations' ORDER BY 1"
    )
    assert unannotated == rejected != []


def test_dataset_examples_are_split_by_statement(home_copy_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_REPAIR__MUTATIONS_PER_MUTANT", "2")
    home = Home.open(home_copy_directory)
    proofs = [
        "theorem one (a b : Nat) : a + b + 0 = b + a := by\n  rw [Nat.add_zero, Nat.add_comm]",
        "theorem two (a b : Nat) -- Sums.\n  : a + b + 0 = b + a := by\n  simp [Nat.add_comm]",
        "theorem three (a b : Nat) : a * b = b * a := by\n  rw [Nat.mul_comm]",
        "theorem wrong : 1 = 2 := by\n  rfl",
    ]
    file = tmp_path / "proofs.jsonl"
    file.write_text(
        "\n".join(
            json.dumps({"problem_id": index, "full_proof": proof})
            for index, proof in enumerate(proofs)
        )
    )
    add_lean(home, "set", str(file), project="demo")
    materialise(home, Selection(EXAMPLES.stages, corpora=("set",)))
    keys = query_rows(
        home,
        "SELECT list(DISTINCT name ORDER BY name) AS names FROM repair_examples "
        "GROUP BY split_key ORDER BY 1",
    )
    assert keys == [{"names": ["one", "two"]}, {"names": ["three"]}]
    assert any("+" in mutant["method"] for mutant in query_rows(home, "FROM mutants"))
    [reject] = query_rows(home, "FROM rejects WHERE asset = 'proofs' AND starts_with(item, 'Row')")
    assert reject["item"].endswith(":wrong")


def test_mutants_stage_starts_no_worker(home_copy_directory, monkeypatch):
    home = Home.open(home_copy_directory)
    expected = query_rows(home, "FROM mutants ORDER BY mutant_id")
    [(partition,)] = map(
        dict.values, query_rows(home, 'SELECT DISTINCT "partition" FROM history.mutants')
    )
    monkeypatch.setattr(worker_slot, "WorkerProcess", None)
    build_partition(home, *stages_named(["mutants"]), partition)
    assert query_rows(home, "FROM mutants ORDER BY mutant_id") == expected
    assert any(row["kind"] == "theorem" for row in expected)
