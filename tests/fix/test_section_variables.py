"""Tests the repair of commands whose signature includes the section variables of their proofs."""

from proofloom.fix import fix_text

TEMPLATE = """section
variable (n : Nat) (h : 0 < n)
def needed : Fin n := ⟨0, by exact Nat.lt_of_succ_{} h⟩
def avoidable : Fin (n + 1) := ⟨0, Nat.lt_succ_of_{} h⟩
example : 0 < n := Nat.lt_of_succ_{} h
end
example : Fin 3 × Fin 4 := (needed 3 (by decide), avoidable 3 (by decide))
"""
UNREPAIRABLE = """section
variable (n : Nat) (h : 0 < n)
def wrong : Fin n := ⟨n, Nat.gone h.le⟩
end
theorem caller : (wrong 3 (by decide)).val = 3 := rfl
"""


def test_repair_keeps_the_variables_that_the_broken_proof_names(home):
    report = fix_text(TEMPLATE.format("l", "l", "l"), home=home, trusted=True)
    assert report.ok
    assert report.changes[0].after.decode() == TEMPLATE.format("le", "lt", "le")


def test_stub_keeps_the_variables_for_its_callers(home):
    report = fix_text(UNREPAIRABLE, home=home, seconds=0.1, trusted=True)
    assert [(item.name, item.status) for item in report.findings] == [("wrong", "unmended")]
