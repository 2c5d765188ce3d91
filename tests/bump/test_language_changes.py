"""Tests the migrations for changes of Lean's own syntax and elaboration."""

import pytest

from proofloom.bump import bump
from proofloom.bump.nested_actions import iter_returning_actions
from proofloom.fix.commands import Command
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from proofloom.repair.edits import apply_edits
from tests.bump.support import split_versions
from tests.support.projects import commit_files, write_project


@pytest.mark.operations
def test_language_changes_are_migrated(home, tmp_path):
    old, new = split_versions("""\
«instance→abbrev instInhabitedBool_1» (b : Bool) : Inhabited Bool := ⟨b⟩
«theorem→def» data : Nat := 1
def Same (a b : Nat) := a = b
section
local notation "same" => Same
«instance→abbrev instEquivalenceNatSame» : Equivalence same := ⟨fun _ => rfl, Eq.symm, Eq.trans⟩
variable {α : Type}
/-- Its type stays the same. -/
«def→theorem» Same.reflexive (a : α) : a = a := rfl
def unfolded : True := trivial
example : unfolded = unfolded := by unfold unfolded; rfl
«def→theorem» recursive : ∀ n : Nat, 0 ≤ n | 0 => .refl | n + 1 => .step (recursive n)
variable [Inhabited α]
def Inner.withoutInstance (a : α) : a = a := rfl
end
def escaped («meta→‹meta›» : Nat) := «meta→‹meta›»
def letters : String := «⟨['a']⟩→String.ofList ['a']»
def isZero (n : Nat) := (let d := «inferInstanceAs (→(inferInstance : »Decidable (n = 0)); d.decide)
def Own.Vector (α : Type) (_ : Nat) := α
open Own in
def own (v : «→Own.»Vector Nat 2) := v
def isBlank (s : Substring«→.Raw») : Bool := s.isEmpty
def prefixed (s : String) : Nat := («s.posOf 'a')→s.find 'a').offset».byteIdx
def readFirst (paths : List String) : IO String := do
  match «paths[0]?→(paths[0]? :)» with
  | some path => IO.FS.readFile path
  | _ => pure ""
def unreachable (n : Nat) (_ : ¬ n = 0 → some n = none) (_ : n ≠ 0) : Nat := by
  «contradiction→(exfalso; simp_all)»
inductive Tree (α : Type) | leaf (a : α) | empty
def differs (a : α) : Decidable (Tree.leaf a = .empty) ×' Tree.empty ≠ .leaf a :=
  ⟨isFalse fun h => «Tree.noConfusion h→(nomatch h)», «Tree.noConfusion→nofun»⟩
inductive Phase | early | late
  deriving Repr
def rank (p : Phase) : Nat := p.«toCtorIdx→ctorIdx»
def trimmed (l : List String) := l.map «String.trim→(String.trimAscii · |>.toString)»
def shortened (l : List String) := l.map (String.«dropRight · 1→dropEnd · 1 |>.toString»)
def reversed (l : List Char) := «(l.reverse).asString→String.ofList (l.reverse)»
def piped (l : List Char) := l.reverse |>«.asString→ String.ofList»
def mapped (l : List (List Char)) := l.map («·.asString→String.ofList ·»)
def shown (l : List Char) := s!"String.mk \\{ {String.«mk→ofList» l}"
""")
    root = write_project(tmp_path / "demo", {"Demo.lean": old})
    assert bump(root, write=True).ok
    assert (root / "Demo.lean").read_text() == new.replace("‹", "«").replace("›", "»")


@pytest.mark.operations
def test_keywords_string_predicates_and_advised_options_are_migrated(home, tmp_path):
    old, new = split_versions("""\
structure Inner where
  ‹meta› : Nat
structure Outer where
  inner : Inner
def both («meta→‹meta›» : Nat) («public→‹public›» : Nat) : Nat :=
  have : 0 < 1 := Nat.one_pos
  «meta→‹meta›» + «public→‹public›»
def quoted := [``«inferInstanceAs→‹inferInstanceAs›», `meta]
def hasOther (s : String) := s.any fun «c→(c : Char)» => ¬"ab".contains c
def hasOnly (s : String) := s.all (λ «c→(c : Char)» => "ab".contains c)
def hasAny (s : String) := (s ++ s).any ("ab".contains ·«→ : Char → Bool»)
«→set_option compiler.ignoreBorrowAnnotation true in
»/-- Has a second error behind its parse error. -/
@[export demo_read] def readInner (outer : Outer) : ReaderT String IO Nat :=
  let { inner := { «meta→‹meta›» := count } } := outer
  pure count
@[export demo_paired] def paired : ReaderT String IO Nat := pure 1
@[extern "demo_paired"] opaque pairedBinding : ReaderT String IO Nat
""")
    escapes = str.maketrans("‹›", "«»")
    root = write_project(tmp_path / "demo", {"Demo.lean": old.translate(escapes)})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new.translate(escapes)
    assert [proposal.name for proposal in report.proposals] == ["paired"]


