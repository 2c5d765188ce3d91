"""Tests the rename of a project's declaration whose name a library now declares too."""

import re

import pytest

from proofloom.bump import bump
from tests.bump.support import split_versions, write_dependent_project
from tests.support.projects import write_project

VERSIONS = {
    "Demo/Own.lean": """def Array.total (a : Array Nat) : Nat := a.sum
namespace List
def sum«→'» : List Nat → Nat
  | [] => 1
  | x :: rest => x + rest.sum«→'»
theorem sum_nil«→'» : sum«→'» [] = 1 := rfl
end List
structure Vector«→'» where
  x : Nat
namespace Vector«→'»
section Vector
variable (v : Vector«→'»)
def size : Nat := v.x
end Vector
end Vector«→'»
inductive Color | red | green
def Color.ctorIdx«→'» : Color -> Nat | .red => 1 | .green => 0
def Option.ctorIdx«→'» (_ : Option Nat) : Nat := 7
""",
    "Demo/Other.lean": "theorem upstream : [1].sum = 1 := rfl\n",
    "Demo.lean": """import Demo.Own
import Demo.Other
-- The sum starts at 1.
theorem mixed : ([2].sum«→'», #[2].sum, Array.sum #[2]) = (3, 2, 2) := by simp [List.sum«→'»]
mutual
def List.even (xs : List Nat) : Nat -> Nat | 0 => sum«→'» xs | n + 1 => List.odd xs n
def List.odd (xs : List Nat) : Nat -> Nat | 0 => 0 | n + 1 => List.even xs n
end
section
open List (sum«→'»)
theorem opened : sum«→'» [] = 1 := rfl
end
def measured (v : Vector«→'») (sum : Nat) : Nat := v.size + sum
theorem generated : (Color.red.ctorIdx«→'», (some 0).ctorIdx«→'») = (1, 7) := rfl
""",
}


def write_clashing_project(directory):
    files = {name: split_versions(text)[0] for name, text in VERSIONS.items()}
    return write_project(directory, files)


@pytest.mark.operations
def test_clashing_declarations_are_renamed_with_their_uses(home, tmp_path):
    root = write_clashing_project(tmp_path / "demo")
    assert bump(root, write=True).ok
    for name, text in VERSIONS.items():
        # The number of primes depends on the names in Lean's library.
        assert re.sub("'+", "'", (root / name).read_text()) == split_versions(text)[1]


@pytest.mark.operations
def test_rename_is_not_written_before_its_uses(home, tmp_path):
    signals = [KeyboardInterrupt()]

    def interrupt_once(event):
        if signals:
            raise signals.pop()

    root = write_clashing_project(tmp_path / "demo")
    report = bump(root, write=True, on_event=interrupt_once)
    assert (report.repairs.stop_reason, report.repairs.changes) == ("signal", [])
    assert "'" not in (root / "Demo/Own.lean").read_text()


@pytest.mark.operations
def test_clash_with_a_module_that_only_an_importer_loads(home, tmp_path, built_library):
    versions = {
        "Demo/Equal.lean": "«→import Lib.Extra\n»«def Lib.quadruple (n : Nat) : Nat := 4 * n\n→»",
        "Demo/Other.lean": """def Lib.base«→'» : Nat := 5
theorem Lib.half_zero«→'» : base«→'» = 5 := rfl
private def Lib.double := 0
""",
        "Demo.lean": """import Demo.Equal
import Demo.Other
import Lib.Basic
import Lib.Extra
example : Lib.quadruple Lib.base«→'» = 20 := rfl
""",
    }
    files = {name: split_versions(text)[0] for name, text in versions.items()}
    root = write_dependent_project(tmp_path / "demo", built_library, files)
    assert bump(root, write=True).ok
    for name, text in versions.items():
        assert (root / name).read_text() == split_versions(text)[1]
