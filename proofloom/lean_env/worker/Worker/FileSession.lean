import Worker.Elaborate
import Worker.KernelSoundness
import Worker.SyntaxPolicy

/-! Elaborates one file command by command, and stores the state before each command. -/

namespace Worker
open Lean Elab

structure CommandEntry where
  stx : Syntax
  start : Nat
  stop : Nat
  before : Command.State
  after : Command.State
  errors : Array Message
  isParsed : Bool
  /-- Whether the command filter dropped the command, so that it must not be elaborated. -/
  isSkipped : Bool
  heartbeats : Nat
  /-- The parser's state before the command. -/
  parser : Parser.ModuleParserState

def CommandEntry.getScope (entry : CommandEntry) : Command.Scope := entry.before.scopes.head!

/-- Elaborates the commands of an already built module without their proofs. -/
structure ProofSkipper where
  prepareState : BuiltConstants → Command.State → Command.State
  elaborate : BuiltConstants → Parser.InputContext → Command.State → Syntax →
    IO (Command.State × Array Message)

/-- Set by `Optional/SkipBuiltProofs.lean`. With `none`, every proof is elaborated. -/
initialize proofSkipperRef : IO.Ref (Option ProofSkipper) ← IO.mkRef none

structure FileSession where
  input : Parser.InputContext
  bytes : ByteArray
  header : Header
  /-- The state after the imports. -/
  initial : Command.State
  /-- The constants of an up-to-date build. With `some`, the file's proofs are skipped. -/
  build? : Option BuiltConstants
  trusted : Bool
  parser : Parser.ModuleParserState
  entries : Array CommandEntry := #[]

def FileSession.getState (session : FileSession) : Command.State :=
  session.entries.back?.map (·.after) |>.getD session.initial

def FileSession.isFinished (session : FileSession) : Bool :=
  session.entries.back?.any (Parser.isTerminalCommand ·.stx)

/--
Add `errors` to the last entry, and extend it over the text before `nextStart` that the parser
skipped during error recovery.
-/
private def extendLastEntry (session : FileSession) (nextStart : Nat) (errors : Array Message) :
    FileSession :=
  { session with entries := session.entries.modify (session.entries.size - 1) fun entry => Id.run do
      if entry.isParsed && errors.isEmpty then return entry
      let mut stop := nextStart
      while stop > entry.stop && session.bytes[stop - 1]! ≤ 32 do stop := stop - 1
      return { entry with stop, errors := entry.errors ++ errors, isParsed := false } }

