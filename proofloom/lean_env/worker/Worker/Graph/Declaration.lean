import Worker.Graph.DocstringReferences
import Worker.Graph.Signature

/-! Extracts one module's nodes and edges. An edge is an index into the module's `targets`. -/

namespace Worker.Graph
open Lean Meta

structure Extractor where
  view : ModuleView
  constants : ConstantCache
  printSignature : PrintSignature
  instances : NameSet
  indices : IO.Ref (Std.HashMap Name Nat)
  targets : IO.Ref (Array Name)
  /-- The generated constants visited. The source may name them, as it does `Nat.succ`. -/
  generated : IO.Ref (Std.HashSet Name)

/--
Return whether `info` is a `partial def`: an opaque constant whose body is in an unsafe
implementation.
-/
private def isPartial (env : Environment) (info : ConstantInfo) : Bool :=
  info matches .opaqueInfo _ && env.contains (Compiler.mkUnsafeRecName info.name)

private def Extractor.getKind (extractor : Extractor) (info : ConstantInfo) : String :=
  let env := extractor.view.env
  if isClass env info.name then "class"
  else if extractor.instances.contains info.name then "instance"
  else match info with
    | .inductInfo _ => if isStructure env info.name then "structure" else "inductive"
    | .thmInfo _ => "theorem"
    | .axiomInfo _ => "axiom"
    | .defnInfo _ => "definition"
    | _ => if isPartial env info then "definition" else "opaque"

private def isTacticObject (type : Expr) : Bool :=
  let result := type.getForallBody.getAppFn.constName?.getD .anonymous
  [``ParserDescr, ``TrailingParserDescr, ``Macro, ``MacroM, ``CoreM, `Lean.Parser, `Lean.Meta,
    `Lean.Elab, `Lean.PrettyPrinter].any (·.isPrefixOf result)

