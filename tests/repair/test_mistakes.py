"""Mutations of proofs in the style of competition provers. Macros declare Mathlib's tactics."""

from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.records import Candidate
from proofloom.lean_env.syntax import split_list
from proofloom.repair.annotations import build_template_annotation
from proofloom.repair.anonymization import ProofAnonymizer
from proofloom.repair.diagnostics import build_diagnostic_columns
from proofloom.repair.edits import apply_edits
from proofloom.repair.failures import build_mutant_failure
from proofloom.repair.mutations.mistakes import MISTAKES, generate_mistakes
from proofloom.repair.mutations.redundancy import correct_for_redundancy
from proofloom.repair.mutations.segments import find_line_segments
from proofloom.repair.mutations.similar_proofs import SimilarProofIndex
from proofloom.repair.mutations.steps import find_local_names, list_steps
from proofloom.repair.mutations.tactic import list_tactic_swaps
from tests.repair.conftest import SAMPLE

SOURCE = """
abbrev ℝ := Int
syntax hints := " [" term,* "]"
macro "linarith" (hints)? : tactic => `(tactic| omega)
macro "nlinarith" (hints)? : tactic => `(tactic| omega)
macro "norm_num" (hints)? (Lean.Parser.Tactic.location)? : tactic => `(tactic| skip)
macro "field_simp" (hints)? (Lean.Parser.Tactic.location)? : tactic => `(tactic| skip)
macro "ring_nf" (Lean.Parser.Tactic.location)? : tactic => `(tactic| skip)
macro "interval_cases" term : tactic => `(tactic| skip)

theorem prover (n : Nat) (h₀ : n + 2 = 14) : n % 5 = 2 := by
  -- The sum is 14, so (n : Int) = 12.
  have h₁ : n ^ 1 = 2 ^ 2 * 3 := by
    simp only [Nat.pow_one, Nat.reducePow]
    omega
  have h₂ : (3 : Int) - 5 + n < n := by omega
  try simp only [Nat.add_zero, Nat.zero_add]
  rw [Nat.pow_one] at h₁
  rw [h₁]

theorem hinted (a b : Int) (h₀ : a < b) (h₁ : b = 1) : a - b < 0 := by
  norm_num at h₀
  field_simp [h₁] at h₀ ⊢
  ring_nf
  interval_cases a
  nlinarith [Int.le_refl (a - b * 2), h₀, Int.le_refl (max (-a) b)]

theorem lender (x y : Int) (hx : x < y) (hy : y = 1) : x - y < 1 := by
  simp only [Int.sub_lt_iff, hy] at hx ⊢
  field_simp [hy] at hx
  linarith [hx, show x < 77 by omega]

theorem real (x : ℝ) (h : x = 1) : x = 1 := by
  have inner : 0 < 1 := by
    have hidden : 0 < 2 := by decide
    decide
  assumption
"""
KEYWORDS = {"linarith", "nlinarith", "norm_num", "field_simp", "ring_nf", "ring", "positivity"}


@pytest.fixture(scope="module")
def proofs(proof_parser):
    return proof_parser(SOURCE)


def list_mistakes(method, proof):
    return list(generate_mistakes(method, proof, Random(0), ()))


def collect_changed_lines(proof, mutations):
    texts = (apply_edits(proof.text, mutation.edits) for mutation in mutations)
    original_lines = proof.text.splitlines()
    return {
        line.strip() for text in texts for line in text.splitlines() if line not in original_lines
    }


@pytest.mark.parametrize(
    ("method", "name", "expected_lines"),
    [
        (
            "wrong_constant",
            "prover",
            {f"have h₁ : n ^ 1 = {x} := by" for x in ("1 ^ 2 * 3", "3 ^ 2 * 3")}
            | {f"have h₁ : n ^ 1 = {x} := by" for x in ("2 ^ 2 * 2", "2 ^ 2 * 4")},
        ),
        ("dropped_hint", "prover", {"simp only [Nat.pow_one]", "simp only [Nat.reducePow]"}),
        (
            "dropped_hint",
            "hinted",
            {
                "field_simp at h₀ ⊢",
                "nlinarith",
                "nlinarith [h₀, Int.le_refl (max (-a) b)]",
                "nlinarith [Int.le_refl (a - b * 2), h₀]",
            },
        ),
        ("extra_step", "prover", {"rfl", "simp"}),
        (
            "wrong_cast",
            "prover",
            {"have h₂ : 3 - 5 + n < n := by omega", "have h₂ : (3 : Nat) - 5 + n < n := by omega"},
        ),
    ],
)
def test_mistake_edits_only_the_expected_lines(proofs, method, name, expected_lines):
    proof = proofs[name]
    assert collect_changed_lines(proof, list_mistakes(method, proof)) == expected_lines


def test_mistakes_keep_crlf_line_endings(proofs, proof_parser):
    lf_proof, crlf_proof = proofs["prover"], proof_parser(SOURCE.replace("\n", "\r\n"))["prover"]
    for method in MISTAKES:
        lf_texts, crlf_texts = (
            [apply_edits(proof.text, mutation.edits) for mutation in list_mistakes(method, proof)]
            for proof in (lf_proof, crlf_proof)
        )
        assert crlf_texts == [text.replace("\n", "\r\n") for text in lf_texts]