/-- Return whether `entry` has an unclosed Lean 3 `begin`, whose `end` is parsed as a command. -/
private def hasUnclosedBegin (session : FileSession) (entry : CommandEntry) : Bool :=
  let hasBegin := entry.stx.find? (·.getId == `begin) |>.isSome
  let countWord (word : String) :=
    let text := (sliceBytes session.bytes entry.start entry.stop).map fun c => if c.isAlphanum then c else ' '
    (text.splitOn " ").count word
  (!entry.isParsed || !entry.errors.isEmpty) && hasBegin && countWord "begin" > countWord "end"

/--
Parse and elaborate the next command. `filterCommand` may refuse it by throwing an exception,
replace it, or drop it by returning `none`.
-/
def FileSession.processCommand (session : FileSession)
    (filterCommand : Command.State → Syntax → IO (Option Syntax)) :
    IO FileSession := do
  let before := session.getState
  let (stx, parser, syntaxErrors) := parseCommand session.input before session.parser
  let start := getStartOffset stx
  let getOffset (error : Message) := (session.input.fileMap.ofPosition error.pos).byteIdx
  let (previousErrors, commandErrors) := syntaxErrors.partition (getOffset · < start)
  if let (none, some error) := (session.entries.back?, previousErrors[0]?) then
    -- Text before the first command gets an empty entry, which the next call extends over it.
    let start := getOffset error
    return { session with entries := #[{
      stx := .node (.synthetic ⟨start⟩ ⟨start⟩) nullKind #[], start, stop := start, before, after := before
      errors := #[], isParsed := true, isSkipped := true, heartbeats := 0, parser := session.parser }] }
  let session := extendLastEntry session start previousErrors
  if stx.isOfKind ``Parser.Command.end && session.entries.back?.any (hasUnclosedBegin session) then
    return { session with parser, entries := session.entries.modify (session.entries.size - 1) fun entry =>
      { entry with stop := getStopOffset stx, isParsed := false } }
  let startHeartbeats ← IO.getNumHeartbeats
  let filtered? ← filterCommand before stx
  let skipper? ← proofSkipperRef.get
  let (after, errors) ← match filtered? with
    | some stx =>
      if stx.isOfKind ``Parser.Command.eoi then pure (before, #[])
      else if let (some skipper, some build) := (skipper?, session.build?) then
        skipper.elaborate build session.input before stx
      else elaborateCommand session.input before stx
    | none => pure (before, #[])
  let heartbeats := ((← IO.getNumHeartbeats) - startHeartbeats) / 1000
  let entry := {
    stx, start, stop := getStopOffset stx, before, after, errors := commandErrors ++ errors
    isParsed := commandErrors.isEmpty, isSkipped := filtered?.isNone, heartbeats, parser := session.parser }
  return { session with parser, entries := session.entries.push entry }

/-- Elaborate until a command starts after `offset`. -/
partial def FileSession.advanceTo (session : FileSession) (offset : Nat) : IO FileSession := do
  if session.isFinished || session.entries.back?.any (·.start > offset) then
    unless session.trusted do
      if let some reason := checkInductiveTypes session.getState.env then
        throw <| .userError s!"refused: {reason}"
    return session
  let session ← session.processCommand fun state stx => do
    unless session.trusted do
      if let some violation := (findViolations state.env state.scopes.head!.opts true stx)[0]? then
        throw <| .userError s!"refused: {violation.reason}"
    return stx
  session.advanceTo offset

/-- Copy into `session` the entries of `previous` that lie in the common prefix of the two texts. -/
def FileSession.reusePrefix (session previous : FileSession) : FileSession := Id.run do
  let mut prefixLength := 0
  while prefixLength < min session.bytes.size previous.bytes.size &&
      session.bytes[prefixLength]! == previous.bytes[prefixLength]! do
    prefixLength := prefixLength + 1
  -- The parser looks ahead, so the last unchanged command is parsed again.
  let unchanged := previous.entries.takeWhile (·.stop < prefixLength)
  let some lastUnchanged := unchanged.back? | return session
  unless lastUnchanged.isParsed && unchanged.pop.back?.any (·.isParsed) do return session
  return { session with entries := unchanged.pop, parser := lastUnchanged.parser }

/-- A theorem of the file, or a surrogate declaration, whose proof candidates replace. -/
structure ProofSite where
  entry : CommandEntry
  thm : Theorem
  /-- The offset at which the next command stops. The parser looks ahead into that command. -/
  lookaheadStop : Nat
  /-- The `number` passed to `mkSurrogate?`, if `entry` holds a surrogate and not a theorem. -/
  surrogateNumber : Option Nat := none

def ProofSite.getName (site : ProofSite) : Name :=
  site.thm.getFullName site.entry.getScope.currNamespace

def FileSession.getSite? (session : FileSession) (index : Nat) : Option ProofSite := do
  let entry ← session.entries[index]?
  let lookaheadStop := session.entries[index + 1]?.map (·.stop) |>.getD entry.stop
  return { entry, thm := ← asTheorem entry.stx, lookaheadStop := max lookaheadStop entry.stop }

def FileSession.getSiteAtOffset (session : FileSession) (start : Nat) : IO ProofSite := do
  let some site := session.entries.findIdx? (·.start == start) >>= session.getSite?
    | throw <| .userError s!"no theorem starts at byte {start}"
  return site

end Worker
