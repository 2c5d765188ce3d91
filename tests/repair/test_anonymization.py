import pytest

from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate
from proofloom.repair.annotations import build_template_annotation
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.diagnostics import build_diagnostic_columns
from proofloom.repair.edits import Edit, apply_edits
from proofloom.repair.failures import build_breakage_failure, build_mutant_failure

SOURCE = """
namespace Demo

/-- `zero_plus`, or `Demo.zero_plus`, but not `zero_plus'`. -/
theorem zero_plus : ∀ n : Nat, 0 + n = n
  | 0 => rfl
  | n + 1 => congrArg (· + 1) (zero_plus n) -- zero_plus again

protected theorem and_comm (p q : Prop) : p ∧ q ↔ q ∧ p := and_comm

inductive Even : Nat → Prop
  | zero : Even 0
  | step {n} : Even n → Even (n + 2)

theorem Even.pred {n : Nat} : Even n → Nat.pred (n + 1) = n
  | .zero => rfl
  | .step h => by have := pred h; rfl

private theorem swap (a b : Nat) : a + b = b + a := by rw [Nat.add_comm]

theorem exactly (a b : Nat) (h : a < b) : a ≤ b := by
  exact Nat.le_of_lt h

macro "to_additive" (&"existing")? ("(" &"attr" " := " attr,* ")")? (ident)? (docComment)? : attr =>
  `(attr| simp)

/-- See `plus_zero`. -/
@[to_additive (attr := to_additive Demo.inner_twin) plus_zero /-- `Demo.plus_zero` -/]
theorem times_one (n : Nat) : n * 1 = n := Nat.mul_one n

@[to_additive existing zero_plus] theorem one_times (n : Nat) : 1 * n = 0 + n := by
  rw [zero_plus, Nat.one_mul]

@[to_additive existing /-- A docstring. -/] theorem times_zero (n : Nat) : n * 0 = 0 := rfl
"""
SAMPLE = Module("Sample", "Sample.lean")


@pytest.fixture(scope="module")
def anonymizers(proof_parser):
    return {
        name.removeprefix("Demo."): ProofAnonymizer(proof)
        for name, proof in proof_parser(SOURCE).items()
    }


def test_name_is_replaced_in_docstring_and_recursive_calls(anonymizers):
    assert anonymizers["zero_plus"].correct_proof.text == (
        "/-- `lean_problem`, or `lean_problem`, but not `zero_plus'`. -/\n"
        "theorem lean_problem : ∀ n : Nat, 0 + n = n\n"
        "  | 0 => rfl\n"
        "  | n + 1 => congrArg (· + 1) (lean_problem n)"
    )


def test_other_constant_with_same_base_name_is_not_replaced(anonymizers):
    assert anonymizers["and_comm"].correct_proof.text.endswith("↔ q ∧ p := and_comm")
    assert (
        anonymizers["and_comm"].anonymize_message("and_comm, Demo.and_comm.")
        == "and_comm, lean_problem."
    )
    assert "Nat.pred (n + 1)" in anonymizers["Even.pred"].correct_proof.text


def test_generated_and_private_names_are_replaced_in_errors(anonymizers):
    error = "`_private.Sample.0.Demo.swap` and Demo.swap._proof_1, not Other.Demo.swap or swap"
    expected = "`lean_problem` and lean_problem._proof_1, not Other.Demo.swap or swap"
    assert anonymizers["swap"].anonymize_message(error) == expected


def test_twin_names_are_replaced_in_attributes_docstrings_and_errors(anonymizers):
    anonymizer = anonymizers["times_one"]
    assert anonymizer.correct_proof.text.splitlines()[:2] == [
        "/-- See `lean_problem_twin1`. -/",
        "@[to_additive (attr := to_additive lean_problem_twin2) lean_problem_twin1 "
        "/-- `lean_problem_twin1` -/]",
    ]
    message = anonymizer.anonymize_message("Demo.plus_zero, not Nat.plus_zero")
    assert message == "lean_problem_twin1, not Nat.plus_zero"
    earlier_version = anonymizer.proof.text.replace("plus_zero", "old_name")
    assert "old_name /--" not in anonymizer.anonymize_version(earlier_version).text
    restored = anonymizer.restore_name(anonymizer.correct_proof.text.replace("(n :", "(n  :"))
    assert "Demo.inner_twin) plus_zero /--" in restored


