import pytest

from proofloom.repair.annotation_templates import describe_error
from proofloom.repair.diagnostics import classify_error

REWRITE_ERROR = "Tactic `rewrite` failed: Did not find an occurrence of the pattern\n  {}\nin the"


def describe(error, state="x : Nat\n⊢ x ∣ 1"):
    return describe_error(error, classify_error(error), state)


@pytest.mark.parametrize(
    ("error", "expected_ending"),
    [
        ("Tactic `assumption` failed\n\nx : Nat\n⊢ x ∣ 2", 'failed" on the goal `x ∣ 2`'),
        (f"Tactic `assumption` failed\n\n⊢ {'x + ' * 50}x = 0", '`assumption` failed"'),
        ("omega could not prove the goal:", "in a step that starts from the goal `x ∣ 1`"),
        ("Invalid: `f\n  a` proves\n  p\n\n⊢ q", '"Invalid: `f a` proves p" on the goal `q`'),
        ("unsolved goals\nh : Γ ⊢ p\n⊢ Γ ⊢ q", "the goal `Γ ⊢ q` is left unproved"),
    ],
)
def test_description_names_the_goal_of_the_error(error, expected_ending):
    assert describe(error).endswith(expected_ending)


@pytest.mark.parametrize(
    ("pattern", "expected", "expected_ending"),
    [
        ("?m.12 + ?n * ?_ = ?_", "_ + _ * _ = _", ""),
        ("f ?cons.l₂ ?a✝¹ ?m.3.1 (Type ?u.4)", "f _ _ _.1 (Type _)", ""),
        ("l[?i]?.getD l.head?", "l[_]?.getD l.head?", ""),
        ("!?m.22 ?sᶜ", "!_ _ᶜ", ""),
        ("gcd ?x ?x", "gcd y y", ", where `y` is undetermined"),
        ("?m.1 - ?m.12 + ?m.12 - ?m.1", "y - z + z - y", ", where `y` and `z` are undetermined"),
    ],
)
def test_metavariables_are_replaced_without_changing_the_pattern(
    pattern, expected, expected_ending
):
    assert describe(REWRITE_ERROR.format(pattern)) == (
        f"the rewrite looks for `{expected}`, which does not occur in its target{expected_ending}"
    )
