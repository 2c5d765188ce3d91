import Worker.Compat
import Worker.TheoremSyntax

/-! Parses and elaborates one command. -/

namespace Worker
open Lean Elab

def mkInput (text fileName : String) : Parser.InputContext :=
  Parser.mkInputContext text fileName (normalizeLineEndings := false)

def parseCommand (input : Parser.InputContext) (state : Command.State)
    (parser : Parser.ModuleParserState) : Syntax × Parser.ModuleParserState × Array Message :=
  let scope := state.scopes.head!
  let context : Parser.ParserModuleContext := {
    env := state.env, options := scope.opts, currNamespace := scope.currNamespace
    openDecls := scope.openDecls }
  let (stx, parser, messages) := Parser.parseCommand input context parser {}
  (stx, parser, messages.toArray)

def withFlags (state : Command.State) (flags : List (Name × Bool)) : Command.State :=
  { state with scopes := state.scopes.modifyHead fun scope =>
      { scope with opts := flags.foldl (fun opts (name, value) => opts.setBool name value) scope.opts } }

def elaborateCommand (input : Parser.InputContext) (state : Command.State) (stx : Syntax) :
    IO (Command.State × Array Message) := do
  let (_, state) ← runCommand input (getStartOffset stx) state <|
    withLogging (Command.elabCommandTopLevel stx)
  return ({ state with messages := {}, snapshotTasks := #[] }, getErrors state)

/-- Register `elaborator` for terms of `kind`, an internal kind that no parser produces. -/
def withTermElaborator (state : Command.State) (kind : SyntaxNodeKind) (elaborator : Term.TermElab) :
    Command.State :=
  { state with env := setElaborator Term.termElabAttribute ``Parser.Term.hole kind elaborator state.env }

end Worker
