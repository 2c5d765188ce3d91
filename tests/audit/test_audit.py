import json
import shutil

import pytest

from tests.search.library import run_cli
from tests.support.projects import write_project

LEAN = """
namespace Shapes
/-- Twice a natural number. -/
def double (n : Nat) : Nat := n + n
structure Point where
  x : Nat
theorem double_zero : double 0 = 0 := rfl
theorem double_succ (n : Nat) : double (n + 1) = double n + 2 := by unfold double; omega
private theorem helper (n : Nat) : double (n + 1) > double n := by rw [double_succ]; omega
theorem double_pos (n : Nat) : double (n + 1) > 0 := Nat.zero_lt_of_lt (helper n)
theorem double_even (n : Nat) : double n % 2 = 0 := by unfold double; omega
theorem double_le_square (n : Nat) (h : 2 ≤ n) : double n ≤ n * n := sorry
theorem gap (n : Nat) : double n ≥ n := sorry
theorem double_ge (n : Nat) : n ≤ double n := gap n
theorem double_four : double 4 ≤ 16 := double_le_square 4 (by decide)
theorem double_four_lt : double 4 < 17 := Nat.lt_succ_of_le double_four
/-- Doubling is injective. -/
theorem double_injective (m n : Nat) (h : double m = double n) : m = n := by
  unfold double at h; omega
theorem Basic.double_one : double 1 = 2 := rfl
theorem double_def (n : Nat) : double n = n + n := rfl
theorem double_sub (n : Nat) : double n - n = n := by simp [double_def]
theorem length_rev {α : Type} (l : List α) : l.reverse.length = l.length := by simp
theorem small_sum : 2 + 2 = 4 := rfl
theorem add_twice (a b : Nat) : a + b + a = 2 * a + b := by omega
end Shapes
"""
OK = r"\leanok"


def write_statement(label, name, uses="double", proof_mark=OK, text="A claim about numbers."):
    tag = rf"\lean{{{name}}}\leanok" if name else ""
    return (
        rf"\begin{{lemma}}\label{{{label}}}{tag} {text} \end{{lemma}}"
        rf"\begin{{proof}}{proof_mark}\uses{{{uses}}} By computation.\end{{proof}}" + "\n"
    )


CORRECT_STATEMENTS = [
    r"\begin{definition}\label{double}\lean{Shapes.double}\leanok Let $d(n)=n+n$.\end{definition}",
    r"\begin{definition}\label{x}\lean{Shapes.Point.x}\leanok The abscissa.\end{definition}",
    write_statement("succ", "Shapes.double_succ"),
    write_statement("def", "Shapes.double_def", proof_mark=rf"{OK}\label{{in_proof}}"),
    write_statement("sub", "Shapes.double_sub", "double, def, in_proof"),
    write_statement("comm", "Nat.add_comm", uses=""),
    write_statement("square", "Shapes.double_le_square", proof_mark=""),
    write_statement("four", "Shapes.double_four", "Shapes.double_le_square", proof_mark=""),
    write_statement("four_lt", "Shapes.double_four_lt", "four", proof_mark=""),
]
FAULTY_STATEMENTS = [
    write_statement("one", "Shapes.double_one"),
    write_statement("lem:double_injective", None, proof_mark="", text="Doubling is injective."),
    write_statement("ge", "Shapes.double_ge"),
    write_statement("zero", "Shapes.double_zero", proof_mark=""),
    write_statement("pos", "Shapes.double_pos"),
    write_statement("even", "Shapes.double_even", "double, succ"),
    write_statement("twice", "Shapes.add_twice", "doubel, sec:gone"),
]


def write_blueprint(statements):
    preamble = r"\documentclass{report}\newtheorem{lemma}{Lemma}\newtheorem{definition}{Definition}"
    return rf"{preamble}\begin{{document}}{''.join(statements)}\end{{document}}"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {
        "Shapes.lean": LEAN,
        "blueprint/src/print.tex": write_blueprint(CORRECT_STATEMENTS + FAULTY_STATEMENTS),
        "correct.tex": write_blueprint(CORRECT_STATEMENTS),
    }
    return write_project(tmp_path_factory.mktemp("shapes"), files, name="shapes")


def test_audit_reports_each_planted_fault_and_nothing_else(project, home):
    result = run_cli(home, "audit", project, "--json")
    assert result.exit_code == 1, result.output
    findings = list(map(json.loads, result.stdout.splitlines()))
    assert [(f["kind"], f["label"] or f["declaration"], f["related"]) for f in findings] == [
        ("missing_declaration", "one", "Shapes.Basic.double_one"),
        ("untagged_statement", "lem:double_injective", "Shapes.double_injective"),
        ("false_leanok", "ge", "Shapes.gap"),
        ("missing_leanok", "zero", None),
        ("unknown_label", "twice", "doubel"),
        ("unknown_label", "twice", "sec:gone"),
        ("missing_uses", "pos", "succ"),
        ("surplus_uses", "even", "succ"),
        ("upstream_duplicate", "Shapes.length_rev", "List.length_reverse"),
        ("blocker", "square", None),
    ]
    hints = [f["message"].partition("statement.")[2] for f in findings if f["label"] == "twice"]
    assert hints == [" It may be double.", ""]
    assert not (home.directory / "storage" / "receipts").exists()


def test_blockers_and_ignored_kinds_exit_0(project, home):
    options = ["--blueprint", project / "correct.tex", "--ignore", "upstream_duplicate"]
    result = run_cli(home, "audit", project, *options)
    assert result.exit_code == 0, result.output
    assert result.stdout == "blocker: square: It is unproved, and blocks 2 other statements.\n"
    # The second audit finds its graph cached, but must build the project again.
    shutil.rmtree(project / ".lake")
    repeated = run_cli(home, "audit", project, *options)
    assert (repeated.exit_code, repeated.stdout) == (0, result.stdout)


def test_missing_blueprint_exits_2(tmp_path, home):
    result = run_cli(home, "audit", tmp_path)
    assert (result.exit_code, "--blueprint" in result.stderr) == (2, True)
