import Worker.Declarations
import Worker.ProofElaboration

/-! Computes the verdict on every declaration of a file, for `check_proof`, `verify` and `fix`. -/

namespace Worker
open Lean Elab

/--
Return the first error of `entry`, positioned in the file. With `withGoal`, the command is
elaborated again to find the goal.
-/
def getFirstError? (session : FileSession) (entry : CommandEntry) (withGoal := false) :
    IO (Option Verdict) := do
  let some error := entry.errors[0]? | return none
  let command : Candidate := {
    input := session.input, origin := ⟨1, 0⟩, start := 0, stx := entry.stx
    syntaxErrors := #[], extraCommand := none, exceedsText := false }
  let (_, detailed) ←
    if withGoal && entry.isParsed then elaborateInFull entry.before command (maxErrors := 1)
    else pure (entry.before.env, #[])
  return (← detailed[0]?.getDM (command.reportError error)).classifyTimeout

/-- Return whether a constant is the stored tactic of a default value, such as `:= by sorry`. -/
private def isSorryTactic (info : ConstantInfo) : Bool :=
  let isSorryToken (term : Expr) := ["sorry", "admit", "stop", "sorryAx"].any (term == mkStrLit ·)
  info.type.isConstOf ``Syntax && (getUserName info.name).isInternalDetail &&
    info.value?.any fun value => (value.find? isSorryToken).isSome

/-- Return the refusal reason for `declaration`, which has no error, or `none` if it is accepted. -/
def FileDeclaration.findRefusalReason? (declaration : FileDeclaration)
    (isAllowedAxiom : Name → Bool := fun _ => false) : IO (Option String) := do
  let { entry, view, constants, name?, .. } := declaration
  if entry.stx.isOfKind ``Parser.Command.exit then return "`#exit` leaves the rest of the file unchecked"
  if declaration.label?.isSome && name?.isNone then return "Lean added no constant for it"
  if constants.isEmpty then return none
  if entry.getScope.opts.getBool `debug.skipKernelTC || (entry.stx.find? (·.getId == `debug.skipKernelTC)).isSome then
    return "it is declared under `debug.skipKernelTC`, so the kernel has not checked it"
  if let some info := (name?.bind view.find?).filter (·.isUnsafe) then
    if ← runMeta view.env (Meta.isProp info.type) then return "it is an `unsafe` proof, which may be circular"
  if constants.any (view.find? · |>.any isSorryTactic) then
    return "the tactic of a default value contains `sorry`"
  return view.checkAxioms (name?.getD .anonymous) constants isAllowedAxiom

/--
Return a declaration whose `sorry` `declaration` inherits through a constant outside its
`constants`.
-/
private def FileDeclaration.findSorryDependency? (declaration : FileDeclaration) : Option Name :=
  let { view, constants, .. } := declaration
  constants.findSome? fun name => do
    (← view.find? name).getUsedConstantsAsSet.toArray.findSome? fun used => do
      guard (used != ``sorryAx && !constants.contains used)
      let (_, origin) ← (view.getExtraAxioms used).find? (·.1 == ``sorryAx)
      return getOwnerName origin

/-- Return the verdict on each named declaration and example, and on each other command that fails. -/
def auditFile (session : FileSession) (withGoals : Bool) : IO (Array Protocol.AuditResult) := do
  let (_, declarations) ← collectDeclarations session
  declarations.filterMapM fun declaration => do
    let { line, column } := session.input.fileMap.toPosition ⟨declaration.start⟩
    let mkResult (verdict : Verdict) : Protocol.AuditResult :=
      { name := declaration.label?, line, column, verdict := verdict.toProtocol }
    if let some verdict ← getFirstError? session declaration.entry withGoals then return mkResult verdict
    let some reason ← declaration.findRefusalReason? | return declaration.label?.map fun _ => mkResult .accepted
    let dependency? := declaration.findSorryDependency?
    let isDirect := declaration.usesSorryDirectly
    let stx := declaration.entry.stx
    let isExplicit := hasToken stx ["sorry", "admit", "stop", "#guard_msgs"] ||
      (stx.find? (·.getId == ``sorryAx)).isSome ||
      (declaration.name?.bind declaration.view.find?).any (·.type.hasSorry)
    -- Unfolding a definition copies its `sorry` into the proof, so a direct use may be inherited too.
    let sorryOrigin :=
      if isDirect && isExplicit then some "explicit"
      else if dependency?.isSome then some "inherited"
      else if isDirect then some "implicit"
      else none
    return some { mkResult (.refused reason) with sorryOrigin, sorryDependency := dependency?.map formatName }

end Worker
