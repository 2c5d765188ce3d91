import Worker.Candidate

/-!
Elaborates many proofs of one statement. The statement is elaborated once, with a placeholder for
its proof, whose elaborator saves the context in which each proof is then attempted.
-/

namespace Worker
open Lean Elab

/-- Shares the results of type class resolution. The defaults share nothing. -/
structure InstanceSharing where
  /-- Prepares the environment after the imports. -/
  prepareEnvironment : Command.State → IO Environment := (pure ·.env)
  /-- Returns `TacticTracker.synchronizeInstances` for the proofs of the current statement. -/
  shareBetweenProofs : MetaM (MetaM Unit) := pure (pure ())
  /-- Returns the same for the last command of a snippet, unless that may share nothing. -/
  shareBetweenSnippets? : FileSession → IO (Option (MetaM Unit)) := fun _ => pure none
  deriving Inhabited

/-- Set by `Optional/SharedInstances.lean`. -/
initialize instanceSharingRef : IO.Ref InstanceSharing ← IO.mkRef {}

private def placeholderKind : SyntaxNodeKind := `Worker.placeholder

/-- Elaborate `thm`, obtaining its proof term from `elaborateProof`, which receives the goal. -/
private def elaborateWithProof (candidate : Candidate) (thm : Theorem) (state : Command.State)
    (elaborateProof : Expr → TermElabM Expr) : IO (Command.State × Array Message) :=
  let state := withTermElaborator state placeholderKind fun _ goal? => do
    let some goal := goal?.bind (annotation? `noImplicitLambda) | throwUnsupportedSyntax
    elaborateProof goal
  let hole :=
    mkNode ``Parser.Term.noImplicitLambda #[mkAtom "no_implicit_lambda%", mkNode placeholderKind #[]]
  let value := mkNode ``Parser.Command.declValSimple #[mkAtom ":=", hole, thm.getTerminationHints, mkNullNode]
  elaborateCommand candidate.input state (replaceNode candidate.stx thm.value value)

/-- An elaborated statement, with the context and the state in which Lean would start its proof. -/
structure Statement where
  goal : Expr
  goalSnapshot : GoalSnapshot
  coreContext : Core.Context
  metaContext : Meta.Context
  termContext : Term.Context
  checkpoint : Checkpoint

private def Statement.save (goal : Expr) : TermElabM Statement := do
  forkNameGenerators
  let checkpoint ← Checkpoint.save
  let context ← readThe Core.Context
  return {
    goal, checkpoint, goalSnapshot := ← GoalSnapshot.save [(← Meta.mkFreshExprMVar goal).mvarId!]
    -- Lean elaborates a proof at a recursion depth that is two less than the current one.
    coreContext := { context with currRecDepth := context.currRecDepth - 2 }
    metaContext := ← readThe Meta.Context, termContext := ← read }

/-- Elaborate the statement of `thm`. Return `none` if it has an error. -/
def elaborateStatement? (candidate : Candidate) (thm : Theorem) (state : Command.State) :
    IO (Option Statement) := do
  let result ← IO.mkRef none
  discard <| elaborateWithProof candidate thm state fun goal => do
    unless (← MonadLog.hasErrors) do result.set (some (← Statement.save goal))
    throwInterruptException
  -- The result holds the environment, which holds this reference. Clear it to break the cycle.
  result.swap none

/-- Run `action` in the state before the proof. -/
def Statement.run (statement : Statement) (action : TermElabM α) : IO α := do
  let { coreContext, metaContext, termContext, checkpoint, .. } := statement
  let result ← action termContext (← IO.mkRef checkpoint.term) metaContext
    (← IO.mkRef checkpoint.metaState) coreContext (← IO.mkRef checkpoint.core) |>.toBaseIO
  match result with
  | .ok value => return value
  | .error exception => throw <| .userError (← exception.toMessageData.toString)

/-- Return `limit`, or 0 if Lean's own limit on heartbeats is no higher. -/
def Statement.capLimit (statement : Statement) (limit : Nat) : Nat :=
  let leanLimit := statement.coreContext.maxHeartbeats
  if leanLimit != 0 && limit ≥ leanLimit then 0 else limit

/-- Return whether the proof of `thm` resolves instances under the options of its statement. -/
def Theorem.canShareInstances (thm : Theorem) : Bool := !hasToken thm.value ["set_option"]

/--
Return whether a proof that took `heartbeats` with shared caches might exceed `limit` without them.
Both are in the units of `maxHeartbeats`.
-/
def mightExceedLimit (heartbeats limit : Nat) : Bool := limit != 0 && 2 * heartbeats + 20000 > limit

