import Worker.Repair.Queries

/-! The handlers of the repair search's requests. -/

namespace Worker
open Lean

/-- Two lazily built indexes of the same declarations. -/
structure DeclarationIndex where
  names : Thunk NameIndex
  patterns : Thunk PatternIndex

private def DeclarationIndex.ofConstants (constants : Thunk (Array ConstantInfo)) :
    IO DeclarationIndex := do
  let citable := constants.map (·.filter isCitable)
  return {
    names := citable.map (← nameSearchRef.get).buildIndex
    patterns := citable.map (← lemmaSearchRef.get).buildIndex }

structure RepairServer where
  /-- The index of the imported declarations. It stays valid, because a worker has one header. -/
  imported : IO.Ref (Option DeclarationIndex)
  /-- The session of the current proof, and the index of the file's declarations before it. -/
  current : IO.Ref (Option (ProofSession × DeclarationIndex))

def RepairServer.new : IO RepairServer :=
  return { imported := ← IO.mkRef none, current := ← IO.mkRef none }

def RepairServer.closeSession (server : RepairServer) : IO Unit := server.current.set none

def RepairServer.resetTrials (server : RepairServer) (_ : Protocol.ResetTrialsRequest) :
    IO Protocol.EmptyResponse :=
  server.closeSession *> pure {}

/--
Return the session of the proof at byte `start`, opening it if necessary, and the indexes of the
declarations that precede the proof. They never contain the theorem itself.
-/
private def RepairServer.openSession (server : RepairServer) (session : FileSession) (start : Nat) :
    IO (ProofSession × List DeclarationIndex) := do
  let importIndex ← (← server.imported.get).getDM <|
    DeclarationIndex.ofConstants (.mk fun _ => session.initial.env.header.moduleData.flatMap (·.constants))
  server.imported.set importIndex
  let (proofSession, fileIndex) ← ((← server.current.get).filter (·.1.site.entry.start == start)).getDM do
    let some site ← (session.entries.findIdx? (·.start == start)).bindM session.getRepairSite?
      | throw <| .userError s!"no proof starts at byte {start}"
    let preceding := site.entry.before.env.toKernelEnv.constants
    return (← ProofSession.new site,
      ← DeclarationIndex.ofConstants (.mk fun _ => preceding.foldStage2 (fun infos _ info => infos.push info) #[]))
  server.current.set (proofSession, fileIndex)
  return (proofSession, [fileIndex, importIndex])

/-- Return the heartbeats spent since `getSpentHeartbeats` was `start`, in units of `maxHeartbeats`. -/
private def countHeartbeatsSince (start : Nat) : IO Nat := return ((← getSpentHeartbeats) - start) / 1000

/-- Run `request.inputs` in order, until one is accepted or the heartbeat budget is used up. -/
def RepairServer.runTrials (server : RepairServer) (session : FileSession)
    (request : Protocol.TrialsRequest) : IO Protocol.TrialsResponse := do
  let (proofSession, _) ← server.openSession session request.start
  let start ← getSpentHeartbeats
  let deadline := start + request.heartbeatBudget * 1000
  let mut trials := #[]
  for input in request.inputs do
    let trial ← proofSession.runTrial session { sorryAllowlist := request.sorryAllowlist } input
    trials := trials.push trial
    if (← getSpentHeartbeats) > deadline || trial.result matches .judged .accepted .. then break
  return { trials := ← trials.mapM (·.toProtocol), spentHeartbeats := ← countHeartbeatsSince start }

private def ProofSession.runInput (proofSession : ProofSession) (session : FileSession)
    (sorryAllowlist : Option (Array String)) (input : Protocol.TrialInput)
    (recordProofRanges := false) : IO Trial := do
  unless recordProofRanges do
    if let some trial ← proofSession.findFailedTrial? input then return trial
  proofSession.runTrial session { sorryAllowlist, recordProofRanges } input

def RepairServer.analyzeInput (server : RepairServer) (session : FileSession)
    (request : Protocol.AnalyzeRequest) : IO Protocol.AnalyzeResponse := do
  let (proofSession, _) ← server.openSession session request.start
  let start ← getSpentHeartbeats
  let trial ← proofSession.runInput session request.sorryAllowlist request.input
    (recordProofRanges := !(← proofSession.site.isProof session))
  let details ← analyzeFailure? session proofSession.site trial
  return { trial := ← trial.toProtocol, details, spentHeartbeats := ← countHeartbeatsSince start }

def RepairServer.matchLemmas (server : RepairServer) (session : FileSession)
    (request : Protocol.MatchLemmasRequest) : IO Protocol.MatchLemmasResponse := do
  let (proofSession, indexes) ← server.openSession session request.start
  -- The indexes are built once for each worker, so charging them would make results depend on order.
  let patterns ← IO.lazyPure fun _ => indexes.map (·.patterns.get)
  let start ← getSpentHeartbeats
  let trial ← proofSession.runInput session request.sorryAllowlist request.input
  let lemmaMatches ← (← lemmaSearchRef.get).findMatches session proofSession.site trial
    (.pure patterns) request.hypotheses request.maxCount
  return { trial := ← trial.toProtocol, lemmaMatches, spentHeartbeats := ← countHeartbeatsSince start }

def RepairServer.findSimilarConstants (server : RepairServer) (session : FileSession)
    (request : Protocol.SimilarConstantsRequest) : IO Protocol.SimilarConstantsResponse := do
  let ({ site, .. }, indexes) ← server.openSession session request.start
  let names :=
    (← nameSearchRef.get).findNames (indexes.map (·.names.get)) request.name (request.namespaces.map (·.toName))
  runInProofScope session site do
    let mut constants := #[]
    for name in names do
      if constants.size ≥ request.maxCount then break
      if let some constant ← describeConstant? site name then constants := constants.push constant
    return { constants }

def RepairServer.findCounterexample (server : RepairServer) (session : FileSession)
    (request : Protocol.CounterexampleRequest) : IO Protocol.CounterexampleResponse := do
  let ({ site, .. }, _) ← server.openSession session request.start
  -- The type of a surrogate lacks the section's hypotheses that its broken proof does not use.
  if site.surrogateNumber.isSome && !site.entry.getScope.varDecls.isEmpty then return { assignments := none }
  let assignments ← (site.entry.after.env.toKernelEnv.find? site.getConstantName).bindM fun info =>
    runInProofScope session site <| Meta.MetaM.run' <| runBounded (heartbeats := 5000) do
      (← counterexampleSearchRef.get) (info.instantiateTypeLevelParams (info.levelParams.map fun _ => .zero))
  return { assignments }

def RepairServer.listWarnings (server : RepairServer) (session : FileSession)
    (request : Protocol.WarningsRequest) : IO Protocol.WarningsResponse := do
  let ({ site, .. }, _) ← server.openSession session request.start
  -- A linter uses offsets to tell the binders of a command from those of a `variable` before it.
  let candidate := Candidate.parse session { site with surrogateNumber := none } request.text (keepsOffset := true)
  Elab.Command.lintersRef.set (← disabledLintersRef.get)
  let (_, state) ← runCommand candidate.input candidate.start { site.entry.before with infoState.enabled := true }
    (Elab.Command.elabCommandTopLevel candidate.stx)
  Elab.Command.lintersRef.set #[]
  -- Under `warningAsError` a warning is an error, and an accepted text has no other errors.
  let warnings ← state.messages.toArray.filter (!·.severity matches .information) |>.mapM fun message => do
    let (start, stop) := candidate.getMessageRange message
    return { message := ← message.data.toString, range := candidate.toTextRange start stop }
  return { warnings }

end Worker
