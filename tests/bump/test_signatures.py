"""Tests the alignment of two signatures, and the matching of instances with errors."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.bump.instances import can_provide, list_index_keys, parse_missing_instance
from proofloom.bump.signatures import iter_alignments
from proofloom.fix.commands import Command

FRAGMENTS = [*"(){}[]:", " ", "a", "b ", ": Nat", ": Fin n", ":= 1", "instance", "Coe "]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), max_size=16).map("".join)


def list_translations(old_signature, new_signature):
    old, new = (Command(f"def f {text} : T := t") for text in (old_signature, new_signature))
    names = [parameter.name for parameter in old.required_parameters]
    return [
        " ".join(
            item.pattern.format(names[item.source_index or 0] if names else "") for item in row
        )
        for row in iter_alignments(old, new)
    ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("(a : Array α) (i : Nat)", "(xs : Array α) (j : Nat) (k := 1)", []),
        ("(a b : Nat)", "(b a : Nat)", ["b a"]),
        ("(n : Nat) (h : 0 < n)", "{n : Nat} (h : 0 < n)", ["h"]),
        ("{n : Nat} (a : Nat) (h : n > 0)", "(n : Nat) [NeZero n] (a : Nat)", ["_ a"]),
        ("(i : @& Fin n) (v : α)", "(i : Nat) (v : α) (h : p := by simp)", ["i.1 v i.2", "⟨i⟩ v"]),
    ],
)
def test_parameters_are_aligned_by_name_and_type(old, new, expected):
    assert list_translations(old, new) == expected


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_malformed_signatures_give_few_alignments_and_valid_keys(old, new):
    assert len(list_translations(old, new)) <= 1 + 2 * len(new)
    assert all(key.count(" ") == 1 for key in list_index_keys(f"instance {old} : {new}"))


@pytest.mark.parametrize(
    ("instance", "is_match"),
    [
        ("instance : HSub Pos Pos Pos := i", True),
        ("instance [Zero α] : Sub Lib.Pos := i", True),
        ("scoped instance : HSub Pos Pos Pos := i", False),
        ("instance : HSub Pos Char Pos := i", False),
        ("instance : HSub α α α := i", False),
    ],
)
def test_instance_matches_only_with_the_constants_of_the_error(instance, is_match):
    message = "failed to synthesize instance of type class\n  HSub Lib.Pos Lib.Pos ?m.3"
    assert can_provide(Command(instance), parse_missing_instance(message)) == is_match
