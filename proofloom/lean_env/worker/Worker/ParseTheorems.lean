import Worker.FileSession
import Worker.Protocol

/-!
Finds the theorems in the current and earlier texts of a module by parsing only.

An earlier text may no longer compile, and its imports may no longer exist. Each text is therefore
parsed with the notation of the currently built module, and only the commands that affect parsing
are elaborated.
-/

namespace Worker
open Lean Elab

private partial def hashTokens (seed : UInt64) : Syntax → UInt64
  | .atom _ token => mixHash seed (hash token)
  | .ident _ _ name _ => mixHash seed name.hash
  | .node _ kind args => (if kind == choiceKind then args.take 1 else args).foldl hashTokens seed
  | .missing => seed

private def affectsParsing (stx : Syntax) : Bool :=
  open Parser.Command in
  [``«namespace», ``«section», ``«end», ``«open»].contains stx.getKind ||
    [``«mixfix», ``«notation», ``«syntax», ``«macro», ``«elab»].contains stx.getKind &&
      hasToken stx ["local"]

private def describeTheorem (currentNamespace : Name) (stx : Syntax) (thm : Theorem)
    (isParsed : Bool) : Protocol.ParsedTheorem :=
  let heading := if thm.command[1].getArgs.any (·.isOfKind ``Parser.Command.declId)
    then thm.command[1] else thm.command
  let signatures := heading.getArgs.filter (·.isOfKind ``Parser.Command.declSig)
  { name := (thm.getFullName currentNamespace).toString, isParsed
    start := getStartOffset stx, commandStart := getStartOffset thm.command
    nameStop := getStopOffset thm.getIdent, stop := getStopOffset stx
    statementHash := (signatures.foldl hashTokens 0).toNat
    proofHash := ((thm.wrappers.push thm.value).foldl hashTokens 0).toNat
    hasSorry := hasToken thm.value ["sorry", "admit", "stop"] }

private def parseTheorems (env : Environment) (text : String) : IO (Array Protocol.ParsedTheorem) := do
  let input := mkInput text "earlier"
  let mut parser := (← Parser.parseHeader input).2.1
  let mut state := Command.mkState env
  let mut theorems : Array Protocol.ParsedTheorem := #[]
  let mut followsTheorem := false
  repeat
    let (stx, next, errors) := parseCommand input state parser
    parser := next
    let (previousErrors, commandErrors) := errors.partition fun error =>
      (input.fileMap.ofPosition error.pos).byteIdx < getStartOffset stx
    -- Text that starts no command is the remainder of a proof that the parser ended prematurely.
    if followsTheorem && !previousErrors.isEmpty then
      theorems := theorems.modify (theorems.size - 1) ({ · with isParsed := false })
    if Parser.isTerminalCommand stx then break
    let thm := asTheorem stx
    followsTheorem := thm.isSome
    if let some thm := thm then
      theorems := theorems.push (describeTheorem state.scopes.head!.currNamespace stx thm commandErrors.isEmpty)
    else if affectsParsing stx then
      state := (← elaborateCommand input state stx).1
  return theorems

def parseRevisions (request : Protocol.ParseTheoremsRequest) : IO Protocol.ParseTheoremsResponse := do
  let (env, _) ← importHeader { imports := #[{ module := request.module.toName }], isModule := false } {}
  return { theoremsByText := ← request.texts.mapM (parseTheorems env) }

end Worker
