import Worker.KernelCheck
import Worker.ProofElaboration

/-!
Extracts what mutations need from a theorem: its ranges, tactics and references, and the spelling of
names in its scope.
-/

namespace Worker
open Lean Elab

/--
Run `action` with the namespace and `open` declarations that the proof at `site` resolves names in.
-/
def runInProofScope (session : FileSession) (site : ProofSite) (action : CoreM α) : IO α := do
  let state := { site.entry.before with env := site.entry.after.env }
  let (result, _) ← runCommand session.input site.entry.start state do
    site.thm.wrappers.filter (·.isOfKind ``Parser.Command.open) |>.forM Command.elabCommand
    -- Lean elaborates `theorem A.b` inside the namespace `A`.
    unless site.thm.getIdent.getId.getRoot == rootNamespace do
      Command.modifyScope ({ · with currNamespace := site.getName.getPrefix })
    Command.liftCoreM action
  match result with
  | .ok value => return value
  | .error exception => throw <| .userError (← exception.toMessageData.toString)

private partial def collectTactics (kinds : Parser.SyntaxNodeKindSet) (depth : Nat)
    (tactics : Array Protocol.TacticOutline) (stx : Syntax) : Array Protocol.TacticOutline :=
  if stx.isOfKind choiceKind then collectTactics kinds depth tactics stx[0]
  else if kinds.contains stx.getKind && stx.getPos?.isSome then
    let head := if kinds.contains stx[0].getKind then "" else getFirstToken stx
    let tactics := tactics.push { range := ⟨getStartOffset stx, getStopOffset stx⟩, head, depth }
    stx.getArgs.foldl (collectTactics kinds (depth + 1)) tactics
  else stx.getArgs.foldl (collectTactics kinds depth) tactics

/-- The identifiers of a declaration that may name a constant, and the names that it binds. -/
structure Identifiers where
  free : Array Syntax := #[]
  bound : NameSet := {}

/-- Add the identifiers of `stx` to `result`. `isBinder` is whether `stx` is in a binding position. -/
partial def collectIdentifiers (isBinder : Bool) (result : Identifiers) (stx : Syntax) : Identifiers :=
  let collectFrom (index : Nat) (result : Identifiers) :=
    stx.getArgs.extract index |>.foldl (collectIdentifiers false) result
  match stx with
  | .ident _ _ name _ =>
    if isBinder then { result with bound := result.bound.insert name }
    else { result with free := result.free.push stx }
  | .node _ kind args =>
    match kind.getString! with
    | "choice" | "proj" => collectIdentifiers isBinder result stx[0]
    | "pipeProj" => collectFrom 3 (collectIdentifiers false result stx[0])
    | "dotIdent" | "hygieneInfo" | "structInstLVal" | "caseArg" | "syntheticHole" => result
    | "namedArgument" | "inductionAltLHS" =>
      if kind == ``Parser.Term.namedArgument then collectFrom 2 result else collectIdentifiers true result stx[2]
    | "binderIdent" | "letId" | "intro" | "intros" | "one" => args.foldl (collectIdentifiers true) result
    | "explicitBinder" | "implicitBinder" | "strictImplicitBinder" =>
      collectFrom 2 (collectIdentifiers true result stx[1])
    | "basicFun" => collectFrom 1 (collectIdentifiers true result stx[0])
    | "typeAscription" => collectFrom 2 (collectIdentifiers isBinder result stx[1])
    | _ => args.foldl (collectIdentifiers isBinder) result
  | _ => result

/-- Return the theorems that the proof at `site` names, each with its range without field suffixes. -/
private def findTheoremReferences (site : ProofSite) : CoreM (Array (Protocol.ByteRange × Name)) := do
  let { free, bound } := collectIdentifiers false {} site.entry.stx
  let env ← getEnv
  free.filterMapM fun id => do
    if getStartOffset id < getStartOffset site.thm.value || bound.contains id.getId.getRoot then return none
    let resolutions ← resolveGlobalName id.getId
    let some (name, fields) := resolutions.find? (isTheorem env ·.1) | return none
    let stop := getStopOffset id - (fields.map (·.utf8ByteSize + 1)).sum
    return some (⟨getStartOffset id, stop⟩, getUserName name)

