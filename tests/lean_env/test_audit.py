"""The verdict on whole files: every declaration, holes, and inductive types."""

from dataclasses import replace

import pytest

from proofloom.core.errors import LeanRequestError
from proofloom.lean_env.source import SourceText
from tests.support.lean import InMemoryModule

UNTRUSTED_MODULE = replace(InMemoryModule.module, trusted=False)
FACTORIAL = "def f : Nat → Nat\n  | 0 => 1\n  | n + 1 => sorry"
HALVING = "def f (n : Nat) : Nat := if n = 0 then 0 else f (n / 2)\ndecreasing_by "
TWO_EXAMPLES = "example : 1 = 1 := sorry\nexample : 2 = 2 := sorry"
THEOREM = "theorem t : True := trivial\n"
COMPUTED_SORT = "def S := Prop\ninductive A : S\n  | mk\n"


def verify_text(pool, original, candidate):
    source = SourceText(candidate.encode(), "Candidate.lean")
    return pool.verify_candidate(InMemoryModule.module, source, source=original.encode())


@pytest.mark.parametrize(
    ("text", "expected_reason"),
    [
        ('macro "claim" : command => `(example : 1 = 2 := sorry)\nclaim', "`sorry`"),
        ("#guard_msgs (drop all) in example : False := by trivial", "`sorry`"),
        ("#exit\nexample : False := sorry", "#exit"),
        ("unsafe def circular (n : Nat) : False := circular n", "unsafe"),
        (f"set_option debug.skipKernelTC true\n{THEOREM}", "debug.skipKernelTC"),
        ("axiom unused : False", "it is an axiom"),
    ],
)
def test_trusted_text_is_refused_with_reason(lean_pool, text, expected_reason):
    [result] = lean_pool.audit_file(InMemoryModule.module, text.encode())
    assert expected_reason in result.verdict.reason


@pytest.mark.parametrize("prose", ["hello", "```lean", "Here is a proof:\n\n1. Use it."])
@pytest.mark.parametrize("module", [InMemoryModule.module, UNTRUSTED_MODULE])
def test_text_before_the_first_command_has_its_own_error(lean_pool, prose, module):
    first, second = lean_pool.audit_file(module, f"import Init\n\n{prose}\n{THEOREM}".encode())
    assert (first.name, first.line, first.verdict.diagnostic.line) == (None, 3, 3)
    assert (second.name, second.verdict.accepted) == ("t", True)


def test_untrusted_text_may_query_an_instance(lean_pool):
    [result] = lean_pool.audit_file(UNTRUSTED_MODULE, f"#synth Add Nat\n{THEOREM}".encode())
    assert result.verdict.accepted


def test_error_in_example_has_position_and_goal(lean_pool):
    text = f"{THEOREM}example : 1 = 2 := by\n  rfl"
    _, result = lean_pool.audit_file(InMemoryModule.module, text.encode(), with_goals=True)
    error = result.verdict.diagnostic
    assert (result.name, error.line, error.column, error.goal) == ("example 1", 3, 2, "⊢ 1 = 2")


@pytest.mark.parametrize(
    ("original", "candidate", "expected_value"),
    [
        (
            "abbrev f : Nat := sorry",
            "def half := 21\nabbrev f : Nat := 2 * half",
            "2 * half\nwhere half : Nat := 21",
        ),
        ("def f : Nat := sorry", 'notation "one" => 6 * 7\ndef f : Nat := one', "6 * 7"),
        ("def f (n : Nat) : Nat := by sorry", "def f := Nat.succ", "Nat.succ"),
        ("instance : Add Bool := sorry", "instance : Add Bool := ⟨or⟩", "{ add := or }"),
        ("example : Nat := sorry", "example : Nat := 5", "5"),
        (
            FACTORIAL,
            FACTORIAL.replace("sorry", "(n + 1) * f n"),
            "fun x =>\n  match x with\n  | 0 => 1\n  | n.succ => (n + 1) * f n",
        ),
        ("def f : Fin 5 := ⟨3, by assumption⟩", "def f : Fin 5 := ⟨3, by omega⟩", None),
        (f"{HALVING}assumption", f"{HALVING}omega", None),
    ],
)
def test_filled_hole_is_accepted_with_its_value(lean_pool, original, candidate, expected_value):
    [(_, verdict)] = verify_text(lean_pool, original, candidate)
    assert (verdict.accepted, verdict.value) == (True, expected_value)


