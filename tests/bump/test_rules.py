"""Tests the candidates of single migration rules, with no Lean process."""

import pytest

from proofloom.bump.claims import ClaimChecker, claim_exists
from proofloom.bump.deprecations import Deprecation
from proofloom.bump.migrations import RULES
from proofloom.bump.migrations.candidates import CommandDiagnostic, KnowledgeBase, RuleContext
from proofloom.bump.migrations.elaboration import replace_anonymous_constructor
from proofloom.bump.migrations.redefinitions import is_resolved_by_receiver
from proofloom.bump.sources import LibrarySources
from proofloom.bump.successors import SuccessorIndex
from proofloom.corpora.graph.diff import compare_declarations
from proofloom.fix.commands import Command
from proofloom.repair.edits import apply_edits
from tests.bump.support import split_versions


def list_rewrites(text, span, message, *, is_error=True, changes=(), sources=()):
    """Return each rewrite of the command `text` for `message` at `span`, and whether it is safe."""
    start = text.index(span)
    diagnostic = CommandDiagnostic(message, start, start + len(span), is_error)
    knowledge = KnowledgeBase(SuccessorIndex([], changes), LibrarySources(sources), {}, frozenset())
    claims = ClaimChecker(lambda text: [])
    context = RuleContext(Command(text), diagnostic, knowledge, claims, is_error, is_error, True)
    candidates = [candidate for rule in RULES for candidate in rule(context)]
    return [(apply_edits(text, c.edits), c.preserves_meaning) for c in candidates]


@pytest.mark.parametrize(("text", "is_term"), [("| ⟨cs⟩ => 1", False), ("| _ => ⟨cs⟩", True)])
def test_anonymous_constructor_is_not_replaced_in_a_pattern(text, is_term):
    message = "Insufficient number of fields for `⟨...⟩` constructor: Constructor `T.new` has 2"
    diagnostic = CommandDiagnostic(message, text.index("⟨"), None, True)
    claims = ClaimChecker(lambda text: [], {claim_exists("T.mk")})
    context = RuleContext(Command(text), diagnostic, None, claims, True, True, True)
    assert len(list(replace_anonymous_constructor(context))) == is_term


def test_big_operator_binders_are_replaced_except_in_integrals():
    text = "def f := ∑ i in s, ∏ (j, k) in t, ∫ x in u, g x"
    assert list_rewrites(text, "in", "unexpected token 'in'; expected ','") == [
        ("def f := ∑ i ∈ s, ∏ (j, k) ∈ t, ∫ x in u, g x", True)
    ]


@pytest.mark.parametrize(
    ("old", "span", "message", "new"),
    [
        (
            "push_neg at h",
            "push_neg",
            "`push_neg` has been deprecated. Prefer using `push Not` instead.",
            "push Not at h",
        ),
        ("simp [x, y] at h", "x", "This simp argument is unused:\n  x", "simp [y] at h"),
        ("grind [y, x]", "x", "this parameter is redundant, environment already", "grind [y]"),
        ("simp only [x] at h", "x", "This simp argument is unused:\n  x", "simp only at h"),
        (
            "simpa [x] using h",
            "simpa [x] using h",
            "Try `simp at h` instead of `simpa using h`",
            "simp [x] at h",
        ),
        (
            "f (x := 1)",
            "x",
            "parameter `x` of `f` has been deprecated, use `y` instead",
            "f (y := 1)",
        ),
        ("intro x", "x", "Unused\n\nHint: Rename it:\n  [apply] _x", "intro _x"),
        ("rw [xy]", "xy", "Old\n\nHint: Replace it:\n  xy\u0335z\u0332", "rw [xz]"),
    ],
)
def test_warning_suggestions_are_applied(old, span, message, new):
    statement = "theorem t : p := by "
    assert list_rewrites(statement + old, span, message, is_error=False) == [
        (statement + new, True)
    ]


def test_removing_an_open_namespace_is_unsafe_with_auto_implicit():
    assert list_rewrites("open A Gone", "Gone", "unknown namespace `Gone`") == [("open A", False)]


def test_removing_an_unknown_field_is_only_proposed():
    text, message = (
        "def s : S where\n  gone := 1\n  kept := 2",
        "`gone` is not a field of structure `S`",
    )
    assert list_rewrites(text, "gone", message) == [("def s : S where\n  kept := 2", False)]


@pytest.mark.parametrize(
    "fields",
    [
        'defValue := 1\n«    group := "g"\n→»    descr := ""',
        'defValue := 1«\n    group := "g, h"→»',
        'defValue := 1«, group := "g"→»',
        '«group := "g", →»defValue := 1',
    ],
)
def test_unknown_field_of_an_option_declaration_is_removed(fields):
    old, new = split_versions(f"register_option o : Nat :=\n  {{ {fields} }}")
    message = "`group` is not a field of structure `Lean.Option.Decl`"
    assert list_rewrites(old, "group", message) == [(new, True)]