@pytest.mark.operations
@pytest.mark.parametrize(
    ("version", "action", "finding_lines"),
    [
        ("v4.31.0", "(do return 1)", []),
        ("v4.32.0", "do return 1", []),
        (None, "do return 1", [1]),
    ],
)
def test_return_in_nested_action_keeps_its_committed_meaning(
    home, tmp_path, version, action, finding_lines
):
    template = "def eleven : IO Nat := do return 10 + (← {})\n"
    root = write_project(tmp_path / "demo", {"Demo.lean": template.format("do return 1")})
    if version:
        commit_files(root, {"lean-toolchain": f"leanprover/lean4:{version}\n"})
        commit_files(root, {"lean-toolchain": f"leanprover/lean4:v{DEFAULT_VERSION}\n"})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == template.format(action)
    assert [finding.line for finding in report.repairs.findings] == finding_lines
    assert report.ok == (not finding_lines)


@pytest.mark.parametrize(
    "text",
    [
        "f (← ‹try return 1\n  catch _ => pure 2›) 3",
        "  f <| ← ‹if c then\n    return 1\n  else pure 2›\n  return 3",
        "  let x := ← ‹match n with\n  | _ => return 1›\n  return x",
        "  let x ← match n with\n  | _ => return 1",
        "f (← do pure 1) (← (do return 1))\n  return 2",
    ],
)
def test_returning_nested_actions_are_delimited(text):
    command = Command(text.replace("‹", "").replace("›", ""))
    edits = [edit for action in iter_returning_actions(command) for edit in action.edits]
    assert apply_edits(command.text, edits) == text.replace("‹", "(").replace("›", ")")


@pytest.mark.operations
def test_termination_clauses_and_expected_messages_are_migrated(home, tmp_path):
    old, new = split_versions("""def total (n : Nat) : Nat := down n 1 + halve n
where
  down (y z : Nat) : Nat :=
    if y > 0 then
      down (y - 1) z
    else z -- done«→
  termination_by y
  decreasing_by all_goals omega»
  halve : Nat → Nat
  | 0 => 1
  | k + 1 => halve (k / 2)
«termination_by
  down a _ => a
  halve k => k
decreasing_by omega→  termination_by k => k
  decreasing_by all_goals omega»
mutual
def even (n : Nat) : Bool := if n = 0 then true else odd (n - 1)«→
termination_by n»
def odd (n : Nat) : Bool := if n = 0 then false else even (n - 1)«→
termination_by n»
end«
termination_by even n => n
               odd m => m→»
/-- error: «unknown identifier 'absent'→Unknown identifier `absent`» -/
#guard_msgs in
example : Nat := absent
/-- info: 3 -/
#guard_msgs in
#eval 1 + 1
""")
    root = write_project(tmp_path / "demo", {"Demo.lean": old.replace("\n", "\r\n")})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_bytes().decode() == new.replace("\n", "\r\n")
    assert [item.after.partition("\r")[0] for item in report.proposals] == ["/-- info: 2 -/"]


@pytest.mark.operations
def test_notations_for_a_token_that_lean_now_declares_take_priority(home, tmp_path):
    template = """infixl:70«→ (priority := high)» " • " => {0}
def first{1} : {2} → Nat | x • _ => x{3}
"""
    versions = {
        "Demo/Pair.lean": template.format("Prod.mk", "", "Nat × Nat", ""),
        "Demo.lean": "import Demo.Pair\n"
        + template.format("List.cons", "'", "List Nat", " | _ => 0"),
    }
    files = {name: split_versions(text)[0] for name, text in versions.items()}
    root = write_project(tmp_path / "demo", files)
    assert bump(root, write=True).ok
    assert all((root / name).read_text() == split_versions(versions[name])[1] for name in files)


@pytest.mark.operations
def test_advised_imports_attributes_and_syntax_are_applied(home, tmp_path):
    old, new = split_versions("""module
public import Demo.Base
«→public meta import Demo.Base
»public meta def atCompileTime : Nat := base 1
/-- One. -/
«→@[instance_reducible] »private noncomputable def one : Inhabited Nat := ⟨1⟩
@[inline«→, instance_reducible»] def two : Inhabited Nat := ⟨2⟩
structure Sized (α : Type)«→ : Type» extends Inhabited α« : Type→» where
  size : Nat
""")
    base = "module\npublic def base (n : Nat) : Nat := n + 1\n"
    root = write_project(tmp_path / "demo", {"Demo.lean": old, "Demo/Base.lean": base})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_text() == new
    assert (report.ok, report.notices) == (True, [])


@pytest.mark.operations
def test_unindented_tactic_blocks_are_indented(home, tmp_path):
    old, new = split_versions("""\
theorem both (p q : Prop) (hp : p) (hq : q) :
    p ∧ q := by
«→  »-- Two goals.
«→  »constructor
«→  ». exact by
«→    »  have again := hp
«→    »  exact again

«→  »·
«→    »exact hq

-- Belongs to the definition.
@[simp] def text : String := by
«→  »exact "a
b"
def halve (n : Nat) : Nat := if _h : n = 0 then 0 else halve (n / 2)
termination_by n
decreasing_by
«→  »omega
def declaredTwice := 1
def declaredTwice := 1
""")
    root = write_project(tmp_path / "demo", {"Demo.lean": old.replace("\n", "\r\n")})
    report = bump(root, write=True)
    assert (root / "Demo.lean").read_bytes().decode() == new.replace("\n", "\r\n")
    assert [finding.name for finding in report.repairs.findings] == ["declaredTwice"]
    assert report.proposals == []
