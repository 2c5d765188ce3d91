import Worker.Repair.Queries

/-!
Finds the lemmas that apply to a goal or rewrite one of its subterms. The index is syntactic,
because building the index of `exact?` takes longer than most repairs. Lean's unifier then confirms
each match.
-/

namespace Worker
open Lean Meta

/--
Normalize `a > b` to `b < a`, and likewise `≥` and `≠`. The result is only for syntactic comparison.
-/
private def normalizeRelation (e : Expr) : Expr :=
  let e := e.consumeMData
  let flipArguments (head : Name) :=
    mkApp4 (.const head []) (e.getArg! 0) (e.getArg! 1) (e.getArg! 3) (e.getArg! 2)
  match e.getAppFn with
  | .const ``GT.gt _ => if e.getAppNumArgs == 4 then flipArguments ``LT.lt else e
  | .const ``GE.ge _ => if e.getAppNumArgs == 4 then flipArguments ``LE.le else e
  | .const ``Ne _ => mkNot (mkAppN (.const ``Eq []) e.getAppArgs)
  | _ => e

private def getIndexKey? (e : Expr) : Option (Name × Nat) :=
  let e := normalizeRelation e
  e.getAppFn.constName?.map (·, e.getAppNumArgs)

private def getSides? (e : Expr) : Option (Expr × Expr) := e.iff? <|> e.eq?.map (·.2)

/--
Whether a constant unifies only with itself. A `flexible` one may unify with a different constant.
-/
private inductive Rigidity | rigid | flexible | instance
  deriving BEq

/-- A monad that memoizes `getRigidity`, because matching queries the same few constants repeatedly. -/
private abbrev MatchM := ReaderT Environment (StateM (Std.HashMap Name Rigidity))

private def getRigidity (name : Name) : MatchM Rigidity := do
  if let some cached := (← get)[name]? then return cached
  let env ← read
  let isFlexible := [``Nat.succ, ``Nat.zero].contains name || (env.toKernelEnv.find? name).any isTheoremOrAxiom ||
    (getReducibilityStatusCore env name matches .reducible) && !env.isProjectionFn name
  let result := if isGlobalInstanceName env name then .instance else if isFlexible then .flexible else .rigid
  modifyGet fun cached => (result, cached.insert name result)

/--
Return how many constants `pattern` and `term` have at the same positions. Fail if rigid constants
differ.
-/
private partial def countOverlap (pattern term : Expr) : OptionT MatchM Nat := do
  if pattern.isBVar then return 0
  let (p, t) := (normalizeRelation pattern, normalizeRelation term)
  let rec sumArguments (sum : Nat) : Expr → Expr → OptionT MatchM Nat
    | .app f x, .app g y => do sumArguments (sum + (← countOverlap x y)) f g
    | _, _ => pure sum
  match p.getAppFn, t.getAppFn with
  | .const a _, .const b _ =>
    let patternRigidity ← getRigidity a
    if a == b && p.getAppNumArgs == t.getAppNumArgs then
      if patternRigidity == .instance then pure 0 else sumArguments 1 p t
    else if patternRigidity != .rigid || a == ``HAdd.hAdd && b == ``OfNat.ofNat then pure 0
    else if (← getRigidity b) != .rigid then pure 0 else failure
  | .const .., .mvar _ => pure 0
  | .const a _, _ => if (← getRigidity a) != .rigid then pure 0 else failure
  | .lit a, .lit b => if a == b then pure 1 else failure
  | _, _ => pure 0

