import Worker.ProofElaboration

/-!
Shares the results of type class resolution between the proofs of one theorem, and between snippets
that have the same instances and options. A result is shared only if every constant and variable in
its goal and its value means the same in all of them.
-/

namespace Worker
open Lean Elab Meta

/-- The caches that snippets share, by the value of `getScopeKey?`. -/
initialize snippetCachesRef : IO.Ref (Std.HashMap String (IO.Ref SynthInstanceCache)) ← IO.mkRef {}

/--
Record every import as used. Otherwise Lean records a module when a proof first uses its notation
or tactics, and each such change of the environment clears the cache of instances.
-/
private def recordAllModuleUses (state : Command.State) : IO Environment := do
  let (_, state) ← runCommand (mkInput "" "") 0 state <| Command.liftCoreM do
    for module in (← getEnv).header.moduleNames do
      recordExtraModUse module (isMeta := false)
      recordExtraModUse module (isMeta := true)
  return state.env

/-- Return whether `stx` is a declaration that leaves the instances of imported types unchanged. -/
private def isPlainDeclaration (stx : Syntax) : Bool :=
  !hasToken stx ["@[", "deriving", "attribute"] && ((asTheorem stx).isSome ||
    [``Parser.Command.definition, ``Parser.Command.abbrev, ``Parser.Command.example].contains stx[1].getKind)

/--
Return the text of the commands that determine the instances and options of the last entry of
`session`, or `none` if any other command or a metaprogram could change them.
-/
private def getScopeKey? (session : FileSession) : Option String := do
  let entry ← session.entries.back?
  let thm? := asTheorem entry.stx
  guard <| isPlainDeclaration entry.stx &&
    !hasToken ((thm?.map (·.command)).getD entry.stx) ["open", "set_option"]
  guard <| !session.trusted || session.entries.all fun entry =>
    (findViolations entry.before.env entry.getScope.opts true entry.stx).isEmpty
  let commands := (session.entries.pop.map (·.stx)).filter (!isPlainDeclaration ·) ++
    (thm?.map (·.wrappers)).getD #[]
  guard <| commands.all fun stx =>
    (scopeCommands ++ sectionCommands).contains stx.getKind && !stx.isOfKind ``Parser.Command.in
  return "\n".intercalate (commands.toList.map getSourceText)

open PersistentHashMap in
/-- Append to `entries` the entries of `node`, skipping the subtrees that it shares with `base`. -/
private partial def collectUnsharedEntries (node base : Node α β) (entries : Array (α × β)) :
    Array (α × β) :=
  if unsafe ptrEq node base then entries else
  match node with
  | .collision keys values _ => entries ++ keys.zip values
  | .entries children => Id.run do
    let baseChildren := if let .entries children := base then children else #[]
    let mut entries := entries
    for index in [:children.size] do
      match children[index]!, baseChildren[index]?.getD .null with
      | .null, _ => pure ()
      | .entry key value, .entry baseKey _ =>
        unless unsafe ptrEq key baseKey do entries := entries.push (key, value)
      | .entry key value, _ => entries := entries.push (key, value)
      | .ref child, .ref baseChild => entries := collectUnsharedEntries child baseChild entries
      | .ref child, _ => entries := collectUnsharedEntries child (.entries #[]) entries
    return entries

/-- A cache, and the context in which its entries are valid. -/
private structure SharedCache where
  entries : IO.Ref SynthInstanceCache
  instances : Instances
  isSharedConstant : Name → Bool
  sharedVariables : LocalContext := {}
  /-- The number of merges into Lean's cache so far, and that cache at the last synchronization. -/
  lastState : IO.Ref (Nat × SynthInstanceCache)

/-- Return a key that no query has. Lean's cache contains it from merge `index` until it is reset. -/
private def getMergeMarker (index : Nat) : SynthInstanceCacheKey :=
  { localInsts := #[], type := .fvar ⟨.num `mergeMarker index⟩, synthPendingDepth := 0 }

private def SharedCache.accepts (cache : SharedCache) (key : SynthInstanceCacheKey)
    (result? : Option AbstractMVarsResult) : Bool :=
  let isUnshared : Expr → Bool
    -- In a key, `__wild__` replaces each output parameter.
    | .fvar id => id.name != `__wild__ && !cache.sharedVariables.contains id
    | .const name _ => !cache.isSharedConstant name
    | _ => false
  let isShared (term : Expr) := !term.hasMVar && (term.find? isUnshared).isNone
  key.localInsts.all (!isUnshared ·.fvar) && isShared key.type &&
    result?.all fun result => result.numMVars == 0 && isShared result.expr

/--
Merge Lean's current cache and `cache`, unless a tactic such as `classical` has changed the
instances. Such a tactic clears Lean's cache when it starts and when it ends.
-/
private def SharedCache.synchronize (cache : SharedCache) : MetaM Unit := do
  let instances := instanceExtension.getState (← getEnv)
  unless unsafe ptrEq instances cache.instances do return
  let previous ← cache.entries.get
  let current := (← get).cache.synthInstance
  let (mergeCount, last) ← cache.lastState.get
  -- Otherwise each call would examine all entries that cannot be shared again.
  let isMerged := current.contains (getMergeMarker mergeCount)
  let (accepted, others) := collectUnsharedEntries current.root (if isMerged then last else previous).root #[]
    |>.filter (!previous.contains ·.1) |>.partition fun (key, result?) => cache.accepts key result?
  let insertAll (map : SynthInstanceCache) (entries : Array (SynthInstanceCacheKey × Option AbstractMVarsResult)) :=
    entries.foldl (fun map (key, result?) => map.insert key result?) map
  let shared := insertAll previous accepted
  cache.entries.set shared
  if isMerged then return ← cache.lastState.set (mergeCount, current)
  let merged := (insertAll shared others).insert (getMergeMarker (mergeCount + 1)) none
  cache.lastState.set (mergeCount + 1, merged)
  modifyCache ({ · with synthInstance := merged })

private def shareBetweenProofs : MetaM (MetaM Unit) := do
  let env ← getEnv
  return SharedCache.synchronize {
    entries := ← IO.mkRef {}, lastState := ← IO.mkRef (0, {}), instances := instanceExtension.getState env
    isSharedConstant := (env.contains ·), sharedVariables := ← getLCtx }

private def shareBetweenSnippets? (session : FileSession) : IO (Option (MetaM Unit)) := do
  let (some key, some entry) := (getScopeKey? session, session.entries.back?) | return none
  let entries ← ((← snippetCachesRef.get)[key]?).getDM (IO.mkRef {})
  snippetCachesRef.modify (·.insert key entries)
  return some <| SharedCache.synchronize {
    entries, lastState := ← IO.mkRef (0, {}), instances := instanceExtension.getState entry.before.env
    isSharedConstant := fun name => (entry.before.env.getModuleIdxFor? name).isSome }

initialize instanceSharingRef.set {
  prepareEnvironment := recordAllModuleUses, shareBetweenProofs, shareBetweenSnippets? }

end Worker
