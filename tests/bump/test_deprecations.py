"""Tests the reading of deprecations from source text and from git history."""

import pytest

from proofloom.bump.deprecations import parse_deprecation
from proofloom.bump.libraries import LibraryHistory
from proofloom.fix.commands import split_commands
from tests.support.projects import commit_files, write_project


@pytest.mark.parametrize(
    ("text", "is_alias"),
    [
        ('@[deprecated (since := "2024-01-01")] alias old := new', True),
        ("set_option linter.deprecated false in\n@[deprecated new] abbrev old := new", True),
        ("@[inline, deprecated new] abbrev old := @new", True),
        ("@[deprecated new] def old (a b : Nat) := new a b", True),
        ("@[deprecated new] def old (a b : Nat) := new b a", False),
        ("@[deprecated new] def old (a : Nat) := other a", False),
        ('@[deprecated "Use `new` instead"] def old : Nat → Nat\n  | n => n', False),
    ],
)
def test_deprecation_is_alias_only_if_defined_as_its_successor(text, is_alias):
    deprecation = parse_deprecation(split_commands(f"namespace N\n{text}")[1])
    assert deprecation[:3] == ("N.old", ("N.new", "new"), is_alias)


def test_deprecations_generated_by_attributes_are_found(tmp_path):
    dictionary = """def nameDict := .ofList [
  ("mul", ["Add"]), ("one", ["Zero"]), ("monoid", ["Add", "Monoid"])]
def abbreviationDict := .ofList [("zero_le", "Nonneg")]
"""
    text = """@[to_additive (attr := deprecated one_le_mul (since := "2025-01-01"))]
theorem Monoid.mul_old' : p := h
@[to_additive (attr := deprecated (since := "2025-01-01")) chosen] alias mul_two := mul_new
@[to_additive existing, deprecated mul_new (since := "2025-01-01")] theorem mul_three : p := h
attribute [deprecated add_new (since := "2025-01-01")] tagged
"""
    files = {"Lib/ToAdditive.lean": dictionary, "Lib/Basic.lean": text}
    commit_files(write_project(tmp_path, files))
    history = LibraryHistory(tmp_path)
    assert "nonneg_add" in history.find_deprecation(["AddMonoid.add_old'"]).new_names
    assert "one_le_mul" in history.find_deprecation(["Monoid.mul_old'"]).new_names
    assert history.find_deprecation(["chosen"]).new_names == ("add_new",)
    assert history.find_deprecation(["tagged"]).new_names == ("add_new",)
    assert history.find_deprecation(["add_three"]) is None
