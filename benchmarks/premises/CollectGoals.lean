import Lean

/-!
`lean --run CollectGoals.lean FILE MODULE OUTPUT INTERVAL [OPTION=VALUE]...` elaborates a module and writes
JSON Lines: the theorems that its imports make visible, then each goal with the theorems that its proof names.
Lean's own selectors run on one goal in `INTERVAL`, chosen by a hash of its position, or on none if that is 0.
-/

open Lean Elab Meta LibrarySuggestions

elab "mepo_private%" name:ident : term =>
  return mkConst (mkPrivateNameCore `Lean.LibrarySuggestions.MePo (`Lean.LibrarySuggestions.MePo ++ name.getId))

/--
Return the imported theorems that `mepoSelector` accepts. It recomputes the list of modules for every
constant and goal, which takes most of its time.
-/
def findMepoCandidates (env : Environment) : Std.HashSet Name := Id.run do
  let mut names := {}
  for moduleName in env.header.moduleNames, data in env.header.moduleData do
    if isDeniedModule env moduleName then continue
    for info in data.constants do
      let name := info.name
      let head := info.type.getForallBody.getAppFn.constName
      unless name.isInternalDetail || !wasOriginallyTheorem env name || isInstanceReducibleCore env name
          || Linter.isDeprecated env name || (nameDenyListExt.getState env).any (fun part => name.anyS (· == part))
          || (typePrefixDenyListExt.getState env).any (·.isPrefixOf head) do
        names := names.insert name
  return names

/-- `mepoSelector (useRarity := true) (c := c)`, with `candidates` from `findMepoCandidates`. -/
def createMepoSelector (candidates : Thunk (Std.HashSet Name)) (c : Float) : Selector := fun goal config => do
  let (env, frequencies) := (← getEnv, ← symbolFrequencyMap)
  let accept (info : ConstantInfo) : CoreM Bool := pure <| candidates.get.contains info.name ||
    (!env.isImportedConst info.name && !isDeniedPremise env info.name && wasOriginallyTheorem env info.name)
  let score := (mepo_private% frequencyScore) (frequencies.getD · 0)
  let suggestions ← (mepo_private% mepo) (← goal.getRelevantConstants) score accept config.maxSuggestions 0.6 c
  return suggestions.take config.maxSuggestions

def createSelectors (env : Environment) : List (String × Selector) :=
  let candidates := Thunk.mk fun _ => findMepoCandidates env
  [("MePo", createMepoSelector candidates 2.4), ("SInE", sineQuaNonSelector),
    ("Lean's default", sineQuaNonSelector.intersperse currentFile)]

def isPremise (env : Environment) (name : Name) : Bool :=
  wasOriginallyTheorem env name && !env.isProjectionFn name && !(privateToUserName name).isInternalDetail

def getOriginalRange? (stx : Syntax) : Option Lean.Syntax.Range :=
  if stx.getHeadInfo matches .original .. then stx.getRange? else none

