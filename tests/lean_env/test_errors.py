import json
import subprocess

from proofloom.lean_env.records import VerdictStatus
from tests.support.lean import InMemoryModule

PROOF = """\
theorem main (α : Type) (xs ys : List α) (n : Nat) (hn : 0 < n) :
    (xs ++ ys).length + n ≠ 0 ∧ (xs ++ ys).length = ys.length + xs.length := by
  have hₙ : n ≠ 0 := by
    intro h
    omega
  refine ⟨by omega, ?_⟩
  induction xs with
  | nil => first | exact hn | simp
  | cons x xs ih =>
    rw [List.cons_append, List.length_cons, List.length_cons]
    cases ys <;> omega"""
ARMS = """\
theorem arms : ∀ n : Nat, 0 + n = n
    | 0 => by rfl
    | n + 1 => by exact congrArg (· + 1) (arms n)"""
EDITS = [
    (PROOF, "<;> omega", "<;> rfl"),
    (PROOF, "<;> omega", "<;> skip"),
    (PROOF, "<;> omega", "<;> first | (all_goals (have : False := by skip); exact hn) | rfl"),
    (PROOF, "List.cons_append", "List.nil_append"),
    (PROOF, "| simp", "| simp only [List.nil_append]"),
    (PROOF, "exact hn", "exact hₙ"),
    (PROOF, "⟨by omega, ?_⟩", "⟨by exact hₙ, ?_⟩"),
    (PROOF, "?_⟩", "?_, ?_⟩"),
    (PROOF, "    omega\n", "    skip\n"),
    (PROOF, "intro h", "intro h h₂"),
    (PROOF, "cons x xs ih", "cons x xs"),
    (PROOF, "| nil =>", "| none =>"),
    (PROOF, "    cases ys", "   cases ys"),
    (PROOF, "<;> omega", "<;> exact"),
    (PROOF, "rw [List.cons_append,", "rw [Nat.le_refl _,"),
    (PROOF, "(hn : 0 < n)", "(hn : 0 < m n)"),
    (ARMS, "(arms n)", "(arms (n + 1))"),
    (ARMS, "congrArg (· + 1) (arms n)", "arms (n + 1)"),
    (ARMS, "by rfl", "by exact Nat.le_trans"),
    (ARMS, "| 0 =>", "| 1 =>"),
    (ARMS, "by rfl", "_"),
]


def test_first_errors_match_plain_lean(lean_pool, tmp_path):
    """Compare with one run of `lean` on all mutants, each in its own namespace."""
    mutants = [proof.replace(old, new) for proof, old, new in EDITS]

    def wrap_in_namespace(index, text):
        return f"namespace N{index}\n {text}\nend N{index}\n"

    combined, start_lines = "", []
    for index, text in enumerate(mutants):
        start_lines.append(combined.count("\n") + 2)
        combined += wrap_in_namespace(index, text)
    (tmp_path / "All.lean").write_text(combined)
    lean = [lean_pool.project.toolchain.lean, "--json", tmp_path / "All.lean"]
    expected = {}
    for message in map(json.loads, subprocess.run(lean, capture_output=True).stdout.splitlines()):
        if message["severity"] == "error":
            line, column = message["pos"]["line"], message["pos"]["column"]
            index = sum(start_line <= line for start_line in start_lines) - 1
            position = line - start_lines[index] + 1, column - (line == start_lines[index])
            expected.setdefault(index, (message["data"], *position))
    assert len(expected) == len(EDITS) - 2

    for index, (original, _, _) in enumerate(EDITS):
        file = InMemoryModule(
            lean_pool, "\n" * (start_lines[index] - 2) + wrap_in_namespace(index, original)
        )
        (name,) = file.proofs
        # Check mutants of the same proof first, so that this one reuses their cached leading
        # tactics.
        siblings = [text for text, edit in zip(mutants, EDITS, strict=True) if edit[0] is original]
        *_, verdict = file.check_candidates(name, *siblings[:4], original, mutants[index])
        error = verdict.diagnostic
        assert (error and (error.error, error.line, error.column)) == expected.get(index)
        assert verdict.accepted == (index not in expected)


def test_diagnostic_goal_is_state_before_failing_tactic(lean_pool):
    file = InMemoryModule(
        lean_pool, "theorem t (p q : Prop) (hp : p) : q → p ∧ q := fun hq => ⟨hp, hq⟩"
    )
    statement = "theorem t (p q : Prop) (hp : p) : q → p ∧ q := "
    proofs = ["by\n  intro hq\n  constructor <;> exact hp", "hp", "by intro hq; exact ⟨hp, by rfl⟩"]
    goals = [
        v.diagnostic.goal
        for v in file.check_candidates("t", *(statement + proof for proof in proofs))
    ]
    assert goals == [
        "case right\np q : Prop\nhp : p\nhq : q\n⊢ q",
        "p q : Prop\nhp : p\n⊢ q → p ∧ q",
        "p q : Prop\nhp : p\nhq : q\n⊢ q",
    ]


def test_exceeded_heartbeat_limit_is_a_timeout(lean_pool):
    statement = "theorem t : True := by\n  "
    slow = statement + "iterate 70 (iterate 70 (try fail))\n  trivial"
    file = InMemoryModule(lean_pool, statement + "trivial")
    assert (
        file.check_candidates("t", slow, limit_heartbeats=True)[0].status is VerdictStatus.TIMEOUT
    )
    assert file.check_candidates("t", slow)[0].accepted
    (limited,) = file.check_candidates("t", f"set_option maxHeartbeats 50 in\n{slow}")
    assert limited.status is VerdictStatus.TIMEOUT and limited.diagnostic is None
    (scaled,) = InMemoryModule(lean_pool, slow).check_candidates(
        "t", slow + "; rfl", limit_heartbeats=True
    )
    assert scaled.diagnostic.error == "No goals to be solved"


def test_mutants_that_share_instances_and_nested_tactics_keep_their_verdicts(lean_pool):
    template = (
        "theorem t (a b : Int) (h : a + b = 6) : a + b = 6 := by\n"
        "  have : (a + b) ^ 2 = 36 := by rw [h]; %s\n  exact h"
    )
    file = InMemoryModule(lean_pool, f"{template % 'decide'}\n")
    texts = [template % tactic for tactic in ("exact h", "decide", "omega")]
    verdicts = file.check_candidates("t", *texts, limit_heartbeats=True)
    assert [verdict.status for verdict in verdicts] == ["error", "accepted", "accepted"]


def test_mutants_share_instances_only_where_they_are_equal(lean_pool):
    statement = "theorem t (p : Prop) (α : Type) (a : α) : True := by\n  "
    decidable, inhabited = (
        f"have := (inferInstance : {goal}); trivial" for goal in ("Decidable p", "Inhabited α")
    )
    expected = {
        decidable: "error",
        f"classical\n  {decidable}": "accepted",
        f"skip\n  {decidable}": "error",
        f"open Classical in ({decidable})": "accepted",
        f"have : Inhabited α := ⟨a⟩\n  {inhabited}": "accepted",
        f"have : Nonempty α := ⟨a⟩\n  {inhabited}": "error",
        "let β := Unit\n  have := (inferInstance : Inhabited β); trivial": "accepted",
        "let β := Empty\n  have := (inferInstance : Inhabited β); trivial": "error",
    }
    file = InMemoryModule(lean_pool, f"{statement}trivial\n")
    texts = [statement + proof for proof in expected]
    verdicts = file.check_candidates("t", *texts, limit_heartbeats=True)
    assert [verdict.status for verdict in verdicts] == list(expected.values())
    assert verdicts == file.check_candidates("t", *texts)
