"""Tests the repair of a broken proof that already contains `sorry`."""

import pytest

from proofloom.fix import fix_text
from proofloom.fix.existing_sorry import restore_sorries
from proofloom.repair.search.records import RepairResult

TEMPLATE = """namespace Demo
theorem partly (n : Nat) : n * n ≠ 2 ∧ (n = 0 ∨ n ≠ 0) ∧ 0 + n = n := by
  refine ⟨sorry, ?_, ?_⟩
  · admit
  · exact Nat.{} n
end Demo
"""


def test_other_errors_are_repaired_and_each_sorry_stays(home):
    report = fix_text(TEMPLATE.format("zero_ad"), home=home, trusted=True)
    assert report.ok
    assert report.changes[0].after.decode() == TEMPLATE.format("zero_add")
    assert [item.name for item in report.unproved] == ["Demo.partly"]
    assert report.findings[0].rests_on == ()


@pytest.mark.parametrize(
    ("steps", "is_applied"),
    [
        ("  constructor\n  · exact h\n  · unfinishedProof", True),
        ("  constructor\n  · exact h\n  · exact h", True),
        ("  · unfinishedProof", False),
        ("  constructor\n  all_goals unfinishedProof", False),
    ],
)
def test_repair_whose_sorry_may_cover_more_goals_is_only_proposed(steps, is_applied):
    head = "theorem t : p ∧ q := by\n"
    original = f"{head}  constructor\n  · exact missing\n  · sorry"
    result = restore_sorries(RepairResult(head + steps, ""), original)
    assert result.repaired == is_applied
    assert (result.text or result.proposal) == head + steps.replace("unfinishedProof", "sorry")
