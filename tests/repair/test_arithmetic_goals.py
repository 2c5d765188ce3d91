from random import Random

import pytest

from proofloom.lean_env.analysis import FailureAnalysis, LocalDeclaration, TrialResult
from proofloom.lean_env.records import Diagnostic
from proofloom.repair.search.moves.arithmetic import generate_arithmetic_tactics
from proofloom.repair.search.moves.preparations import PREPARATIONS
from proofloom.repair.search.printed_goal import find_right_operands, parse_goal, split_at_operator


def build_goal(printed):
    names = [line.split()[0] for line in printed.split("\n") if line.startswith("h")]
    locals_ = tuple(LocalDeclaration(name, True, "", 0, False) for name in names)
    diagnostic = Diagnostic(error="", line=1, column=0, goal=printed)
    return parse_goal(FailureAnalysis(TrialResult("error"), diagnostic, locals=locals_))


def list_preparations(goal):
    return ["; ".join(item.steps) for generate in PREPARATIONS for item in generate(goal)]


def test_first_goal_is_parsed_with_wrapped_lines_and_without_inaccessible_names():
    goal = build_goal(
        "case a\nx y : ℝ\nn✝ : ℕ\nh :\n  x + 2 =\n    y\na✝ : 0 < x\n⊢ x <\n  y\n\n⊢ p"
    )
    assert goal.variables == {"x": "ℝ", "y": "ℝ"}
    assert goal.hypotheses == {"h": "x + 2 = y"}
    assert goal.text == "x + 2 = y\n0 < x\nx < y"


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("f : ℝ → ℝ\nh : ∀ (x : ℝ), f x = 3 * x\n⊢ f 2 = 6", "simp only [h] at *"),
        ("x : ℝ\nh : 5 / (x - 2) = 1\n⊢ x = 7", "have : (x - 2) ≠ 0 := by grind; field_simp at *"),
        ("k n : ℕ\nh : Odd n\n⊢ n * n % 2 = 1 + 0 * k", "obtain ⟨k1, rfl⟩ := h"),
        ("n : ℕ\nh : 30 < n * n\n⊢ 6 ≤ n", "by_contra! h1; interval_cases n"),
        ("x : ℝ\nh : |x - 3| < 2\n⊢ 1 < x", "cases abs_cases (x - 3)"),
    ],
)
def test_preparation_fits_goal(printed, expected):
    assert expected in list_preparations(build_goal(printed))


def test_nlinarith_gets_squares_and_the_written_hints_that_are_in_scope():
    proof = "nlinarith [sq_nonneg (a * b), sq_nonneg (z - 1)] -- linarith [sq_nonneg a]"
    tactics = dict(
        generate_arithmetic_tactics(build_goal("a b : ℝ\n⊢ a * b ≤ a ^ 2 + b ^ 2"), proof)
    )
    assert {"nlinarith [sq_nonneg (a - b)]", "nlinarith [sq_nonneg (a * b)]"} <= tactics.keys()


def test_goal_without_arithmetic_is_not_arithmetic():
    assert not build_goal(
        "α : Type u_2\nl : List α\nh : l ≠ []\n⊢ l.head?.isSome = true"
    ).is_arithmetic


def test_random_goals_are_parsed_without_error():
    random = Random(0)
    pieces = [*"()⟨⟩|∀∃∧∨→=≤<∣/%^*,⊢.[+\\", "x", "n", "h", " : ", "\n", "\n  ", "ℕ", "ℝ", "0", "12"]
    for _ in range(500):
        text = " ".join(random.choices(pieces, k=random.randrange(25)))
        goal = build_goal(f"n : ℕ\nx : ℝ\nh : {text}\n⊢ {text}")
        assert " ∧ ".join(split_at_operator(text, "∧")).replace(" ", "") == text.replace(" ", "")
        assert all(operand in text for operand in find_right_operands(text, "/"))
        assert all(list_preparations(goal)) and list(generate_arithmetic_tactics(goal, text))
