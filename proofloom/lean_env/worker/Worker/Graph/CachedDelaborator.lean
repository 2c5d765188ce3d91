import Worker.Graph.Signature

/-!
A memoizing front end to Lean's delaborator. Each distinct term is delaborated once. Most terms are
a fully applied constant, whose printing is computed once for each constant. Lean's delaborator
handles the others.
-/

namespace Worker.Graph
open Lean Meta PrettyPrinter Delaborator

/-- The properties of a constant's type that determine how its full application is printed. -/
structure Parameters where
  arity : Nat
  explicit : Array Nat
  /-- For dot notation: the field name, and the index of the argument before the dot. -/
  field? : Option (Name × Nat)

/-- The parameters by constant, shared by all modules. `none` defers to Lean's delaborator. -/
abbrev ParameterTable := IO.Ref (Std.HashMap Name (Option Parameters))

/-- A constant's `Parameters`, with its name and notation in one module. -/
private structure ApplicationFormat extends Parameters where
  head : Ident
  unexpanders : List Unexpander

/-- A term, with a hash of the local names that shadow global ones, which affects its printing. -/
abbrev TermKey := UInt64 × ExprStructEq

structure CachedDelaborator where
  private mk ::
  private isGlobal : IO.Ref (Std.HashMap Name Bool)
  private table : ParameterTable
  /-- The constants that `export` gives a shorter name. -/
  private exported : NameSet
  private formats : IO.Ref (Std.HashMap Name (Option ApplicationFormat))
  /-- The delaborated terms, each with its step count, which counts towards `pp.maxSteps`. -/
  private termCache : IO.Ref (Std.HashMap TermKey (Term × Nat))

private def computeParameters (info : ConstantInfo) : MetaM (Option Parameters) := withLCtx {} #[] do
  let env ← getEnv
  let function := Expr.const info.name (info.levelParams.map .param)
  if isMatcherCore env info.name || isAuxRecursor env info.name || (← isProof function) then
    return none
  forallTelescope info.type fun parameters _ => do
    let kinds ← getParamKinds function parameters
    let isIrregular (kind : ParamKind) := kind.defVal.isSome || kind.name == `motive
    if kinds.any isIrregular || !(kinds.extract parameters.size).all (·.isRegularExplicit) then return none
    return some {
      arity := parameters.size
      explicit := (Array.range parameters.size).filter (kinds[·]!.bInfo.isExplicit)
      field? := ← fieldNotationCandidate? function parameters true }

private def CachedDelaborator.computeFormat (delaborator : CachedDelaborator) (name : Name) :
    DelabM (Option ApplicationFormat) := do
  let env ← getEnv
  let info ← getConstInfo name
  let unexpanders := appUnexpanderAttribute.getValues env name
  let hasCustomDelaborator := !(delabAttribute.getValues env (`app ++ name)).isEmpty
    || (delabAttribute.getEntries env `app).any (!(`Lean.PrettyPrinter).isPrefixOf ·.declName)
    || (info matches .ctorInfo _) && isStructure env name.getPrefix && unexpanders.isEmpty
    || (← getCoeFnInfo? name).isSome
  if hasCustomDelaborator || name.hasMacroScopes || isPrivateName name then return none
  let parameters ← (← delaborator.table.get)[name]?.getDM (computeParameters info)
  delaborator.table.modify (·.insert name parameters)
  let head ← if delaborator.exported.contains name || !(getAliases env name false).isEmpty then
      withLCtx {} #[] <| withTheReader SubExpr (fun _ => .mkRoot (.const name [])) delabConst
    else pure ⟨mkIdent name⟩
  return parameters.map ({ · with head := ⟨head.raw⟩, unexpanders })

private def CachedDelaborator.getFormat? (delaborator : CachedDelaborator) (name : Name) :
    DelabM (Option ApplicationFormat) := do
  if let some cached := (← delaborator.formats.get)[name]? then return cached
  let applicationFormat ← delaborator.computeFormat name
  delaborator.formats.modify (·.insert name applicationFormat)
  return applicationFormat

/-- Apply the constant's notation to the longest prefix of `arguments` that an unexpander accepts. -/
private def ApplicationFormat.unexpand? (applicationFormat : ApplicationFormat)
    (arguments : Array Term) : Option Term := do
  guard !applicationFormat.unexpanders.isEmpty
  (List.range (arguments.size + 1)).reverse.findSome? fun count =>
    let applied := Syntax.mkApp applicationFormat.head (arguments.extract 0 count)
    applicationFormat.unexpanders.findSome? fun unexpander =>
      match unexpander applied |>.run applicationFormat.head.raw |>.run () with
      | .ok term _ => some (Syntax.mkApp ⟨term⟩ (arguments.extract count))
      | _ => none

