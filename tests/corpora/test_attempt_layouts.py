from textwrap import indent

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.corpora.attempt_layouts import iter_attempt_entries
from proofloom.corpora.dataset_files import DatasetRow, RejectedRow

STATEMENT = "theorem t (n : Nat) : n = n := by\n"
EXPECTED = f"{STATEMENT}  rfl\n"


def convert_row(**columns):
    [entry] = iter_attempt_entries([DatasetRow("f:1", columns)])
    return entry.reason if isinstance(entry, RejectedRow) else entry.text.decode()


@pytest.mark.parametrize(
    "attempt", ["  rfl\n", "rfl", "by\n  rfl", "  rfl\r\n```\r\nDone.", f"```lean4\n{EXPECTED}```"]
)
def test_attempt_is_joined_to_its_statement(attempt):
    assert convert_row(formal_statement=STATEMENT, attempt=attempt) == EXPECTED


@pytest.mark.parametrize("column", ["attempt", "formal_proof"])
@pytest.mark.parametrize("statement", [{}, {"formal_statement": None}, {"formal_statement": ""}])
def test_bare_proof_without_statement_is_rejected(column, statement):
    assert convert_row(**{column: "  omega"}, **statement).startswith("It has tactics, but no")


def test_completion_with_further_theorem_keeps_its_statement():
    attempt = "  open Nat in rfl\n\ntheorem u : True := trivial"
    assert convert_row(formal_statement=STATEMENT, attempt=attempt).startswith(STATEMENT)


@pytest.mark.parametrize(
    "prefix", ["", "import Std\n", "open Nat in\n", "/-- Doc -/\n", "structure A\n"]
)
def test_whole_file_must_contain_the_statement(prefix):
    assert convert_row(formal_statement=STATEMENT, attempt=prefix + EXPECTED) == prefix + EXPECTED
    weakened = prefix + EXPECTED.replace("n = n", "n = n ∨ True")
    reason = convert_row(formal_statement=STATEMENT, attempt=weakened)
    assert reason == "Its attempt does not contain its statement"


def test_whole_file_may_prove_its_statement_by_patterns():
    text = "theorem t : ∀ n : Nat, n = n\n  | _ => rfl\n"
    assert convert_row(formal_statement="theorem t : ∀ n : Nat, n = n := by", attempt=text) == text


@pytest.mark.parametrize("column", ["attempt", "formal_proof"])
def test_whole_file_gets_the_commands_that_precede_its_statement(column):
    preamble = "import Std\nopen Std\ndef f : Nat → Nat\n| _ => 1\n\nabbrev answer : Nat := sorry\n"
    text = f"open Std\nabbrev answer := 1\n{EXPECTED}"
    converted = convert_row(formal_statement=f"{preamble}/-- Doc -/\n{STATEMENT}", **{column: text})
    assert converted == f"import Std\ndef f : Nat → Nat\n| _ => 1\n\n{text}"
    assert convert_row(formal_statement=preamble + STATEMENT, **{column: converted}) == converted
    indented = indent(converted, "  ")
    assert convert_row(formal_statement=preamble + STATEMENT, **{column: indented}) == indented


@pytest.mark.parametrize(
    "proof", ["  intro x\n  simp", "  have h : p := by\n    simp\n  exact h", "  left\n  · rfl"]
)
@pytest.mark.parametrize("removed_count", [1, 2])
def test_first_tactic_that_lost_its_indentation_is_aligned(proof, removed_count):
    converted = convert_row(formal_statement=STATEMENT, attempt=proof[removed_count:])
    assert converted == f"{STATEMENT}{proof}\n"


@pytest.mark.parametrize(
    "proof", ["all_goals\n  simp", "· simp\n  omega", "exact f\n  h", "case a =>\n  simp"]
)
def test_nested_lines_keep_their_indentation(proof):
    for text in (proof, indent(proof, "  ")):
        converted = convert_row(formal_statement=STATEMENT, attempt=text)
        assert converted == f"{STATEMENT}{indent(proof, '  ')}\n"


def test_proof_dataset_layouts_are_accepted():
    assert convert_row(full_proof=EXPECTED) == EXPECTED
    assert convert_row(formal_statement=STATEMENT, tactic="rfl").endswith(EXPECTED)


@pytest.mark.parametrize("attempt", [" ", None, ["rfl", "omega"]])
def test_reference_proof_does_not_replace_a_missing_attempt(attempt):
    assert convert_row(attempt=attempt, proof=EXPECTED) == "It has no text in attempt"


FRAGMENTS = st.sampled_from([STATEMENT, "open ", " in\n", "/-", "-/", "```", "\r\n", "rfl", '"'])
CELLS = st.none() | st.integers() | st.lists(FRAGMENTS, max_size=5).map("".join)
COLUMNS = st.sampled_from(["attempt", "formal_statement", "header", "proof", "id"])


@given(st.lists(st.dictionaries(COLUMNS, CELLS), max_size=3))
def test_each_row_yields_one_entry_in_order(cells):
    rows = [DatasetRow(f"f:{index}", columns) for index, columns in enumerate(cells)]
    assert [entry[0] for entry in iter_attempt_entries(rows)] == [row.location for row in rows]
