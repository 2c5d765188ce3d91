import subprocess

import pytest

from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.repair.search import best_first
from proofloom.repair.search.mend import mend
from proofloom.repair.search.moves import closing, simp_sets
from tests.support.lean import InMemoryModule

CONTEXT = """\
opaque f : Nat → Nat
opaque P : Nat → Prop
def twice (n : Nat) := n + n
def Count := Nat
inductive Light | red | amber | green
structure Positive (n : Nat) : Prop where
  holds : P n
def Bounded (n : Nat) := ∀ m, m < n + 1 → P (f m)
theorem Bounded.imp_of_lt {n m} (h : Bounded n) (bound : m < n + 1) : P (f m) := h m bound
inductive Order.Close : Nat → Nat → Prop
  | protected intro (a b) : Close a b
  | protected flip : Close a b → Close b a
  | protected again : Close a b → Close a b
inductive Step : Nat → Nat → Prop
  | β (n) : Step n n
  | add : Step a b → 0 < a → Step c d → Step (a + c) (b + d)
"""
#: In each case, `«old→new»` marks the only change that the repair may make.
REPAIRS = {
    "namespace": "(l : List Nat) : P l.reverse.length = P l.length := by\n"
    "  -- 𝔸\n  rw [«length_reverse→List.length_reverse»]",
    "renamed twice": "(a b : List Nat) : P a.reverse.length ∧ P b.reverse.length ↔\n"
    "    P a.length ∧ P b.length := by\n"
    "  rw [«List.reverse_length→List.length_reverse», «List.reverse_length→List.length_reverse»]",
    "neighbour": "(a b : Nat) : a.gcd b ∣ b := «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b",
    "implicit now": "(a : Nat) : a ∉ [] := List.not_mem_nil« a→»",
    "other parameters": "(i : Fin 3) (h : ∀ n, n < 3 → (P n ↔ f n = 0)) (p : P i) : f i = 0 :=\n"
    "  (h «rfl i→i i.2»).mp p",
    "one option for all cases": "(a : List Count) (b : Bool) :\n"
    "    P (@List.length Nat (@List.reverse Count a)) = P (@List.length Nat a) := by\n"
    "  «→set_option backward.isDefEq.respectTransparency false in\n  »cases b\n"
    "  · rw [@List.length_reverse Nat]\n  · rw [@List.length_reverse Nat]",
    "direction": "(a b : Nat) (h : b = f a) (hb : P b) : P (f a) := by\n"
    "  rw [«→← »h] -- so\n  exact hb",
    "gone from simp": "(n : Nat) : twice n = n + n := by simp only [twice«, Nat.no_more→»]",
    "unfolding": "(n : Nat) : twice n = 2 * n := by\n  «→unfold twice\n  »omega",
    "surplus tactic": "(n : Nat) : n < n + 1 := by\n  simp«\n  omega→»",
    "missing case": "(l : Light) : l = l := by\n  cases l with\n"
    "  | red => rfl\n  | amber => rfl«→\n  | green => rfl»",
    "surplus case": "(b : Bool) : b = b := by\n  cases b with\n"
    "  | true => rfl\n  | false => rfl«\n  | maybe => rfl→»",
    "first column": "(n : Nat) : 0 + n = n := by\n«→  »induction n with\n«→  »| zero => rfl\n"
    "«→  »| succ n ih =>\n«→  »  -- step\n«→  »  rw [Nat.add_succ, ih]",
    "Lean 3": "(p : Prop) : p → p := fun h«,→ =>» h",
    "Lean 3 block": "(n : Nat) : n < n + 1 := «begin→by»\n  omega«\nend→»",
    "indexing": "(a : Array Nat) (h : 0 < a.size) (p : P a[0]) : ∃ n, P n :=\n"
    "  ⟨«a.get 0 h→a[0]», p⟩",
    "stricter simpa": "(n : Nat) (h : ∀ m, P (m + m + 0)) : P (twice n) := by\n"
    "  simpa using«→!» h n",
    "removed shorthand": "(n : Nat) : twice n + 1 = 1 + 2 * n := by\n"
    "  «simp_arith→simp +arith» [twice]",
    "congruence depth": "(a b : Nat) (h : ∀ c, P c → f (a + c) = f (b + c)) (p : P 1) :\n"
    "    P (f (a + 1)) = P (f (b + 1)) := by\n  congr«→ 1»\n  exact h 1 p",
    "shadowed": "(a b : Nat) : Order.Close a b := by\n"
    "  exact («flip→Order.Close.flip» (Order.Close.intro b a)).again",
    "explicit binder now": "(h : ∀ {n}, P n → P (f n)) : ∀ n, P n → P (f (f n)) :=\n"
    "  fun «→_ »hn => h (h hn)",
    "implicit binder now": "(h : ∀ n, P n → P (f n)) : ∀ {n}, P n → P (f n) :=\n"
    "  fun «_ →»hn => h _ hn",
    "smaller tuple": "(a : P 0) (b : P 1) : P 0 ∧ P 1 := ⟨a, b«, trivial→»⟩",
    "renamed field": "(h : P 0) : Positive 0 where\n  «property→holds» := h",
    "field of an alias": "(h : Bounded 3) : P (f 3) := h.«imp_of_le→imp_of_lt» (by decide)",
    "gone from unfold": "(n : Nat) : P (twice n) = P (n + n) := by\n"
    "  unfold twice« double→»\n  rfl",
    "larger pattern": "(h : ∃ n, f 0 = n ∧ 0 < n) : ∃ n, f 0 = n + 0 := by\n"
    "  obtain ⟨n, e«→, _»⟩ := h\n  subst e\n  exact ⟨_, rfl⟩",
    "interleaved renames": "(a b : List Nat) :\n"
    "    P a.reverse.length ∧ P (f 0 + 0) ∧ P b.reverse.length ↔\n"
    "    P a.length ∧ P (f 0) ∧ P b.length := by\n"
    "  rw [«List.reverse_length→List.length_reverse», «Nat.plus_zero→Nat.add_zero»,\n"
    "    «List.reverse_length→List.length_reverse»]",
    "renamed and reversed": "(a : List Nat) (h : P a.length) : P a.reverse.length := by\n"
    "  rw [«← List.reverse_length→List.length_reverse»]\n  exact h",
    "renamed in simp": "(a : List Nat) (h : P a.length) : P (a.reverse.length + 0 * f 0) := by\n"
    "  simp only [«List.reverse_length→List.length_reverse», «Nat.zero_times→Nat.zero_mul»]\n"
    "  exact h",
    "missing simproc": "(a : Light) (h : some a = none ∨ P 0) : P 0 := by\n"
    "  simp only [false_or«→, reduceCtorEq»] at h\n  exact h",
    "two faults": "(a b : Nat) : a.gcd b ∣ b ∧ a ∣ a.lcm b := by\n  constructor\n"
    "  · exact «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b\n"
    "  · exact «Nat.dvd_lcm_right→Nat.dvd_lcm_left» a b",
    "renamed namespace": "(p : 0 < 1) : Step (1 + 2) (1 + 2) :=\n"
    "  «Stp→Step».add («Stp→Step».β 1) p («Stp→Step».β 2)",
    "new premise": "(h : Step 5 b) : Step (5 + 2) (b + 2) :=\n"
    "  Step.add h (by decide)«→ (by solve_by_elim)»",
    "deleted eliminator": "(b : Bool) : b = b := by\n  cases b« using Bool.byValue→» <;> rfl",
    "pair became single": "(h : P 0 → P 1) (p : P 0) : P 1 := by\n"
    "  let «⟨_, g⟩→g» := h\n  exact g p",
    "shifted case names": "(h : Step a b) (p : P 0) : a = b := by\n  induction h\n"
    "  case β => rfl\n  case add positive «→_ »_ _ => exact (fun _ : 0 < _ => by omega) positive",
    "shifted rename_i": "(h : P 0 ∧ P 1 ∧ P 2) : P 0 ∧ P 0 := by\n"
    "  obtain ⟨_, _⟩ := h\n  rename_i p«→ _»\n  exact ⟨p, p⟩",
    "converted argument": "(a : Array Nat) (h : ∀ l : List Nat, P l.sum) :\n"
    "    ∃ n, P n ∧ n = a.toList.sum := ⟨_, h «a→a.toList», rfl⟩",
    "wrapped argument": "(l : List Char) (h : ∀ s : String, P s.length) :\n"
    "    P (String.ofList l).length := by\n  have p := h «l→(String.ofList l)»\n  exact p",
    "after a costly arm": "(a b : Nat) : ∀ c : Bool, if c then a ≤ 2 * b + a else a.gcd b ∣ b\n"
    "  | true => by grind\n"
    "  | false => by exact «Nat.gcd_dvd_left→Nat.gcd_dvd_right» a b",
}


