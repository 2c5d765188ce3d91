import Worker.Outline

/-! Describes the constants that a repair may name. -/

namespace Worker
open Lean

/-- Return whether `info` is a theorem or an axiom. A `module` exports its theorems as axioms. -/
def isTheoremOrAxiom (info : ConstantInfo) : Bool := info matches .thmInfo _ | .axiomInfo _

def isCitable (info : ConstantInfo) : Bool :=
  let name := getUserName info.name
  name.isStr && !name.isInternalDetail && !(info matches .recInfo _) &&
    (isTheoremOrAxiom info || name.getRoot != `Lean) && name.getString! != "sizeOf_spec"

private def getExplicitBinders : Expr → List Name
  | .forallE name _ body info =>
    (if info.isExplicit then [name.eraseMacroScopes] else []) ++ getExplicitBinders body
  | _ => []

/-- Return the constants of `term`, excluding classes and instances. -/
def getVisibleConstants (env : Environment) (term : Expr) : Array Name :=
  term.getUsedConstants.filter fun name => !isGlobalInstanceName env name && !isClass env name

/-- Return the description of the constant `name`, or `none` if it is not in scope at `site`. -/
def describeConstant? (site : ProofSite) (name : Name) : CoreM (Option Protocol.Constant) := do
  let env ← getEnv
  let some info := env.toKernelEnv.find? name | return none
  let some spelling ← findShortestSpelling? site (getUserName name) | return none
  let isRecursive ← Meta.isRecursiveDefinition name
  let kind : String := if isTheoremOrAxiom info then "theorem" else if info.isCtor then "constructor"
    else if info.isInductive then "type" else if env.isProjectionFn name then "field"
    else if isRecursive then "recursive" else "definition"
  let replacement? ← (Linter.getDeprecatedNewName env name).bindM (findShortestSpelling? site)
  return some {
    name := (getUserName name).toString, spelling, kind
    binders := (getExplicitBinders info.type).map (·.toString)
    head := if info.type.getForallBody.isProp then "Prop" else if info.type.getForallBody.isSort then "Sort"
      else (info.type.getForallBody.getAppFn.constName?.map (·.toString)).getD ""
    constants := (getVisibleConstants env info.type).map fun used => (getUserName used).toString
    isSimpLemma := (← Meta.getSimpTheorems).isLemma (.decl name)
    module := ((env.getModuleIdxFor? name).map fun index => (getModuleName env index.toNat).toString).getD ""
    deprecated := Linter.isDeprecated env name, replacement := replacement?.getD "" }

end Worker