private def getMembers (env : Environment) : ConstantInfo → Array Name
  | .inductInfo info =>
    let fields := (getStructureInfo? env info.name).map fun info =>
      info.fieldNames.filterMap (getProjFnForField? env info.structName)
        ++ info.parentInfo.map (·.projFn)
    (info.ctors ++ (fields.getD #[]).toList).eraseDups.toArray
  | _ => #[]

/--
Return the constants of the value of `info`, including those that the compilation of recursion
removes.
-/
private def getValueConstants (env : Environment) (info : ConstantInfo) : Array Name :=
  match getValue? info with
  | some value =>
    let implementation := if isPartial env info then #[Compiler.mkUnsafeRecName info.name] else #[]
    getConstants value ++ info.all ++ implementation
  | none =>
    let fields := ((getStructureInfo? env info.name).map (·.fieldNames)).getD #[]
    fields.filterMap (getDefaultFnForField? env info.name)

private def hashBinderInfos : Expr → UInt64
  | .forallE _ _ body info => mixHash info.hash (hashBinderInfos body)
  | _ => 0

/--
Hash the type of `info`, ignoring the names of universes and of the numbered helpers in `generated`.
`Expr.hash` already ignores the names of variables.
-/
private def Extractor.hashType (extractor : Extractor) (info : ConstantInfo) (generated : Array Name) :
    CoreM UInt64 := do
  let helpers ← generated.filterM fun name => Option.isNone <$> extractor.constants.findOwner? name
  let levels := (List.range info.levelParams.length).map (Level.param <| .num .anonymous ·)
  let mut type := info.type.instantiateLevelParams info.levelParams levels
  unless helpers.isEmpty do
    type := type.replace fun term => if term.constName?.any helpers.contains then some default else none
  return mixHash type.hash (hashBinderInfos type)

/--
Hash the argument counts in the binders and the result of `type`, to a depth of two. The hash is
equal for a constant and its translation by `to_additive` or `to_dual`, which rename constants and
reorder arguments and binders.
-/
private def hashShape : Expr → UInt64
  | .forallE _ domain body _ => mixHash 1 (hashShape domain) + hashShape body
  | .mdata _ type => hashShape type
  | type => mixHash 2 (sumArgumentHashes type)
where
  sumArgumentHashes : Expr → UInt64
    | .app function argument => sumArgumentHashes function + mixHash 3 (hash argument.getAppNumArgs)
    | _ => 0

private def Extractor.getTargetIndex (extractor : Extractor) (node : Name) : IO (Option Nat) := do
  if let some cached := (← extractor.indices.get)[node]? then return cached
  if (extractor.view.findModule? node).isNone then return none
  let index ← extractor.targets.modifyGet fun targets => (targets.size, targets.push node)
  extractor.indices.modify (·.insert node index)
  return index

private def combineHypotheses : Expr → Expr
  | .forallE _ domain body _ => .app domain (combineHypotheses body)
  | _ => .sort .zero

private def Extractor.extractDeclaration (extractor : Extractor) (info : ConstantInfo) :
    MetaM Protocol.ExtractedDeclaration := do
  let env ← getEnv
  let name := info.name
  let getIndices (nodes : Array Name) : MetaM (Array Nat) :=
    (nodes.filter (· != name)).filterMapM (extractor.getTargetIndex ·)
  let resolveIndices (names : Array Name) : MetaM (Array Nat) := do
    getIndices (← extractor.constants.resolveNodes names).1
  let (inHypotheses, hypothesisHelpers) ←
    extractor.constants.resolveNodes (getTypeConstants (combineHypotheses info.type))
  let (inConclusion, conclusionHelpers) ←
    extractor.constants.resolveNodes (getTypeConstants info.type.getForallBody)
  let (inValue, valueHelpers) ← extractor.constants.resolveNodes (getValueConstants env info)
  extractor.generated.modify (·.insertMany valueHelpers)
  let docstring ← findSimpleDocString? env name
  let (mentioned, unresolvedReferences) := findDocstringReferences extractor.view info (docstring.getD "")
  let signature ← withCurrHeartbeats <|
    tryCatchRuntimeEx (some <$> extractor.printSignature info) fun _ => pure none
  let toSourceRange (range : DeclarationRange) : Protocol.SourceRange :=
    ⟨range.pos.line, range.pos.column, range.endPos.line, range.endPos.column⟩
  let ranges ← findDeclarationRangesCore? name
  let flags := [
    ("private", isPrivateName name), ("protected", isProtected env name),
    ("deprecated", Linter.isDeprecated env name), ("tactic", isTacticObject info.type),
    ("sorry", ← extractor.constants.usesSorry name), ("proof", info matches .thmInfo _)]
  -- Target indices are assigned on first use, so this order determines the stored graph.
  let targetIndex ← extractor.getTargetIndex name
  let parents ← resolveIndices (((getStructureInfo? env name).map (·.parentInfo.map (·.structName))).getD #[])
  let fields ← resolveIndices (if let .inductInfo info := info then getFieldConstants env info else #[])
  let hypotheses ← getIndices inHypotheses
  let conclusion ← getIndices inConclusion
  let value ← getIndices inValue
  let inDocstring ←
    getIndices (← mentioned.filterMapM (extractor.constants.findOwner? ·)).toList.eraseDups.toArray
  return {
    targetIndex, kind := extractor.getKind info, signature, docstring, unresolvedReferences
    members := (getMembers env info).map privateToUserName
    range := ranges.map (toSourceRange ·.range)
    selectionRange := ranges.map (toSourceRange ·.selectionRange)
    flags := (flags.filter (·.2)).map (·.1)
    typeHash := (← extractor.hashType info (hypothesisHelpers ++ conclusionHelpers)).toUInt32.toNat
    valueHash := (getValue? info).map (·.hash.toNat)
    edges := { parents, fields, hypotheses, conclusion, value, docstring := inDocstring } }

/-- Return the instances that the module of `view` declares, including inactive scoped ones. -/
private def getInstances (view : ModuleView) : NameSet :=
  (instanceExtension.ext.getModuleEntries view.env view.index).foldl (init := {}) fun instances entry =>
    match entry with
    | .global entry | .scoped _ entry => entry.globalName?.elim instances instances.insert

def extractModule (view : ModuleView) (constants : ConstantCache) (printSignature : PrintSignature) :
    MetaM Protocol.ExtractedModule := do
  let extractor : Extractor := {
    view, constants, printSignature, instances := getInstances view
    indices := ← IO.mkRef {}, targets := ← IO.mkRef #[], generated := ← IO.mkRef {} }
  let nodes ← view.env.header.moduleData[view.index]!.constants.filterM (isNode ·)
  let declarations ← (nodes.qsort (Name.quickLt ·.name ·.name)).mapM extractor.extractDeclaration
  let indices ← extractor.indices.get
  let aliases ← (← extractor.generated.get).toArray.filterMapM fun name => do
    if name.isInternal && (privateToUserName name).isInternal then return none
    return (← constants.findOwner? name).bind (indices[·]?) |>.map ({ name, targetIndex := · : Protocol.TargetAlias })
  let modules := view.env.header.moduleNames
  let targets := (← extractor.targets.get).map fun name => {
    module := modules[(view.findModule? name).get!]!, name := privateToUserName name
    shapeHash := ((view.env.find? name).map (hashShape ·.type |>.toUInt32.toNat)).getD 0
    privateName? := if isPrivateName name then some name else none : Protocol.GraphTarget }
  return { declarations, targets, aliases }

end Worker.Graph
