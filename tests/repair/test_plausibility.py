import pytest

from proofloom.fix.verified_repairs import find_repair_defect
from proofloom.lean_env.project import Module
from proofloom.lean_env.records import Candidate
from proofloom.repair.plausibility import find_unrelated_substitution

STATEMENT = "theorem t (a b : Nat) (h₁ : a = 3) (h₂ : b = a) : a + b = b + a := by\n  "


@pytest.mark.parametrize(
    ("broken", "repaired", "is_unrelated"),
    [
        ("rw [h₁]", "rw [← cast_three]", True),
        ("rw [h₂, mul_comm] at h₁", "rw [h₂, ← Nat.cast_id] at h₁", True),
        ("simp only [hab]", "simp only [Int.toNat_zero]", True),
        ("apply le_of_eq", "apply Nat.lt_of_succ_lt", True),
        ("rw [h₁]", "rw [← h₂]", False),
        ("rw [h₁]", "rw [h₂.symm]", False),
        ("rw [Nat.mul_comm]", "rw [Nat.add_comm]", False),
        ("rw [div_le_div_iff]", "rw [div_le_div_iff₀]", False),
        ("rw [pow_tow]", "rw [pow_two]", False),
        ("exact h₁", "exact Nat.add_comm a b", False),
        ("rw [h₁]", "omega", False),
        ("linarith", "nlinarith [sq_nonneg (a - b)]", False),
        ("nlinarith [h₁]", "nlinarith [h₁, sq_nonneg a]", False),
        ("simp -- rw [h₁]", "omega -- rw [cast_three]", False),
    ],
)
def test_lemma_may_replace_only_a_related_name(broken, repaired, is_unrelated):
    assert (
        bool(find_unrelated_substitution(STATEMENT + broken, STATEMENT + repaired)) == is_unrelated
    )


def test_added_lemma_must_be_needed(lean_pool, tmp_path):
    broken = f"{STATEMENT}rw [Nat.mul_comm]\n  omega"
    (file := tmp_path / "A.lean").write_text(broken)
    module = Module("A", str(file))
    [proof] = lean_pool.proofs(module)

    def find_defect(steps):
        return find_repair_defect(
            lean_pool, module, Candidate(proof.span, STATEMENT + steps), broken
        )

    assert find_defect("rw [Nat.add_comm]") is None
    assert "does not need" in find_defect("rw [← Nat.mul_one a]\n  omega")
    assert "verdict is error" in find_defect("rfl")
