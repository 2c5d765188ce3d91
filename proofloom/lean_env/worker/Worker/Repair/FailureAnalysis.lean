import Worker.Repair.Constants
import Worker.Repair.ProofSession

/-! The syntax, the constants and the goal of a failing trial, for the repair search. -/

namespace Worker
open Lean Elab Meta

/-- Append the nodes of `stx` to `nodes` in pre-order, with offsets relative to `origin`. -/
private partial def flattenSyntax (tacticKinds : Parser.SyntaxNodeKindSet) (origin : Nat)
    (parentIndex : Option Nat) (nodes : Array Protocol.FlatSyntaxNode) (stx : Syntax) :
    Array Protocol.FlatSyntaxNode :=
  if stx.isOfKind choiceKind then flattenSyntax tacticKinds origin parentIndex nodes stx[0]
  else if stx.isOfKind nullKind then stx.getArgs.foldl (flattenSyntax tacticKinds origin parentIndex) nodes
  else if stx.getPos?.isNone || getStopOffset stx ≤ getStartOffset stx then nodes
  else
    let kind := if stx.isAtom then "" else match stx.getKind with | .str _ last => last | _ => "?"
    let index := nodes.size
    stx.getArgs.foldl (flattenSyntax tacticKinds origin index) <| nodes.push {
      kind, start := getStartOffset stx - origin, stop := getStopOffset stx - origin
      isTactic := tacticKinds.contains stx.getKind, parentIndex }

/-- Return the identifiers in the proof of `thm` that name a constant, without their field suffixes. -/
private def findMentions (site : ProofSite) (candidate : Candidate) (thm : Theorem) :
    CoreM (Array Protocol.ConstantMention) := do
  let { free, bound } := collectIdentifiers false {} candidate.stx
  free.filterMapM fun id => do
    if getStartOffset id < thm.getValueStart || bound.contains id.getId.getRoot then return none
    let (name, fields) :: _ ← resolveGlobalName id.getId | return none
    let stop := getStopOffset id - (fields.map (·.utf8ByteSize + 1)).sum
    return (← describeConstant? site name).map fun constant =>
      { range := candidate.toTextRange (getStartOffset id) stop, constant }

private def getHeadSymbol (type : Expr) : String :=
  (type.getAppFn.constName?.map fun name => (getUserName name).toString).getD (if type.isForall then "∀" else "")

/-- Return the goals at the failing tactic, or the goal of the whole proof if no tactic failed. -/
private def TrialFailure.getGoals? (failure : TrialFailure) : Option GoalSnapshot :=
  failure.tacticFailure.map (·.goals) <|> failure.statement

/--
Run `action` with a limit of `heartbeats`, and restore the metavariable context. Return `none` on
any exception.
-/
def runBounded (action : MetaM (Option α)) (heartbeats := 300) : MetaM (Option α) :=
  withoutModifyingMCtx <| withCurrHeartbeats <|
    withTheReader Core.Context ({ · with maxHeartbeats := heartbeats * 1000 }) <|
      tryCatchRuntimeEx action fun _ => pure none

/-- Run `action` on the target of the first goal of `failure`. Return `none` if it has no goal. -/
def TrialFailure.runOnFirstGoal (failure : TrialFailure) (session : FileSession)
    (site : ProofSite) (action : Expr → MetaM α) : IO (Option α) :=
  failure.getGoals?.bindM fun goals => goals.ids.head?.bindM fun id =>
    runInProofScope session site <| MetaM.run' do
      setEnv goals.env; setMCtx goals.mctx; setNGen goals.nameGenerator
      id.withContext <| runBounded (heartbeats := 100000) do some <$> action (← instantiateMVars (← id.getType))

def getHypotheses : MetaM (Array (LocalDecl × Expr)) := do
  let locals := (← getLCtx).decls.toArray.filterMap id |>.filter (!·.isImplementationDetail)
  locals.mapM fun decl => return (decl, ← instantiateMVars decl.type)

