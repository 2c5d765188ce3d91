import Lean.Server.InfoUtils
import Worker.Audit

/-! Elaborates a whole file for `check-server`, and reports all its messages, holes and verdicts. -/

namespace Worker
open Lean Elab

/-- What all snippets of a worker share. A worker imports one header. -/
structure SnippetContext where
  /-- The environment after the imports. -/
  env : Environment
  runInInterpreter : IO Unit → IO Unit := id

/-- Set by `Optional/SharedInterpreter.lean`. -/
initialize interpreterSharingRef : IO.Ref (Command.State → IO SnippetContext) ←
  IO.mkRef fun state => pure { env := state.env }

initialize snippetContextRef : IO.Ref (Option SnippetContext) ← IO.mkRef none

/-- Create the worker's `SnippetContext` from the imports of `session`, unless it exists. -/
def prepareSnippets (session : FileSession) (_ : Protocol.PrepareSnippetsRequest) :
    IO Protocol.EmptyResponse := do
  if (← snippetContextRef.get).isNone then
    let context ← (← interpreterSharingRef.get) session.initial
    let env ← (← instanceSharingRef.get).prepareEnvironment { session.initial with env := context.env }
    -- Like the imported environment, it is never freed, so it needs no reference counts.
    let env ← unsafe Runtime.markPersistent env
    snippetContextRef.set (some { context with env })
  return {}

private def toSourceRange (start stop : Position) : Protocol.SourceRange :=
  { line := start.line, column := start.column, endLine := stop.line, endColumn := stop.column }

private def getSourceRange (fileMap : FileMap) (stx : Syntax) : Protocol.SourceRange :=
  toSourceRange (fileMap.toPosition ⟨getStartOffset stx⟩) (fileMap.toPosition ⟨getStopOffset stx⟩)

private def convertMessage (message : Message) : IO Protocol.SnippetMessage :=
  return {
    severity := match message.severity with
      | .information => "info" | .warning => "warning" | .error => "error"
    line := message.pos.line, column := message.pos.column
    endLine := message.endPos.map (·.line), endColumn := message.endPos.map (·.column)
    text := ← message.data.toString }

