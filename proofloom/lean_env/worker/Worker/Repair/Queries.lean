import Worker.Repair.FailureAnalysis

/-! The repair search's optional queries. Each finds nothing until its part in `Optional/` sets it. -/

namespace Worker
open Lean

structure NameIndex where
  /-- Each name with its word count. -/
  names : Array (Name × Nat) := #[]
  postings : Std.HashMap String (Array Nat) := {}

structure NameSearch where
  buildIndex : Array ConstantInfo → NameIndex := fun _ => {}
  findNames : List NameIndex → (query : String) → (namespaces : Array Name) → Array Name :=
    fun _ _ _ => #[]

instance : Inhabited NameSearch := ⟨{}⟩

initialize nameSearchRef : IO.Ref NameSearch ← IO.mkRef {}

inductive Side | whole | left | right
  deriving BEq

/-- A lemma's conclusion, or one side of it. -/
structure Pattern where
  name : Name
  side : Side
  term : Expr
  /-- The other side of the equation or equivalence, or the whole conclusion. -/
  otherSide : Expr

abbrev PatternIndex := Std.HashMap (Name × Nat) (Array Pattern)

structure LemmaSearch where
  buildIndex : Array ConstantInfo → PatternIndex := fun _ => {}
  findMatches : FileSession → ProofSite → Trial → Thunk (List PatternIndex) →
      (hypothesisNames : Array String) → (maxCount : Nat) → IO (Array Protocol.LemmaMatch) :=
    fun _ _ _ _ _ _ => pure #[]

instance : Inhabited LemmaSearch := ⟨{}⟩

initialize lemmaSearchRef : IO.Ref LemmaSearch ← IO.mkRef {}

initialize counterexampleSearchRef : IO.Ref (Expr → MetaM (Option (List String))) ←
  IO.mkRef fun _ => pure none

end Worker
