import Worker.Candidate
import Worker.KernelCheck

/-! Finds the declarations that can be repaired: theorems, and surrogates of other declarations. -/

namespace Worker
open Lean Elab

/-- Return the offset at which the value of `thm`, the part that a repair may change, starts. -/
def Theorem.getValueStart (thm : Theorem) : Nat :=
  (thm.value.getPos?.map (·.byteIdx)).getD (max (getStopOffset thm.signature) (getStopOffset thm.declId))

/-- Return the constants that `after` adds to `before`, without auxiliary ones. -/
def getDeclaredNames (before after : Environment) : Array Name :=
  (getAddedConstants before after).filter (!isReservedName before ·) |>.map getUserName
    |>.filter (!·.isInternalDetail) |>.qsort Name.lt

/-- Return the nodes of `stx` that satisfy `isMatch`, without those nested in them. -/
partial def findNodes (isMatch : Syntax → Bool) (stx : Syntax) : Array Syntax :=
  if isMatch stx then #[stx] else stx.getArgs.flatMap (findNodes isMatch)

/-- Return the offset and full name of each declaration that the command of `entry` spells out. -/
def CommandEntry.getWrittenNames (entry : CommandEntry) : Array (Nat × Name) :=
  (findNodes (·.isOfKind ``Parser.Command.declId) entry.stx).map fun declId =>
    let thm : Theorem := { command := .missing, declId, signature := .missing, value := .missing }
    (getStartOffset declId, thm.getFullName entry.getScope.currNamespace)

def ProofSite.withName (site : ProofSite) (name : Name) : ProofSite :=
  { site with thm.declId := mkDeclId (mkIdentFrom site.entry.stx (rootNamespace ++ name)) }

/-- Return the name of the declaration of `entry` that has its first error, if it has any name. -/
private def findFailingName (session : FileSession) (entry : CommandEntry) : Name :=
  let offset := entry.errors[0]?.elim 0 fun error => (session.input.fileMap.ofPosition error.pos).byteIdx
  let written := entry.getWrittenNames
  let failing? : Option (Nat × Name) := written.findRev? (fun (start, _) => start ≤ offset) <|> written[0]?
  match failing? with
  | some (_, name) => name
  | none => (getDeclaredNames entry.before.env entry.after.env)[0]?.getD .anonymous

/--
Return the site of the command at `index`. Its `entry.after` declares the statement, even if an
error in the proof prevented Lean from adding it.
-/
def FileSession.getRepairSite? (session : FileSession) (index : Nat) : IO (Option ProofSite) := do
  let some entry := session.entries[index]? | return none
  let mut session := session
  let mut surrogateNumber := none
  if (asTheorem entry.stx).isNone then
    let hasSameKind (other : CommandEntry) := other.stx[1].getKind == entry.stx[1].getKind
    let number := (session.entries.take index).countP hasSameKind + 1
    let some stx := mkSurrogate? number entry.stx | return none
    if let some thm := (asTheorem stx).filter (·.isCompound) then
      let lookaheadStop := max entry.stop (session.entries[index + 1]?.elim 0 (·.stop))
      let site : ProofSite := { entry := { entry with stx }, thm, lookaheadStop, surrogateNumber := number }
      return site.withName (findFailingName session entry)
    let (after, _) ← elaborateCommand session.input entry.before stx
    session := { session with entries := session.entries.set! index { entry with stx, after } }
    surrogateNumber := some number
  let some site := session.getSite? index | return none
  let site : ProofSite := { site with surrogateNumber }
  -- If termination fails, Lean declares an opaque constant or an axiom instead.
  let info? := (findDeclaredName? site.entry.after.env site.getName).bind site.entry.after.env.toKernelEnv.find?
  if info? matches some (.thmInfo _) | some (.defnInfo _) then return some site
  let stub :=
    Candidate.parse session site (sliceBytes session.bytes entry.start site.thm.getValueStart ++ " := sorry")
  unless stub.syntaxErrors.isEmpty do return some site
  let (after, _) ← elaborateCommand stub.input entry.before stub.stx
  return some { site with entry.after := after }

end Worker
