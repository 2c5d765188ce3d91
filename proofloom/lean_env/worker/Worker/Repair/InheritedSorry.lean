import Worker.Check

/-! The conditional verdict, which lets a repair inherit `sorry` from what the broken proof used. -/

namespace Worker
open Lean

/-- Return the constants of `base` that `root` and its helpers use directly. -/
private def KernelView.getBaseDependencies (view : KernelView) (base : Environment)
    (root : Name) : NameSet := Id.run do
  let mut visited : NameSet := {}
  let mut dependencies : NameSet := {}
  let mut pending : Array Name := #[root]
  while !pending.isEmpty do
    let name := pending.back!
    pending := pending.pop
    let some info := view.find? name | continue
    for used in info.getUsedConstantsAsSet do
      if isDeclared base used then dependencies := dependencies.insert used
      else unless visited.contains used do (visited, pending) := (visited.insert used, pending.push used)
  return dependencies

/--
Return the declarations whose `sorry` `root` inherits, and the updated `visited` set. An imported
constant whose proof is not exported counts as a source.
-/
def KernelView.findSorrySources (view : KernelView) (root : Name) (visited : NameSet) :
    Array Name × NameSet := Id.run do
  let mut visited := visited
  let mut sources := #[]
  let mut pending := #[root]
  while !pending.isEmpty do
    let name := pending.back!
    pending := pending.pop
    if visited.contains name || name == ``sorryAx then continue
    visited := visited.insert name
    let axioms? := view.getImportedAxioms? name
    if axioms?.any (!·.contains ``sorryAx) then continue
    let some info := view.findWithProof? name | continue
    let used := info.getUsedConstantsAsSet
    if used.contains ``sorryAx || axioms?.isSome && info matches .axiomInfo _ then
      sources := sources.push (getOwnerName name)
    pending := pending ++ used.toArray
  return (sources, visited)

/--
Return the strict verdict on `env` and the declarations whose `sorry` it inherits. `sorry` is
allowed through the constants in the broken proof's term, and through those whose last name
component is in `sorryAllowlist`.
-/
def checkWithInheritedSorry (session : FileSession) (site : ProofSite) (env : Environment)
    (sorryAllowlist : Array String) : Verdict × Array Name := Id.run do
  let view := site.getKernelView session env
  let base := site.entry.before.env
  let dependencies := view.getBaseDependencies base site.getConstantName
  if dependencies.contains ``sorryAx then return (checkEnvironment session site env, #[])
  let originalDependencies :=
    KernelView.getBaseDependencies { env := site.entry.after.env } base site.getConstantName
  let (allowed, added) := dependencies.toArray.partition fun used =>
    originalDependencies.contains used ||
      (getOwnerName used matches .str ..) && sorryAllowlist.contains (getOwnerName used).getString!
  let mut checked := {}
  for used in added do
    let (sources, visited) := view.findSorrySources used checked
    unless sources.isEmpty do return (.refused s!"it newly uses `{getOwnerName used}`, which rests on `sorry`", #[])
    checked := visited
  let mut sorrySources := #[]
  for used in allowed do
    let (sources, visited) := view.findSorrySources used checked
    (sorrySources, checked) := (sorrySources ++ sources, visited)
  return (checkEnvironment session site env (allowSorry := !sorrySources.isEmpty), sorrySources)

end Worker