@pytest.mark.parametrize(
    ("original", "candidate", "expected_name", "expected_reason"),
    [
        ("def f : Fin 5 := ⟨3, sorry⟩", "def f : Fin 5 := ⟨4, by decide⟩", "f", "outside the"),
        (FACTORIAL, "def f : Nat → Nat\n  | 0 => 6\n  | n + 1 => f n", "f", "outside the"),
        ("def f : Nat := sorry", "def f : Int := 1", "f", "its type"),
        ("def f : Nat := sorry", "axiom f : Nat", "f", "its kind"),
        ("def f : Nat := unknown", "def f : Nat := 1", "f", "outside the"),
        (f"{THEOREM}def f : Nat := sorry", THEOREM, "f", "does not declare"),
        ("theorem t : 1 = sorry := sorry", "theorem t : 1 = 1 := rfl", "t", "contains `sorry`"),
        (TWO_EXAMPLES, "example : 2 = 2 := rfl\n" * 2, "example 1", "no example"),
        (THEOREM, f"{THEOREM}example : False := sorry", "example at line 2", "`sorry`"),
        (f"axiom a : 1 = 2\n{THEOREM}", f"axiom a : False\n{THEOREM}", "a", "axiom"),
        (
            "example : True := sorry",
            "example : True := trivial\ntheorem «example 1» : False := sorry",
            "example 1",
            "`sorry`",
        ),
        (THEOREM, COMPUTED_SORT + THEOREM, "t", "inductive type `A`"),
    ],
)
def test_candidate_is_refused_with_reason(
    lean_pool, original, candidate, expected_name, expected_reason
):
    verdicts = verify_text(lean_pool, original, candidate)
    [(name, reason)] = [(name, item.reason) for name, item in verdicts if not item.accepted]
    assert name == expected_name and expected_reason in reason


@pytest.mark.parametrize(
    ("original", "candidate"),
    [
        (TWO_EXAMPLES, "example : 2 = 2 := rfl\nexample : 1 = 1 := rfl"),
        (COMPUTED_SORT + THEOREM,) * 2,
        (f"axiom a : 1 = 2\n{THEOREM}",) * 2,
    ],
    ids=["reordered examples", "inductive type of the original", "axiom of the original"],
)
def test_candidate_is_accepted(lean_pool, original, candidate):
    assert {item.status for _, item in verify_text(lean_pool, original, candidate)} == {"accepted"}


@pytest.mark.parametrize(
    "text",
    [
        COMPUTED_SORT,
        "def W (p : Prop) := p\ninductive A : Prop\n  | mk : W A → A",
        "structure W (α : Type) where\n  value : α\ninductive A\n  | mk : W A → A",
    ],
)
def test_inductive_type_that_needs_reduction_is_refused_only_if_untrusted(lean_pool, text):
    with pytest.raises(LeanRequestError, match=r"inductive type `A`.*4\.33\.1"):
        lean_pool.audit_file(UNTRUSTED_MODULE, text.encode())
    assert lean_pool.audit_file(InMemoryModule.module, text.encode())[-1].verdict.accepted


def test_explicitly_recursive_inductive_type_is_accepted_if_untrusted(lean_pool):
    text = "inductive Tree\n  | node : List Tree → (Nat → Tree) → Tree"
    [result] = lean_pool.audit_file(UNTRUSTED_MODULE, text.encode())
    assert (result.name, result.verdict.accepted) == ("Tree", True)
