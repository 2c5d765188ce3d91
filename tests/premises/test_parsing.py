import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.search.premises import notation
from proofloom.search.premises.features import FIELD_COUNT, extract_features
from proofloom.search.premises.statements import parse_goal, parse_signature

GOAL = """\
case cons
α : Type u_1
inst✝ : DecidableEq α
xs ys : List α
ih :
  xs ≠ [] →
    0 < xs.length
⊢ (xs ++ ys).length =
    xs.length + ys.length"""


def format_term(term):
    arguments = f"({', '.join(map(format_term, term.arguments))})" if term.arguments else ""
    return (term.name if term.head == "_" else term.head) + arguments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * c ^ 2 = -a - b", "Eq(hAdd(a, hMul(b, hPow(c, 2))), hSub(neg(a), b))"),
        ("|a - b| ≤ ‖a⁻¹‖", "le(abs(hSub(a, b)), norm(inv(a)))"),
        ("¬p ∧ q ↔ l[i]? = none", "Iff(And(Not(p), q), Eq(getElem?(l, i), none))"),
        ("(f x).1.succ ∣ (n + 1)!", "dvd(succ(1st(@(f, x))), factorial(hAdd(n, 1)))"),
        ("x = if a ∈ sᶜ then ⊤ else ↑b", "Eq(x, ite(mem(compl(s), a), top, ↑(b)))"),
        ("l ~r [] ∨ s ⊛ t = ∅", "Or(~r(l, nil), Eq(⊛(s, t), emptyCollection))"),
        ("∀ n : Nat, 0 < n → n ≠ 0", "Ne(n, 0)"),
    ],
)
def test_printed_terms_parse_by_precedence(text, expected):
    assert format_term(parse_signature(text).conclusion) == expected


@pytest.mark.parametrize(
    ("with_notation", "without_notation"),
    [
        ("a + b ≥ a * c", "GE.ge (HAdd.hAdd a b) (HMul.hMul a c)"),
        ("a ∉ s ∪ t", "Not (Membership.mem (Union.union s t) a)"),
        ("∃ x ∈ s, f x ≤ c", "Exists✝ fun x ↦ And (Membership.mem s x) (LE.le (f x) c)"),
        ("∑ i ∈ s, f i = 0", "Eq (s.sum fun i => f i) 0"),
    ],
)
def test_notation_does_not_change_the_tree(with_notation, without_notation):
    first, second = (parse_goal(f"⊢ {text}") for text in (with_notation, without_notation))
    assert format_term(first.conclusion) == format_term(second.conclusion)


@pytest.mark.parametrize(
    "state",
    [GOAL, GOAL.replace("\n", "\r\n"), f"\ufeff{GOAL}\n\n", f"{GOAL}\n\ncase nil\n⊢ False"],
    ids=["lf", "crlf", "bom", "two goals"],
)
def test_goal_has_the_features_of_its_signature(state):
    signature = (
        "{α : Type u} [DecidableEq α] (l r : List α) (h : l ≠ [] → 0 < l.length) : "
        "(l ++ r).length = l.length + r.length"
    )
    features = extract_features(parse_goal(state))
    assert features == extract_features(parse_signature(signature))
    assert all(features[:-1])


TOKENS = [
    *notation.INFIX_OPERATORS,
    *notation.PREFIX_OPERATORS,
    *notation.BINDERS,
    *notation.BRACKETS,
    *[
        ")",
        "]",
        "}",
        ",",
        " ",
        " ",
        "\n",
        "⊢",
        "if",
        "then",
        "x",
        "Nat.succ",
        ".1",
        "?m.1",
        "\ud800",
    ],
]


@given(st.lists(st.sampled_from(TOKENS) | st.characters(), max_size=40).map("".join))
def test_any_text_has_features(text):
    assert len(extract_features(parse_goal(text), "name")) == FIELD_COUNT


@pytest.mark.parametrize("unit", ["(", "a + ", "a → ", "¬", "∀ ", "if ", "a[", "f ", "x.1"])
def test_deep_nesting_does_not_overflow_the_stack(unit):
    assert any(extract_features(parse_goal(f"⊢ P {unit * 5000}")))
