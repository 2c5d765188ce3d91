"""Tests that `bump` applies no edit that may change a statement or a definition."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from proofloom.bump import bump
from tests.bump.support import split_versions, write_dependent_project
from tests.support.cli import run_cli

UNSAFE_FILES = {
    "Demo.lean": "import Demo.Left\n\ntheorem grows (a b : Nat) : a ≤ b + a := by\n  rfl\n",
    "Demo/Left.lean": """import Lib.Basic

def live := Lib.tagged 1

def expired := Lib.indexed 1

def Lib.half (n : Nat) : Nat := (n + 1) / 2

theorem Lib.double_pos (n : Nat) : 0 < double n + 1 := Nat.succ_pos _

def tail (s : String) : String := s.drop 1

theorem Lib.half_zero : half 0 = 0 := rfl

def Lib.spaced (n : Nat) (gap := 3) : Nat := n + gap
""",
}


def test_edits_that_may_change_meaning_are_not_applied(home, tmp_path, built_library, monkeypatch):
    root = write_dependent_project(tmp_path / "demo", built_library, UNSAFE_FILES)
    monkeypatch.chdir(root)
    options = "--write", "--json", "--annotations", "--summary=summary.md", "--seconds=600"
    result = run_cli("bump", *options, expected_exit_code=1)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    renamed = re.sub(
        r"\b(half|half_zero|double_pos|spaced)\b", r"\1'", UNSAFE_FILES["Demo/Left.lean"]
    )
    assert (root / "Demo/Left.lean").read_text() == renamed
    assert {row["name"]: row["after"] for row in rows if row["type"] == "proposal"} == {
        "expired": "def expired := Lib.pairWith 1",
        "tail": "def tail (s : String) : String := (s.drop 1).toString",
    }
    assert [row["line"] for row in rows if row["type"] == "notice"] == [3]
    findings = [(row["line"], row["status"]) for row in rows if row["type"] == "finding"]
    assert findings == [(5, "outside"), (11, "outside"), (4, "repaired")]
    assert "::error file=Demo/Left.lean,line=5,title=expired::" in result.stderr
    html = MarkdownIt().render((root / "summary.md").read_text())
    assert "<h3>Left to do (2)</h3>" in html
    assert "+def expired := Lib.pairWith 1" in html


@pytest.mark.operations
def test_removed_definitions_are_replaced_only_if_lean_confirms_the_successor(
    home, tmp_path, built_library
):
    old, new = split_versions("""import Lib.Basic
def sameValue : Nat := Lib.«→Moved.»step
def otherValue : Nat := Lib.scale
def otherDefault := Lib.Cell
def indexed (xs : List Nat) (i : Fin 3) := «xs.lookupAt (i - 1)→xs[(i - 1 : Nat)]?»
def otherFallback (xs : List Nat) := «Lib.itemOrOne xs 2→xs.getD 2 1»
def deprecatedDefault := Lib.offset 0
def removedDefault := Lib.moved 0
def inlined (b : Lib.Box) := !«b.isEmpty→(b.content == Nat.zero)»
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert [item.name for item in report.proposals] == [
        "otherValue",
        "otherDefault",
        "removedDefault",
    ]


def test_removed_names_do_not_silently_become_variables(home, tmp_path, built_library):
    text = """import Lib.Basic
open Lib
theorem same (c : Crate) : c = c := rfl
theorem bounded : limit + 0 = limit := Nat.add_zero _
theorem unexplained (t : Untraceable) : t = t := rfl
theorem deliberate : [1] ++ items = 1 :: items := rfl
def constant (unused : Nat) := 1
theorem conventional (x : Elem) : x = x := rfl
theorem explicit (Elem : Type) (x : Elem) : x = x := rfl
"""
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": text}, "")
    result = run_cli("bump", root, "--write", expected_exit_code=1)
    assert (root / "Demo.lean").read_text() == text.replace("Crate", "Box")
    assert re.findall(r"Demo.lean:(\d+): (.*)", result.stdout) == [
        ("3", "same: migrated"),
        ("4", "bounded: error outside a proof"),
        ("5", "notice"),
    ]
    assert "Linter warnings left: 1 of `linter.unusedVariables`." in result.stderr