def describeGoal (goal : MVarId) (selectors : List (String × Selector)) : MetaM (List (String × Json)) := do
  let state ← ppGoal goal
  let plainState ← withOptions (fun o => (o.setBool `pp.notation false).setBool `pp.fullNames true) (ppGoal goal)
  let mut results := []
  for (label, selector) in selectors do
    let suggestions ← withTheReader Core.Context ({ · with maxHeartbeats := 0 }) <| goal.withContext <|
      selector goal { maxSuggestions := 32 }
    results := (label, toJson (suggestions.map (privateToUserName ·.name))) :: results
  return [("state", state.pretty), ("plain_state", plainState.pretty), ("selectors", Json.mkObj results)]

def collectGoals (tree : InfoTree) (fileMap : FileMap) (selectors : List (String × Selector)) (interval : Nat) :
    IO (Array Json) := do
  let nodes := tree.foldInfo (init := #[]) fun context info nodes => nodes.push (context, info)
  let some (commandContext, command) := nodes[0]? | return #[]
  let some declaration := command.stx.find? (·.getKind matches ``Parser.Command.theorem | `lemma) | return #[]
  let some value := declaration.find?
    (·.getKind matches ``Parser.Command.declValSimple | ``Parser.Command.declValEqns) | return #[]
  let some body := value.getRange? | return #[]
  let tacticKinds := (Parser.getParserCategory? commandContext.env `tactic).get!.kinds
  let mut references := #[]
  let mut tactics := #[]
  for (context, info) in nodes do
    let some range := getOriginalRange? info.stx | continue
    unless body.includes range do continue
    match info with
    | .ofTermInfo term =>
      if let (true, .const name _) := (term.stx.isIdent, term.expr.getAppFn) then
        if isPremise context.env name && !term.isBinder then
          references := references.push (range, privateToUserName name)
    | .ofTacticInfo tactic =>
      if tacticKinds.contains tactic.stx.getKind && !tactics.any (·.1 == range) then
        tactics := tactics.push (range, context, tactic)
    | _ => pure ()
  let formatRow (kind : String) (range : Lean.Syntax.Range) (answers : Array Name) (context : ContextInfo)
      (localContext : LocalContext) (getGoal : MetaM MVarId) : IO Json := do
    let runSelectors := interval > 0 && (mixHash (hash kind) (hash range.start.byteIdx) >>> 20).toNat % interval == 0
    let fields ← context.runMetaM localContext do describeGoal (← getGoal) (if runSelectors then selectors else [])
    let line := (fileMap.toPosition (command.stx.getPos?.getD range.start)).line
    return Json.mkObj (("kind", kind) :: ("line", line) :: ("answers", toJson answers.toList.eraseDups) :: fields)
  let mut rows := #[]
  if references.isEmpty then return rows
  let isBodyMarker : Info → Bool
    | .ofCustomInfo custom => custom.value.typeName == ``Term.BodyInfo
    | _ => false
  for (context, info) in nodes.toList.dropWhile (!isBodyMarker ·.2) do
    let formatFirstGoal := formatRow "theorem" body (references.map (·.2))
    if let .ofTermInfo term@{ expectedType? := some type, .. } := info then
      rows := rows.push (← formatFirstGoal context term.lctx (Expr.mvarId! <$> mkFreshExprMVar type))
      break
    if let .ofTacticInfo tactic@{ goalsBefore := goal :: _, .. } := info then
      rows := rows.push (← formatFirstGoal { context with mctx := tactic.mctxBefore } {} (pure goal))
      break
  for (range, context, tactic) in tactics do
    let innerRanges := tactics.filterMap fun (other, _) => guard (other != range && range.includes other) *> some other
    let answers := references.filterMap fun (reference, name) =>
      guard (range.includes reference && !innerRanges.any (·.includes reference)) *> some name
    if let (false, goal :: _) := (answers.isEmpty, tactic.goalsBefore) then
      rows := rows.push (← formatRow "tactic" range answers { context with mctx := tactic.mctxBefore } {} (pure goal))
  return rows

unsafe def main (arguments : List String) : IO Unit := do
  let file :: moduleName :: output :: interval :: settings := arguments | throw (.userError "Expected 4 arguments")
  initSearchPath (← findSysroot)
  enableInitializersExecution
  let input := Parser.mkInputContext (← IO.FS.readFile file) file
  let (header, parserState, messages) ← Parser.parseHeader input
  let mut options : Options := {}
  for setting in settings do
    let [name, value] := setting.splitOn "=" | throw (.userError s!"Expected OPTION=VALUE, got {setting}")
    options := match value.toNat? with
      | some number => options.set name.toName number
      | none => options.setBool name.toName (value == "true")
  let (env, messages) ← processHeader header options messages input (mainModule := moduleName.toName)
  let state := (← IO.processCommands input parserState (Command.mkState env messages options)).commandState
  for message in state.messages.toList do
    if message.severity == .error then throw (.userError (← message.toString))
  let handle ← IO.FS.Handle.mk output .write
  let visible := env.constants.fold (init := #[]) fun names name _ =>
    if isPremise env name then names.push (privateToUserName name) else names
  handle.putStrLn (toJson visible).compress
  let selectors := createSelectors env
  for tree in state.infoState.trees do
    for row in ← collectGoals tree input.fileMap selectors interval.toNat! do
      handle.putStrLn row.compress
  handle.flush