def test_existing_twin_keeps_its_name_in_the_proof(anonymizers):
    text = anonymizers["one_times"].correct_proof.text
    assert text.startswith("@[to_additive existing lean_problem_twin1] theorem lean_problem ")
    assert text.endswith("rw [zero_plus, Nat.one_mul]")
    assert "twin" not in anonymizers["times_zero"].correct_proof.text


def test_restored_proof_is_accepted_when_statement_whitespace_differs(anonymizers, lean_pool):
    candidates = [
        Candidate(anonymizer.proof.span, anonymizer.restore_name(text))
        for anonymizer in anonymizers.values()
        for text in (
            anonymizer.correct_proof.text,
            anonymizer.correct_proof.text.replace("theorem ", "theorem  "),
        )
    ]
    verdicts = lean_pool.check(SAMPLE, candidates, source=SOURCE.encode())
    assert [verdict for verdict in verdicts if not verdict.accepted] == []


@pytest.fixture
def failure_factory(anonymizers, lean_pool):
    def build_failure(name, kind, old, new):
        proof = anonymizers[name].proof
        start = proof.text.rindex(old)
        edit = Edit(start, start + len(old), new, kind)
        text = apply_edits(proof.text, [edit])
        [verdict] = lean_pool.check(SAMPLE, [Candidate(proof.span, text)], source=SOURCE.encode())
        row = build_diagnostic_columns(text, verdict.diagnostic) | {"incorrect_proof": text}
        if kind == "real":
            return build_breakage_failure(anonymizers[name], row)
        return build_mutant_failure(anonymizers[name], row | {"edits": [edit._asdict()]})

    return build_failure


@pytest.mark.parametrize("kind", ["theorem", "real"])
def test_error_column_is_adjusted_for_placeholder_name(failure_factory, kind):
    failure = failure_factory("swap", kind, "Nat.add_comm", "Nat.mul_comm")
    assert failure.line_at_error.startswith("private theorem lean_problem (a b : Nat)")
    assert failure.line_at_error[failure.col :] == "Nat.mul_comm]"


def test_termination_error_does_not_leak_theorem_name(failure_factory):
    failure = failure_factory(
        "zero_plus", "line", "congrArg (· + 1) (zero_plus n)", "zero_plus (n + 1)"
    )
    assert failure.error_class == "termination"
    assert "zero_plus" not in failure.error + repr(build_template_annotation(failure))


@pytest.mark.parametrize(
    ("edit", "explanation", "fix"),
    [
        (
            ("exactly", "theorem", "Nat.le_of_lt", "Nat.ne_of_lt"),
            "Lean finds a term of type `a ≠ b` where it needs `a ≤ b`",
            "At line 2, replace `Nat.ne_of_lt` with `Nat.le_of_lt`.",
        ),
        (
            ("swap", "theorem", "Nat.add_comm", "Nat.mul_comm"),
            "the rewrite looks for `_ * _`, which does not occur",
            "At line 1, replace `Nat.mul_comm` with `Nat.add_comm`.",
        ),
        (
            ("exactly", "tactic", "exact Nat.le_of_lt h", "assumption"),
            "on the goal `a ≤ b`",
            "At line 2, replace `assumption` with `exact Nat.le_of_lt h`.",
        ),
        (
            ("exactly", "multi_line", "exact Nat.le_of_lt h", "skip\n  apply Nat.le_of_lt"),
            "the goal `a < b` is left unproved",
            "Replace lines 2 to 3 with `exact Nat.le_of_lt h`.",
        ),
    ],
)
def test_template_annotation_describes_error_and_fix(failure_factory, edit, explanation, fix):
    annotation = build_template_annotation(failure_factory(*edit))
    assert explanation in annotation.explanation
    assert annotation.fix_suggestion == fix
