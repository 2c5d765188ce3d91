import Worker.Repair.InheritedSorry
import Worker.Repair.ProofRanges

/-!
Runs trials of edits to one broken proof. Errors are not printed, because that costs more than most
trials. The statement, its instances and the results of leading tactics are cached across requests.
-/

namespace Worker
open Lean Elab

/-- The first error of a trial. -/
structure TrialFailure where
  message : Message
  kind : String
  /-- The innermost tactic that failed, or the block that left goals. -/
  tacticFailure : Option TacticFailure := none
  /-- The goal of the whole proof. -/
  statement : Option GoalSnapshot := none
  proofRanges : Array (Nat × Nat) := #[]

inductive TrialResult where
  | judged (verdict : Verdict) (sorryDependencies : Array Name := #[]) (suggestions : Array String := #[])
  | failed (failure : TrialFailure)

structure Trial where
  candidate : Candidate
  result : TrialResult
  heartbeats : Nat := 0
  spentHeartbeats : Nat := heartbeats

/-- A statement, and the results that its trials share. -/
structure StatementCache where
  statement : Statement
  synchronizeInstances : MetaM Unit
  tacticCache : TacticCache := {}
  provedBlocks : ProvedBlockCache := {}

/-- The text of a statement, and `Theorem.canShareInstances` of the trial. -/
abbrev StatementKey := String × Bool

structure ProofSession where
  site : ProofSite
  tracker : IO.Ref TacticTracker
  statements : IO.Ref (Std.HashMap StatementKey StatementCache)
  /-- The blocks that have proved their goals in a trial of the whole command. -/
  commandBlocks : IO.Ref ProvedBlockCache
  /-- Recent failed trials by text, with the limit of one that timed out. -/
  failedTrials : IO.Ref (Std.HashMap String (Trial × Option Nat))

def ProofSession.new (site : ProofSite) : IO ProofSession := return {
  site, tracker := ← IO.mkRef {}, statements := ← IO.mkRef {}
  commandBlocks := ← IO.mkRef {}, failedTrials := ← IO.mkRef {} }

private def maxCachedStatements : Nat := 4
private def maxCachedTactics : Nat := 1500
private def maxCachedTrials : Nat := 200

private def ProofSession.cacheFailedTrial (proofSession : ProofSession) (input : Protocol.TrialInput)
    (trial : Trial) : IO Unit := do
  let .failed { kind, .. } := trial.result | return
  let entry := ({ trial with spentHeartbeats := 0 }, if kind == "timeout" then some input.maxHeartbeats else none)
  proofSession.failedTrials.modify fun trials =>
    (if trials.size < maxCachedTrials then trials else {}).insert input.text entry

/-- Return the failed trial of `input`, if it is cached. A query about it then needs no rerun. -/
def ProofSession.findFailedTrial? (proofSession : ProofSession) (input : Protocol.TrialInput) :
    IO (Option Trial) :=
  return (← proofSession.failedTrials.get)[input.text]?.filter (·.2.all (· == input.maxHeartbeats)) |>.map (·.1)

def Candidate.getMessageRange (candidate : Candidate) (message : Message) : Nat × Nat :=
  let toOffset (position : Position) := (candidate.input.fileMap.ofPosition position).byteIdx
  (toOffset message.pos, toOffset (message.endPos.getD message.pos))

/-- Convert offsets in `candidate.input` to a range in the candidate's own text. -/
def Candidate.toTextRange (candidate : Candidate) (start stop : Nat) : Protocol.ByteRange :=
  ⟨start - candidate.start, stop - candidate.start⟩

private def classifyFailure (candidate : Candidate) (tracker : TacticTracker) (message : Message)
    (exceededLimit : Bool) : TrialFailure :=
  let (start, stop) := candidate.getMessageRange message
  let hasTag (tag : Name) := message.data.hasTag (· == tag)
  let failure? := tracker.failures.find? fun block => block.start ≤ start && start < block.stop
  let unsolved? := tracker.unsolvedBlocks.findRev? (·.stop == stop) <|>
    tracker.unsolvedBlocks.findRev? fun block => start ≤ block.start && failure?.all (block.stop ≤ ·.stop)
  let (kind, tacticFailure) :=
    if exceededLimit || hasTag `runtime.maxHeartbeats then ("timeout", failure?)
    else if hasTag `Tactic.unsolvedGoals && unsolved?.isSome then ("unsolved", unsolved?)
    else if hasTag unknownIdentifierMessageTag then ("unknown", failure?)
    else ("error", failure?)
  { message, kind, tacticFailure, proofRanges := tracker.proofRanges.getD #[] }

structure TrialConfig where
  /-- With `some`, the verdict is that of `checkWithInheritedSorry`. -/
  sorryAllowlist : Option (Array String) := none
  recordProofRanges : Bool := false

private def ProofSession.checkResult (proofSession : ProofSession) (session : FileSession)
    (config : TrialConfig) (candidate : Candidate)
    (env : Environment) (suggestions : Array String) : TrialResult := Id.run do
  let site := proofSession.site
  let { before, after, .. } := site.entry
  let sites := if site.thm.isCompound then
    (getDeclaredNames before.env after.env ++ getDeclaredNames before.env env).toList.eraseDups.map site.withName
    else [site]
  let mut sorryDependencies := #[]
  for site in sites do
    let (verdict, dependencies) := match config.sorryAllowlist with
      | none => (checkEnvironment session site env, #[])
      | some sorryAllowlist => checkWithInheritedSorry session site env sorryAllowlist
    unless verdict matches .accepted do return .judged verdict
    sorryDependencies := sorryDependencies ++ dependencies
  return .judged .accepted sorryDependencies suggestions

/--
Elaborate the whole command, for a proof that cannot be elaborated separately from its statement. A
first run skips the blocks that earlier trials proved. If no tactic fails, a second one skips none.
-/
private def ProofSession.runWholeCommand (proofSession : ProofSession) (session : FileSession)
    (config : TrialConfig)
    (candidate : Candidate) (limit : Nat) : IO Trial := do
  let state := proofSession.site.getStrictState
  let state := { state with scopes := state.scopes.modifyHead fun scope =>
    let fileLimit := maxHeartbeats.get scope.opts
    if limit == 0 || fileLimit != 0 && fileLimit < limit then scope
    else { scope with opts := maxHeartbeats.set scope.opts limit } }
  let state := if config.recordProofRanges then { state with infoState.enabled := true } else state
  withTracker state fun tracker state => do
    let elaborate (initial : TacticTracker) := do
      tracker.set initial
      let startHeartbeats ← IO.getNumHeartbeats
      let (after, errors) ← elaborateCommand candidate.input state candidate.stx
      let error? := errors[0]? <|> (← tracker.get).stoppingError
      return (after, error?, (← IO.getNumHeartbeats) - startHeartbeats)
    let startHeartbeats ← getSpentHeartbeats
    let provedBlocks ← proofSession.commandBlocks.get
    let firstRun ← elaborate <| if config.recordProofRanges then { proofRanges := some #[] }
      else { stopAtFirstError := true, provedBlocks }
    let firstState ← tracker.get
    firstState.provedBlocks.forM proofSession.commandBlocks.set
    -- An error outside the tactics may be due to a skipped block, as under `warningAsError`.
    let hasTacticError := firstState.stoppingError.isSome ||
      firstRun.2.1.any (classifyFailure candidate firstState · false |>.tacticFailure.isSome)
    let (after, error?, heartbeats) ←
      if firstState.hasAdmittedBlock && !hasTacticError then elaborate {} else pure firstRun
    let spentHeartbeats := (← getSpentHeartbeats) - startHeartbeats
    let result ← match error? with
      | some error =>
        let failure := classifyFailure candidate (← tracker.get) error false
        let termRanges ← findProofTermRanges after.infoState (candidate.getMessageRange error)
        pure (.failed { failure with proofRanges := termRanges ++ failure.proofRanges })
      | none => pure (proofSession.checkResult session config candidate after.env #[])
    return { candidate, result, heartbeats, spentHeartbeats }

/--
Return the verdict on a compound `candidate` if its syntax alone decides it. It must have the same
commands as the original, and no other violation that the original lacks.
-/
private def screenCompound (session : FileSession) (site : ProofSite) (candidate : Candidate) :
    Option Verdict := do
  if candidate.extraCommand.isSome || candidate.exceedsText then return .refused "it is not one command"
  let getViolations (stx : Syntax) :=
    findViolations site.entry.before.env site.entry.getScope.opts false stx
      |>.partition (·.reason.startsWith "it adds the command")
  let (commands, violations) := getViolations candidate.stx
  let (originalCommands, inherited) := getViolations site.entry.stx
  if commands.map (·.reason) != originalCommands.map (·.reason) then
    return .refused "its commands are not those of the original"
  return .refused (← findNewViolation? violations (.pure (if session.trusted then inherited else #[]))).reason

/-- Return the first syntax error of `candidate`. The `end` of a Lean 3 block counts as one. -/
private def Candidate.findSyntaxError? (candidate : Candidate) : Option Message :=
  candidate.syntaxErrors[0]? <|> do
    let (next, errors) ← candidate.extraCommand
    errors[0]? <|> do
      guard (next.isOfKind ``Parser.Command.end)
      let { fileName, fileMap, .. } := candidate.input
      return { fileName, pos := fileMap.toPosition ⟨getStartOffset next⟩, data := "unexpected token 'end'" }

/-- Return the trial of `candidate` if its syntax alone decides the result. -/
private def ProofSession.screenInput? (proofSession : ProofSession) (session : FileSession)
    (candidate : Candidate) :
    IO (Option Trial) := do
  if let some message := candidate.findSyntaxError? then
    return some { candidate, result := .failed { message, kind := "syntax" } }
  let site := proofSession.site
  let verdict? ← if site.thm.isCompound then pure (screenCompound session site candidate)
    else screenCandidate session site candidate
  return verdict?.map fun verdict => { candidate, result := .judged verdict }

/--
Attempt a proof. If it has no error but a cached block was admitted, attempt it again from the last
tactic before that block.
-/
private def attemptProofWithRecheck (statement : Statement) (tracker : IO.Ref TacticTracker)
    (candidate : Candidate) (thm : Theorem) (limit : Nat) : IO AttemptResult := do
  let cachedResult ← statement.attemptProof tracker candidate thm limit
  let { tacticCache, provedBlocks, hasAdmittedBlock, .. } ← tracker.get
  if cachedResult.error?.isSome || !hasAdmittedBlock then return cachedResult
  let exactResults := tacticCache.filter fun _ result => !result.hasAdmittedBlock
  tracker.modify ({ · with tacticCache := exactResults, provedBlocks := none })
  statement.attemptProof tracker candidate thm (2 * limit) <*
    tracker.modify ({ · with tacticCache, provedBlocks })

/--
Run `action` on the statement of `thm`, with the session's tracker and that statement's caches.
Return `none` if the statement has an error.
-/
private def ProofSession.withStatement (proofSession : ProofSession) (candidate : Candidate)
    (thm : Theorem) (action : Statement → IO α) : IO (Option α) :=
  withTracker proofSession.site.getStrictState (tracker? := proofSession.tracker) fun tracker state => do
    let text := sliceBytes candidate.input.fileMap.source.toUTF8 candidate.start (getStartOffset thm.value)
    let key := (text, thm.canShareInstances)
    -- The entry is removed while in use, so that its maps are updated in place.
    let cached? ← proofSession.statements.modifyGet fun statements => (statements[key]?, statements.erase key)
    let cache? ← if cached?.isSome then pure cached? else do
      (← elaborateStatement? candidate thm state).mapM fun statement => do
        let sharing : InstanceSharing ← if thm.canShareInstances then instanceSharingRef.get else pure {}
        return { statement, synchronizeInstances := ← statement.run sharing.shareBetweenProofs }
    let some { statement, synchronizeInstances, tacticCache, provedBlocks } := cache? | return none
    let tacticCache := if tacticCache.size < maxCachedTactics then tacticCache else {}
    tracker.set { tacticCache, provedBlocks, synchronizeInstances }
    let result ← action statement
    let { tacticCache, provedBlocks, .. } ← tracker.get
    proofSession.statements.modify fun statements =>
      (if statements.size < maxCachedStatements then statements else {}).insert key
        { statement, synchronizeInstances, tacticCache, provedBlocks := provedBlocks.getD {} }
    return some result

/--
Elaborate the proof of `thm` without its statement. Return `none` if only the whole command can
decide the result.
-/
private def ProofSession.runDetached? (proofSession : ProofSession) (session : FileSession)
    (config : TrialConfig) (input : Protocol.TrialInput) (candidate : Candidate) (thm : Theorem) :
    IO (Option Trial) := do
  let startHeartbeats ← getSpentHeartbeats
  let outcome? ← proofSession.withStatement candidate thm fun statement => do
    let limit := statement.capLimit (input.maxHeartbeats * 1000)
    let result ← attemptProofWithRecheck statement proofSession.tracker candidate thm limit
    let tracker ← proofSession.tracker.get
    let failure? := result.error?.map fun error =>
      { classifyFailure candidate tracker error (limit != 0 && result.heartbeats > limit) with
        statement := statement.goalSnapshot }
    return (result, failure?, statement.coreContext.maxHeartbeats)
  let some ({ heartbeats, proof?, .. }, failure?, leanLimit) := outcome? | return none
  let spentHeartbeats := (← getSpentHeartbeats) - startHeartbeats
  if let some failure := failure? then
    let trial := { candidate, heartbeats, spentHeartbeats, result := .failed failure }
    proofSession.cacheFailedTrial input trial
    return trial
  let some proof := proof? | return none
  let env? ← if mightExceedLimit (heartbeats / 1000) (leanLimit / 1000) then pure none
    else proof.addTheorem proofSession.site.getStrictState candidate
  let some env := env? | proofSession.runWholeCommand session config candidate 0
  let suggestions ← proof.state.core.messages.toArray.filter (·.severity matches .information)
    |>.mapM (·.data.toString)
  let result := proofSession.checkResult session config candidate env suggestions
  return some { candidate, heartbeats, spentHeartbeats, result }

def ProofSession.runTrial (proofSession : ProofSession) (session : FileSession)
    (config : TrialConfig) (input : Protocol.TrialInput) : IO Trial := do
  let candidate := Candidate.parse session proofSession.site input.text
  if let some trial ← proofSession.screenInput? session candidate then return trial
  -- Only the whole command has the information trees that locate the proof terms of a definition.
  let detachable? := (asTheorem candidate.stx).filter fun thm =>
    thm.isDetachable && !thm.isCompound && !config.recordProofRanges
  (← detachable?.bindM (proofSession.runDetached? session config input candidate)).getDM <|
    proofSession.runWholeCommand session config candidate input.maxHeartbeats

/-- Return the number of distinct subterms in the targets of `goals`. -/
private def GoalSnapshot.computeSize (goals : GoalSnapshot) : IO Nat :=
  goals.ids.foldlM (init := 0) fun size id =>
    (size + ·) <$> (instantiateMVarsCore goals.mctx (goals.mctx.getDecl id).type).1.numObjs

def Trial.toProtocol (trial : Trial) : IO Protocol.TrialOutput := do
  let (heartbeats, spentHeartbeats) := (trial.heartbeats / 1000, trial.spentHeartbeats / 1000)
  match trial.result with
  | .judged .accepted sorryDependencies suggestions =>
    return {
      kind := "accepted", heartbeats, spentHeartbeats, suggestions
      sorryDependencies := sorryDependencies.map (·.toString) }
  | .judged verdict .. =>
    return { kind := "refused", heartbeats, spentHeartbeats, reason := verdict.toProtocol.reason }
  | .failed { message, kind, tacticFailure, .. } =>
    let (start, stop) := trial.candidate.getMessageRange message
    return {
      kind, heartbeats, spentHeartbeats, errorRange := trial.candidate.toTextRange start stop
      failingRange := tacticFailure.map fun failure => trial.candidate.toTextRange failure.start failure.stop
      goalCount := tacticFailure.elim 1 (·.goals.ids.length)
      goalHash := (tacticFailure.elim 0 (·.goals.computeHash)).toNat
      goalSize := ← tacticFailure.elim (pure 0) (·.goals.computeSize) }

end Worker
