import Worker.Compat

/-! Classifies constants as graph nodes or generated constants, and resolves the latter to nodes. -/

namespace Worker.Graph
open Lean

/-- Return the type of which `info` is a constructor, field, recursor or similar member. -/
def getMemberType? (env : Environment) (info : ConstantInfo) : Option Name :=
  let name := info.name
  -- A public type can have private members.
  let parent := if env.contains name.getPrefix then name.getPrefix else privateToUserName name.getPrefix
  let isField := (getStructureInfo? env parent).any fun info =>
    env.isProjectionFn name || info.parentInfo.any (·.projFn == name)
  match info with
  | .ctorInfo constructor => constructor.induct
  | .recInfo _ => name.getPrefix
  | _ =>
    let isRecursor := isAuxRecursor env name || isNoConfusion env name
    -- A `casesOn` generated for one `match` is named after the enclosing definition, not after a
    -- type.
    if isField || isRecursor && !(privateToUserName name).isInternal then parent else none

/--
Return whether `info` is a user-written declaration. Lean records a source range for each of those,
and copies it to some generated helpers.
-/
def isNode (info : ConstantInfo) : CoreM Bool := do
  let name := info.name
  if info matches .quotInfo _ then return true
  if name.hasMacroScopes || (privateToUserName name).isInternal then return false
  let some ranges ← findDeclarationRangesCore? name | return false
  if (getMemberType? (← getEnv) info).isSome then return false
  let env ← getEnv
  -- A public declaration can have private helpers.
  let isHelper ← [name.getPrefix, privateToUserName name.getPrefix].anyM fun parent => do
    let parentRanges? ← findDeclarationRangesCore? parent
    return parentRanges?.any (·.selectionRange == ranges.selectionRange)
      && env.getModuleIdxFor? parent == env.getModuleIdxFor? name
  return !isHelper

inductive ConstantOrigin where
  | node
  /-- A generated constant, with the constant that it was generated for and those that it uses. -/
  | generated (parent : Option Name) (dependencies : Array Name)

/-- A set of names that keeps their order of insertion. -/
private structure OrderedNames where
  set : Std.HashSet Name := {}
  items : Array Name := #[]

private def OrderedNames.insert (names : OrderedNames) (name : Name) : OrderedNames :=
  if names.set.contains name then names else ⟨names.set.insert name, names.items.push name⟩

private unsafe def collectConstants (term : Expr) (visited : PtrSet Expr) (names : OrderedNames) :
    PtrSet Expr × OrderedNames :=
  -- A set lookup costs more than traversing a shallow term or the spine of an application.
  if term.approxDepth < 4 then visitChildren term visited names
  else if visited.contains term then (visited, names)
  else visitChildren term (visited.insert term) names
where
  visitChildren (term : Expr) (visited : PtrSet Expr) (names : OrderedNames) :=
    match term with
    | .const name _ => (visited, names.insert name)
    | .app f a => let (visited, names) := collectConstants a visited names; visitChildren f visited names
    | .lam _ a b _ | .forallE _ a b _ =>
      let (visited, names) := collectConstants a visited names; collectConstants b visited names
    | .letE _ t a b _ =>
      let (visited, names) := collectConstants t visited names
      let (visited, names) := collectConstants a visited names
      collectConstants b visited names
    | .mdata _ a => collectConstants a visited names
    | .proj type _ a => collectConstants a visited (names.insert type)
    | _ => (visited, names)

/--
Return the constants of `term` in the order of a traversal. Unlike `getUsedConstants`, include the
structure of a primitive projection.
-/
def getConstants (term : Expr) : Array Name := unsafe (collectConstants term (mkPtrSet 16) {}).2.items

/-- Return the constants of `type`, excluding default tactics, which only affect elaboration. -/
def getTypeConstants (type : Expr) : Array Name :=
  let names := getConstants type
  if !names.contains ``autoParam then names else
  getConstants <| type.replace fun term => if term.isAutoParam then some term.appFn! else none

def getValue? : ConstantInfo → Option Expr
  | .thmInfo info => info.value
  | .defnInfo info => info.value
  | .opaqueInfo info => info.value
  | _ => none

private def findParent? (env : Environment) : Name → Option Name
  | name@(.str parent last) =>
    -- Lean reuses numbered helpers (`match_1`, `_proof_2`) in unrelated declarations.
    if name.hasMacroScopes || last.back.isDigit && !last.startsWith "eq_" then none
    else [parent, privateToUserName parent].find? env.contains
  | _ => none

/-- One thread's memoized results about constants. They do not depend on the current module. -/
structure ConstantCache where
  origins : IO.Ref (Std.HashMap Name ConstantOrigin)
  sorryResults : IO.Ref (Std.HashMap Name Bool)

def ConstantCache.new : IO ConstantCache :=
  return { origins := ← IO.mkRef {}, sorryResults := ← IO.mkRef {} }

def ConstantCache.getOrigin (constants : ConstantCache) (name : Name) : CoreM ConstantOrigin := do
  if let some cached := (← constants.origins.get)[name]? then return cached
  let env ← getEnv
  let origin ← do
    let some info := env.find? name | pure (ConstantOrigin.generated none #[])
    if ← isNode info then pure .node
    else if let some type := getMemberType? env info then pure (.generated type #[])
    else
      let inValue := ((getValue? info).map getConstants).getD #[]
      pure (.generated (findParent? env name) (getTypeConstants info.type ++ inValue))
  constants.origins.modify (·.insert name origin)
  return origin

/-- Return `name` if it is a node, and otherwise the node that it was generated for. -/
partial def ConstantCache.findOwner? (constants : ConstantCache) (name : Name) :
    CoreM (Option Name) := do
  match ← constants.getOrigin name with
  | .node => return name
  | .generated parent _ => parent.bindM constants.findOwner?

/--
Return the nodes among `names` or reachable through generated constants, and the generated constants
visited.
-/
def ConstantCache.resolveNodes (constants : ConstantCache) (names : Array Name) :
    CoreM (Array Name × Array Name) := do
  let mut (stack, nodes, generated) := (names, #[], #[])
  let mut visited : Std.HashSet Name := .emptyWithCapacity (2 * names.size)
  while !stack.isEmpty do
    let name := stack.back!
    stack := stack.pop
    unless visited.contains name do
      visited := visited.insert name
      match ← constants.getOrigin name with
      | .node => nodes := nodes.push name
      | .generated parent dependencies =>
        generated := generated.push name
        stack := stack ++ dependencies ++ parent.toArray
  return (nodes, generated)

/-- Return the constants in the constructor types of `info`, excluding its parameters. -/
def getFieldConstants (env : Environment) (info : InductiveVal) : Array Name :=
  (info.ctors.filterMap env.find?).toArray.flatMap fun constructor =>
    getTypeConstants (info.numParams.repeat (·.bindingBody!) constructor.type)

partial def ConstantCache.usesSorry (constants : ConstantCache) (name : Name) : CoreM Bool := do
  if name == ``sorryAx then return true
  if axiomsAreStored && !isPrivateName name then
    return (← collectAxioms name).contains ``sorryAx
  if let some cached := (← constants.sorryResults.get)[name]? then return cached
  constants.sorryResults.modify (·.insert name false)
  let info ← getConstInfo name
  let env ← getEnv
  let dependencies := match info with
    | .inductInfo info => getFieldConstants env info
    | _ => ((getValue? info).map getConstants).getD #[]
  let result ← (getConstants info.type ++ dependencies).anyM constants.usesSorry
  constants.sorryResults.modify (·.insert name result)
  return result

end Worker.Graph