def build_broken_and_repaired(name):
    head, *rest = f"theorem «t {name}» ", *REPAIRS[name].split("«")
    old = new = head + rest[0]
    for part in rest[1:]:
        change, _, tail = part.partition("»")
        before, _, after = change.partition("→")
        old, new = old + before + tail, new + after + tail
    return old, new


def run_repair_search(pool, text, name="t", **options):
    file = InMemoryModule(pool, CONTEXT + text)
    source = file.options["source"]
    return mend(pool, file.module, file.proofs[name], source=source, seconds=600, **options)


@pytest.mark.parametrize("name", REPAIRS)
def test_search_returns_minimal_edit(lean_pool, name):
    old, new = build_broken_and_repaired(name)
    result = run_repair_search(lean_pool, old, f"«t {name}»")
    assert result.text == new
    assert result.explanation.endswith(".")


@pytest.mark.parametrize(
    ("broken", "expected"),
    [
        ("convert h", "convert! h"),
        ("convert h using 1", "convert! h using 1"),
        ("convert! h using 2", "convert! h using 1"),
    ],
)
def test_convert_gets_the_transparency_and_depth_that_it_needs(lean_pool, broken, expected):
    # A stand-in for Mathlib's tactic, with its syntax. As there, only `convert!` unfolds `twice`.
    statement = """\
syntax (name := convert) "convert" "!"? term (" using " num)? : tactic
syntax (name := convert!) "convert!" term (" using " num)? : tactic
macro_rules
  | `(tactic| convert $e $[using $_]?) => `(tactic| with_reducible exact $e)
  | `(tactic| convert! $e $[using 1]?) => `(tactic| exact $e)
  | `(tactic| convert! $_ using 2) => `(tactic| fail)
theorem t (n : Nat) (h : P (n + n)) : P (twice n) := by
  """
    result = run_repair_search(lean_pool, statement + broken)
    assert result.text.endswith(f":= by\n  {expected}")


