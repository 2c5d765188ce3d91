import Worker.Compat
import Worker.TheoremSyntax

/-!
Replaces Lean's elaborator of tactic blocks, in order to record the goals before a failing tactic,
stop at the first error, and skip the leading tactics that an earlier candidate has already run.
-/

namespace Worker
open Lean Elab Tactic

/-- The complete elaboration state, including name generators and caches. -/
structure Checkpoint where
  core : Core.State
  metaState : Meta.State
  term : Term.State

def Checkpoint.save : TermElabM Checkpoint :=
  return { core := ← getThe Core.State, metaState := ← getThe Meta.State, term := ← getThe Term.State }

def Checkpoint.restore (saved : Checkpoint) : TermElabM Unit := do
  set saved.core; set saved.metaState; set saved.term

/-- The cache key of a tactic whose result depends only on its text and on the tactics before it. -/
structure TacticKey where
  kind : SyntaxNodeKind
  textHash : UInt64
  /-- A hash of the tactic without its nested blocks. -/
  frameHash : UInt64

abbrev TacticKeys := Std.HashMap (Nat × Nat) TacticKey

private partial def hashExcludingBlocks (blocks : Array Nat) : Syntax → UInt64
  | .atom _ token => hash token
  | .ident _ _ name _ => hash name
  | stx =>
    if stx.isOfKind ``Parser.Tactic.tacticSeq && blocks.contains (getStartOffset stx) then 1
    else stx.getArgs.foldl (fun result arg => mixHash result (hashExcludingBlocks blocks arg)) (hash stx.getKind)

partial def addTacticKeys (keys : TacticKeys) (block : Syntax) : TacticKeys :=
  if !block[0].isOfKind ``Parser.Tactic.tacticSeq1Indented then keys else
  block[0][0].getSepArgs.foldl (init := keys) fun keys tactic =>
    let start := getStartOffset tactic
    let blocks := if isContainer tactic then getTacticBlocks tactic else #[]
    let frameHash := if blocks.isEmpty then 0 else hashExcludingBlocks (blocks.map getStartOffset) tactic
    let key := {
      kind := tactic.getKind, textHash := hash (start, getSourceText tactic), frameHash := hash (start, frameHash) }
    blocks.foldl addTacticKeys (keys.insert (start, getStopOffset tactic) key)

/-- Goals, with the state that is required to print them or to resume elaboration on them. -/
structure GoalSnapshot where
  ids : List MVarId
  env : Environment
  mctx : MetavarContext
  nameGenerator : NameGenerator
  options : Options
  naming : NamingContext

def GoalSnapshot.save (ids : List MVarId) : MetaM GoalSnapshot := return {
  ids, env := ← getEnv, mctx := ← getMCtx, nameGenerator := ← getNGen, options := ← getOptions
  naming := { currNamespace := ← getCurrNamespace, openDecls := ← getOpenDecls } }

def GoalSnapshot.print (goals : GoalSnapshot) : IO String :=
  let { ids, env, mctx, options, naming, .. } := goals
  MessageData.toString <| .withNamingContext naming <|
    .withContext { env, mctx, lctx := {}, opts := options } (goalsToMessageData ids)

/-- Return a hash of `goals` that does not depend on the ids of their free variables. -/
def GoalSnapshot.computeHash (goals : GoalSnapshot) : UInt64 :=
  goals.ids.foldl (init := 0) fun result id =>
    let decl := goals.mctx.getDecl id
    let locals := decl.lctx.getFVars
    let hashExpr (e : Expr) := ((instantiateMVarsCore goals.mctx e).1.abstract locals).hash
    decl.lctx.foldl (init := mixHash result (hashExpr decl.type)) fun result hypothesis =>
      mixHash result (mixHash (hash hypothesis.userName.eraseMacroScopes) (hashExpr hypothesis.type))

structure TacticFailure where
  start : Nat
  stop : Nat
  goals : GoalSnapshot
  /-- A hash that is equal for failures with the same goals, so that those are printed once. -/
  key : Option UInt64 := none

/-- The state and goals after a tactic, and the heartbeats that it took. -/
structure TacticResult where
  checkpoint : Checkpoint
  goals : List MVarId
  heartbeats : Nat
  hasAdmittedBlock : Bool

/-- The result of the last tactic of each prefix, by the hash of the prefix. -/
abbrev TacticCache := Std.HashMap UInt64 TacticResult

/-- The heartbeats of each block that proved its goal, by a hash of the block and the goal. -/
abbrev ProvedBlockCache := Std.HashMap UInt64 Nat

