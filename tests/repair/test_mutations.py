from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.edits import Edit, apply_edits, map_offset
from proofloom.repair.mutations.llm_infill import parse_reply
from proofloom.repair.mutations.segments import find_line_segments, find_short_suffix_segments
from proofloom.repair.mutations.similar_proofs import SimilarProofIndex
from proofloom.repair.mutations.steps import list_steps
from proofloom.repair.mutations.tactic import generate_tactic_swaps, list_tactic_swaps
from proofloom.repair.sampling import combine_mutations

KEYWORDS = {"have", "skip"}
SOURCE = """
/-- Uses simp, rw and Nat.add_comm. -/
theorem guarded (𝓪 b : Nat) (h : 0 < 1 := by simp) : 𝓪 + b = b + 𝓪 := by
  -- rw [Nat.add_comm]; simp
  have s : "simp".length = "simp".length := rfl
  rw [Nat.add_comm] /- simp -/

theorem long (a b c : Nat) (h : a = b) : a + c = c + b ∧ b = a := by
  subst h
  constructor
  · have k : a + c = c + a := Nat.add_comm a c
    skip
    rw [k] -- done
  · skip; rfl

theorem straight (a b : Nat) (h : a ≤ b) : a < b + 1 + 0 := by
  have k := h
  clear h
  simp only [Nat.add_zero]
  exact Nat.lt_succ_of_le k

theorem similar (a b : Nat) (h : a < b) : a < b + 0 + 0 := by
  have other := h
  rw [Nat.add_zero]
  have late := straight a a
  exact other

theorem field (l m : List Nat) (p : l.Perm m) : m.length = l.length := p.length_eq.symm

theorem shapes (n : Nat) (p : Nat → Prop) (h : ∀ k, p (k + 0)) : ∀ m, p m ∧ n + 0 = n := by
  intro m
  refine ⟨?_, ?_⟩
  · simpa using h m
  · induction n with
    | zero => simp [*]
    | succ n ih =>
      simp only [Nat.add_zero] at h
      omega
"""


@pytest.fixture(scope="module")
def proofs(proof_parser):
    return proof_parser(SOURCE)


def test_tactic_swap_does_not_edit_comments_strings_or_statement(proofs):
    proof = proofs["guarded"]
    mutations = list(generate_tactic_swaps(proof, Random(0), ()))
    edited = {(edit.start, edit.stop) for mutation in mutations for edit in mutation.edits}
    start = proof.text.rindex("rw")
    assert edited == {(start, start + 2)}
    assert {swap.edits[0].new for swap in mutations} >= {"simp", "simp only"}


def test_library_tactic_is_used_only_if_in_known_keywords(proofs):
    proof = proofs["shapes"]
    [omega] = [step for step in list_steps(proof) if step.tactic.head == "omega"]
    assert "linarith" not in {edit.new for edit in list_tactic_swaps(proof, omega, ())}
    assert "linarith" in {edit.new for edit in list_tactic_swaps(proof, omega, {"linarith"})}


def test_every_tactic_swap_parses(proofs, lean_pool):
    candidates = [
        Candidate(proof.span, apply_edits(proof.text, [edit]))
        for proof in (proofs["shapes"], proofs["long"])
        for step in list_steps(proof)
        for edit in list_tactic_swaps(proof, step, ())
    ]
    verdicts = lean_pool.check(Module("Sample", "Sample.lean"), candidates, source=SOURCE.encode())
    errors = [verdict.diagnostic.error for verdict in verdicts if verdict.diagnostic]
    assert len(errors) > 10
    assert [error for error in errors if classify_error(error) == "syntax"] == []


def test_line_segments_exclude_bullets_and_comments(proofs):
    def get_segment_texts(name):
        return [
            segment.extract_text(proofs[name].text) for segment in find_line_segments(proofs[name])
        ]

    assert get_segment_texts("long") == [
        "subst h",
        "constructor",
        "have k : a + c = c + a := Nat.add_comm a c",
        "skip",
        "rw [k]",
        "skip; rfl",
    ]
    assert get_segment_texts("field") == ["p.length_eq.symm"]
    assert get_segment_texts("guarded") == ["rw [Nat.add_comm]"]


def test_suffix_segment_spans_at_most_half_of_proof(proofs):
    proof = proofs["straight"]
    assert [segment.extract_text(proof.text) for segment in find_short_suffix_segments(proof)] == [
        "simp only [Nat.add_zero]\nexact Nat.lt_succ_of_le k"
    ]


def test_snippet_from_similar_proof_uses_only_names_in_scope(proofs):
    proof = proofs["straight"]
    theorem_offsets = {name: other.span.start for name, other in proofs.items()}
    index = SimilarProofIndex([proof, proofs["similar"]], KEYWORDS)
    snippets = {
        mutation.edits[0].new
        for mutation in index.generate_mutations(
            proof, Random(0), find_line_segments(proof), theorem_offsets
        )
    }
    assert snippets == {"have other := h", "rw [Nat.add_zero]"}


def test_crlf_source_produces_same_mutants(proofs, proof_parser):
    def generate_mutant_texts(parsed_proofs):
        proof, index = (
            parsed_proofs["straight"],
            SimilarProofIndex(list(parsed_proofs.values()), KEYWORDS),
        )
        mutations = [*generate_tactic_swaps(proof, Random(proof.seed), ())]
        mutations += index.generate_mutations(
            proof, Random(proof.seed), find_short_suffix_segments(proof), {}
        )
        return proof.proof_id, [apply_edits(proof.text, mutation.edits) for mutation in mutations]

    proof_id, lf_texts = generate_mutant_texts(proofs)
    crlf_texts = [text.replace("\n", "\r\n") for text in lf_texts]
    assert generate_mutant_texts(proof_parser(SOURCE.replace("\n", "\r\n"))) == (
        proof_id,
        crlf_texts,
    )


def test_combined_mutations_do_not_overlap(proofs):
    proof = proofs["straight"]
    single = list(
        SimilarProofIndex(list(proofs.values()), KEYWORDS).generate_mutations(
            proof, Random(0), find_line_segments(proof), {}
        )
    )
    for mutation in combine_mutations(single, 3, Random(0)):
        assert mutation.method == "borrowed+borrowed+borrowed"
        assert len({edit.start for edit in mutation.edits}) == 3


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Here:\r\n```lean4\r\n  simp\r\n  omega\r\n```\r\nDone.", "simp\nomega"),
        ("`exact h`\n", "exact h"),
        ("  rw [foo]", "rw [foo]"),
    ],
)
def test_reply_is_parsed_with_or_without_code_fence(reply, code):
    assert parse_reply(reply) == code


@pytest.mark.parametrize("reply", ["```lean\n```", "REDACTED", "theorem a : True := trivial"])
def test_empty_masked_or_declaration_reply_raises_value_error(reply):
    with pytest.raises(ValueError, match="missing Lean text"):
        parse_reply(reply)


@given(st.text(min_size=1), st.data())
def test_map_offset_locates_every_unedited_character(text, data):
    boundaries = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    pairs = zip(boundaries[::2], boundaries[1::2], strict=False)
    edits = [Edit(start, stop, data.draw(st.text())) for start, stop in pairs]
    edited = apply_edits(text, edits)
    for offset, character in enumerate(text):
        if not any(edit.start <= offset < edit.stop for edit in edits):
            assert edited[map_offset(offset, edits)] == character
