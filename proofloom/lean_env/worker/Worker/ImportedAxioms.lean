import Worker.Compat

/-!
Finds the axioms of imported constants. Without `axiomsAreStored`, Lean's `collectAxioms` traverses
all dependencies on every call, and in a `module` it reports each imported theorem as an axiom.
Those toolchains use the traversal below instead.
-/

namespace Worker
open Lean

def standardAxioms : List Name := [``propext, ``Classical.choice, ``Quot.sound]

/-- The imported constants that need only `standardAxioms`. A worker imports one header. -/
initialize standardConstantsRef : IO.Ref (Std.HashSet Name) ← IO.mkRef {}

/-- The memoized results of `readBuiltModule`. -/
initialize builtModulesRef : IO.Ref (Std.HashMap Name (BuiltConstants × Array Name)) ← IO.mkRef {}

/-- Return the constant `name` and its module, searching the compiled files from `root` breadth-first. -/
private def findBuiltConstant? (name root : Name) : IO (Option (ConstantInfo × Name)) := do
  let mut modules := #[root]
  let mut index := 0
  while index < modules.size do
    let module := modules[index]!
    let built ← ((← builtModulesRef.get)[module]?).getDM (readBuiltModule module)
    builtModulesRef.modify (·.insert module built)
    if let some info := built.1[name]? then return some (info, module)
    modules := built.2.foldl (fun result next => if result.contains next then result else result.push next) modules
    index := index + 1
  return none

/-- Return the imported constant `name`, which `referrer` uses, with its value and its module. -/
private def findImportedConstant? (env : Environment) (name referrer : Name) :
    IO (Option (ConstantInfo × Name)) := do
  let some index := env.getModuleIdxFor? name | findBuiltConstant? name referrer
  let module := getModuleName env index.toNat
  let some info := env.toKernelEnv.find? name | findBuiltConstant? name module
  if usesModuleSystem env && (info matches .axiomInfo _ | .opaqueInfo _) then findBuiltConstant? name module
  else return some (info, module)

/-- Return the non-standard axioms of the imported `root`. A missing constant counts as one. -/
private def traverseImports (env : Environment) (root : Name) : IO (Array Name) := do
  let mut axioms : Array Name := #[]
  let mut visited : Std.HashSet Name := {}
  let mut pending := #[(root, Name.anonymous)]
  while !pending.isEmpty do
    let (name, referrer) := pending.back!
    pending := pending.pop
    if visited.contains name || (← standardConstantsRef.get).contains name then continue
    visited := visited.insert name
    let some (info, module) ← findImportedConstant? env name referrer | axioms := axioms.push name; continue
    if (info matches .axiomInfo _) && !standardAxioms.contains name then axioms := axioms.push name
    pending := pending ++ info.getUsedConstantsAsSet.toArray.map (·, module)
  if axioms.isEmpty then standardConstantsRef.modify (visited.fold (·.insert ·))
  return axioms.qsort Name.lt

private instance : MonadEnv (StateM Environment) := { getEnv := get, modifyEnv := modify }

/--
Return the non-standard axioms of the imported constant `name`. If a compiled file cannot be read,
`name` itself counts as one, so that the proof is refused.
-/
def getImportedExtraAxioms (env : Environment) (name : Name) : Array Name :=
  if axiomsAreStored then
    let axioms := Id.run ((collectAxioms name : StateM Environment _).run' env)
    axioms.filter (!standardAxioms.contains ·)
  else (unsafe unsafeIO (traverseImports env name)).toOption.getD #[name]

end Worker
