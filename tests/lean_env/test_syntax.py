import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.lean_env.syntax import (
    find_comments,
    find_statement_end,
    mask_comments,
    mask_comments_and_literals,
    replace_comments,
    split_signature,
)

CODE = ["a", " ", "\n", "𝔸", "h' ", "x - y", "(f x)", "«a -- b»"]
LITERALS = [' "-- /-"', r' "\" --"', " '\"' ", r" '\\' ", r' r"\"', ' r#"" -- "#']
COMMENTS = ['-- " /-\n', '/- " -- -/', "/- a /- b -/\n c -/", "/-- := -/", "/-! | -/", "/--/ -/"]
FRAGMENTS = ["/-", "-/", "--", "\n", ":=", "where", "let", "fun", *"\"'\\()[]{}⟨«»|: r#a𝔸"]
ARBITRARY_TEXTS = st.lists(st.sampled_from(FRAGMENTS)).map("".join)


@given(st.lists(st.sampled_from(CODE + LITERALS + COMMENTS)))
def test_exactly_the_generated_comments_are_found(pieces):
    text = "".join(pieces)
    expected = [piece.removesuffix("\n") for piece in pieces if piece in COMMENTS]
    assert [text[start:stop] for start, stop in find_comments(text)] == expected
    assert replace_comments(text, "#") == "".join(
        "#" + "\n" * piece.endswith("\n") if piece in COMMENTS else piece for piece in pieces
    )


@given(ARBITRARY_TEXTS)
def test_masking_preserves_offsets_and_line_breaks(text):
    for masked in (mask_comments(text), mask_comments_and_literals(text)):
        assert [len(line) for line in masked.split("\n")] == list(map(len, text.split("\n")))
        assert not any(masked[start:stop].strip() for start, stop in find_comments(text))


def test_literals_are_masked_only_on_request():
    text = "f \"a\" 'b' /- c"
    assert mask_comments(text) == "f \"a\" 'b'     "
    assert mask_comments_and_literals(text) == 'f """ """     '


@pytest.mark.parametrize(
    ("statement", "value"),
    [
        (" (n : Nat := 1) : f (k := n) = { a := 1 } ", ":= by simp"),
        (" : let m := 1; have k := m; m = k ", ":= rfl"),
        (' : "(:=" = s -- where\n /- /- -/ := -/ ', ":= rfl"),
        (" : ∀ n, |n| = c '(' \n  ", "| 0 => rfl"),
        (" : match n with | 0 => p | _ => q ", ":= by cases n"),
        (" : f = fun | 0 => p | _ => q ", ":= rfl"),
        (" (h' : a) (h'' : b) : Monoid nowhere ", "where\n  one := 1"),
        ("theorem «a := b» : p ", ":= foo (by have h := by simp)"),
    ],
)
def test_statement_ends_at_start_of_value(statement, value):
    assert find_statement_end(statement + value) == len(statement)
    assert find_statement_end(statement) is None


@given(ARBITRARY_TEXTS)
def test_statement_end_is_none_or_a_delimiter_outside_comments(text):
    offset = find_statement_end(text)
    assert offset is None or mask_comments(text).startswith((":=", "|", "where"), offset)


BINDERS = {
    "(a b : Nat)": (True, "Nat"),
    "(h : ∀ x : α, (x : β) = ⟨1, ')'⟩)": (True, "∀ x : α, (x : β) = ⟨1, ')'⟩"),
    "{α : Type}": (False, "Type"),
    "⦃x : α⦄": (False, "α"),
    "[Monoid (M → N)]": (False, "Monoid (M → N)"),
}


@given(st.lists(st.sampled_from(list(BINDERS))), st.sampled_from(["p", "∀ (x : α), x :: l ≠ []"]))
def test_signature_splits_into_generated_binders_and_conclusion(binders, conclusion):
    signature = f"{' '.join(binders)} : {conclusion}"
    parts = split_signature(signature)
    assert [binder[:2] for binder in parts.binders] == [BINDERS[binder] for binder in binders]
    assert [signature[: binder.stop] for binder in parts.binders] == [
        " ".join(binders[: index + 1]) for index in range(len(binders))
    ]
    assert (parts.conclusion, signature[parts.colon_offset :]) == (conclusion, f": {conclusion}")


def test_text_without_top_level_colon_is_not_a_signature():
    assert split_signature(" f (x : α) = y") is None
