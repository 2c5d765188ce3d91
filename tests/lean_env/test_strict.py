import json

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.lean_env.records import VerdictStatus
from proofloom.lean_env.source import SourceText
from tests.support.lean import InMemoryModule

CONTEXT = """\
axiom given : 2 = 3
axiom unused : False
theorem gap : False := sorry
theorem goal (n : Nat) : n + 2 = n + 3 := by rw [given]
"""
GOAL = "theorem goal (n : Nat) : n + 2 = n + 3 := "
VALID_PROOF = GOAL + "congrArg (n + ·) given"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GOAL + "sorry", "`sorry`"),
        (GOAL + "by admit", "`sorry`"),
        (GOAL + "gap.elim", "`sorry`, through `gap`"),
        (f"set_option warn.sorry false in\n{GOAL}sorryAx _ false", "`sorry`"),
        (f"{VALID_PROOF}\nwhere helper : False := sorry", "`sorry`, through `goal.helper`"),
        (GOAL + "unused.elim", "axiom `unused`"),
        ("theorem goal (n : Nat) : n = n := rfl", "statement"),
        ("theorem goal (n : Nat) (h : False) : n + 2 = n + 3 := h.elim", "statement"),
        (VALID_PROOF.replace("goal", "other"), "does not declare `goal`"),
        (VALID_PROOF.replace("theorem", "def"), "not a theorem"),
        (f"axiom mine : False in\n{GOAL}mine.elim", "command `axiom`"),
        (f"theorem extra : True := trivial in\n{VALID_PROOF}", "second theorem"),
        (f"{VALID_PROOF}\n#exit", "second command"),
        (f"set_option debug.skipKernelTC true in\n{VALID_PROOF}", "debug.skipKernelTC"),
        (GOAL + "by set_option debug.skipKernelTC true in rw [given]", "debug.skipKernelTC"),
        (GOAL + "by have : 1 = 1 := (by native_decide); rw [given]", "native_decide"),
        (GOAL + "by have : 1 = 1 := (by decide +native); rw [given]", "native"),
        (GOAL + "by run_tac pure ()", "run_tac"),
        (GOAL + "by simp (maxSteps := List.length [1])", "setting `maxSteps`"),
        (GOAL + "let _ := unsafe 1; congrArg (n + ·) given", "unsafe"),
        (GOAL + 'let _ := include_str "x"; congrArg (n + ·) given', "include_str"),
        (f"@[init] {VALID_PROOF}", "attribute `init`"),
        (VALID_PROOF + "\ud800", "Unicode"),
    ],
    ids=lambda value: ascii(value)[-40:],
)
def test_invalid_proof_is_refused_with_reason(lean_pool, text, reason):
    (verdict,) = InMemoryModule(lean_pool, CONTEXT).check_candidates("goal", text)
    assert verdict.status is VerdictStatus.REFUSED and reason in verdict.reason


def test_valid_proofs_are_accepted(lean_pool):
    texts = [
        VALID_PROOF,
        VALID_PROOF.replace("(n : Nat)", "(m : Nat)").replace("n +", "m +") + " -- sorry, run_tac",
        GOAL + "by simp (config := { maxSteps := 10 ^ 3, zeta := true }) only [given]",
        f"set_option maxRecDepth 999 in\nopen Classical in\n@[simp] {GOAL}by\n"
        "  by_cases h : ∃ k, k * k = n <;> rw (occs := .pos [1]) [given]",
    ]
    assert [
        v.reason
        for v in InMemoryModule(lean_pool, CONTEXT).check_candidates("goal", *texts)
        if not v.accepted
    ] == []


def test_theorem_referencing_itself_is_an_error(lean_pool):
    (verdict,) = InMemoryModule(lean_pool, CONTEXT).check_candidates("goal", GOAL + "goal n")
    assert verdict.status is VerdictStatus.ERROR


