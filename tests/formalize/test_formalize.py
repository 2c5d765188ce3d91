import json

import pytest

from proofloom.home import Home
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.search.formalize.checking import open_draft_checker
from proofloom.search.formalize.drafting import parse_draft
from tests.search.library import (
    add_library,
    make_declaration,
    materialize_assets,
    query_rows,
    run_cli,
)

TEXT = "The gcd of two numbers divides the first."
VALID_DRAFT = "theorem t (m n : Nat) : Nat.gcd m n ∣ m := sorry"
INVALID_DRAFT = "theorem t (m n : Nat) : gcdOf m n ∣ m := sorry"


@pytest.fixture
def library_home(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    monkeypatch.setenv("PROOFLOOM_LEAN__WORKERS", "1")
    declarations = [
        make_declaration("Nat.gcd", "Init.Data.Nat.Gcd", "(m n : Nat) : Nat", kind="def"),
        make_declaration("Nat.gcd_dvd_left", "Init.Data.Nat.Gcd", "(m n : Nat) : m.gcd n ∣ m"),
        make_declaration("Far.gcd_dvd", "Mathlib.Far", "(m n : Far) : gcd m n ∣ m"),
    ]
    add_library(home, declarations=declarations)
    materialize_assets(home, "search")
    return home


def test_checker_accepts_valid_statements_and_rejects_errors_axioms_and_code(home, tmp_path):
    marker = tmp_path / "ran"
    with open_draft_checker(home.storage, home.settings.lean, None) as checker:
        for draft in (
            VALID_DRAFT,
            VALID_DRAFT.removesuffix(":= sorry"),
            VALID_DRAFT.replace("sorry", "by\n  omega"),
        ):
            assert checker.check_draft(draft) == (VALID_DRAFT, None)
        with_definition = (
            "open Nat\nvariable (n : Nat)\ndef twice := n + n\ntheorem «t t» : 2 ∣ twice n := sorry"
        )
        assert checker.check_draft(with_definition) == (with_definition, None)
        colliding = VALID_DRAFT.replace(" t ", " Nat.gcd_dvd_left ")
        assert checker.check_draft(colliding) == (
            VALID_DRAFT.replace(" t ", " Nat.gcd_dvd_left_draft "),
            None,
        )
        for draft, expected_error in {
            INVALID_DRAFT: "line 1, column 24: Unknown identifier `gcdOf`",
            "theorem t : n = n := sorry": "Unknown identifier `n`",
            "theorem t (n : Nat : n = n := sorry": "line 1",
            f"def f : Nat := true\n{VALID_DRAFT}": "line 1",
            "def f : Nat := 1": "states no theorem",
            "It is obvious.": "line 1",
            "theorem t : 1 = sorry := sorry": "`sorry` outside",
            "theorem t : 1 = (by stop exact 1) := sorry": "contains `sorry`",
            "def P : Prop := by stop exact True\ntheorem t : P := sorry": "`P` is refused",
            "variable (n : Nat) (h : 0 < n)\ntheorem t : n / n = 1 := sorry": "variable `h`",
            "theorem t (a b : Nat) : a = 0 | b = 0 := sorry": "expected '=>'",
            f"{VALID_DRAFT}\nlemma u : 1 = 2 := sorry": "line 2",
            f"axiom P : Prop\n{VALID_DRAFT}": "`axiom` outside",
            f'#eval IO.FS.writeFile "{marker}" ""\n{VALID_DRAFT}': "refused",
        }.items():
            assert expected_error in (checker.check_draft(draft).error or ""), draft
    assert not marker.exists()


def test_parse_draft_strips_prose_imports_and_comments():
    reply = (
        f"Here:\r\n```lean4\r\nimport Mathlib\r\n/-- {TEXT} -/\r\n"
        f"{VALID_DRAFT} -- so\r\n```\r\nDone."
    )
    assert parse_draft(reply) == parse_draft(VALID_DRAFT) == VALID_DRAFT


def test_formalize_without_llm_prints_context_and_exits_1(library_home):
    result = run_cli(library_home, "formalize", TEXT)
    assert result.exit_code == 1
    assert (
        "theorem Nat.gcd_dvd_left (m n : Nat)" in result.stdout and "needs an LLM" in result.stderr
    )
    assert run_cli(library_home, "formalize", TEXT, "--corpus", "lib").exit_code == 2


def test_failed_draft_is_retried_with_error_and_judged_separately(library_home, scripted_llm):
    def generate_reply(prompt):
        if prompt.startswith("Judge"):
            return "inexact: It is a special case."
        return VALID_DRAFT if "Unknown identifier `gcdOf`" in prompt else INVALID_DRAFT

    scripted_llm.reply = generate_reply
    result = run_cli(library_home, "formalize", TEXT, "--json")
    record = json.loads(result.stdout)
    assert (record["lean"], record["type_checks"], record["faithful"]) == (VALID_DRAFT, True, False)
    assert (result.exit_code, record["attempts"], record["input_tokens"]) == (1, 2, 20)
    assert "Nat.gcd_dvd_left" in scripted_llm.prompts[0]
    assert "Far.gcd_dvd" not in scripted_llm.prompts[0] and "Mathlib.Far" in result.stderr


def test_failed_judge_exits_1(library_home, scripted_llm):
    scripted_llm.reply = lambda prompt: "Perhaps." if prompt.startswith("Judge") else VALID_DRAFT
    result = run_cli(library_home, "formalize", TEXT, "--no-retrieval", "--json")
    assert (result.exit_code, json.loads(result.stdout)["faithful"]) == (1, None)


def test_evaluation_runs_with_and_without_retrieval_and_excludes_gold(
    library_home, scripted_llm, monkeypatch
):
    line = {"id": "g", "query": TEXT, "gold": ["Nat.gcd_dvd_left"]}
    (library_home.directory / "pairs.jsonl").write_text(json.dumps(line))
    monkeypatch.setenv("PROOFLOOM_FORMALIZE__BENCHMARKS", '["pairs.jsonl"]')
    monkeypatch.setenv("PROOFLOOM_LLM__MODELS", '{"taglines": ""}')
    scripted_llm.reply = lambda prompt: (
        "exact: The same."
        if prompt.startswith("Judge")
        else [INVALID_DRAFT, VALID_DRAFT]["Nat.gcd " in prompt]
    )
    query = """SELECT retrieval, context, type_checks, faithful, attempts, input_tokens,
        output_tokens FROM formalizations ORDER BY 1"""
    expected = [(False, [], False, None, 3, 30, 15), (True, ["lib:Nat.gcd"], True, True, 1, 10, 5)]
    materialize_assets(library_home, "formalizations")
    assert query_rows(library_home, query) == expected

    prompt_count = len(scripted_llm.prompts)
    build_partition(Home.open(), STAGE_BY_ASSET["formalizations"], "all")
    assert (query_rows(library_home, query), len(scripted_llm.prompts)) == (expected, prompt_count)