/-- Return whether Lean would print `object` unchanged before the dot of `function`. -/
private def allowsDotNotation (function : Name) (object : Expr) : MetaM Bool := do
  if object.isRawNatLit || object.isAppOf ``OfNat.ofNat || object.isAppOf ``OfScientific.ofScientific
  then return false
  if object.isApp && (← isParentProj false object) then return false
  return (← inferType object).cleanupAnnotations.isAppOf function.getPrefix

/-- Return a hash of the local names that shadow global ones. -/
def CachedDelaborator.hashShadowingNames (delaborator : CachedDelaborator) : MetaM UInt64 := do
  let env ← getEnv
  (← getLCtx).foldlM (init := 0) fun result declaration => do
    let name := declaration.userName
    let isShadowing ← (← delaborator.isGlobal.get)[name]?.getDM do
      let isShadowing := env.contains name || env.isNamespace name || !(getAliases env name false).isEmpty
      delaborator.isGlobal.modify (·.insert name isShadowing)
      return isShadowing
    return if isShadowing then mixHash result name.hash else result

private def CachedDelaborator.memoizeTerm (delaborator : CachedDelaborator) (key : TermKey)
    (delaborate : Delab) : Delab := do
  if let some (term, steps) := (← delaborator.termCache.get)[key]? then
    modify fun state => { state with steps := state.steps + steps }
    return term
  let before := (← get).steps
  let term ← delaborate
  let after := (← get).steps
  if after < pp.maxSteps.defValue then delaborator.termCache.modify (·.insert key (term, after - before))
  return term

/-- Delaborate `application` if it is a fully applied constant, and otherwise run `fallback`. -/
private partial def CachedDelaborator.delaborateApplication (delaborator : CachedDelaborator)
    (shadowingHash : UInt64) (delaborateApplication : Expr)
    (fallback : Delab) : Delab :=
  delaborator.memoizeTerm (shadowingHash, ⟨delaborateApplication⟩) do
    let .const name _ := delaborateApplication.getAppFn | fallback
    let some applicationFormat ← delaborator.getFormat? name | fallback
    let values := delaborateApplication.getAppArgs
    if values.size != applicationFormat.arity || (← get).steps ≥ pp.maxSteps.defValue
        || (← getLCtx).usesUserName applicationFormat.head.getId.getRoot then
      return ← fallback
    modify fun state => { state with steps := state.steps + 1 }
    let arguments ← applicationFormat.explicit.mapM fun index => do
      let value := values[index]!
      let defaultDelab := SubExpr.descend value 1 delab
      match value with
      | .fvar id => return ⟨mkIdent (← id.getUserName)⟩
      | .app .. | .const .. => delaborator.delaborateApplication shadowingHash value defaultDelab
      | _ => defaultDelab
    if let some term := applicationFormat.unexpand? arguments then return term
    let some (field, index) := applicationFormat.field? | return Syntax.mkApp applicationFormat.head arguments
    let some position := applicationFormat.explicit.idxOf? index | fallback
    unless ← allowsDotNotation name values[index]! do return ← fallback
    return Syntax.mkApp (← `($(arguments[position]!).$(mkIdent field))) (arguments.eraseIdx! position)

private def printOptionValues : Array (Name × DataValue) := Id.run do
  let mut values := #[]
  for entry in printOptions do values := values.push entry
  return values

/-- Return whether no enclosing delaborator has changed the options of the current term. -/
private def isPlain : DelabM Bool := do
  let context ← read
  for entry in ← getOptions do
    unless printOptionValues.contains entry do return false
  return !context.inPattern && context.optionsPerPos.all fun pos options =>
    pos != context.subExpr.pos && options.contains `pp.piPreserveNames

/--
Create the delaborator for one module, and register it before the environment's delaborators of
applications.
-/
def CachedDelaborator.install (table : ParameterTable) : CoreM CachedDelaborator := do
  let exported := (getAliasState (← getEnv)).fold (fun result _ names => names.foldl .insert result) {}
  let delaborator : CachedDelaborator := ⟨← IO.mkRef {}, table, exported, ← IO.mkRef {}, ← IO.mkRef {}⟩
  let entries@(entry :: _) := delabAttribute.getEntries (← getEnv) `app | return delaborator
  let value : Delab := do
    guard (← isPlain)
    delaborator.delaborateApplication (← delaborator.hashShadowingNames) (← SubExpr.getExpr) (entries.firstM (·.value))
  modifyEnv (delabAttribute.ext.modifyState · (·.insert { entry with value }))
  return delaborator

end Worker.Graph
