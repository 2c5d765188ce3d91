import Worker.Audit
import Worker.Holes

/-!
Checks that a whole candidate file proves the theorems and fills the holes of an original file.
-/

namespace Worker
open Lean Elab

/-- A theorem, an example or a definition with `sorry`, which a candidate must provide. -/
structure Claim where
  label : String
  /-- The constant's name, or `none` if an error prevented Lean from adding it to the original. -/
  name? : Option Name
  view : KernelView
  isExample : Bool

/-- An original file, prepared for comparison with candidates. -/
structure Specification where
  session : FileSession
  view : KernelView
  claims : Array Claim
  /-- The axioms that the original declares or depends on, except `sorryAx`. -/
  axioms : NameSet

/-- Return whether `name` is a matcher or a similar constant, whose name depends on the rest of the file. -/
private def isAuxiliary (base : Environment) (claimed : NameSet) (name : Name) : Bool :=
  !isDeclared base name && (getUserName name).isInternalDetail && !claimed.contains name

private def dependsOnSorry (view : KernelView) (name : Name) : Bool :=
  (view.getExtraAxioms name).any (·.1 == ``sorryAx)

/-- Return the constants of a declaration, other than an example, that a candidate must provide. -/
private def getClaimedConstants (declaration : FileDeclaration) : Array Name := Id.run do
  let { view, constants, entry, .. } := declaration
  let some main := declaration.name? | return #[]
  if view.find? main matches some (.thmInfo _) then return #[main]
  unless !entry.errors.isEmpty || constants.any (dependsOnSorry view) do return #[]
  -- A `where` helper and the default value of a field can have holes of their own.
  let isWrittenPart : Name → Bool
    | .str _ last => last == "_default" || Option.isSome (entry.stx.find? fun node =>
        node.isOfKind ``Parser.Term.letRecDecl && (node.find? (·.getId == .mkSimple last)).isSome)
    | _ => false
  return #[main] ++ constants.filter fun name =>
    name != main && isWrittenPart name && dependsOnSorry view name && !view.find? name matches some (.thmInfo _)

/--
Record `declaration` in `view` as a definition if Lean made it opaque because its termination proof
has an error.
-/
private def restoreDefinition (view : KernelView) (declaration : FileDeclaration) :
    KernelView := Id.run do
  let { entry, name?, .. } := declaration
  if entry.errors.isEmpty || hasToken entry.stx ["partial", "opaque"] then return view
  let some (.opaqueInfo info) := name?.bind view.normalized.find? | return view
  let definition := .defnInfo { info.toConstantVal with value := info.value, hints := .opaque, safety := .safe }
  return { view with normalized := view.normalized.insert info.name definition }

def readSpecification (session : FileSession) : IO Specification := do
  let (view, declarations) ← collectDeclarations session
  let base := session.initial.env
  let named := declarations.filter (!·.isExample)
  let claimed : NameSet := (named.flatMap getClaimedConstants).foldl (·.insert ·) {}
  let isAuxiliary := isAuxiliary base claimed
  let compared := named.flatMap (·.constants) |>.filter fun name => match view.find? name with
    | some (.thmInfo info) => !isAuxiliary name && info.type.hasSorry
    | some (.defnInfo _) => !isAuxiliary name && (claimed.contains name || dependsOnSorry view name)
    | _ => claimed.contains name || dependsOnSorry view name
  let (withHoles, withoutHoles) := compared.partition claimed.contains
  let view ← view.normalizeConstants isAuxiliary withoutHoles
  -- A synthetic `sorry` results from an error, so it is not a hole that the author left.
  let view ← view.normalizeConstants isAuxiliary withHoles (·.isNonSyntheticSorry)
  let view := named.foldl restoreDefinition view
  let claims ← declarations.flatMapM fun declaration => do
    let { label?, name?, isExample, .. } := declaration
    if isExample then
      let exampleView := { declaration.view with normalized := view.normalized }
      let view ← exampleView.normalizeConstants isAuxiliary name?.toArray (·.isSorry)
      return #[{ label := label?.get!, name?, view, isExample : Claim }]
    if declaration.isWrittenTheorem && name?.isNone then
      return #[{ label := label?.get!, name?, view, isExample }]
    return (getClaimedConstants declaration).map fun name =>
      { label := formatName name, name? := name, view, isExample }
  let used :=
    declarations.flatMap fun declaration => declaration.constants.flatMap declaration.view.getExtraAxioms
  let axioms : NameSet := used.foldl (·.insert ·.1) {}
  return { session, view, claims, axioms := axioms.erase ``sorryAx }