def test_backward_options_come_from_the_sources(tmp_path):
    (tmp_path / "Options.lean").write_text(
        "register_builtin_option backward.do.legacy : Bool := {\n  defValue := false\n}\n"
        "register_builtin_option backward.split : Bool := {\n  defValue := true\n}\n"
    )
    text = "/-- Doc. -/\ndef f := do pure 1"
    assert list_rewrites(text, "pure", "Type mismatch", sources=[tmp_path]) == [
        (f"set_option backward.do.legacy true in\n{text}", True)
    ]


@pytest.mark.parametrize(
    ("setting", "is_applied"),
    [("compiler.ignoreBorrowAnnotation true", True), ("allowUnsafeReducibility true", False)],
)
def test_only_code_generation_options_are_set_on_advice(setting, is_applied):
    rewrites = list_rewrites("def f := 1", "f", f"Consider using `set_option {setting} in`")
    assert rewrites == [(f"set_option {setting} in\ndef f := 1", True)] * is_applied


def test_common_backward_options_are_also_tried_together(tmp_path):
    (tmp_path / "Options.lean").write_text(
        "register_builtin_option backward.first : Bool := {\n  defValue := false\n}\n"
        "register_builtin_option backward.second : Bool := {\n  defValue := true\n}\n"
        + "set_option backward.first true\n" * 2
        + "set_option backward.second false\n"
    )
    first, second = "set_option backward.first true in\n", "set_option backward.second false in\n"
    text = "theorem t : a = b := rfl"
    rewrites = list_rewrites(text, "rfl", "Not a definitional equality", sources=[tmp_path])
    assert rewrites == [(prefix + text, True) for prefix in (first, second, first + second)]


def test_swapped_statements_are_found_in_a_corpus_diff():
    def create_rows(**type_hashes):
        defaults = {"kind": "theorem", "module": "M", "is_deprecated": False}
        defaults |= {"private_modules": None, "is_from_dump": False}
        return [
            defaults | {"id": name, "name": name, "type_hash": type_hash}
            for name, type_hash in type_hashes.items()
        ]

    changes = compare_declarations(create_rows(left=1, right=2), create_rows(left=2, right=1))
    assert list_rewrites(
        "theorem t : p := left (right h)", "left", "Type mismatch", changes=changes
    ) == [("theorem t : p := right (left h)", True)]


def test_sides_of_a_mismatched_lemma_are_exchanged_throughout_its_proof():
    text = "theorem t : p := by\n  apply add_left\n  apply min_left\n  apply add_left"
    assert list_rewrites(text, "apply", "Tactic `apply` failed: could not unify") == [
        (text.replace("add_left", "add_right"), True)
    ]


def test_new_error_does_not_become_an_expected_message():
    message = (
        "Docstring on `#guard_msgs` does not match generated message:\n\n- info: 1\n+ error: no"
    )
    assert list_rewrites("/-- info: 1 -/\n#guard_msgs in\n#eval f", "#guard_msgs", message) == []


def test_termination_clause_before_other_text_is_not_moved():
    text = "def f (n : Nat) : Nat := g n\ntermination_by f n => n\nwhere\n  g (n : Nat) := )"
    assert list_rewrites(text, ":= )", "unexpected token ')'") == []


@pytest.mark.parametrize(
    ("new_name", "is_resolved"),
    [("Lib.Range.Raw.width", True), ("Lib.Range.Raw.size", False), ("Lib.Box.width", False)],
)
def test_dot_notation_needs_no_edit_if_the_function_follows_its_type(
    library, new_name, is_resolved
):
    rename = Deprecation("Lib.Range.width", (new_name,), False)
    assert is_resolved_by_receiver(LibrarySources([library]), rename) == is_resolved


@pytest.mark.parametrize(
    ("expected", "actual", "is_applied"),
    [("f (A.B.c) 1", "f (B.c)  1", True), ("A.c", "B.c", False), ("1.5", "5", False)],
)
def test_expected_message_is_updated_only_if_its_words_stay(expected, actual, is_applied):
    template = "/-- info: {} -/\n#guard_msgs in\n#check x"
    difference = f"- info: {expected}\n+ info: {actual}\n"
    message = f"Docstring on `#guard_msgs` does not match generated message:\n\n{difference}"
    rewrites = list_rewrites(template.format(expected), "#guard_msgs", message)
    assert rewrites == [(template.format(actual), is_applied)]