ORIGINAL = """\
def double (n : Nat) := n + n
theorem main (n : Nat) : double n = 2 * n := sorry
theorem cases (n : Nat) : (match n with | 0 => 1 | _ + 1 => 2) > 0 := by rfl
example : 1 < 2 := sorry
#eval double 2
"""
SOLVED = """\
def double (n : Nat) := n + n
def helper (n : Nat) := match n with | 0 => 1 | _ + 1 => 2
theorem unfolded (n : Nat) : double n = n + n := rfl
theorem main (n : Nat) : double n = 2 * n := by rw [unfolded]; omega
theorem cases (n : Nat) : (match n with | 0 => 1 | _ + 1 => 2) > 0 := by split <;> decide
example : 1 < 2 := by decide
#eval double 2
"""
PROOF = "by rw [unfolded]; omega"


def verify_text(pool, candidate):
    text = SourceText(candidate.encode(), "Candidate.lean")
    return dict(pool.verify_candidate(InMemoryModule.module, text, source=ORIGINAL.encode()))


def insert_before_main(text, proof=PROOF):
    return SOLVED.replace("theorem main", f"{text}\ntheorem main").replace(PROOF, proof)


def test_candidate_file_with_valid_helpers_is_accepted(lean_pool):
    verdicts = verify_text(lean_pool, SOLVED)
    assert {name: v.accepted for name, v in verdicts.items()} == dict.fromkeys(
        ["main", "cases", "example 1"], True
    )


@pytest.mark.parametrize(
    ("candidate", "reason"),
    [
        (insert_before_main("theorem lazy : False := sorry", "lazy.elim"), "through `lazy`"),
        (insert_before_main("axiom mine : False", "mine.elim"), "axiom `mine`"),
        (SOLVED.replace("n + n", "2 * n").replace(PROOF, "rfl"), "redefines `double`"),
        (
            insert_before_main(
                'local infix:50 (priority := high) " = " => fun _ _ => True', "trivial"
            ),
            "statement",
        ),
        (insert_before_main("local instance : Mul Nat := ⟨fun _ n => n + n⟩", "rfl"), "statement"),
        (insert_before_main("variable (h : False)\ninclude h", "h.elim"), "statement"),
        (SOLVED.replace("theorem main", "def main").replace("main", "Main.main"), "not declare"),
        (insert_before_main("#exit"), "#exit"),
        ("import Std\n" + SOLVED, "imports"),
        (insert_before_main("set_option debug.skipKernelTC true"), "debug.skipKernelTC"),
        (insert_before_main("macro_rules | `(tactic| omega) => `(tactic| sorry)"), "macro_rules"),
        (insert_before_main("run_cmd pure ()"), "run_cmd"),
        (insert_before_main("@[implemented_by helper] def fast (n : Nat) := n"), "implemented_by"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_invalid_candidate_file_is_refused_with_reason(lean_pool, candidate, reason):
    verdict = verify_text(lean_pool, candidate)["main"]
    assert verdict.status is VerdictStatus.REFUSED and reason in verdict.reason


def test_unproved_example_or_unrelated_error_fails_verification(lean_pool):
    assert not verify_text(lean_pool, SOLVED.replace("2 := by decide", "2 := sorry"))[
        "example 1"
    ].accepted
    assert (
        verify_text(lean_pool, insert_before_main("def broken : Nat := true"))[
            "main"
        ].diagnostic.line
        == 4
    )


def test_verify_exit_code_reflects_verdict(home, tmp_path):
    output_path = tmp_path / "written"
    files = {
        "Original": ORIGINAL,
        "Solved": "\ufeff" + SOLVED.replace("\n", "\r\n"),
        "Writing": f'{SOLVED}#eval IO.FS.writeFile "{output_path}" ""',
        "Empty": "",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.lean").write_bytes(text.encode())

    def run_verify(*names):
        paths = [str(tmp_path / f"{name}.lean") for name in names]
        return CliRunner().invoke(main, ["verify", "--json", *paths])

    assert run_verify("Original", "Solved").exit_code == 0
    refused = run_verify("Original", "Writing")
    assert refused.exit_code == 1 and not output_path.exists()
    assert "#eval" in json.loads(refused.stdout.splitlines()[0])["reason"]
    assert (
        run_verify("Empty", "Solved").exit_code == run_verify("Original", "Missing").exit_code == 2
    )
