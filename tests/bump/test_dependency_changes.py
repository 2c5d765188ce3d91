"""Runs `bump` on small projects whose dependency has changed."""

import pytest

from proofloom.bump import bump
from tests.bump.support import split_versions, write_dependent_project

OLD_TEXT = """import Lib.Shim -- for double
import Lib.Triple

open Lib Gone
set_option removed.long.ago true

/-- Two renames ago. -/
def quadrupled (n : Nat) : Nat := twice (twofold n)

def boxed : Box := { item := quadruple 1 }

attribute [local simp] twice_def

theorem uses_old_lemma (n : Nat) : Lib.twofold n = n + n := by
  rw [double_eq]

theorem Lib.double_pos (n : Nat) (h : 0 < n) : 0 < double n := by
  unfold double; omega

def Lib.half (n : Nat) : Nat := n / 2

@[simp] theorem Lib.half_zero : half 0 = 0 := rfl

theorem uses_attribute : half 0 = 0 := by simp

-- Only the first argument is needed.
theorem has_surplus (a b : Nat) : triple a + b * 1 = 3 * a + b := by
  simp [triple, Nat.sub_self]

structure Point :=
  x : Nat

def cleaned (s : String) : String := (s.dropRight 1).trim
"""


NEW_TEXT = """import Lib.Basic -- for double
import Lib.Arith.Triple
import Lib.Extra

open Lib
/-- Two renames ago. -/
def quadrupled (n : Nat) : Nat := double (double n)

def boxed : Box := { content := quadruple 1 }

attribute [local simp] double_def

theorem uses_old_lemma (n : Nat) : Lib.double n = n + n := by
  rw [double_def]

attribute [simp] Lib.half_zero

theorem uses_attribute : half 0 = 0 := by simp

-- Only the first argument is needed.
theorem has_surplus (a b : Nat) : triple a + b * 1 = 3 * a + b := by
  simp [triple]

structure Point where
  x : Nat

def cleaned (s : String) : String := (s.dropEnd 1).toString.trimAscii.toString
"""


def test_project_builds_without_warnings_after_migrations(home, tmp_path, built_library):
    files = {"Demo.lean": OLD_TEXT.replace("\n", "\r\n")}
    root = write_dependent_project(tmp_path / "demo", built_library, files)
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_bytes().decode() == NEW_TEXT.replace("\n", "\r\n")
    assert report.ok
    assert (report.proposals, report.notices, report.repairs.findings) == ([], [], [])
    kinds = {migration.kind for migration in report.applied}
    assert kinds == {"import", "rename", "syntax", "linter", "duplicate", "option"}


@pytest.mark.operations
def test_changed_result_type_moved_type_and_unknown_tactic_are_migrated(
    home, tmp_path, built_library
):
    text = """import Lib.Basic
«→import Lib.Tactic
»def shifted (n : Nat) : Nat :=
  «Lib.shift (Lib.shift n 1) 2→(Lib.shift (Lib.shift n 1).toNat 2).toNat»
def neverNat : Nat := Lib.wrap 1
namespace Lib.«→Legacy.»Pair
def right (p : Pair) : Nat := p.left
end Lib.«→Legacy.»Pair
def read := Lib.origin.right
theorem holds : True := by finish_goal
def lostField : Lib.Config where
  verbose := true
  size := 1
def renamedField : Lib.Config where
  label := "kept"
  size := 1
"""
    old, new = split_versions(text)
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert [proposal.name for proposal in report.proposals] == [
        "neverNat",
        "lostField",
        "renamedField",
    ]