@pytest.mark.parametrize(
    ("method", "new_text", "explanation", "fix_suggestion"),
    [
        (
            "wrong_constant",
            "4",
            "The `have` at line 3 has the wrong number, `4`.",
            "At line 3, replace `4` with `3`.",
        ),
        (
            "dropped_hint",
            "simp only [Nat.reducePow]",
            "`simp only [Nat.reducePow]` at line 4 is missing a hint that the proof needs.",
            "At line 4, replace `simp only [Nat.reducePow]` with "
            "`simp only [Nat.pow_one, Nat.reducePow]`.",
        ),
        (
            "extra_step",
            "rw [h₁]\n  rfl",
            "`rfl` at line 10 is one step too many. As a result, a tactic runs after its goal is "
            "already closed.",
            "Remove `rfl` at line 10.",
        ),
        (
            "wrong_cast",
            "3 - 5 + n < n",
            "`3 - 5 + n < n` at line 6 lacks the cast that the proof needs.",
            "At line 6, replace `3 - 5 + n < n` with `(3 : Int) - 5 + n < n`.",
        ),
    ],
)
def test_rejected_mistake_is_explained(
    proofs, lean_pool, method, new_text, explanation, fix_suggestion
):
    proof = proofs["prover"]
    [edit] = (m.edits[0] for m in list_mistakes(method, proof) if m.edits[0].new == new_text)
    text = apply_edits(proof.text, [edit])
    [verdict] = lean_pool.check(SAMPLE, [Candidate(proof.span, text)], source=SOURCE.encode())
    row = {"edits": [edit._asdict()], **build_diagnostic_columns(text, verdict.diagnostic)}
    annotation = build_template_annotation(build_mutant_failure(ProofAnonymizer(proof), row))
    assert annotation.explanation.startswith(explanation)
    assert annotation.fix_suggestion == fix_suggestion


def test_competition_tactics_are_swapped(proofs):
    proof = proofs["hinted"]
    replacements = {
        step.tactic.head: {edit.new for edit in list_tactic_swaps(proof, step, KEYWORDS)}
        for step in list_steps(proof)
    }
    assert replacements == {
        "norm_num": {"ring_nf", "field_simp", "simp"},
        "field_simp": {"norm_num", "simp", "rw"},
        "ring_nf": {"field_simp", "norm_num", "simp"},
        "interval_cases": {"cases", "induction"},
        "nlinarith": {"linarith"},
    }


def test_integer_tactic_is_not_tried_on_a_real_goal(proofs):
    proof = proofs["real"]
    replacements = {edit.new for edit in list_tactic_swaps(proof, list_steps(proof)[-1], KEYWORDS)}
    assert replacements == {"rfl", "contradiction", "simp", "simp_all"}


def test_local_names_exclude_closed_blocks_and_the_enclosing_have(proofs):
    proof = proofs["real"]
    inside, outside = (proof.text.rindex(tactic) for tactic in ("decide", "assumption"))
    assert list(find_local_names(proof, inside)) == ["x", "h", "hidden"]
    assert list(find_local_names(proof, outside)) == ["x", "h", "inner"]


def test_borrowed_line_has_this_proofs_variables_and_no_foreign_numeral(proofs):
    proof = proofs["hinted"]
    index = SimilarProofIndex([proof, proofs["lender"]], KEYWORDS)
    mutations = index.generate_mutations(proof, Random(0), find_line_segments(proof), {})
    assert {mutation.edits[0].new for mutation in mutations} == {
        "simp only [Int.sub_lt_iff, h₁] at h₀ ⊢",
        "field_simp [h₁] at h₀",
    }


def test_dataset_proof_keeps_the_hints_of_a_long_list(proof_parser):
    hints = "Nat.add_zero, Nat.zero_add, Nat.mul_one, Nat.one_mul"
    proofs = proof_parser(
        f"theorem short (n : Nat) : n + 0 = n := by simp only [{hints}]\n"
        f"theorem long (n : Nat) : n + 0 = n := by simp only [{hints}, Nat.sub_zero]"
    )
    rates = {
        name: [
            mutation.rejection_rate
            for mutation in correct_for_redundancy(proof, list_mistakes("dropped_hint", proof))
        ]
        for name, proof in proofs.items()
    }
    assert rates == {"short": [pytest.approx(0.7 * 0.75)] * 4, "long": []}


@given(st.lists(st.sampled_from(["a", "f (a, b)", "⟨a, [b, c]⟩", '","', "a /- , ] -/ b"])))
def test_split_list_returns_the_top_level_items(items):
    text = f"simp [ {' ,  '.join(items)}] at h, [k]"
    ranges, stop = split_list(text, text.index("["))
    assert [text[start:stop] for start, stop in ranges] == items
    assert text[stop:] == " at h, [k]"
