import Worker.FileSession
import Worker.Protocol
import Worker.TacticTracker

/-! A text that replaces a theorem, and the verdicts on it. -/

namespace Worker
open Lean Elab

inductive Verdict where
  | accepted
  | error (diagnostic : Protocol.Diagnostic)
  | refused (reason : String)
  | timeout (reason : String)
  deriving Inhabited

def Verdict.toProtocol : Verdict → Protocol.Verdict
  | .accepted => { status := "accepted" }
  | .error diagnostic => { status := "error", diagnostic }
  | .refused reason => { status := "refused", reason }
  | .timeout reason => { status := "timeout", reason }

def Verdict.getDiagnostic? (verdict : Verdict) : Option Protocol.Diagnostic :=
  verdict.toProtocol.diagnostic

structure Candidate where
  /--
  The text, followed by the file's next command. It is padded to the theorem's line and column,
  because messages can contain positions.
  -/
  input : Parser.InputContext
  origin : Position
  /-- The text's offset in `input`. -/
  start : Nat
  stx : Syntax
  syntaxErrors : Array Message
  /-- The next command and its syntax errors, if it starts within the text. -/
  extraCommand : Option (Syntax × Array Message)
  /-- Whether the parsed command extends past the end of the text. -/
  exceedsText : Bool

/-- Parse `text` at `site`. With `keepsOffset` it also has the theorem's byte offset, which is slower. -/
def Candidate.parse (session : FileSession) (site : ProofSite) (text : String)
    (keepsOffset := false) : Candidate :=
  let origin := session.input.fileMap.toPosition ⟨site.entry.start⟩
  let padding := if keepsOffset then sliceBytes session.bytes 0 site.entry.start
    else "".pushn '\n' (origin.line - 1) |>.pushn ' ' origin.column
  let start := padding.utf8ByteSize
  let following := sliceBytes session.bytes site.entry.stop site.lookaheadStop
  let input := mkInput (padding ++ text ++ following) session.input.fileName
  let stop := start + text.utf8ByteSize
  let (stx, parser, syntaxErrors) := parseCommand input site.entry.before { pos := ⟨start⟩ }
  let extraCommand := if parser.pos.byteIdx ≥ stop then none else
    let (next, _, errors) := parseCommand input site.entry.before parser
    some (next, errors)
  let stx := (site.surrogateNumber.bind (mkSurrogate? · stx)).getD stx
  { input, origin, start, stx, syntaxErrors, extraCommand, exceedsText := getStopOffset stx > stop }

private def containsSubstring (text part : String) : Bool := (text.splitOn part).length > 1

/--
Return the verdict for `error`, with its position relative to the candidate's text. `fallback`
returns the goal of an error that is outside every tactic.
-/
def Candidate.reportError (candidate : Candidate) (error : Message)
    (printGoalsAt : Nat → IO (Option String) := fun _ => pure none) (fallback : IO String := pure "") :
    IO Verdict := do
  let message ← error.data.toString
  let goal ← match message.splitOn "\n" with
    | "unsolved goals" :: goals => pure ("\n".intercalate goals)
    | _ => match ← printGoalsAt (candidate.input.fileMap.ofPosition error.pos).byteIdx with
      | some goals => pure goals
      | none => fallback
  let { line, column } := error.pos
  let { line := originLine, column := originColumn } := candidate.origin
  return .error {
    error := message, goal, line := line + 1 - originLine
    column := if line == originLine then column - originColumn else column }

/-- Convert a heartbeat-limit error to a timeout, because it does not show that the proof is wrong. -/
def Verdict.classifyTimeout : Verdict → Verdict
  | verdict@(.error diagnostic) =>
    if ["(deterministic) timeout", "(kernel) deterministic timeout"].any (containsSubstring diagnostic.error) then
      .timeout "it reached Lean's limit on heartbeats"
    else verdict
  | verdict => verdict

end Worker
