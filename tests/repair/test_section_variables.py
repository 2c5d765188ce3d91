import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.repair.section_variables import SectionVariables

THEOREM = "theorem t : f aᶜ = a := rfl"


def select_items(preamble):
    preceding_text, _, wrapper = preamble.partition("|")
    text = f"{preceding_text}\n{wrapper}\n{THEOREM}\nvariable (a : Later)"
    return SectionVariables(text).select_items(len(preceding_text), text.index(THEOREM), THEOREM)


@pytest.mark.parametrize(
    "template",
    [
        "variable (a : {})",
        "variable\n  (b : Nat)\n  ⦃a : List {}⦄",
        "variable (α : {}) (a : α)",
        "variable (α : Type) [Foo α {}] (a : α)",
        "variable (α : Type) [i : Foo α {}] (a : α)",
        "variable (h : {})\ninclude h",
        "variable (h : {})|include h in",
        "variable (Old New : Nat)\ninclude {}",
        "variable (a : Nat) [Old a] [New a]|omit [{} a] in",
        "|variable (a : {}) in",
        'variable (b : {})\nlocal notation "f" => g b',
        "section\nvariable (a : {})\nmutual\ndef x := 1\nend\nnamespace A.B\nend A.B",
    ],
)
def test_change_to_used_variable_is_detected(template):
    assert select_items(template.format("Old")) != select_items(template.format("New"))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("variable (a : Nat)", "variable {a : Nat}"),
        ("variable (a f : Nat)", "variable (f a : Nat)"),
        ("variable (a : Nat)", "variable (a : Nat)\nvariable {a}"),
        ("variable (a : Nat)", "variable (a : Nat) [NeZero a]"),
    ],
)
def test_changed_binder_kind_order_or_instance_is_detected(old, new):
    assert select_items(old) != select_items(new)


@pytest.mark.parametrize(
    "template",
    [
        "variable (a : Nat) (b : {}) [Foo a b]",
        "variable (a : Nat) -- variable (a : {})",
        "namespace A.B\nsection C\nvariable (a : {})\nend C\nend A.B",
        "variable (a : {}) in\ndef x := a",
        'def x := "variable (a : {})"',
    ],
)
def test_change_outside_the_statement_is_ignored(template):
    assert select_items(template.format("Old")) == select_items(template.format("New"))


def test_regrouped_variables_are_equal():
    assert select_items("variable (a f : Nat)") == select_items(
        "variable (a:Nat)\nsection\n  variable (f : Nat)"
    )


@settings(max_examples=50, derandomize=True)
@given(
    st.lists(
        st.sampled_from(
            [
                "variable",
                "include",
                "omit",
                "end",
                "section",
                "in",
                "a",
                ":",
                "(",
                ")",
                "[",
                "]",
                "{",
                "}",
            ]
        )
    )
)
def test_arbitrary_commands_yield_only_items_from_the_text(tokens):
    for item in select_items(" ".join(tokens) + "\ndef x := 1"):
        assert item.keyword in tokens
