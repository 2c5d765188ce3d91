import Worker.FileSession

/-! Elaborates the theorems of an already built module without their proofs. -/

namespace Worker
open Lean Elab

private def builtStatementKind : SyntaxNodeKind := `Worker.builtStatement

/--
Configure `state` for `elaborateWithoutProof`. Definitions are compiled only if they are evaluated.
-/
private def BuiltConstants.prepareState (build : BuiltConstants) (state : Command.State) : Command.State :=
  withTermElaborator (withFlags state [(`compiler.postponeCompile, true)]) builtStatementKind
    fun stx _ => return build[stx[0].getId]!.type

private partial def removeVariableCommands (stx : Syntax) : Syntax :=
  if !stx.isOfKind ``Parser.Command.in then stx
  else if variableCommands.contains stx[0].getKind then removeVariableCommands stx[2]
  else stx.setArg 2 (removeVariableCommands stx[2])

/-- Replace the statement of `thm` with its type in `build`, so that it need not be elaborated. -/
private def BuiltConstants.substituteStatement (build : BuiltConstants) (state : Command.State)
    (stx : Syntax) (thm : Theorem) :
    Option (Command.State × Syntax) := do
  let name := thm.getFullName state.scopes.head!.currNamespace
  let info ← build[mkPrivateName state.env name]? <|> build[name]?
  -- Skipping proofs renumbers matchers and other auxiliary constants, so a statement that uses one
  -- is elaborated.
  guard <| info.type.getUsedConstants.all fun used =>
    state.env.contains used && !(build.contains used && (getUserName used).isInternalDetail)
  let type := mkNode ``Parser.Term.typeSpec #[mkAtom ":", mkNode builtStatementKind #[mkIdent info.name]]
  let stx := removeVariableCommands stx
    |> (replaceNode · thm.declId (thm.declId.setArg 1 mkNullNode))
    |> (replaceNode · thm.signature (thm.signature.setArgs #[mkNullNode, type]))
  let scopes := state.scopes.modifyHead ({ · with
    varDecls := #[], varUIds := #[], includedVars := [], omittedVars := []
    levelNames := info.levelParams.reverse })
  return ({ state with scopes }, stx)

private def BuiltConstants.elaborateWithoutProof (build : BuiltConstants) (input : Parser.InputContext)
    (state : Command.State) (stx : Syntax) :
    IO (Command.State × Array Message) := do
  if stx[1].isOfKind ``Parser.Command.example then return (state, #[])
  -- Later commands may refer to the helpers that a proof defines, so such a proof is elaborated.
  let isSkippable (thm : Theorem) := (thm.value.find? (·.isOfKind ``Parser.Term.letRecDecl)).isNone
  if let some thm := (asTheorem stx).filter isSkippable then
    -- An attribute can depend on a kernel error: Mathlib's `to_dual` inserts casts only after one.
    let hasAttributes := hasToken thm.command ["@["]
    let skipState := withFlags state [(`debug.proofAsSorry, true), (`debug.skipKernelTC, !hasAttributes),
      (`warn.sorry, false), (`warningAsError, false), (`linter.all, false)]
    for (skipState, stx) in (build.substituteStatement skipState stx thm).toList ++ [(skipState, stx)] do
      let (after, errors) ← elaborateCommand input skipState stx
      if errors.isEmpty then return ({ after with scopes := state.scopes }, errors)
  elaborateCommand input state stx

initialize proofSkipperRef.set <| some {
  prepareState := BuiltConstants.prepareState, elaborate := BuiltConstants.elaborateWithoutProof }

end Worker