/-- Return the goal of each `sorry` that is written in the source of `tree`. -/
private def findSorryGoals (tree : InfoTree) : IO (Array Protocol.SorryGoal) := do
  let nodes := tree.foldInfo (init := #[]) fun context info nodes =>
    if info.stx[0].isToken "sorry" && info.stx[0].getHeadInfo matches .original .. then
      nodes.push (context, info)
    else nodes
  nodes.filterMapM fun (context, info) => do
    let goal? ← match info with
      | .ofTacticInfo { goalsBefore := goal :: _, mctxBefore, .. } =>
        some <$> { context with mctx := mctxBefore }.ppGoals [goal]
      | .ofTermInfo { lctx, expectedType? := some type, .. } =>
        some <$> context.runMetaM lctx do Meta.ppGoal (← Meta.mkFreshExprMVar type).mvarId!
      | _ => pure none
    return goal?.map fun goal => { range := getSourceRange context.fileMap info.stx, goal := goal.pretty }

/--
Elaborate the command `stx`, and return the new state, its messages and its holes. With
`stopAtFirstError`, a theorem's tactics after its first error do not run.
-/
private def elaborateWithMessages (input : Parser.InputContext) (state : Command.State) (stx : Syntax)
    (stopAtFirstError : Bool) (synchronizeInstances? : Option (MetaM Unit)) :
    IO (Command.State × Array Message × Array Protocol.SorryGoal) := do
  let elaborate (state : Command.State) : IO _ := do
    -- Info trees are costly, and only the goal of a `sorry` needs them.
    let (_, after) ← runCommand input (getStartOffset stx)
      { state with infoState := { enabled := hasToken stx ["sorry"] } } <|
      withLogging (Command.elabCommandTopLevel stx)
    let messages := after.messages.toArray.filter (!·.isSilent) ++ getErrors { after with messages := {} }
    let sorries ← after.infoState.trees.toArray.flatMapM findSorryGoals
    let after : Command.State :=
      { after with messages := {}, snapshotTasks := #[], infoState := { enabled := false } }
    return (after, messages, sorries)
  let stopAtFirstError := stopAtFirstError && (asTheorem stx).isSome
  unless stopAtFirstError || synchronizeInstances?.isSome do return ← elaborate state
  withTracker state fun tracker state => do
    tracker.set { stopAtFirstError, synchronizeInstances := synchronizeInstances?.getD (pure ()) }
    let (after, messages, sorries) ← elaborate state
    let some error := (← tracker.get).stoppingError | return (after, messages, sorries)
    return (after, #[error], #[])

/--
Return whether `entry` might exceed a heartbeat limit without the shared caches and the native
library, given its `heartbeats` with them.
-/
private def isNearHeartbeatLimit (entry : CommandEntry) (heartbeats : Nat) : Bool :=
  let isNear := mightExceedLimit heartbeats
  let setsNearLimit (node : Syntax) :=
    node[0].isToken "set_option" && node[1].getId == `maxHeartbeats && node.getArgs.any (·.isNatLit?.any isNear)
  isNear (maxHeartbeats.get entry.getScope.opts) || (entry.stx.find? setsNearLimit).isSome

/-- Elaborate `session` from its first command, and audit it if Lean reports no error. -/
private def elaborateSnippet (session : FileSession) (request : Protocol.SnippetRequest)
    (sharing : InstanceSharing) : IO Protocol.SnippetResponse := do
  let mut session := session
  let mut isNearLimit := false
  let mut messagesByEntry : Array (Array Message) := #[]
  let mut syntaxErrorCounts : Array Nat := #[]
  let mut sorries := #[]
  let mut refusal : Option Protocol.SnippetRefusal := none
  let hasErrors (messages : Array Message) := messages.any (·.severity matches .error)
  while !session.isFinished do
    -- This only parses the command, because `processCommand` keeps no message other than an error.
    session ← session.processCommand fun _ _ => pure none
    let some entry := session.entries[messagesByEntry.size]? | continue
    if request.stopAtFirstError && (!entry.isParsed || messagesByEntry.back?.any hasErrors ||
        session.entries.pop.back?.any (!·.isParsed)) then
      break
    unless session.trusted do
      if let some violation := (findViolations entry.before.env entry.getScope.opts true entry.stx)[0]? then
        refusal := some { reason := violation.reason, range := getSourceRange session.input.fileMap entry.stx }
        break
    let synchronizeInstances? ← sharing.shareBetweenSnippets? session
    let startHeartbeats ← IO.getNumHeartbeats
    let (after, messages, newSorries) ←
      if entry.stx.isOfKind ``Parser.Command.eoi then pure (entry.before, #[], #[])
      else elaborateWithMessages session.input entry.before entry.stx request.stopAtFirstError synchronizeInstances?
    isNearLimit := isNearLimit ||
      isNearHeartbeatLimit entry (((← IO.getNumHeartbeats) - startHeartbeats) / 1000)
    messagesByEntry := messagesByEntry.push messages
    syntaxErrorCounts := syntaxErrorCounts.push entry.errors.size
    sorries := sorries ++ newSorries
    session := { session with entries := session.entries.pop.push { entry with after, isSkipped := false } }
  -- An entry later gains the syntax errors of the text after it, which Lean reports last.
  let messages := session.entries.zipIdx.flatMap fun (entry, index) =>
    let count := syntaxErrorCounts[index]?.getD 0
    entry.errors.extract 0 count ++ messagesByEntry[index]?.getD #[] ++ entry.errors.extract count entry.errors.size
  let mut declarations := #[]
  if refusal.isNone && !hasErrors messages then
    match if session.trusted then none else checkInductiveTypes session.getState.env with
    | some reason => refusal := some { reason, range := toSourceRange ⟨1, 0⟩ ⟨1, 0⟩ }
    | none => declarations ← auditFile session (withGoals := false)
  return {
    messages := ← messages.mapM convertMessage, sorries, refusal, declarations
    isNearHeartbeatLimit := isNearLimit && !hasErrors messages }

/-- Check `session`, in the worker's `SnippetContext` if `request.sharesCaches`. -/
def checkSnippet (session : FileSession) (request : Protocol.SnippetRequest) :
    IO Protocol.SnippetResponse := do
  unless request.sharesCaches do return ← elaborateSnippet session request {}
  let some context ← snippetContextRef.get
    | throw <| .userError "`snippet` requires a `prepareSnippets` request"
  let result ← IO.mkRef none
  context.runInInterpreter do
    result.set <| some <|
      ← elaborateSnippet { session with initial.env := context.env } request (← instanceSharingRef.get)
  (← result.get).getDM (elaborateSnippet session request {})

end Worker