/--
Return a filter for a candidate's commands, which throws the reason for a refused one. The
metaprograms of `original` are allowed only before the first definition that it lacks, because they
could evaluate that definition.
-/
private def mkCommandFilter (original : FileSession) : IO (Command.State → Syntax → IO Bool) := do
  let getViolations (state : Command.State) := findViolations state.env state.scopes.head!.opts true
  let inherited := Thunk.mk fun _ => original.entries.flatMap fun entry => getViolations entry.before entry.stx
  let commands := Std.HashSet.ofArray (original.entries.map (getSourceText ·.stx))
  let hasNewDefinition ← IO.mkRef false
  return fun state stx => do
    let violations := getViolations state stx
    if let some violation := findNewViolation? violations inherited then throw <| .userError violation.reason
    if let (some violation, true) := (violations[0]?, ← hasNewDefinition.get) then
      if (getFirstToken stx).startsWith "#" then return false
      throw <| .userError s!"{violation.reason}, after a definition that the original lacks"
    unless (asTheorem stx).isSome || commands.contains (getSourceText stx) ||
        (scopeCommands ++ sectionCommands).contains stx.getKind && !stx.isOfKind ``Parser.Command.in do
      hasNewDefinition.set true
    return true

/-- Elaborate `text` in place of the original. Throws the reason if a command is refused. -/
private def elaborateCandidate (original : FileSession) (text : String) : IO FileSession := do
  let input := mkInput text original.input.fileName
  let (header, parser) ← parseHeader input
  unless (toJson header).compress == (toJson original.header).compress do
    throw <| .userError "it changes the imports"
  let initial := withFlags original.initial [(`debug.skipKernelTC, false)]
  let shouldElaborate ← mkCommandFilter original
  let mut session := { original with input, bytes := text.toUTF8, parser, initial, entries := #[] }
  while !session.isFinished do
    session ← session.processCommand fun state stx => return if ← shouldElaborate state stx then some stx else none
  return session

structure ClaimResult where
  name : String
  verdict : Verdict
  /-- The value of an accepted definition whose original has a data hole. -/
  value : Option String := none

/-- Return the index of the first example, searching cyclically from `start`, that states `claim`. -/
private def findExample? (base : Environment) (claim : Claim) (examples : Array FileDeclaration)
    (start : Nat) : Option Nat := do
  let name ← claim.name?
  for offset in [:examples.size] do
    let index := (start + offset) % examples.size
    let some { view, name? := some newName, .. } := examples[index]? | continue
    if (findDifference? claim.view view (isDeclared base) name newName).isNone then return index
  none

/-- Return the verdict on `claim` for the candidate's `declaration?`, which has no error. -/
private def checkClaim (specification : Specification) (claim : Claim)
    (declaration? : Option FileDeclaration) (isAllowedAxiom : Name → Bool) : IO ClaimResult := do
  let base := specification.session.initial.env
  let mkRefusal (reason : String) : ClaimResult := { name := claim.label, verdict := .refused reason }
  let some name := claim.name? | return mkRefusal "the original's statement does not compile"
  let some declaration := declaration? | return mkRefusal <|
    if claim.isExample then "it has no example with the original's statement"
    else s!"it does not declare `{claim.label}`"
  let view := declaration.view
  let newName := if claim.isExample then declaration.name?.get! else name
  if let some reason := checkProof? base claim.view view name (newName := newName) then return mkRefusal reason
  if let some reason ← declaration.findRefusalReason? isAllowedAxiom then return mkRefusal reason
  let isNew (used : Name) :=
    !isDeclared base used && (findDifference? claim.view view (isDeclared base) used).isSome
  let value ← if claim.view.hasDataHole name then
    some <$> view.formatValue specification.session.getState.env newName isNew else pure none
  return { name := claim.label, verdict := .accepted, value }

/-- Return a verdict for each of the original's claims, then one for each other refused declaration. -/
def verifyCandidate (specification : Specification) (text : String) : IO (Array ClaimResult) := do
  let { session := original, claims, .. } := specification
  let base := original.initial.env
  let failAll (verdict : Verdict) : Array ClaimResult := claims.map ({ name := ·.label, verdict })
  let candidate ← try elaborateCandidate original text
    catch refusal => return failAll (.refused (toString refusal))
  let (view, declarations) ← collectDeclarations candidate
  let normalizedNames := specification.view.normalized.toArray.map (·.1)
  let isAuxiliary := isAuxiliary base (normalizedNames.foldl (·.insert ·) {})
  let view ← view.normalizeConstants isAuxiliary normalizedNames
  let isUnchanged (name : Name) :=
    isDeclared base name || (findDifference? specification.view view (isDeclared base) name).isNone
  if let some reason := checkInductiveTypes view.env isUnchanged then return failAll (.refused reason)
  let isAllowedAxiom (name : Name) :=
    specification.axioms.contains name && (!isDeclared view.env name || isUnchanged name)
  let named := declarations.filter (!·.isExample) |>.map ({ · with view })
  let owners : NameMap FileDeclaration := named.foldl (init := {}) fun owners declaration =>
    (declaration.constants ++ declaration.name?.toArray).foldl (·.insert · declaration) owners
  let examples ← declarations.filter (·.isExample) |>.mapM fun declaration => do
    let exampleView := { declaration.view with normalized := view.normalized }
    return { declaration with view := ← exampleView.normalizeConstants isAuxiliary declaration.name?.toArray }
  let mut results := #[]
  let mut judgedNames : NameSet := {}
  let mut judgedExamples : Std.HashSet Nat := {}
  let mut nextExample := 0
  for claim in claims do
    let index? := if claim.isExample then findExample? base claim examples nextExample else none
    nextExample := index?.elim nextExample (· + 1)
    let declaration? := if claim.isExample then index?.bind (examples[·]?) else claim.name?.bind owners.find?
    if let some index := index? then judgedExamples := judgedExamples.insert index
    else if let some name := declaration?.bind (·.name?) then judgedNames := judgedNames.insert name
    let result : ClaimResult ← match ← declaration?.bindM (getFirstError? candidate ·.entry) with
      | some verdict => pure { name := claim.label, verdict }
      | none => checkClaim specification claim declaration? isAllowedAxiom
    results := results.push result
  -- An error in any command fails the file, and is the most likely cause of a missing theorem.
  if let some error ← candidate.entries.findSomeM? (getFirstError? candidate ·) then
    return if results.any (·.verdict matches .error .. | .timeout _) then results else failAll error
  let otherExamples := examples.zipIdx.filter (!judgedExamples.contains ·.2) |>.map (·.1)
  for declaration in named.filter (!·.name?.any judgedNames.contains) ++ otherExamples do
    let some reason ← declaration.findRefusalReason? isAllowedAxiom | continue
    let line := (candidate.input.fileMap.toPosition ⟨declaration.start⟩).line
    let name := if declaration.isExample then s!"example at line {line}"
      else declaration.label?.getD s!"command at line {line}"
    results := results.push { name, verdict := .refused reason }
  return results

end Worker
