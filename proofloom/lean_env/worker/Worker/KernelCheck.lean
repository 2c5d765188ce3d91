import Worker.FileSession
import Worker.ImportedAxioms

/-! The strict verdict, computed from the kernel's environment and never from Lean's messages. -/

namespace Worker
open Lean

/-- A file's environment, with a lookup for the proofs that were skipped. -/
structure KernelView where
  env : Environment
  findBuilt? : Name → Option ConstantInfo := fun _ => none
  /-- The memoized results of `getExtraAxioms`. -/
  axiomCache : NameMap (Array (Name × Name)) := {}
  /--
  The constants that are compared in normal form: with proofs erased and `holeMarker` for each data
  hole.
  -/
  normalized : NameMap ConstantInfo := {}

def KernelView.find? (view : KernelView) (name : Name) : Option ConstantInfo :=
  view.env.toKernelEnv.find? name

def isDeclared (env : Environment) (name : Name) : Bool := (env.toKernelEnv.find? name).isSome

/-- Return the constants that `after` declares and `before` does not. -/
def getAddedConstants (before after : Environment) : Array Name :=
  after.toKernelEnv.constants.foldStage2 (s := #[]) fun added name _ =>
    if isDeclared before name then added else added.push name

/-- Return the constant `name`, taking it from the build if its proof was skipped. -/
def KernelView.findWithProof? (view : KernelView) (name : Name) : Option ConstantInfo :=
  let info? := view.find? name
  let isSkipped := info?.all (·.getUsedConstantsAsSet.contains ``sorryAx)
  (if isSkipped then view.findBuilt? name else none) <|> info?

/--
Return the non-standard axioms of the constant `name` if it is imported, and `none` if the file
declares it.
-/
def KernelView.getImportedAxioms? (view : KernelView) (name : Name) : Option (Array Name) :=
  (view.env.getModuleIdxFor? name).map fun _ => getImportedExtraAxioms view.env name

/-- Return the name of the declaration that an auxiliary constant belongs to. -/
def getOwnerName (name : Name) : Name :=
  let owner : Name := (getUserName name).components.takeWhile (!·.isInternalDetail) |>.foldl (· ++ ·) .anonymous
  if owner.isAnonymous then (getUserName name).getRoot else owner

/-- Return the non-standard axioms that `root` depends on, each with the constant that uses it. -/
def KernelView.getExtraAxioms (view : KernelView) (root : Name) : Array (Name × Name) := Id.run do
  let mut axiomUses := #[]
  let mut visited : NameSet := NameSet.empty.insert root
  let mut pending := #[(root, root)]
  while !pending.isEmpty do
    let (name, dependent) := pending.back!
    pending := pending.pop
    if let some cached := view.axiomCache.find? name then
      axiomUses := axiomUses ++ cached.map fun (used, origin) => (used, if used == name then dependent else origin)
      continue
    if let some axioms := view.getImportedAxioms? name then
      axiomUses := axiomUses ++ axioms.map fun used => (used, if used == name then dependent else name)
      continue
    let some info := view.findWithProof? name | axiomUses := axiomUses.push (name, dependent); continue
    if info matches .axiomInfo _ then axiomUses := axiomUses.push (name, dependent)
    for used in info.getUsedConstantsAsSet do
      unless visited.contains used do
        visited := visited.insert used
        pending := pending.push (used, name)
  return axiomUses.filter (!standardAxioms.contains ·.1)

/--
Inline matchers and other auxiliary constants in `term`, because their names depend on the rest of
the file.
-/
private partial def KernelView.inlineAuxiliaries (view : KernelView) (isShared : Name → Bool)
    (term : Expr) : Expr :=
  term.replace fun
    | .const name levels => do
      guard (!isShared name && (getUserName name).isInternalDetail && !view.normalized.contains name)
      match ← view.find? name with
      | info@(.defnInfo _) =>
        -- The tactic of a default argument is stored as syntax, and does not affect a type's meaning.
        if info.type.isConstOf ``Syntax then Expr.const ``Syntax.missing []
        else view.inlineAuxiliaries isShared (info.instantiateValueLevelParams! levels)
      | info@(.thmInfo _) =>
        Expr.app (.const ``lcProof []) (view.inlineAuxiliaries isShared (info.instantiateTypeLevelParams levels))
      | _ => none
    | .mdata _ inner => view.inlineAuxiliaries isShared inner
    | _ => none

/--
Return the kind of `info` and the terms that define it, with canonical universe names and no proof.
-/
private def getComparableParts (info : ConstantInfo) (withValue : Bool) : ConstantKind × List Expr :=
  let toConstants (names : List Name) := names.map (Expr.const · [])
  let parts := match info with
    | .defnInfo { value, .. } | .opaqueInfo { value, .. } => if withValue then [value] else []
    | .inductInfo { ctors, all, numParams, .. } => mkRawNatLit numParams :: toConstants (all ++ ctors)
    | _ => []
  let levels := (List.range info.levelParams.length).map fun index => Level.param (.num `u index)
  (.ofConstantInfo info, (info.type :: parts).map (·.instantiateLevelParams info.levelParams levels))

/-- The placeholder for a data hole in a normalized value. No well-typed term equals it. -/
def holeMarker : Expr := .const ``sorryAx []

def hasHole (term : Expr) : Bool := (term.find? (· == holeMarker)).isSome

/-- Return whether `term` equals `pattern` outside the pattern's holes. -/
private partial def matchPattern (pattern term : Expr) : Bool :=
  if pattern == holeMarker then true
  else if !hasHole pattern then pattern == term
  else match pattern, term with
    | .app f a, .app g b => matchPattern f g && matchPattern a b
    | .lam _ s a _, .lam _ t b _ | .forallE _ s a _, .forallE _ t b _ =>
      matchPattern s t && matchPattern a b
    | .lam _ _ body _, _ => matchPattern body (.app (term.liftLooseBVars 0 1) (.bvar 0))
    | .letE _ s u a _, .letE _ t v b _ => matchPattern s t && matchPattern u v && matchPattern a b
    | .proj _ i a, .proj _ j b => i == j && matchPattern a b
    | _, _ => false

def KernelView.findNormalized? (view : KernelView) (name : Name) : Option ConstantInfo :=
  view.normalized.find? name <|> view.find? name

/--
Return the first constant, among `root` and those that its statement depends on, that differs
between `old` and `new`. `newRoot` is the name of `root` in `new`.
-/
partial def findDifference? (old new : KernelView) (isShared : Name → Bool) (root : Name)
    (newRoot := root) :
    Option Name :=
  searchPending [root] (NameSet.empty.insert root)
where
  searchPending : List Name → NameSet → Option Name
    | [], _ => none
    | name :: rest, visited => Id.run do
      let withValue := name != root || old.normalized.contains root
      let readParts (view : KernelView) (name : Name) := (view.findNormalized? name).map fun info =>
        let (kind, parts) := getComparableParts info withValue
        (kind, parts.map (view.inlineAuxiliaries isShared))
      let some (kind, parts) := readParts old name | return name
      let some (newKind, newParts) := readParts new (if name == root then newRoot else name) | return name
      unless kind == newKind && parts.isEqv newParts matchPattern do return name
      let used := parts.flatMap (·.getUsedConstants.toList) |>.eraseDups |>.filter fun used =>
        !isShared used && !visited.contains used && used != ``lcProof
      return searchPending (used ++ rest) (used.foldl (·.insert ·) visited)

/--
Return the refusal reason for the declaration `name` if its constants `roots` depend on an axiom
that is neither standard nor `isAllowed`. This is the only check of `sorry` and axioms.
-/
def KernelView.checkAxioms (view : KernelView) (name : Name) (roots : Array Name)
    (isAllowed : Name → Bool) :
    Option String := do
  -- The compiled code of a recursive definition uses unsafe axioms, which the kernel keeps out of proofs.
  let isCompilerAxiom (used : Name) :=
    (view.env.getModuleIdxFor? used).isSome && (view.find? used).any (·.isUnsafe)
  let disallowed :=
    roots.flatMap view.getExtraAxioms |>.filter fun (used, _) => !isCompilerAxiom used && !isAllowed used
  let (used, dependent) ← disallowed.find? (·.1 == ``sorryAx) <|> disallowed[0]?
  if used == name then return "it is an axiom"
  let isDirect := getOwnerName dependent == getOwnerName name
  let pathNote := if isDirect || dependent == used then "" else s!", through `{getOwnerName dependent}`"
  if used == ``sorryAx then return s!"it depends on `sorry`{pathNote}"
  return s!"it depends on the axiom `{getUserName used}`{pathNote}"

/--
Return the refusal reason if `new` does not prove the statement that `name` has in `old`. Both
extend the environment `base`. With `allowSorry`, the caller must check for `sorry`. `newName` is
the constant's name in `new`, and `helpers` are the constants that its proof declares.
-/
def checkProof? (base : Environment) (old new : KernelView) (name : Name) (allowSorry := false)
    (newName := name) (helpers : Array Name := #[]) : Option String := Id.run do
  let isShared := isDeclared base
  let some oldInfo := old.findNormalized? name | return "the original's statement does not compile"
  if oldInfo.type.hasSyntheticSorry then return "the original's statement does not compile"
  if oldInfo.type.hasSorry then return "the original's statement contains `sorry`"
  let some newInfo := new.find? newName | return s!"it does not declare `{getUserName name}`"
  if oldInfo matches .thmInfo _ && !newInfo matches .thmInfo _ then
    return s!"it declares `{getUserName name}` as something other than a theorem"
  if let some changed := findDifference? old new isShared name newName then
    if changed != name then return s!"it redefines `{getUserName changed}`, on which the statement rests"
    return if oldInfo matches .thmInfo _ || !old.normalized.contains name then
      "its statement, as Lean reads it with the notation and instances in scope, is not the original's"
    else "its kind, its type or its value outside the `sorry` holes is not the original's"
  let inherited := Thunk.mk fun _ => (old.getExtraAxioms name).map (·.1)
  return new.checkAxioms newName (#[newName] ++ helpers) fun used =>
    if used == ``sorryAx then allowSorry
    else inherited.get.contains used && (isShared used || (findDifference? old new isShared used).isNone)

end Worker
