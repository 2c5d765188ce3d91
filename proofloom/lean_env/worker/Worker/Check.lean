import Worker.KernelCheck
import Worker.ProofElaboration

/-! Computes the verdicts on the candidates for one theorem. -/

namespace Worker
open Lean Elab

/-- Return the verdict on `candidate` if its syntax alone decides it, without elaborating anything. -/
def screenCandidate (session : FileSession) (site : ProofSite) (candidate : Candidate) :
    IO (Option Verdict) := do
  if let some error := candidate.syntaxErrors[0]? then return ← candidate.reportError error
  if let some (next, #[]) := candidate.extraCommand then
    return some <| .refused s!"it holds a second command, `{getFirstToken next}`"
  if candidate.exceedsText then return some <| .refused "it runs on into the next command"
  let some thm := asTheorem candidate.stx | return some <| .refused "it is not a theorem"
  if thm.wrappers.any (asTheorem · |>.isSome) then return some <| .refused "it holds a second theorem"
  let getViolations (stx : Syntax) := findViolations site.entry.before.env site.entry.getScope.opts false stx
  let inherited := Thunk.mk fun _ => if session.trusted then getViolations site.entry.stx else #[]
  return (findNewViolation? (getViolations candidate.stx) inherited).map (.refused ·.reason)

def ProofSite.getConstantName (site : ProofSite) : Name :=
  (findDeclaredName? site.entry.after.env site.getName).getD site.getName

/--
Return the view of `env`, the environment after a candidate. The constants that the candidate
declares are never looked up in the build.
-/
def ProofSite.getKernelView (session : FileSession) (site : ProofSite) (env : Environment) :
    KernelView :=
  let isDeclaredByCandidate (name : Name) := isDeclared env name && !isDeclared site.entry.before.env name
  { env, findBuilt? := fun name => if isDeclaredByCandidate name then none else session.build?.bind (·[name]?) }

/-- Return the strict verdict on `env`, the environment after a candidate that has no error. -/
def checkEnvironment (session : FileSession) (site : ProofSite) (env : Environment)
    (allowSorry := false) : Verdict :=
  let { before, after, .. } := site.entry
  let original := { env := after.env, findBuilt? := fun name => session.build?.bind (·[name]?) }
  if isDeclared before.env site.getConstantName then
    .refused s!"`{site.getName}` is declared earlier in the file"
  else
    -- A `where` or `let rec` helper is declared even if the proof does not use it.
    let helpers := getAddedConstants before.env env |>.filter fun name =>
      name != site.getConstantName && (getUserName site.getConstantName).isPrefixOf (getUserName name)
    checkProof? before.env original (site.getKernelView session env) site.getConstantName allowSorry
      (helpers := helpers) |>.elim .accepted .refused

/-- Return the state before `site`, with the options that bypass the kernel disabled. -/
def ProofSite.getStrictState (site : ProofSite) : Command.State :=
  withFlags site.entry.before [(`debug.skipKernelTC, false), (`debug.proofAsSorry, false)]

private def finalizeVerdict (session : FileSession) (site : ProofSite) (state : Command.State)
    (candidate : Candidate) (outcome : ProofOutcome) : IO Verdict := do
  if let .decided verdict := outcome then return verdict
  let finalEnv? ← if let .elaborated elaborated := outcome then elaborated.addTheorem state candidate else pure none
  let (env, errors) ←
    finalEnv?.elim (elaborateInFull state candidate (maxErrors := 1)) fun env => pure (env, #[])
  if let some error := errors[0]? then return error
  if let some error := candidate.extraCommand.bind (·.2[0]?) then return ← candidate.reportError error
  return checkEnvironment session site env

def checkCandidates (session : FileSession) (site : ProofSite) (texts : Array String)
    (budget? : Option Protocol.HeartbeatBudget) :
    IO (Array Verdict) := do
  let statement := sliceBytes session.bytes site.entry.start (getStartOffset site.thm.value)
  let candidates := texts.map (Candidate.parse session site)
  let screened ← candidates.mapM (screenCandidate session site)
  let detached := (candidates.zip (texts.zip screened)).map fun (candidate, text, verdict?) => do
    let thm ← asTheorem candidate.stx
    guard <| verdict?.isNone && thm.isDetachable && text.startsWith statement &&
      getStartOffset thm.value == candidate.start + statement.utf8ByteSize
    return (candidate, thm)
  let original := Thunk.mk fun _ =>
    Candidate.parse session site (sliceBytes session.bytes site.entry.start site.entry.stop)
  let state := site.getStrictState
  let mut outcomes := (← attemptProofs state original budget? (detached.filterMap id)).toList
  let mut verdicts := #[]
  for candidate in candidates, screened? in screened, detached? in detached do
    let mut outcome := screened?.elim .untried ProofOutcome.decided
    if detached?.isSome then (outcome, outcomes) := (outcomes.head!, outcomes.tail)
    verdicts := verdicts.push (← finalizeVerdict session site state candidate outcome).classifyTimeout
  return verdicts

end Worker
