"""Tests the location and the respelling of references to a constant."""

import pytest

from proofloom.bump.migrations.references import (
    build_projected_call,
    find_reference,
    iter_references,
    iter_respellings,
)
from proofloom.fix.commands import Command
from proofloom.repair.edits import apply_edits


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f <| s.take n.length", "f <| (s.take n.length).toString"),
        ("f (s.take 1) 2", "f (s.take 1).toString 2"),
        ("s |>.take 1 |>.length", "s |>.take 1 |>.toString |>.length"),
        ("l.map (·.take (n + 1))", "l.map (·.take (n + 1) |>.toString)"),
        ("s.take <| n + 1", "s.take <| n + 1"),
    ],
)
def test_call_result_is_converted(before, after):
    reference = find_reference(Command(before), before.index("take"), "String.take")
    edits = build_projected_call(Command(before), reference, "take", 1, "toString")
    assert apply_edits(before, edits) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [("g 1 xs.old", "g 1 (New.f xs)"), ("if c then xs.old", "if c then New.f xs")],
)
def test_dot_notation_is_parenthesized_as_an_argument(before, after):
    reference = find_reference(command := Command(before), before.index("xs"), "Old.old")
    edit = next(iter_respellings(command, reference, "Old.old", "New.f", ()))
    assert apply_edits(before, [edit]) == after


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("g (h xs).old", "g (New.f (h xs))"),
        ("(h xs |>.old)", "(h xs |> New.f)"),
        ("map (·.old 1)", "map (New.f · 1)"),
        ("h xs |>.old 1", None),
        ("map (1 + ·.old)", None),
    ],
)
def test_dot_notation_keeps_its_receiver_as_the_first_argument(before, expected):
    reference = find_reference(command := Command(before), before.index("old"), "Old.old")
    edit = next(iter_respellings(command, reference, "Old.old", "New.f", ()), None)
    assert (edit and apply_edits(before, [edit])) == expected


def test_pattern_variable_is_no_reference_to_its_namesake():
    text = "open T in def f := fun | (first, last) => g last x.last T.last"
    references = iter_references(Command(text), "T.last")
    assert [text[item.start : item.stop] for item in references] == ["x.last", "T.last"]