structure TacticTracker where
  keys : TacticKeys := {}
  stopAtFirstError : Bool := false
  isClosed : Bool := false
  /-- A hash of the tactics with a key that have run so far. -/
  prefixHash : UInt64 := 0
  /-- Whether no enclosing tactic, such as `first`, can backtrack over an error. -/
  errorsPropagate : Bool := true
  /-- The tactics that failed, innermost first. -/
  failures : Array TacticFailure := #[]
  /-- The blocks that ended with unsolved goals, and those goals. -/
  unsolvedBlocks : Array TacticFailure := #[]
  /--
  The ranges of block suffixes whose goals are all propositions. They are recorded only with `some`.
  -/
  proofRanges : Option (Array (Nat × Nat)) := none
  stoppingError : Option Message := none
  tacticCache : TacticCache := {}
  /--
  With `some`, a cached block is skipped and its goal is admitted. That is valid only for finding
  errors.
  -/
  provedBlocks : Option ProvedBlockCache := none
  /-- Whether the current state rests on a block that was skipped through `provedBlocks`. -/
  hasAdmittedBlock : Bool := false
  printedGoals : Std.HashMap UInt64 String := {}
  /-- Merges Lean's cache of instances with a shared one. It runs before and after each tactic. -/
  synchronizeInstances : MetaM Unit := pure ()

/-- The heartbeats that cache hits have added to Lean's counter, without any work being done. -/
initialize replayedHeartbeatsRef : IO.Ref Nat ← IO.mkRef 0

private def replayHeartbeats (heartbeats : Nat) : IO Unit := do
  replayedHeartbeatsRef.modify (· + heartbeats)
  IO.addHeartbeats heartbeats

/-- Return Lean's heartbeat counter, without the heartbeats of cached tactics. -/
def getSpentHeartbeats : BaseIO Nat :=
  return (← IO.getNumHeartbeats) - (← replayedHeartbeatsRef.get)

def findFirstError? (log : MessageLog) : Option Message :=
  if log.hasErrors then log.toArray.find? (·.severity matches .error) else none

/--
If an error has been logged, store it in `tracker` and throw an interrupt, which no tactic catches.
-/
private def stopOnError (tracker : IO.Ref TacticTracker) : CoreM Unit := do
  if let some error := findFirstError? (← Core.getMessageLog) then
    tracker.modify ({ · with stoppingError := error })
    throwInterruptException

private def runAndRecordFailure (tracker : IO.Ref TacticTracker) (tactic : Syntax)
    (key : Option UInt64) : TacticM Unit := do
  let goals ← GoalSnapshot.save (← getUnsolvedGoals)
  let messageCount := (← Core.getMessageLog).unreported.size
  let { errorsPropagate, provedBlocks, synchronizeInstances, .. } ← tracker.get
  synchronizeInstances
  let propagates := propagatesErrors tactic || provedBlocks.isSome && elaboratesTerm tactic
  tracker.modify ({ · with errorsPropagate := errorsPropagate && propagates })
  discard <| tryFinally' (evalTactic tactic) fun result => do
    tracker.modify ({ · with errorsPropagate })
    synchronizeInstances
    if (result.isNone || (← Core.getMessageLog).unreported.size > messageCount) &&
        tactic.getHeadInfo matches .original .. then
      let failure := { start := getStartOffset tactic, stop := getStopOffset tactic, goals, key }
      tracker.modify fun state => { state with failures := state.failures.push failure }

private def TacticKeys.find? (keys : TacticKeys) (tactic : Syntax) : Option TacticKey :=
  keys[(getStartOffset tactic, getStopOffset tactic)]?.filter (·.kind == tactic.getKind)

private def TacticTracker.findCachedResult? (state : TacticTracker) (tactic : Syntax) :
    Option TacticResult :=
  (state.keys.find? tactic).bind fun key => state.tacticCache[mixHash state.prefixHash key.textHash]?

private def runTactic (tracker : IO.Ref TacticTracker) (tactic : Syntax) : TacticM Unit := do
  let { keys, stopAtFirstError, prefixHash, errorsPropagate, isClosed, .. } ← tracker.get
  if isClosed then return ← evalTactic tactic
  let key? := keys.find? tactic
  let shouldStop := stopAtFirstError && (key?.isSome || errorsPropagate)
  if shouldStop then stopOnError tracker
  let some key := key? | do
    runAndRecordFailure tracker tactic none
    if shouldStop then stopOnError tracker
  let nextHash := mixHash prefixHash key.textHash
  if let some { checkpoint, goals, heartbeats, hasAdmittedBlock } := (← tracker.get).findCachedResult? tactic then
    checkpoint.restore
    setGoals goals
    if hasAdmittedBlock then tracker.modify ({ · with hasAdmittedBlock })
    replayHeartbeats heartbeats
  else
    let startHeartbeats ← IO.getNumHeartbeats
    tracker.modify ({ · with prefixHash := mixHash prefixHash key.frameHash })
    runAndRecordFailure tracker tactic prefixHash
    stopOnError tracker
    let now ← IO.getNumHeartbeats
    let context ← readThe Core.Context
    -- Past the heartbeat limit a tactic may have caught a timeout, so its result is not cached.
    if context.maxHeartbeats == 0 || now - context.initHeartbeats ≤ context.maxHeartbeats then
      let result := {
        checkpoint := ← Checkpoint.save, goals := ← getGoals, heartbeats := now - startHeartbeats
        hasAdmittedBlock := (← tracker.get).hasAdmittedBlock }
      tracker.modify fun state => { state with tacticCache := state.tacticCache.insert nextHash result }
  tracker.modify ({ · with prefixHash := nextHash })

