"""The optimised signature printer must produce the same output as Lean's `#check`."""

import re
import subprocess

from proofloom.corpora.add import add_lean
from proofloom.lean_env.toolchain import get_default_toolchain
from tests.graph.helpers import build_graph, query_rows
from tests.support.projects import write_project

PREAMBLE = """
def fact (n : Nat) := n
postfix:max "!" => fact
def size (n : Int) := n
notation:max "‖" n "‖" => size n
def both (a b : Int) := a + b
notation:max a "‖‖" b => both a b
structure Pair where
  first : Nat
  «at» : Nat := 3
structure Triple extends Pair where
  third : Nat
def padded (n : Nat) (width := 8) := n + width
"""
SIGNATURES = [
    "(a b c : Int) : a - (b - c) = - -a * (b + c) ^ 2",
    "(f : Int → Int → Prop) (m n : Nat) : f m n ∧ f m 1",
    "(n : Nat) : n ! = (n + 1)!",
    "(a : Int) : size (size a) = a",
    "(p q : Prop) : (¬¬p → q) ↔ (∀ n : Nat, n = n) ∧ ∃ m, m > 0",
    "(max : Nat) (a : Nat) : Max.max a a = max",
    "(a : Nat) : max a a = a ∧ ∀ max : Nat, Max.max a a = max",
    "(a : Nat) (a : Nat) (_ : Nat) : a = a",
    "{α : Type _} ⦃β : Type _⦄ [BEq α] [i : Inhabited β] (xs : List α) : xs.map id = [] ++ xs",
    "(n : Nat := 2) (h : n = n := by rfl) : padded n = padded n 4",
    "(t : Triple) : t.first = t.at ∧ t.toPair = { first := 1 }",
    "(xs : Array Nat) (h : 0 < xs.size) : xs[0] = (fun (a, b) => a + b) (1, 2)",
    "(n : Nat) : (let m := n; m) = (if n = 0 then 1 else 2) + match n with | 0 => 1 | _ => 2",
    ': "two  spaces".length = (2 : Nat).succ',
    "(«fun» : Nat) : 0 < «fun» → ∀ k, k < «fun» → k ≤ 3",
    "(α : Sort (max 1 (u + 1))) : Nonempty (α → α)",
]


def test_extracted_signatures_equal_check_output(home, tmp_path):
    text = PREAMBLE + "".join(f"axiom a{n} {s}\n" for n, s in enumerate(SIGNATURES))
    checks = "".join(f"#check a{n}\n" for n in range(len(SIGNATURES)))
    directory = write_project(tmp_path / "project", {"Demo.lean": text})
    add_lean(home, "demo", str(directory))
    build_graph(home)
    lean = [get_default_toolchain().lean, "--stdin"]
    process = subprocess.run(lean, input=text + checks, capture_output=True, text=True, check=True)
    expected = re.findall(
        r"^(a\d+)(?:\.{.*?})? (.*)", re.sub(r"\n +", " ", process.stdout), re.MULTILINE
    )
    assert len(expected) == len(SIGNATURES)
    actual = query_rows(
        home, "SELECT name, signature FROM declarations WHERE kind = 'axiom' ORDER BY line"
    )
    assert actual == expected
