import Worker.FileSession

/-! Elaborates each `example` again as a definition, because Lean discards it after checking it. -/

namespace Worker
open Lean Elab

structure Example where
  stx : Syntax
  /-- The environments before and after the definition. -/
  before : Environment
  after : Environment
  /-- The definition's name, or `none` if an error prevented Lean from adding it. -/
  name? : Option Name

private def isExample (stx : Syntax) : Bool :=
  stx.isOfKind ``Parser.Command.declaration && stx[1].isOfKind ``Parser.Command.example

private def convertToDefinition (command : Syntax) (name : Name) : Syntax :=
  let inner := command[1]
  let id := mkNode ``Parser.Command.declId #[mkIdentFrom inner[0] name, mkNullNode]
  command.setArg 1 <| mkNode ``Parser.Command.definition #[inner[0], id, inner[1], inner[2], mkNullNode]

/-- Elaborate an `example`, or a `mutual` block of them, and append the results to `examples`. -/
private def recordExamples (examples : IO.Ref (Array Example)) : Command.CommandElab := fun stx => do
  let isMutual := stx.isOfKind ``Parser.Command.mutual
  let commands := if isMutual then stx[1].getArgs else #[stx]
  unless commands.all isExample do throwUnsupportedSyntax
  let getName (index : Nat) : Name := if index == 0 then `_example else Name.appendIndexAfter `_example index
  let definitions := commands.mapIdx fun index command => convertToDefinition command (getName index)
  let before ← getEnv
  -- An example may mention private declarations, also in a `public section`.
  withLogging <| Command.withScope clearSectionModifiers <|
    Command.elabCommand (if isMutual then stx.setArg 1 (mkNullNode definitions) else definitions[0]!)
  let after ← getEnv
  setEnv before
  let currentNamespace ← getCurrNamespace
  examples.modify (· ++ commands.mapIdx fun index stx =>
    { stx, before, after, name? := findDeclaredName? after (currentNamespace ++ getName index) })

/-- Return the examples of a command, including those that a macro or an elaborator generates. -/
def collectExamples (session : FileSession) (entry : CommandEntry) : IO (Array Example) := do
  let commandKinds := getSyntaxKinds entry.before.env `command
  let mayAddExample (node : Syntax) := isExample node ||
    commandKinds.contains node.getKind && !(`Lean.Parser.Command).isPrefixOf node.getKind &&
      (asTheorem node).isNone
  if entry.isSkipped || (entry.stx.find? mayAddExample).isNone then return #[]
  let examples ← IO.mkRef #[]
  let env := [``Parser.Command.declaration, ``Parser.Command.mutual].foldl
    (prependCommandElaborator · · (recordExamples examples)) entry.before.env
  discard <| elaborateCommand session.input { entry.before with env } entry.stx
  -- The recorded environments hold this reference, so it is emptied to break the reference cycle.
  examples.swap #[]

end Worker
