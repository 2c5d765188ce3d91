import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.search.retrieval.query import parse_query
from proofloom.search.text.descriptions import (
    abridge_signature,
    build_docstring_tagline,
    build_signature_tagline,
    build_statement_tagline,
    format_signature,
)
from proofloom.search.text.formulas import extract_shape, extract_skeleton
from proofloom.search.text.signatures import parse_signature
from proofloom.search.text.terms import extract_terms
from proofloom.search.text.words import latex_to_text

MARKUP = st.text("ab1 _.:()[]{}⦃⦄\\$`^'∣≤→éλ\n")


@pytest.mark.parametrize(
    ("lean", "prose"),
    [
        ("Nat.gcd_comm", "the natural numbers' greatest common divisors commute"),
        ("a ∣ b ∩ c", r"$x_1 \mid y_{2} \cap z$"),
        ("ℝ → ℂ", r"\mathbb{R} \to \mathbb C"),
        ("add_zero", "addition of 0"),
        ("moebius", r"M\"{o}bius"),
    ],
)
def test_lean_and_prose_produce_equal_terms(lean, prose):
    assert extract_terms(lean) == extract_terms(latex_to_text(prose)) != []


def test_signature_is_split_at_top_level_colon():
    parsed = parse_signature(
        "{α : Type u} [inst : Order.Lattice α] (f : α → (α × α)) (h : ∀ x : α, p x) : ∃ y : α, q y"
    )
    assert parsed == (["α → (α × α)", "∀ x : α, p x"], ["Lattice α"], "∃ y : α, q y")


def test_model_free_taglines_match_expected_text():
    assert (
        build_signature_tagline("Nat.le_of_dvd", "{m n : ℕ} (h : m ∣ n) : m ≤ n")
        == "natural number less or equal of divides: less or equal, given divides"
    )
    assert build_docstring_tagline("IsOpen", "`s` is\n**open**.\n\nMore.") == "is open: s is open."
    assert build_statement_tagline("Euclid", r"\label{e}If $p \mid ab$.") == "Euclid: If p ∣ ab ."


def test_lean_and_latex_formulas_have_equal_shape():
    assert extract_shape("(a + b) * c₁ ≤ d") == extract_shape(
        latex_to_text(r"$(x+y) \cdot z_1 \le w$")
    )


@pytest.mark.parametrize(
    ("lean", "latex"),
    [
        ("ℭ₂ k n ⊆ ball", r"$\fC_2(k, n) \subset \operatorname{ball}$"),
        ("H[X₁ ; μ] ≤ 2", r"$\mathbb{H}[X_{1}, \mu] \leq 2$"),
        ("∀ (ε : ℝ), x⁻¹ < ε / 2", r"$\forall \varepsilon, x^{-1} < \frac{\epsilon}{2}$"),
    ],
)
def test_skeleton_is_independent_of_font(lean, latex):
    assert extract_skeleton(lean) == extract_skeleton(latex_to_text(latex)) != ""


def test_abridged_signature_expands_name_and_deduplicates_words():
    signature = "{α : Type} [Monoid α] (m : α) (h : Finite m) : ∀ k, k.gcd m ∣ m.gcd k"
    assert abridge_signature("Root.Nat.gcd_dvd", signature) == (
        "natural number greatest common divisor divides : k k gcd m m k Finite m"
    )


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a ring with a unit", 1),
        ("a + b = b + a", 0),
        ("the sum is finite", 0),
        ("lattice", 0.7),
        ("the gcd divides both numbers", 0),
        ("a map that preserves sums", 1),
    ],
)
def test_concept_score_distinguishes_definitions_from_theorems(query, expected):
    assert parse_query(query).concept_score == expected


@given(MARKUP.filter(bool), MARKUP)
def test_text_functions_accept_arbitrary_markup(name, text):
    assert build_signature_tagline(name, text)
    assert build_docstring_tagline(name, text)
    assert "\n" not in format_signature(name, text)
    assert "\n" not in abridge_signature(name, text)
    assert all(term.split() == [term] for term in parse_query(text).symbols)
    assert not set(latex_to_text(text)) & set("${}")
    assert all(term.split() == [term] for term in extract_terms(text))
