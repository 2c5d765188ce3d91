import Worker.Outline
import Worker.Repair.InheritedSorry
import Worker.Repair.Sites

/-! Lists a file's commands, and the names that link each failing command to the others. -/

namespace Worker
open Lean Elab

/-- Return the names that the binders in `stx` introduce, if their kind is one of `kinds`. -/
private def getBinderNames (kinds : List Name) (stx : Syntax) : Array Name :=
  (findNodes (kinds.contains ·.getKind) stx).flatMap fun binder =>
    binder[1].getArgs.filter (·.isIdent) |>.map (·.getId)

/-- Return the constants that the free identifiers of `entry` name, and the other identifiers. -/
private def resolveIdentifiers (session : FileSession) (entry : CommandEntry) :
    IO (Array Name × Array Name) := do
  let { free, bound } := collectIdentifiers false {} entry.stx
  let declarationOffsets := entry.getWrittenNames.map (·.1)
  let ids := free.filter fun id =>
    !bound.contains id.getId.getRoot && !declarationOffsets.contains (getStartOffset id)
  let (result, _) ← runCommand session.input entry.start entry.before <|
    ids.foldlM (init := (#[], #[])) fun (constants, unresolved) id => do
      let resolutions ← resolveGlobalName id.getId
      return (constants ++ (resolutions.map (·.1)).toArray,
        if resolutions.any (·.2.isEmpty) then unresolved else unresolved.push id.getId)
  return result.toOption.getD (#[], #[])

private def describeFailingCommand (session : FileSession) (entry : CommandEntry) :
    IO Protocol.CommandOutline := do
  let (before, view) := (entry.before.env, ({ env := entry.after.env } : KernelView))
  let (namedConstants, unresolved) ← resolveIdentifiers session entry
  let usedConstants := (getAddedConstants before view.env).flatMap fun name =>
    (view.find? name).elim #[] (·.getUsedConstantsAsSet.toArray)
  let constants := (namedConstants ++ usedConstants).filter (isDeclared before)
  let (sorrySources, _) := constants.foldl (init := (#[], ({} : NameSet))) fun (sources, visited) name =>
    let (new, visited) := view.findSorrySources name visited
    (sources ++ new, visited)
  let variables := if entry.stx.isOfKind ``Parser.Command.variable then
    getBinderNames [``Parser.Term.explicitBinder, ``Parser.Term.implicitBinder] entry.stx else #[]
  let formatNames (names : Array Name) :=
    (names.map getUserName).toList.eraseDups.toArray.map (·.toString)
  return {
    range := ⟨entry.start, entry.stop⟩, isParsed := entry.isParsed
    declaredNames := formatNames (entry.getWrittenNames.map (·.2) ++ getDeclaredNames before view.env ++ variables)
    dependencies := formatNames (constants ++ sorrySources), unresolvedNames := formatNames unresolved
    sectionVariables := formatNames <|
      entry.getScope.varDecls.flatMap (getBinderNames [``Parser.Term.explicitBinder] ·.raw) }

def listCommands (session : FileSession) (_ : Protocol.CommandsRequest) :
    IO Protocol.CommandsResponse := do
  let commands ← session.entries.mapM fun entry =>
    if entry.errors.isEmpty then pure { range := ⟨entry.start, entry.stop⟩, isParsed := entry.isParsed }
    else describeFailingCommand session entry
  return { commands }

end Worker
