import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.repair.canonical_statement import compute_canonical_hash

TOKENS = [*"()[]{}:,∀∃!'=", "a", "b", "fun", "f.a", "1"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(a b : Nat) : a + b = b + a", "(a b:Nat) -- c\n  :a+b=b+a /- d -/"),
        (
            "(a b : ℝ) (h₀ : a ≤ b) : a < b → False",
            "{x : Real} ⦃y : ℝ⦄ (h : x <= y) : x < y -> False",
        ),
        ("(l : List α) : l.length = l.length", "(xs : List α) : xs.length = xs.length"),
        (": ∀ a (b : ℕ), ∃! c, a + b = c", ": ∀ x (y : ℕ), ∃! z, x + y = z"),
        (": ∑ i in s, i = f fun k => k", ": ∑ j ∈ s, j = f λ m ↦ m"),
    ],
)
def test_spellings_of_one_statement_have_the_same_hash(first, second):
    assert compute_canonical_hash(first) == compute_canonical_hash(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(a b : Nat) : a - b = a", "(a b : Nat) : a - b = b"),
        ("(a : Nat) : a = a", "(a : Int) : a = a"),
        ("(a : Nat) -- c\n : a = 1", "(a : Nat) -- c\n : a = 2"),
        ("(a : T) : a.a = 0", "(b : T) : b.b = 0"),
        ("[Group G] : p G", "[Monoid G] : p G"),
        (": (pi : ℝ) > 2", ": (e : ℝ) > 2"),
        (": f x = 12", ": fx = 1 2"),
    ],
)
def test_different_statements_have_different_hashes(first, second):
    assert compute_canonical_hash(first) != compute_canonical_hash(second)


@given(st.lists(st.sampled_from(TOKENS)))
def test_hash_of_any_tokens_ignores_the_whitespace_between_them(tokens):
    assert compute_canonical_hash(" ".join(tokens)) == compute_canonical_hash("\r\n\t".join(tokens))