def test_looping_simp_is_split(lean_pool, monkeypatch):
    monkeypatch.setattr(best_first, "MOVES", {"split_simp": simp_sets.split_looping_simp})
    statement = "theorem t (e : f 1 = f 2) (g : f 2 = f 1 + 0) (h : P (f 1)) : P (f 1) := by\n"
    result = run_repair_search(lean_pool, f"{statement}  simp [e, g]\n  exact h")
    assert result.text == f"{statement}  simp [e]\n  simp [g]\n  exact h"


def test_expected_repairs_compile_with_plain_lean():
    text = CONTEXT + "\n".join(build_broken_and_repaired(name)[1] for name in REPAIRS)
    process = subprocess.run(
        [get_default_toolchain().lean, "--stdin"], input=text.encode(), check=False
    )
    assert process.returncode == 0


def test_inserted_lines_use_original_line_endings(lean_pool):
    old, new = (text.replace("\n", "\r\n") for text in build_broken_and_repaired("unfolding"))
    assert run_repair_search(lean_pool, old, "«t unfolding»").text == new


@pytest.mark.parametrize("tactic", ["exact?", "try?"])
def test_suggestion_tactic_is_replaced_by_its_suggestion(lean_pool, monkeypatch, tactic):
    monkeypatch.setattr(best_first, "MOVES", {"whole_proof": closing.replace_whole_proof})
    monkeypatch.setattr(closing, "_SUGGESTION_TACTICS", [(tactic, -9)])
    monkeypatch.setattr(closing, "GENERIC_TACTICS", [])
    monkeypatch.setattr(closing, "generate_goal_tactics", lambda *_: [])
    monkeypatch.setattr(closing, "generate_lemma_tactics", lambda *_: [])
    monkeypatch.setattr(closing, "_generate_similar_name_attempts", lambda *_: [])
    result = run_repair_search(lean_pool, "theorem t (a b : Nat) : a.gcd b ∣ b := by rfl")
    assert result.repaired and "?" not in result.text
    assert result.moves == ("whole_proof",)


def test_false_theorem_is_not_repaired_and_reports_counterexample(lean_pool):
    later_axiom = "axiom later (n : Nat) : twice n = n\n"
    result = run_repair_search(
        lean_pool, f"theorem t (n : Nat) : twice n = n := by exact t n\n{later_axiom}"
    )
    assert not result.repaired
    assert "`n := 1`" in result.explanation


def test_example_under_a_section_hypothesis_has_no_counterexample(lean_pool):
    text = "variable (n : Nat) (h : 0 < n)\nexample : 0 < n := by exact Nat.gone"
    file = InMemoryModule(lean_pool, text, include_non_theorems=True)
    [proof] = file.proofs.values()
    with lean_pool.open_session(file.module, proof.span, source=file.options["source"]) as session:
        assert session.find_counterexample() is None


def test_repair_inherits_sorry_only_from_stubs_already_referenced(lean_pool):
    stub = "theorem lie (n : Nat) : twice n = n := sorry\n"
    result = run_repair_search(lean_pool, f"{stub}theorem t : 1 = twice 1 := lie 1", stubs=["lie"])
    assert result.repaired and result.rests_on == ("lie",)
    assert not run_repair_search(
        lean_pool, f"{stub}theorem t : twice 1 = 1 := by rfl", stubs=["lie"]
    ).repaired