@pytest.mark.operations
def test_instances_nested_actions_restated_lemmas_and_long_lines_are_migrated(
    home, tmp_path, built_library
):
    old, new = split_versions(f"""import Lib.Basic
«instance (priority := 10)→abbrev» sized (n : Nat) : Inhabited Nat := ⟨n⟩
«instance→abbrev» notClass : Nat := 1
def nested (n : Nat) : IO Unit := do
  IO.println <| toString <| ← «→(»match n with
  | 0 => return 1
  | _ => return 2«→)»
  IO.println "done"
theorem grows (n : Nat) : n ≤ Lib.double n := Lib.«double_ge→le_double» n
example (n : Nat) (h : 1 + n = 0) : False := by
  simp only [Nat.add_eq_zero«→_iff», Nat.one_ne_zero,« →\n    »false_and] at h -- {"c" * 32}
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    assert bump(root, write=True).ok
    assert (root / "Demo.lean").read_text() == new


@pytest.mark.operations
def test_undeclared_successors_are_applied_only_if_lean_confirms_them(
    home, tmp_path, built_library
):
    old, new = split_versions("""import Lib.Basic
def exported := «mkZeros→Lib.filled» 1
def nested := Lib.«mkZerosTwice→filledTwice» 1
def otherValue := «Lib.mkOnes 1→List.replicate 1 1»
def grown (b : Lib.Box) : Lib.Box := Lib.«grow→growByOne» b
theorem Offset.own : True := trivial
def read (a : Option Offset«→.Raw») : Option Offset«→.Raw» × PLift True := (a, ⟨Offset.own⟩)
instance «→[Monad m] »: Lib.Visit m Nat where
  visit _ := pure ()
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old}, "")
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert report.ok


