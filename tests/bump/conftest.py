import pytest

from proofloom.lean_env.lake import run_lake
from proofloom.lean_env.toolchain import get_default_toolchain
from tests.support.projects import commit_files, write_project

CURRENT_BASIC = """namespace Lib
def double (n : Nat) : Nat := n + n
def base : Nat := 1
theorem double_def (n : Nat) : double n = n + n := rfl
theorem double_pos {n : Nat} (h : 0 < n) : 0 < double n := Nat.add_pos_left h n
def pairWith (n : Nat) : Nat × Nat := (n, 0)
def half (n : Nat) : Nat := n / 2
theorem half_zero : half 0 = 0 := rfl
@[deprecated double (since := "2026-01-01")] def twofold (n : Nat) : Nat := n + n
@[deprecated pairWith (since := "2026-01-01")] def tagged (n : Nat) : Nat × Nat := (0, n)
@[deprecated double_def (since := "2026-01-01")]
theorem double_eq (n : Nat) : double n = n + n := rfl
structure Box where
  content : Nat
structure Wrapped where
  value : Nat
instance : Coe Nat Wrapped := ⟨Wrapped.mk⟩
def Wrapped.toNat (w : Wrapped) : Nat := w.value
"""
CHANGED = """def pad (width : Nat) (isLeft := true) : String → String := fun text =>
  if isLeft then "".pushn ' ' width ++ text else text.pushn ' ' width
def shift (n k : Nat) : Wrapped := ⟨n + k⟩
def wrap (n : Nat) : Wrapped := ⟨n⟩
structure Legacy.Pair where
  left : Nat
structure Config where
  size : Nat
  title : String := ""
def origin : Legacy.Pair := ⟨0⟩
def Moved.base : Nat := 2
def Moved.scale : Nat := base
def Moved.step : Nat := 1
structure Moved.Cell where
  weight : Nat := base
@[deprecated "Read the field." (since := "2026-01-01")]
def Box.isEmpty (box : Box) : Bool := box.content == Nat.zero
theorem double_ge (n : Nat) : double n = 2 * n := (Nat.two_mul n).symm
theorem le_double (n : Nat) : n ≤ double n := Nat.le_add_right n n
theorem A.double_ge (n : Nat) (_ : False) : n ≤ double n := le_double n
theorem B.double_ge (n : Nat) (_ : False) : n ≤ double n := le_double n
def filled (count : Nat) : List Nat := List.replicate count 0
def filledTwice (count : Nat) : List Nat := filled (count + count)
def padding (count : Nat) : List Nat := List.replicate count 2
def grow (box : Box) (step : Nat) : Box := ⟨box.content + step⟩
def growByOne (box : Box) : Box := ⟨box.content + 1⟩
class Visit (m : Type → Type) (α : Type) where
  visit : α → m Unit
structure Legacy.Cursor where
  line : Nat
@[deprecated Legacy.Cursor (since := "2026-01-01")] abbrev Cursor := Legacy.Cursor
@[extern "lib_gap"] def Box.gap (box : Box) (other : Fin box.content) : Nat := other
@[extern "lib_gap"] opaque Hidden.gap (box : Box) (other : Wrapped) : Nat
@[extern "lib_gap"] def Wrapped.gap (box : Box) (other : Wrapped) : Nat := box.content - other.value
@[extern "lib_area"] def surface (box : Box) (scale : Int) : Nat := box.content
def Box.parts (box : Box) : Wrapped := ⟨box.content⟩
def Box.weigh (box : Box) (first second : Wrapped) : Nat := box.content + first.value * second.value
def Box.weighList (box : Box) (a b : List Nat) : Nat := box.content + a.length * b.length
@[deprecated "Multiply." (since := "2026-01-01")]
def Box.square (box : Box) : Nat := Nat.mul box.content box.content
def Box.partList (box : Box) : List Nat := List.range box.content
@[extern "lib_size"] def Box.size (box : Box) : Nat := box.content
@[extern "lib_size"] def internalSize (box : Box) : Nat := box.content
structure Range.Raw where
  stop : Nat
@[deprecated Range.Raw (since := "2026-01-01")] abbrev Range := Range.Raw
def Box.scaled (factor : Nat) (box : Box) : Nat := factor * box.content
def Box.digit (box : Box) (index : Nat) (_ : index < 10 := by omega) : Nat := box.content + index
def Box.top (box : Box) (_ : 0 < box.content := by omega) : Nat := box.content - 1
def Box.top! (box : Box) : Nat := box.content - 1
def Box.half (box : Box) : Option Wrapped := some ⟨box.content / 2⟩
def repeated (count : Nat) (flag : Bool) : List Bool := List.replicate count flag
@[deprecated repeated (since := "2026-01-01")]
def copies (flag : Bool) (count : Nat) : List Bool := List.replicate count flag
def masked (count : Nat) (flag : Bool) : List Bool := List.replicate count (!flag)
def spaced (n : Nat) (gap := 2) : Nat := n + gap
@[deprecated spaced (since := "2026-01-01")] def offset (n : Nat) (gap := 1) : Nat := n + gap
def rest (items : List Nat) : List Nat := items.drop 1
structure Word where
  ofCodes ::
  codes : Array Nat
  isValid : True
def Word.mk (letters : List Nat) : Word := ⟨letters.toArray, trivial⟩
def Word.letters (word : Word) : List Nat := word.codes.toList
theorem le_triple {n : Nat} (h : 0 < n) : 1 ≤ 3 * n := by omega
"""
EXPIRED = """@[deprecated dbl (since := "2025-01-01")] abbrev twice := @dbl
@[deprecated double (since := "2025-01-01")] def dbl (n : Nat) := double n
@[deprecated double_def (since := "2025-01-01")]
theorem twice_def (n : Nat) : twice n = n + n := rfl
@[deprecated pairWith (since := "2025-01-01")] def indexed (n : Nat) : Nat × Nat := (0, n)
@[deprecated Box.content (since := "2025-01-01")] abbrev Box.item := @Box.content
@[deprecated Box (since := "2025-01-01")] abbrev Crate := Box
@[deprecated spaced (since := "2025-01-01")] def moved (n : Nat) (gap := 1) := spaced n gap
def limit : Nat := 10
structure Config where
  size : Nat
  verbose : Bool := false
  label : String := ""
def shift (n k : Nat) : Nat := n + k
structure Pair where
  left : Nat
def scale : Nat := base
def step : Nat := 1
structure Cell where
  weight : Nat := base
@[deprecated "Use `a[i]?` instead." (since := "2025-01-01")]
def _root_.List.lookupAt : (items : List Nat) → (index : Nat) → Option Nat
  | x :: _, 0 => some x
  | _ :: rest, n + 1 => List.lookupAt rest n
  | _, _ => none
@[deprecated "Use `a[i]!` instead." (since := "2025-01-01")]
def itemOrOne (items : List Nat) (index : Nat) : Nat := items.getD index 1
theorem double_ge (n : Nat) : n ≤ double n := Nat.le_add_right n n
def mkZeros (count : Nat) : List Nat := List.replicate count 0
def mkZerosTwice (count : Nat) : List Nat := mkZeros (count + count)
def mkOnes (count : Nat) : List Nat := List.replicate count 1
def grow (box : Box) : Box := ⟨box.content + 1⟩
class Visit (m : Type → Type) (α : Type) where
  visit [Monad m] : α → m Unit
@[extern "lib_gap"] def Box.gap (box : Box) (other : Wrapped) : Nat := Id.run do
  return (box.content + other.value - 2 * other.value)
@[extern "lib_area"] def area (box : Box) : Nat := box.content * box.content
def pad (width : Nat) : String → String := fun text => "".pushn ' ' width ++ text
def Box.parts (box : Box) : List Nat := List.range box.content
def Box.weigh (box : Box) (a b : List Nat) : Nat := box.content + a.length * b.length
@[extern "lib_size"] def Box.size : Box → Nat := fun box => box.content
@[inline] protected def cube (n : Nat) : Nat :=
  let square := n * n
  square * double n / 2
def Box.scaled (box : Box) (factor : Nat) : Nat := factor * box.content
def Box.digit (box : Box) (index : Fin 10) : Nat := box.content + index.val
@[deprecated Box.top! (since := "2025-01-01")] abbrev Box.top := @Box.top!
def Box.half (box : Box) : Option Nat := Option.some (Nat.div box.content 2)
def masked (flag : Bool) (count : Nat) : List Bool := List.replicate count flag
theorem le_triple (n : Nat) (h : 0 < n) : 1 ≤ 3 * n := by omega
structure Word where
  letters : List Nat
instance : Coe Bool Box := ⟨fun flag => ⟨flag.toNat⟩⟩
instance : Add Box where
  add a b := ⟨a.content + b.content⟩
"""
OLD_ROOT = """export Lib (mkZeros)
structure Offset where
  byteIndex : Nat
structure Text.Span where
  startOffset : Offset
"""
NEW_ROOT = """structure Offset (text : String) where
  index : Fin text.length
structure Offset.Raw where
  byteIndex : Nat
structure Source.Span where
  startOffset : Offset.Raw
"""
TRIPLE = "def Lib.triple (n : Nat) : Nat := 3 * n\n"


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Return a git repository whose last commit removes deprecations and moves a module."""
    root = tmp_path_factory.mktemp("bump") / "lib"
    old_files = {
        "Lib/Basic.lean": f"{CURRENT_BASIC}{EXPIRED}end Lib\n{OLD_ROOT}",
        "tests/Sample.lean": "def items := [0]\n",
        "Lib/Triple.lean": f"import Lib.Basic\n{TRIPLE}",
        "Lib/Umbrella.lean": "import Init.Data.Nat.Power2\nimport Lib.Extra\n",
        "Lib/Extra.lean": "def Lib.quadruple (n : Nat) : Nat := 4 * n\n",
        "Lib/Tactic.lean": 'macro "finish_goal" : tactic => `(tactic| trivial)\n',
    }
    new_files = {
        "Lib/Basic.lean": f"{CURRENT_BASIC}{CHANGED}end Lib\n{NEW_ROOT}",
        "tests/Sample.lean": None,
        "Lib/Triple.lean": None,
        "Lib/Umbrella.lean": None,
        "Lib/Instances.lean": "import Lib.Basic\ninstance : Inhabited Lib.Box := ⟨⟨7⟩⟩\n",
        "Lib/Arith/Triple.lean": f"import Lib.Basic\n{TRIPLE}",
        "Lib/Shim.lean": 'import Lib.Basic\n\ndeprecated_module (since := "2026-01-01")\n',
    }
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("GIT_COMMITTER_DATE", "2025-02-01T00:00:00Z")
        commit_files(write_project(root, old_files, name="lib"))
        environment.setenv("GIT_COMMITTER_DATE", "2026-02-01T00:00:00Z")
        commit_files(root, new_files)
    return root


@pytest.fixture(scope="session")
def built_library(library):
    modules = "Lib.Basic", "Lib.Arith.Triple", "Lib.Extra", "Lib.Tactic", "Lib.Instances"
    assert run_lake(get_default_toolchain(), library, "build", *modules).returncode == 0
    return library
