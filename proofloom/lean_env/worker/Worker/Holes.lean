import Worker.Declarations

/-! Compares definitions whose original has `sorry` holes, and prints the values that fill them. -/

namespace Worker
open Lean Meta

private def getWrittenValue? (view : KernelView) (info : ConstantInfo) : Option Expr :=
  getPreDefinitionValue? view.env info.name <|> info.value? (allowOpaque := true)

/--
Erase the proofs in `term`, inline `isAuxiliary` definitions, and replace each `isHole` subterm with
`holeMarker`.
-/
private def normalizeTerm (view : KernelView) (isAuxiliary : Name → Bool) (isHole : Expr → Bool)
    (term : Expr) : MetaM Expr := do
  let erased ← transform term fun term => do
    if ← isProof term then return .done (.const ``lcProof [])
    if isHole term then return .done holeMarker
    let .const name levels := term | return .continue
    let some info@(.defnInfo _) := (view.find? name).filter (isAuxiliary ·.name) | return .continue
    if info.type.isConstOf ``Syntax then return .done term
    return .visit (info.instantiateValueLevelParams! levels)
  -- Whether Lean turns a `let` into a `have` depends on the proofs in its body.
  Core.transform erased (post := fun
    | .letE name type value body _ => return .done (.letE name type value body false)
    | term => return .done term.consumeMData)

/-- Add the constants `names` to `world.normalized`. `isHole` selects the holes of their values. -/
def KernelView.normalizeConstants (view : KernelView) (isAuxiliary : Name → Bool) (names : Array Name)
    (isHole : Expr → Bool := fun _ => false) : IO KernelView := runMeta view.env do
  let mut normalized := view.normalized
  for info in names.filterMap view.find? do
    let type ← normalizeTerm view isAuxiliary (fun _ => false) info.type
    let getValue := normalizeTerm view isAuxiliary isHole (getWrittenValue? view info).get!
    let result : ConstantInfo ← match info with
      | .defnInfo definition => do pure (.defnInfo { definition with type, value := ← getValue })
      | .opaqueInfo definition => do pure (.opaqueInfo { definition with type, value := ← getValue })
      | .thmInfo statement => pure (.thmInfo { statement with type })
      | .axiomInfo statement => pure (.axiomInfo { statement with type })
      | .ctorInfo constructor => pure (.ctorInfo { constructor with type })
      | .inductInfo inductiveType => pure (.inductInfo { inductiveType with type })
      | .recInfo recursor => pure (.recInfo { recursor with type })
      | .quotInfo _ => pure info
    normalized := normalized.insert info.name result
  return { view with normalized }

def KernelView.hasDataHole (view : KernelView) (name : Name) : Bool :=
  (view.normalized.find? name).any fun info => (info.value? (allowOpaque := true)).any hasHole

/--
Print the value of `root`, then each definition that it uses and that `isNew`. Only the notation of
`original` is used, because the candidate's own notation could disguise the value.
-/
def KernelView.formatValue (view : KernelView) (original : Environment) (root : Name)
    (isNew : Name → Bool) :
    IO String := runMeta (copyNotation original view.env) do
  let formatTerm (term : Expr) : MetaM String :=
    withOptions (fun options => (options.setBool `pp.deepTerms true).set `pp.maxSteps (1000000 : Nat)) do
      return toString (← ppExpr term)
  let mut lines := #[]
  let mut visited := NameSet.empty.insert root
  let mut pending := #[root]
  while !pending.isEmpty do
    let name := pending.back!
    pending := pending.pop
    let some info := view.find? name | continue
    if ← isProp info.type then continue
    let value? := getWrittenValue? view info
    if name == root then lines := lines.push (← formatTerm value?.get!)
    else if !isMatcherCore view.env name then
      let definition ← value?.mapM fun value => return s!" := {← formatTerm value}"
      lines := lines.push s!"where {getUserName name} : {← formatTerm info.type}{definition.getD ""}"
    for used in (value?.map (·.getUsedConstantsAsSet)).getD info.getUsedConstantsAsSet do
      if !visited.contains used && isNew used then pending := pending.push used
      visited := visited.insert used
  return "\n".intercalate lines.toList

end Worker
