import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.corpora.row_text import (
    has_declaration,
    join_statement_and_proof,
    prepend_header,
    strip_code_fences,
)

THEOREM = "theorem t : 1 = 1 := by\n  rfl"
DOCUMENTED = f"/-- Use:\n```lean\nt\n```\n-/\n{THEOREM}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"```lean\n{THEOREM}\n```", THEOREM),
        (f"It's a 5\" proof: ```Lean4 \n{THEOREM}```\nDone.", THEOREM),
        (f"```\n{THEOREM}", THEOREM),
        (f"{THEOREM}\n```", f"{THEOREM}\n"),
        (f"```lean\nsorry\n```\nThen:\n```lean\n{THEOREM}\n```\n```\nOutput\n```", THEOREM),
        (f"````lean\n{DOCUMENTED}\n````", DOCUMENTED),
        (f"```lean\n{THEOREM}\n``` This proves it.", THEOREM),
        (DOCUMENTED, DOCUMENTED),
        (f'def s := "\n```\n"\n{THEOREM}', f'def s := "\n```\n"\n{THEOREM}'),
    ],
)
def test_last_lean_code_block_is_extracted(text, expected):
    assert strip_code_fences(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/- a theorem -/ exact h -- for example ", False),
        ('trace "theorem t"; exact Foo.theorem h', False),
        ("have lemma : True := trivial", False),
        ("/-- Doc. -/ @[simp] lemma t : True := trivial", True),
        ("open Nat in theorem t : True := trivial", True),
    ],
)
def test_only_keywords_in_code_start_a_declaration(text, expected):
    assert has_declaration(text) == expected


@pytest.mark.parametrize(
    ("ending", "proof", "expected", "expected_term"),
    [
        (":= by\n  sorry -- To do.\nend A", "omega", " := by\n  omega", None),
        ("-- No proof.", "-- Easy.\nby simp", " := -- Easy.\nby simp", None),
        (":= by admit", " := h", " := h", None),
        (":= sorry", "| 0 => h\n| _ => g", "\n  | 0 => h\n  | _ => g", None),
        (":= by", "have g := h\nexact g", " := by\n  have g := h\n  exact g", None),
        (":= by sorry", "mul_comm a b", " := by\n  mul_comm a b", " :=\n  mul_comm a b"),
        (":=", "fun _ => by\nsimp", " := by\n  fun _ => by\n  simp", " :=\n  fun _ => by\n  simp"),
    ],
)
def test_placeholder_is_replaced_by_proof(ending, proof, expected, expected_term):
    statement = "theorem t (n : Nat := 0) : P"
    assert join_statement_and_proof(f"{statement} {ending}", proof) == (
        statement + expected,
        expected_term and statement + expected_term,
    )


@pytest.mark.parametrize(
    ("header", "preamble", "expected"),
    [
        ("open N", "-- Licence\nimport A\n", "import A\n\nopen N\n\n"),
        ("import A\nopen N", "import B\nimport A\n", "import A\nimport B\n\nopen N\n\n"),
        ("import A", "import A.B\n", "import A\n\nimport A.B\n"),
        ("import A", "module\npublic import B\n", "module\nimport A\npublic import B\n\n"),
        ("import A\ndef a := 1", "import A\n\ndef a :=  1\n", "import A\n\ndef a :=  1\n"),
        ("import A\ndef a := 1", "def a := 1\n", "import A\n\ndef a := 1\n"),
        ("open N", "/- import A -/\n", "open N\n\n/- import A -/\n"),
    ],
)
def test_imports_precede_header_commands(header, preamble, expected):
    assert prepend_header(header, preamble + THEOREM) == expected + THEOREM


fragments = st.lists(
    st.sampled_from(["import A", "open N", "```", "lean", "/-", "-/", '"', ":=", "by", "\n", " "])
).map("".join)


@settings(max_examples=50, derandomize=True)
@given(fragments, fragments)
def test_arbitrary_fragments_lose_no_proof(header, text):
    assert strip_code_fences(text) in text
    assert prepend_header(header, f"{text}\n{THEOREM}").endswith(THEOREM.partition(" ")[2])
    assert join_statement_and_proof(header, f"{text}\nomega")[0].endswith("omega")