/-- Return whether the proof of `thm` can be elaborated separately from its statement. -/
def Theorem.isDetachable (thm : Theorem) : Bool :=
  -- `:= rfl` also gives the theorem an attribute, which Lean checks first.
  thm.getForm != "where" && !(thm.getBody.isIdent && thm.getBody.getId == `rfl)

private def catchAll (action : TermElabM α) : TermElabM (Except Exception α) :=
  fun a b c d e f => (action a b c d e f).toBaseIO.toEIO

/-- An elaborated proof term that has not yet been added as a theorem or checked by the kernel. -/
structure ElaboratedProof where
  thm : Theorem
  term : Expr
  state : Checkpoint

structure AttemptResult where
  error? : Option Message
  proof? : Option ElaboratedProof
  heartbeats : Nat

/--
Elaborate the proof of `thm` until its first error. A heartbeat `limit` of 0 selects Lean's own.
-/
def Statement.attemptProof (statement : Statement) (tracker : IO.Ref TacticTracker)
    (candidate : Candidate) (thm : Theorem) (limit : Nat) : IO AttemptResult := statement.run do
  let isPlainTacticProof := thm.getForm == "tactic" && thm.value[3].isNone
  tracker.modify fun state => {
    keys := if isPlainTacticProof then addTacticKeys {} thm.getBody[1] else {}, stopAtFirstError := true
    tacticCache := state.tacticCache, printedGoals := state.printedGoals
    proofRanges := state.proofRanges, provedBlocks := state.provedBlocks
    synchronizeInstances := state.synchronizeInstances }
  let { synchronizeInstances, .. } ← tracker.get
  synchronizeInstances
  let startHeartbeats ← IO.getNumHeartbeats
  withTheReader Core.Context (fun context => { context with
      fileMap := candidate.input.fileMap, ref := thm.value, initHeartbeats := startHeartbeats
      maxHeartbeats := if limit == 0 then context.maxHeartbeats else limit }) do
    let goal := statement.goal
    let outcome ← catchAll do
      Term.elabTermEnsuringType (← expandValueToTerm thm.value goal) goal <*
        Term.synthesizeSyntheticMVarsNoPostponing
    let heartbeats := (← IO.getNumHeartbeats) - startHeartbeats
    synchronizeInstances
    if let .error exception := outcome then logException exception
    let error? := (← tracker.get).stoppingError <|> findFirstError? (← Core.getMessageLog)
    let state ← Checkpoint.save
    return { error?, proof? := outcome.toOption.map ({ thm, term := ·, state }), heartbeats }

/-- Add the theorem with this proof term, and return the environment, or `none` on an error. -/
def ElaboratedProof.addTheorem (elaborated : ElaboratedProof) (state : Command.State)
    (candidate : Candidate) :
    IO (Option Environment) := do
  -- The statement elaborates to the same free variables each time, so the checkpoint is valid here.
  let (after, errors) ← elaborateWithProof candidate elaborated.thm state fun _ =>
    elaborated.state.restore *> pure elaborated.term
  return if errors.isEmpty then some after.env else none

inductive ProofOutcome where
  | decided (verdict : Verdict)
  | elaborated (elaborated : ElaboratedProof)
  | untried
  deriving Inhabited

/--
Attempt each of `proofs`, which share a statement. `budget?` limits their heartbeats relative to the
`original` proof.
-/
def attemptProofs (state : Command.State) (original : Thunk Candidate)
    (budget? : Option Protocol.HeartbeatBudget) (proofs : Array (Candidate × Theorem)) :
    IO (Array ProofOutcome) := do
  let some (first, firstThm) := proofs[0]? | return #[]
  withTracker state fun tracker state => do
    let some statement ← elaborateStatement? first firstThm state | return proofs.map fun _ => .untried
    -- Sharing saves heartbeats, so it could let a proof pass Lean's own limit. A budget is far lower.
    if budget?.isSome && proofs.all (·.2.canShareInstances) then
      let synchronizeInstances ← statement.run (← instanceSharingRef.get).shareBetweenProofs
      tracker.modify ({ · with synchronizeInstances })
    let printedStatement ← IO.mkRef none
    let fallback : IO String := do
      if (← printedStatement.get).isNone then printedStatement.set (some (← statement.goalSnapshot.print))
      return (← printedStatement.get).getD ""
    let mut limit := statement.capLimit (budget?.map (·.floor * 1000) |>.getD 0)
    let mut isOriginalMeasured := false
    let mut outcomes := #[]
    for (candidate, thm) in proofs do
      let mut result ← statement.attemptProof tracker candidate thm limit
      -- Few proofs exceed the floor, so the original is measured only when one does.
      if limit != 0 && result.heartbeats > limit && !isOriginalMeasured then
        isOriginalMeasured := true
        let originalHeartbeats ← match (asTheorem original.get.stx).filter (·.getForm != "where") with
          | some thm => (·.heartbeats) <$> statement.attemptProof tracker original.get thm 0
          | none => pure statement.coreContext.maxHeartbeats
        let scaledLimit := originalHeartbeats * (budget?.map (·.factor)).getD 0
        if scaledLimit > limit then
          limit := statement.capLimit scaledLimit
          result ← statement.attemptProof tracker candidate thm limit
      let outcome : ProofOutcome ←
        if limit != 0 && result.heartbeats > limit then
          pure <| ProofOutcome.decided <| .timeout s!"it outran its budget of {limit / 1000} heartbeats"
        else match result.error?, result.proof? with
          | some error, _ => ProofOutcome.decided <$> candidate.reportError error (printGoalsAt tracker) fallback
          | none, some proof =>
            pure <| if hasToken thm.value ["finally"] then ProofOutcome.untried else .elaborated proof
          | none, none => pure ProofOutcome.untried
      outcomes := outcomes.push outcome
    return outcomes

/--
Elaborate the whole command as `lean` does, including the kernel check. Return the environment and
the first `maxErrors` errors.
-/
def elaborateInFull (state : Command.State) (candidate : Candidate) (maxErrors : Nat) :
    IO (Environment × Array Verdict) := do
  let fallback : IO String := do
    let some thm := asTheorem candidate.stx | return ""
    let some statement ← elaborateStatement? candidate thm state | return ""
    statement.goalSnapshot.print
  withTracker (withFlags state [(`Elab.async, true)]) fun tracker state => do
    let (after, errors) ← elaborateCommand candidate.input state candidate.stx
    return (after.env, ← (errors.extract 0 maxErrors).mapM (candidate.reportError · (printGoalsAt tracker) fallback))

end Worker