/-- Return whether the declaration at `site` proves a proposition, as opposed to defining data. -/
def ProofSite.isProof (session : FileSession) (site : ProofSite) : IO Bool := do
  if site.surrogateNumber.isNone then return true
  if site.thm.isCompound then return false
  let env := site.entry.after.env
  let some info := (findDeclaredName? env site.getName).bind env.toKernelEnv.find? | return false
  runInProofScope session site (Meta.isProp info.type).run'

/--
Return the outline of the proof at `site`. `wasAdded` is whether Lean added the declaration as it is
written in the file.
-/
def buildOutline (session : FileSession) (site : ProofSite) (wasAdded : Bool) :
    IO Protocol.ProofOutline := do
  let { entry, thm, .. } := site
  let constant? := findDeclaredName? entry.after.env site.getName
  let errors ← if entry.errors.isEmpty then pure #[] else do
    let candidate := Candidate.parse session site (sliceBytes session.bytes entry.start entry.stop)
    let (_, errors) ← elaborateInFull entry.before candidate (maxErrors := 100)
    let trailingErrors := (candidate.extraCommand.map (·.2)).getD #[]
    pure <| (← candidate.syntaxErrors.mapM candidate.reportError) ++ errors ++
      (← trailingErrors.mapM candidate.reportError)
  let hasAllowedAxioms ← match constant? with
    | none => pure false
    | some name =>
      if session.build?.isSome then pure !(hasToken thm.value ["sorry", "admit", "stop"]) else do
      let extraAxiomUses := KernelView.getExtraAxioms { env := entry.after.env } name
      pure <| !extraAxiomUses.any fun (used, dependent) =>
        !session.trusted || used == ``sorryAx && site.getName.isPrefixOf (getUserName dependent)
  let allReferences ← runInProofScope session site (findTheoremReferences site)
  let (selfReferences, otherReferences) := allReferences.partition fun (_, name) =>
    name == site.getName && !hasToken thm.command[0] ["nonrec"]
  let scopeNamespace := entry.getScope.currNamespace
  let isProof ← site.isProof session
  let kind : String := if site.surrogateNumber.isNone then "theorem" else if isProof then "claim" else "definition"
  let bodyStop := if entry.isParsed then getStopOffset thm.getBody else entry.stop
  return {
    name := if site.getName.isAnonymous then "" else site.getName.toString (escape := site.surrogateNumber.isNone)
    kind, form := thm.getForm
    range := ⟨entry.start, entry.stop⟩
    nameRanges := #[⟨getStartOffset thm.getIdent, getStopOffset thm.getIdent⟩] ++ selfReferences.map (·.1)
    bodyRange := ⟨(thm.getBody.getPos?.map (·.byteIdx)).getD bodyStop, bodyStop⟩
    currentNamespace := if scopeNamespace.isAnonymous then "" else scopeNamespace.toString
    isPrivate := constant?.any isPrivateName, isDeclared := wasAdded
    statementCompiles := (constant?.bind entry.after.env.toKernelEnv.find?).any (!·.type.hasSorry)
    compiles := entry.errors.isEmpty && hasAllowedAxioms
    tactics := collectTactics (getSyntaxKinds entry.before.env `tactic) 0 #[] thm.value
    references := otherReferences.map fun (range, name) => { range, name := name.toString }
    errors := errors.filterMap (·.getDiagnostic?)
    heartbeats := if session.build?.isSome then none else some entry.heartbeats }

/--
Return the shortest identifier that resolves only to the constant `name` at `site`, if one exists.
-/
def findShortestSpelling? (site : ProofSite) (name : Name) : CoreM (Option String) := do
  let parts := name.components
  let suffixes := (List.range parts.length).reverse.map fun n => (parts.drop n).foldl (· ++ ·) .anonymous
  let spelling? ← (suffixes ++ [rootNamespace ++ name]).findM? fun id => do
    let [(resolved, [])] ← resolveGlobalName id | return false
    return getUserName resolved == name && site.entry.before.env.contains resolved
  return spelling?.map (·.toString)

end Worker
