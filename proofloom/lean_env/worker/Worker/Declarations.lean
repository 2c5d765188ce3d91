import Worker.Examples
import Worker.KernelCheck

/-! Groups every constant and example that a file adds, read from the kernel's environment. -/

namespace Worker
open Lean Elab

structure FileDeclaration where
  /-- The name to report: `none` for a command that adds no constant, or only auxiliary ones. -/
  label? : Option String
  /-- The main constant, if Lean added one. -/
  name? : Option Name
  /-- The main constant and its auxiliary ones: constructors, matchers, `where` helpers. -/
  constants : Array Name
  entry : CommandEntry
  /-- The byte offset at which the declaration is reported. -/
  start : Nat
  /-- The environment that holds `constants`. An example has its own. -/
  view : KernelView
  isExample : Bool := false
  /-- Whether the source declares it as a theorem, even if Lean did not add it. -/
  isWrittenTheorem : Bool := false

def formatName (name : Name) : String := (getUserName name).toString (escape := false)

def FileDeclaration.usesSorryDirectly (declaration : FileDeclaration) : Bool :=
  declaration.constants.any fun name =>
    (declaration.view.find? name).any (·.getUsedConstantsAsSet.contains ``sorryAx)

/-- Return the declarations in the syntax of `command`, including those under `in` and `mutual`. -/
private partial def getMembers (command : Syntax) : Array Syntax :=
  if command.isOfKind ``Parser.Command.in then getMembers command[0] ++ getMembers command[2]
  else if command.isOfKind ``Parser.Command.mutual then command[1].getArgs
  else #[command]

/-- Return the constants that each entry adds. -/
private def partitionConstants (session : FileSession) : Array (Array Name) := Id.run do
  let entries := session.entries
  let mut added := entries.map fun _ => #[]
  for name in getAddedConstants session.initial.env session.getState.env do
    let mut (low, high) := (0, entries.size - 1)
    while low < high do
      let middle := (low + high) / 2
      if entries[middle]?.any (isDeclared ·.after.env name) then high := middle else low := middle + 1
    added := added.modify low (·.push name)
  return added.map (·.qsort Name.lt)

private def cacheAxioms (view : KernelView) (names : Array Name) : KernelView :=
  names.foldl (init := view) fun view name =>
    let distinct := (view.getExtraAxioms name).foldl (init := #[]) fun distinct pair =>
      if distinct.any (·.1 == pair.1) then distinct else distinct.push pair
    { view with axiomCache := view.axiomCache.insert name distinct }

/-- Group the constants `added` by `entry` into declarations. Each is in exactly one result. -/
private def groupConstants (view : KernelView) (entry : CommandEntry) (added : Array Name) :
    Array FileDeclaration := Id.run do
  let members := getMembers entry.stx
  let mut groups : Array FileDeclaration := #[]
  let base : FileDeclaration :=
    { label? := none, name? := none, constants := #[], entry, start := entry.start, view }
  for member in members do
    let some id := member.find? (·.isOfKind ``Parser.Command.declId) | continue
    let written := id[0].getId
    let name := if written.getRoot == rootNamespace then removeRoot written else entry.getScope.currNamespace ++ written
    let isWrittenTheorem := (asTheorem member).isSome
    let name? := added.find? (getUserName · == name)
    if name?.isSome || isWrittenTheorem then
      groups := groups.push { base with
        label? := formatName name, name?, isWrittenTheorem
        start := if members.any (·.isOfKind ``Parser.Command.declaration) && entry.stx.isOfKind ``Parser.Command.mutual
          then getStartOffset member else entry.start }
  -- In sorted order, a constant precedes those in its namespace.
  let mut unowned := #[]
  for name in added.qsort (fun a b => Name.lt (getUserName a) (getUserName b)) do
    let isOwner (group : FileDeclaration) :=
      group.name?.any fun owner => (getUserName owner).isPrefixOf (getUserName name)
    let isParser := (view.find? name).any fun info =>
      [``ParserDescr, ``TrailingParserDescr].any info.type.isConstOf
    if let some index := groups.findIdx? (·.name? == some name) <|> groups.findIdx? isOwner then
      groups := groups.modify index fun group => { group with constants := group.constants.push name }
    else if (getUserName name).isInternalDetail || isParser then unowned := unowned.push name
    else groups := groups.push { base with label? := formatName name, name? := name, constants := #[name] }
  if groups.isEmpty then return #[{ base with constants := unowned }]
  return groups.modify 0 fun group => { group with constants := group.constants ++ unowned }

/-- Return the final environment of a finished session, and at least one declaration for each command. -/
def collectDeclarations (session : FileSession) : IO (KernelView × Array FileDeclaration) := do
  let partition := partitionConstants session
  let view := partition.foldl cacheAxioms { env := session.getState.env }
  let mut declarations := #[]
  let mut exampleCount := 0
  for entry in session.entries, added in partition do
    -- Lean derives a constant with a reserved name, such as `f.eq_1`, from an earlier declaration.
    let groups := groupConstants view entry (added.filter (!isReservedName entry.before.env ·))
    let examples ← collectExamples session entry
    declarations := declarations ++ groups.filter fun group =>
      examples.isEmpty || group.label?.isSome || !group.constants.isEmpty
    for { stx, before, after, name? } in examples do
      exampleCount := exampleCount + 1
      let constants := getAddedConstants before after
      declarations := declarations.push {
        label? := s!"example {exampleCount}", name?, constants, entry, isExample := true
        start := max entry.start (getStartOffset stx)
        -- A later command may declare another constant under the name of one of these.
        view := { env := after, axiomCache := constants.foldl (·.erase ·) view.axiomCache } }
  return (view, declarations)

/-- Run `action` in the environment `env`, with default options and no heartbeat limit. -/
def runMeta (env : Environment) (action : MetaM α) : IO α :=
  (·.1) <$> action.run'.toIO { fileName := "", fileMap := default, maxHeartbeats := 0, maxRecDepth := 4096 } { env }

end Worker