@pytest.mark.operations
def test_native_bindings_private_copies_and_parent_projections(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
«→
/-- A copy of `Lib.cube`, from before its removal upstream. -/
private def Lib.cube (n : Nat) : Nat :=
  let square := n * n
  square * double n / 2
»
def cubed := Lib.cube 2
def distance (b : Lib.Box) := b.size + «b.gap→Lib.Wrapped.gap b» ⟨1⟩
def matched (b : Lib.Box) : Nat :=
  match b.«parts→partList» with
  | [] => 0
  | _ => 1
def otherType (b : Lib.Box) := Lib.area b
structure Span extends «Lib.Range→toRange : Lib.Range.Raw» where
  start : Nat
def getRange (span : Span) := span.toRange
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert [finding.name for finding in report.repairs.findings] == ["otherType"]


@pytest.mark.operations
def test_deprecation_after_the_error_of_a_repaired_proof_is_replaced(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
theorem doubled (n : Nat) : ∀ m : Nat, Lib.double (n + m) = m + n + (m + n) := by
  intro m
  rw [Nat.«mul_comm→add_comm» m n]
  rw [Lib.«double_eq→double_def»]
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True, seconds=600)
    assert (root / "Demo.lean").read_text() == new
    assert [finding.warnings for finding in report.repairs.findings] == [()]


@pytest.mark.operations
def test_opens_and_declarations_follow_a_deprecated_type(home, tmp_path, built_library):
    versions = {
        "Demo/Cursor.lean": split_versions("""import Lib.Basic
namespace Lib.«→Legacy.»Cursor
def next (c : Cursor) : Nat := c.line + 1
end Lib.«→Legacy.»Cursor
"""),
        "Demo.lean": split_versions("""import Demo.Cursor
open Lib (Box« Cursor→)\nopen Lib.Legacy (Cursor»)
def advance (c : Cursor) : Box := ⟨c.next + Lib.«→Legacy.»Cursor.next c⟩
"""),
    }
    files = {name: old for name, (old, _) in versions.items()}
    root = write_dependent_project(tmp_path / "demo", built_library, files)
    assert bump(root, write=True).ok
    assert {name: (root / name).read_text() for name in files} == {
        name: new for name, (_, new) in versions.items()
    }


@pytest.mark.operations
def test_calls_follow_changed_parameters(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
def reordered (b : Lib.Box) := «Lib.Box.scaled b 2→Lib.Box.scaled 2 b»
def unwrapped (b : Lib.Box) (i : Nat) (h : i < 10) := b.digit «⟨i, h⟩→i h»
def deprecated := Lib.«copies true 2→repeated 2 true»
def reused (b : Lib.Box) := b.«top→top!»
def inlined (b : Lib.Box) : Option Nat := «b.half→Option.some (Nat.div b.content 2)»
def bounded : {n : Nat // 1 ≤ n} := ⟨3 * 1, Lib.le_triple «1 →»Nat.one_pos⟩
def otherValue := «Lib.masked true 2→List.replicate 2 true»
def padded (text : String) : String := Lib.pad«→ (isLeft := true)» 2 text
def indent : String → String := Lib.pad 2
def joined (b : Lib.Box) (parts : List Nat) : Nat := b.«weigh→weighList» parts b.«parts→partList»
def squared (b : Lib.Box) : Nat := «b.square→Nat.mul b.content b.content»
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert report.repairs.findings == []


@pytest.mark.operations
def test_missing_instances_are_imported_or_copied(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
«→import Lib.Instances

/-- A copy of `Lib.instAddBox`, from before its removal upstream. -/
private instance Lib.instAddBox : Add Box where
  add a b := ⟨a.content + b.content⟩

/-- A copy of `Lib.instCoeBoolBox`, from before its removal upstream. -/
private instance Lib.instCoeBoolBox : Coe Bool Box := ⟨fun flag => ⟨flag.toNat⟩⟩
»def moved : Lib.Box := default
def sum (b : Lib.Box) : Lib.Box := b + b
def coerced (flag : Bool) : Lib.Box := flag
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert report.ok


@pytest.mark.operations
def test_captured_variables_and_former_constructor_patterns_are_migrated(
    home, tmp_path, built_library
):
    old, new = split_versions("""import Lib.Basic
open Lib
theorem nonempty«→ {rest}» (items : List Nat) : items = 1 :: rest -> items ≠ [] := by
  intro h; simp [h]
def first (word : Word) : Nat :=
  match word«→.letters» with
  | «⟨letter :: _⟩→letter :: _» => letter
  | _ => 0
def choose : Nat -> Word -> Nat«→ := fun x1 x2 => match x1, x2, x2.letters with»
  | 0, word«→, _» => first word
  | n, «⟨[]⟩→_, []» => n
  | _, «⟨letter :: _⟩→_, letter :: _» => letter
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old}, "")
    assert bump(root, write=True).ok
    assert (root / "Demo.lean").read_text() == new


@pytest.mark.operations
def test_changed_discriminant_and_result_type_in_its_namespace_are_migrated(
    home, tmp_path, built_library
):
    old, new = split_versions("""import Lib.Basic
namespace Lib
def shifted (n : Nat) : Nat := «shift n 1→(shift n 1).toNat»
end Lib
def parts : Nat := 0
def firstPart (b : Lib.Box) : Nat :=
  match b.«parts→partList» with
  | [] => 0
  | part :: _ => part
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    assert bump(root, write=True).ok
    assert (root / "Demo.lean").read_text() == new


@pytest.mark.operations
def test_errors_are_traced_to_an_inferred_type_or_a_macro(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
def listParts (b : Lib.Box) :=
  b.«parts→partList»
def listAgain (b : Lib.Box) := listParts b
def countParts (b : Lib.Box) : Nat := List.length (listAgain b)
def shifted := «Lib.shift 1 2→(Lib.shift 1 2).toNat»
def shiftedTwice : Nat := Nat.succ shifted
def keptWrapped := Lib.shift 1 2
def unwrapped : Nat := keptWrapped.value
namespace Shared
def exported := «Lib.shift 3 4→(Lib.shift 3 4).toNat»
def exportedParts (b : Lib.Box) := b.«parts→partList»
def sameType := (Lib.shift 5 6).value
macro "doubled% " n:term : term => `(Lib.«twice→double» (Lib.«twofold→double» $n))
def four : Nat := doubled% 1
""")
    files = {
        "Demo/Base.lean": old,
        "Demo/Middle.lean": "import Demo.Base\nnamespace Middle\ndef relayed := Shared.exported",
        "Demo.lean": """import Demo.Middle
open Shared
def next : Nat := Nat.succ Middle.relayed
theorem counted (b : Lib.Box) : List.length (exportedParts b) = b.content := List.length_range
""",
    }
    root = write_dependent_project(tmp_path / "demo", built_library, files)
    report = bump(root, write=True)
    assert (root / "Demo/Base.lean").read_text() == new
    assert (report.ok, report.repairs.findings) == (True, [])
    [notice] = report.notices
    assert notice.line == 8
    assert "`keptWrapped` declares no result type" in notice.message
    assert "`Lib.shift` changed from `Nat` to `Wrapped`" in notice.message


@pytest.mark.operations
def test_moved_type_with_a_redefined_field_type_is_derived(home, tmp_path, built_library):
    old, new = split_versions("""import Lib.Basic
instance : ToString «Text→Source».Span := ⟨fun span => toString span.startOffset.byteIndex⟩
def needsNoOption (span : Source.Span) : String := toString span
«→deriving instance Hashable for Offset.Raw
»deriving instance Hashable for Source.Span
""")
    root = write_dependent_project(tmp_path / "demo", built_library, {"Demo.lean": old})
    assert bump(root, write=True).ok
    assert (root / "Demo.lean").read_text() == new