private def runTactics (tracker : IO.Ref TacticTracker) : Tactic := fun block => do
  let isOriginal := block.getHeadInfo matches .original .. && !(← tracker.get).isClosed
  for h : index in [0:block[0].getNumArgs] do
    let part := block[0][index]
    if index % 2 == 1 then saveTacticInfoForToken part; continue
    if isOriginal && (← tracker.get).proofRanges.isSome then
      if ← (← getUnsolvedGoals).allM fun goal => goal.withContext do Meta.isProp (← goal.getType) then
        tracker.modify fun state =>
          { state with proofRanges := state.proofRanges.map (·.push (getStartOffset part, getStopOffset block)) }
    runTactic tracker part
  let unsolved ← (← getGoals).filterM fun goal => not <$> goal.isAssigned
  if isOriginal && !unsolved.isEmpty then
    let failure :=
      { start := getStartOffset block, stop := getStopOffset block, goals := ← GoalSnapshot.save unsolved }
    tracker.modify fun state => { state with unsolvedBlocks := state.unsolvedBlocks.push failure }

private def runBlock (tracker : IO.Ref TacticTracker) : Tactic := fun block => do
  -- The enclosing tactic holds metavariable ids that a restored checkpoint must declare. Shared
  -- instances change how many ids the same text generates.
  let { namePrefix, idx } ← getNGen
  tracker.modify fun state => { state with prefixHash := mixHash state.prefixHash (hash (namePrefix, idx)) }
  let some provedBlocks := (← tracker.get).provedBlocks | runTactics tracker block
  unless block.getHeadInfo matches .original .. do return ← runTactics tracker block
  -- Admitting this block would change `prefixHash`, and so miss the cache for every later tactic.
  if ((← tracker.get).findCachedResult? block[0][0]).isSome then return ← runTactics tracker block
  let [goal] ← getUnsolvedGoals | runTactics tracker block
  let target ← instantiateMVars (← goal.getType)
  let key := mixHash (hash (getSourceText block)) (← GoalSnapshot.save [goal]).computeHash
  if let some heartbeats := provedBlocks[key]? then
    goal.admit (synthetic := false)
    tracker.modify ({ · with hasAdmittedBlock := true })
    return ← replayHeartbeats heartbeats
  let startHeartbeats ← IO.getNumHeartbeats
  runTactics tracker block
  let usedHeartbeats := (← IO.getNumHeartbeats) - startHeartbeats
  if usedHeartbeats > 15000 && !target.hasExprMVar && !(← MonadLog.hasErrors) && (← goal.isAssigned) &&
      (← (← getGoals).allM (·.isAssigned)) && (← goal.withContext (Meta.isProp target)) then
    tracker.modify fun state =>
      { state with provedBlocks := state.provedBlocks.map (·.insert key usedHeartbeats) }

/-- Run `action` on a copy of `state` whose tactic blocks report to `tracker?`, or to a new tracker. -/
def withTracker (state : Command.State) (action : IO.Ref TacticTracker → Command.State → IO α)
    (tracker? : Option (IO.Ref TacticTracker) := none) : IO α := do
  let tracker ← tracker?.getDM (IO.mkRef {})
  let kind := ``Parser.Tactic.tacticSeq1Indented
  let env := setElaborator tacticElabAttribute kind kind (runBlock tracker) state.env
  try action tracker { state with env }
  -- The checkpoints hold the environment, which holds the tracker. Clear it to break the reference
  -- cycle.
  finally tracker.set { isClosed := true }

/-- Return the printed goals before the innermost failed tactic whose range contains `offset`. -/
def printGoalsAt (tracker : IO.Ref TacticTracker) (offset : Nat) : IO (Option String) := do
  let some failure :=
    (← tracker.get).failures.find? fun candidate => candidate.start ≤ offset && offset < candidate.stop
    | return none
  let some key := failure.key | failure.goals.print
  if let some text := (← tracker.get).printedGoals[key]? then return text
  let text ← failure.goals.print
  tracker.modify fun state => { state with printedGoals := state.printedGoals.insert key text }
  return text

end Worker