private def describeInduction (decl : LocalDecl) (type : Expr) (parameterCount : Nat)
    (variables : Array LocalDecl) : MetaM Protocol.InductionTarget := do
  let indices := type.getAppArgs.extract parameterCount type.getAppNumArgs |>.filter (!·.isFVar)
  let freeVariables := variables.filter fun other =>
    other.fvarId != decl.fvarId && !type.containsFVar other.fvarId
  return {
    indices := ← indices.mapM fun index => return (← ppExpr index).pretty (width := 1000)
    freeVariables := freeVariables.map (·.userName.toString) }

private def describeLocals (target : Expr) : MetaM (Array Protocol.LocalDeclaration) := do
  let locals ← (← getHypotheses).filterM fun (_, type) => return (← isClass? type).isNone
  let variables ← locals.filterMapM fun (decl, type) => do
    let isCandidate := !decl.userName.hasMacroScopes && target.containsFVar decl.fvarId
    return if isCandidate && !type.getForallBody.isSort && !(← isProp type) then some decl else none
  locals.mapM fun (decl, type) => do
    let reduced ← whnfR type
    let info? := match reduced.getAppFn.constName?.bind (← getEnv).find? with
      | some (.inductInfo info) => some info
      | _ => none
    let isAccessible := !decl.userName.hasMacroScopes
    return {
      name := if isAccessible then decl.userName.toString else ""
      isProof := ← isProp type, head := getHeadSymbol type.getForallBody
      constructorCount := info?.elim 0 (·.ctors.length), inGoal := target.containsFVar decl.fvarId
      induction := ← (info?.filter (isAccessible && ·.isRec)).mapM
        (describeInduction decl reduced ·.numParams variables) }

/-- Return the definitions from the module of `name` that its value uses, such as `go` or `loop`. -/
private def getNestedDefinitions (env : Environment) (name : Name) : Array Name :=
  match env.toKernelEnv.find? name with
  | some (.defnInfo { value, .. }) => (getVisibleConstants env value).filter fun used =>
    env.getModuleIdxFor? used == env.getModuleIdxFor? name && !(getUserName used).isInternalDetail &&
      !isAuxRecursor env used && (env.toKernelEnv.find? used matches some (.defnInfo _))
  | _ => #[]

/-- Return the error, syntax and first goal of `trial`, or `none` if it has no error. -/
def analyzeFailure? (session : FileSession) (site : ProofSite) (trial : Trial) :
    IO (Option Protocol.FailureDetails) := do
  let { candidate, result := .failed failure, .. } := trial | return none
  let goalSummary? ← failure.runOnFirstGoal session site fun target => do
    let env ← getEnv
    let propositions ← (← getHypotheses).filterM (isProp ·.2)
    return (← describeLocals target, getHeadSymbol target, getVisibleConstants env target,
      propositions.flatMap (getVisibleConstants env ·.2))
  let (locals, goalHead, goalNames, hypothesisNames) := goalSummary?.getD (#[], "", #[], #[])
  let thm? := asTheorem candidate.stx
  let (errorStart, errorStop) := candidate.getMessageRange failure.message
  let editable? := thm?.bind fun thm => selectEditableRange? thm failure.proofRanges
    ((failure.tacticFailure.map (·.start)).getD errorStop) (errorStart, errorStop)
  let verdict ← candidate.reportError failure.message (fallback := failure.getGoals?.elim (pure "") (·.print))
  let isProof ← site.isProof session
  runInProofScope session site do
    let describeAll (names : Array Name) := names.toList.eraseDups.toArray.filterMapM (describeConstant? site)
    let env ← getEnv
    return some {
      diagnostic := verdict.getDiagnostic?, isProof, locals, goalHead
      goalConstants := ← describeAll goalNames, hypothesisConstants := ← describeAll hypothesisNames
      nestedDefinitions := ← describeAll ((goalNames ++ hypothesisNames).flatMap (getNestedDefinitions env))
      editableRange := editable?.map fun (start, stop) => candidate.toTextRange start stop
      valueOffset := thm?.map (·.getValueStart - candidate.start)
      nodes := thm?.elim #[] (flattenSyntax (getSyntaxKinds env `tactic) candidate.start none #[] ·.value)
      mentions := ← thm?.elim (pure #[]) (findMentions site candidate) }

end Worker