def PatternIndex.ofConstants (constants : Array ConstantInfo) : PatternIndex :=
  constants.foldl (init := {}) fun patterns info =>
    if !isTheoremOrAxiom info then patterns else
    let addPattern (patterns : PatternIndex) (side : Side) (term otherSide : Expr) :=
      (getIndexKey? term).elim patterns fun key => patterns.alter key fun bucket =>
        some ((bucket.getD #[]).push { name := info.name, side, term, otherSide })
    let conclusion := info.type.getForallBody.consumeMData
    match (getSides? conclusion).filter fun (left, right) => (getIndexKey? left <|> getIndexKey? right).isSome with
    | some (left, right) => addPattern (addPattern patterns .left left right) .right right left
    | none => addPattern patterns .whole conclusion conclusion

/-- One way to use a lemma on a goal or hypothesis. -/
structure LemmaMatch where
  name : Name
  /-- `apply`, `symm`, `mp` or `mpr` for the goal; `forward`, `backward` or `fact` for a subterm. -/
  usage : String
  /-- The hypothesis that contains the subterm, or the empty string for the goal. -/
  location : String := ""
  overlap : Nat
  /-- The explicit arguments, and for `mp` and `mpr` the premise. An unproved one is `?_`. -/
  arguments : Array String := #[]
  /-- The number of variables and premises that the match leaves unassigned. -/
  unresolvedCount : Nat := 0
  /-- The increase in the subterm's size after the rewrite. -/
  growth : Int := 0

/--
Synthesize the instances and search the hypotheses for the premises of a lemma whose conclusion is
unified.
-/
private def resolveArguments (lemmaMatch : LemmaMatch) (arguments : Array (Expr × BinderInfo)) :
    MetaM (Option LemmaMatch) := do
  let mut argumentTexts := #[]
  for (argument, info) in arguments do
    let type ← instantiateMVars (← inferType argument)
    let mut text := "_"
    unless ← argument.mvarId!.isAssigned do
      if info.isInstImplicit then
        match ← trySynthInstance type with
        | .some instanceTerm => argument.mvarId!.assign instanceTerm
        | .none => return none
        | .undef => pure ()
      else if ← isProp type then
        text := "?_"
        if let some id ← findLocalDeclWithType? type then
          argument.mvarId!.assign (.fvar id)
          let name ← id.getUserName
          text := if name.hasMacroScopes then "‹_›" else name.toString
    if info.isExplicit then argumentTexts := argumentTexts.push text
  let unassigned ← arguments.filterM (not <$> ·.1.mvarId!.isAssigned)
  return some { lemmaMatch with arguments := argumentTexts, unresolvedCount := unassigned.size }

private def confirmMatch (lemmaMatch : LemmaMatch) (term : Expr) : MetaM (Option LemmaMatch) :=
  runBounded <| withTransparency .instances do
    let (arguments, infos, conclusion) ←
      forallMetaTelescope (← inferType (← mkConstWithFreshMVarLevels lemmaMatch.name))
    let arguments := arguments.zip infos
    let conclusion := conclusion.consumeMData
    let (left, right) := (getSides? conclusion).getD (conclusion, conclusion)
    let (used, other) := if ["mp", "backward"].contains lemmaMatch.usage then (right, left) else (left, right)
    match lemmaMatch.usage with
    | "apply" | "symm" | "fact" =>
      if ← isDefEq conclusion term then resolveArguments lemmaMatch arguments else pure none
    | "mp" | "mpr" =>
      unless conclusion.iff?.isSome && (← isDefEq used term) do return none
      resolveArguments lemmaMatch (arguments.push (← mkFreshExprMVar other, .default))
    | _ =>
      unless ← isDefEq used term do return none
      let growth := (← (← instantiateMVars other).numObjs : Int) - (← term.numObjs)
      resolveArguments { lemmaMatch with growth } arguments

/--
Return a test of whether 1,500 heartbeats have been spent since this call. In a deep hierarchy of
classes, confirming every match can take a search's whole budget.
-/
private def startConfirmationTimer : BaseIO (BaseIO Bool) := do
  let deadline := (← IO.getNumHeartbeats) + 1500 * 1000
  return (decide <| · > deadline) <$> IO.getNumHeartbeats

private def selectBestMatches (maxCount : Nat) (candidates : Array (LemmaMatch × α)) :
    Array (LemmaMatch × α) :=
  candidates.qsort (fun a b => a.1.overlap > b.1.overlap || a.1.overlap == b.1.overlap && a.1.name.quickLt b.1.name)
    |>.take maxCount

private def findMatchingPatterns (env : Environment) (indexes : List PatternIndex) (term : Expr) :
    Array (Pattern × Nat) :=
  let patterns := indexes.toArray.flatMap fun index => (getIndexKey? term).bind (index[·]?) |>.getD #[]
  let matched : MatchM _ := patterns.filterMapM fun pattern =>
    OptionT.run do return (pattern, ← countOverlap pattern.term term)
  Id.run <| (matched.run env).run' {}

/-- Return up to `maxCount` lemmas whose conclusion unifies with the body of `target`. -/
def findApplicableLemmas (indexes : List PatternIndex) (target : Expr) (maxCount : Nat) :
    MetaM (Array LemmaMatch) :=
  forallTelescope target fun _ goal => do
    let env ← getEnv
    let goal := goal.consumeMData.headBeta
    let mut candidates := (findMatchingPatterns env indexes goal).map fun (pattern, overlap) =>
      let usage := match pattern.side with | .whole => "apply" | .left => "mpr" | .right => "mp"
      (({ name := pattern.name, usage, overlap } : LemmaMatch), goal)
    if let some (left, right) := getSides? goal then
      let swapped := mkApp2 goal.appFn!.appFn! right left
      for (indexedSide, oppositeSide, side) in [(left, right, Side.left), (right, left, Side.right)] do
        for (pattern, count) in findMatchingPatterns env indexes indexedSide do
          -- A lemma with a constant at the head of both sides is matched only through its left
          -- side.
          if pattern.side == .whole || pattern.side == .right && (getIndexKey? pattern.otherSide).isSome then
            continue
          let some oppositeCount := Id.run <| ((countOverlap pattern.otherSide oppositeSide).run.run env).run' {}
            | continue
          let (usage, term) := if pattern.side == side then ("apply", goal) else ("symm", swapped)
          candidates := candidates.push ({ name := pattern.name, usage, overlap := count + oppositeCount }, term)
    let isExpired ← startConfirmationTimer
    (selectBestMatches maxCount candidates).filterMapM fun (lemmaMatch, term) => do
      if ← isExpired then pure none else confirmMatch lemmaMatch term

/--
Return up to `maxCount` lemmas that rewrite a subterm of one of `targets`, which are pairs of a
location and a type.
-/
def findRewriteLemmas (indexes : List PatternIndex) (targets : Array (String × Expr))
    (maxCount : Nat) : MetaM (Array LemmaMatch) := do
  let env ← getEnv
  let candidates ← IO.mkRef (#[] : Array (LemmaMatch × Expr × LocalContext × LocalInstances))
  for (location, target) in targets do
    forEachExpr' target fun subterm => do
      if subterm.getAppFn.constName?.any (fun name => isGlobalInstanceName env name || isTheorem env name) then
        return false
      let context := (subterm, ← getLCtx, ← getLocalInstances)
      let lemmaMatches := (findMatchingPatterns env indexes subterm).map fun (pattern, overlap) =>
        let usage := match pattern.side with | .whole => "fact" | .left => "forward" | .right => "backward"
        ({ name := pattern.name, usage, location, overlap }, context)
      candidates.modify (· ++ selectBestMatches (maxCount / 4) lemmaMatches)
      return true
  let mut lemmaMatches : Array LemmaMatch := #[]
  let isExpired ← startConfirmationTimer
  for (lemmaMatch, subterm, locals, instances) in selectBestMatches maxCount (← candidates.get) do
    if ← isExpired then break
    if lemmaMatches.any fun other =>
        other.name == lemmaMatch.name && other.usage == lemmaMatch.usage && other.location == lemmaMatch.location then
      continue
    if let some lemmaMatch ← withLCtx locals instances (confirmMatch lemmaMatch subterm) then
      lemmaMatches := lemmaMatches.push lemmaMatch
  return lemmaMatches

/--
Return the lemmas that apply to or rewrite the goal at which `trial` fails. If `hypothesisNames` is
not empty, return the lemmas that rewrite those hypotheses instead.
-/
def findLemmaMatches (session : FileSession) (site : ProofSite) (trial : Trial)
    (indexes : Thunk (List PatternIndex)) (hypothesisNames : Array String) (maxCount : Nat) :
    IO (Array Protocol.LemmaMatch) := do
  let .failed failure := trial.result | return #[]
  let lemmaMatches? ← failure.runOnFirstGoal session site fun target => do
    let named := (← getHypotheses).filterMap fun (decl, type) =>
      (hypothesisNames.find? (· == decl.userName.toString)).map (·, type)
    let applicable ← if hypothesisNames.isEmpty then findApplicableLemmas indexes.get target maxCount else pure #[]
    return applicable ++ (← findRewriteLemmas indexes.get (if named.isEmpty then #[("", target)] else named) maxCount)
  runInProofScope session site <| (lemmaMatches?.getD #[]).filterMapM
    fun { name, usage, overlap, arguments, unresolvedCount, growth, .. } =>
      return (← describeConstant? site name).map ({ lemma := ·, usage, overlap, arguments, unresolvedCount, growth })

initialize lemmaSearchRef.set { buildIndex := PatternIndex.ofConstants, findMatches := findLemmaMatches }

end Worker
