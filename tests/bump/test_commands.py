"""Tests the splitting of Lean text into commands."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.fix.commands import NAME, Command, split_commands

FRAGMENTS = [
    *(
        "def a",
        's!"',
        "{",
        "}",
        "theorem b",
        "namespace N",
        "end N",
        "end",
        "section",
        "mutual",
        "open X in",
    ),
    *("@[simp]", "/-- doc -/", "/-", "-/", "--", '"', ":=", "where", "«", " ", "  ", "\n", "\r\n"),
]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_commands_add_up_to_the_text(text):
    commands = split_commands(text)
    assert "".join(command.text for command in commands) == text
    assert all(len(command.code) == len(command.text) for command in commands)
    assert all(0 <= command.keyword_offset <= len(command.text) for command in commands)


def test_commands_include_prefixes_and_track_namespaces():
    commands = split_commands(
        "namespace A.B\n  open Nat\n  set_option x true in\n  /-- def hidden -/\n  @[simp]\n"
        "  private def f := 1\n  where\n    /-- Inner. -/\n    g := 2\nend B\n"
        "mutual\ndef even := 1\ndef odd := 2\nend\ntheorem _root_.t : p := by\n  open C in simp\n"
        "theorem u : p := h\n"
    )
    assert [command.name or command.keyword for command in commands] == [
        *("namespace", "open", "A.B.f", "end", "mutual", "t", "A.u")
    ]
    assert {"A.B.x", "A.x", "x", "Nat.x"} <= set(commands[2].scope.list_full_names("x"))


@pytest.mark.parametrize(
    ("signature", "function_type"),
    [
        ("(s : String) (n : Nat) : Slice", (2, "Slice")),
        ("{ρ : Type} (a b : Nat) (sep := 1) [Foo ρ] : (Nat → Nat) → Slice", (3, "Slice")),
        ("(a : Nat)", None),
    ],
)
def test_function_type_counts_required_arguments(signature, function_type):
    assert Command(f"def f {signature} := g").function_type == function_type


def test_only_interpolated_terms_of_strings_are_code():
    command = Command(r"""def a := s!"{f '('} \{b} c" ++ "{d}" ++ m!"{e}" -- s!"{g}" """)
    assert NAME.findall(command.code) == ["def", "a", "s!", "f", "m!", "e"]
    assert "(" not in command.code


def test_guard_msgs_belongs_to_the_command_that_it_guards():
    commands = split_commands("/-- error: e -/\n#guard_msgs (error) in\ndef a := b\ndef c := 1\n")
    assert [command.name for command in commands] == ["a", "c"]
