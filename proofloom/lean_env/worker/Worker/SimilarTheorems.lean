import Worker.Graph.Signature
import Worker.Repair.Queries

/-!
Retrieves the theorems in a proof's scope that resemble one that it uses, by the words of their names
and the constants of their statements. The caller ranks these candidates by embedding.
-/

namespace Worker
open Lean

/-- The number of best name matches whose statements are compared. -/
private def nameMatchCount := 200
/-- The constant of reciprocal rank fusion. -/
private def rankOffset := 10

/-- The index of the imported theorems. It stays valid, because a worker has one header. -/
initialize importedTheoremIndexRef : IO.Ref (Option NameIndex) ← IO.mkRef none

private def isCitableTheorem (info : ConstantInfo) : Bool := isTheoremOrAxiom info && isCitable info

/-- Return whether `other` is a user-written, current theorem that differs from `used`. -/
private def isReplacement (env : Environment) (used other : ConstantInfo) : Bool :=
  let (usedName, name) := (getUserName used.name, getUserName other.name)
  -- These namespaces hold the internal lemmas of tactics.
  let isInternal := [`Lean, `Mathlib, `Std.Tactic, `Int.Linear, `Nat.Linear].any fun root =>
    root.isPrefixOf name && !root.isPrefixOf usedName
  let isGenerated := isReservedName env other.name || isAuxRecursor env other.name ||
    name.getString! == "brecOn" || (env.find? other.name.getPrefix).any (·.isCtor)
  isCitableTheorem other && isTheorem env other.name && !isInternal && !isGenerated &&
    name.getString! != usedName.getString! && other.type != used.type &&
    !Linter.isDeprecated env other.name && !isGlobalInstanceName env other.name

/-- Return the Dice coefficient of two duplicate-free arrays, in thousandths. -/
private def computeOverlap (left right : Array Name) : Nat :=
  2000 * (left.filter right.contains).size / (left.size + right.size)

/--
Return the replacements for `used` among its name matches and `siblings`, best first. With `isField`,
they are in the namespace of `used`.
-/
private def rankReplacements (env : Environment) (nameMatches siblings : Array Name)
    (used : ConstantInfo) (isField : Bool) : Array Name := Id.run do
  let findReplacement? (name : Name) := do
    guard (!isField || (getUserName name).getPrefix == (getUserName used.name).getPrefix)
    (env.toKernelEnv.find? name).filter (isReplacement env used)
  let mut nameRanks : Std.HashMap Name Nat := {}
  let mut candidates := #[]
  for name in nameMatches do
    if candidates.size ≥ nameMatchCount then break
    let some info := findReplacement? name | continue
    if nameRanks.contains name then continue
    nameRanks := nameRanks.insert name candidates.size
    candidates := candidates.push info
  candidates := candidates ++ (siblings.filter (!nameRanks.contains ·)).filterMap findReplacement?
  let sortByScore (scored : Array (Nat × Name)) :=
    scored.qsort (fun a b => a.1 > b.1 || a.1 == b.1 && a.2.lt b.2) |>.map (·.2)
  let usedConstants := getVisibleConstants env used.type
  let byStatement := sortByScore <| candidates.map fun info =>
    (computeOverlap usedConstants (getVisibleConstants env info.type), info.name)
  let getWeight (rank : Nat) := 1000000 / (rankOffset + rank)
  return sortByScore <| byStatement.mapIdx fun rank name =>
    (getWeight rank + getWeight (nameRanks.getD name nameMatchCount), name)

/--
Return whether `name` is in the namespace of a type that none of `constants` belongs to, as
`BitVec.add_comm` is for a proof about groups. A class or a proposition is no such type.
-/
private def isAboutOtherType (env : Environment) (constants : Array Name) (name : Name) : Bool :=
  let root := (getUserName name).getRoot
  let isDataType := (env.find? root).any fun info =>
    info.type.getForallBody.isSort && !info.type.getForallBody.isProp && !isClass env root
  isDataType && !constants.any fun constant => (getUserName constant).getRoot == root

/-- Print `names` in `env`, as the graph does. A theorem whose signature cannot be printed is omitted. -/
private def describeTheorems (env : Environment) (names : Array Name) :
    IO (Array Protocol.TheoremDescription) := do
  if names.isEmpty then return #[]
  let installPrinter ← (← Graph.signaturePrinterFactoryRef.get) env
  let action : MetaM (Array Protocol.TheoremDescription) := do
    let printSignature ← installPrinter
    names.filterMapM fun name => withCurrHeartbeats do
      let describe : MetaM (Option Protocol.TheoremDescription) := do
        let signature ← printSignature (← getConstInfo name)
        let docstring ← findSimpleDocString? env name
        return some { name := (getUserName name).toString, signature, docstring }
      tryCatchRuntimeEx describe fun _ => pure none
  (·.1) <$> action.run'.toIO { fileName := "", fileMap := default, options := Graph.printOptions } { env }

def findSimilarTheorems (session : FileSession) (request : Protocol.SimilarTheoremsRequest) :
    IO Protocol.SimilarTheoremsResponse := do
  let search ← nameSearchRef.get
  -- The session may have advanced past the last query, which must not affect the result.
  let lastSite ← session.getSiteAtOffset (request.queries.foldl (max · ·.start) 0)
  let (importedEnv, env) := (session.initial.env, lastSite.entry.before.env)
  let importIndex ← match ← importedTheoremIndexRef.get with
    | some index => pure index
    | none => pure <| search.buildIndex <|
      importedEnv.header.moduleData.flatMap (·.constants.filter isCitableTheorem)
  importedTheoremIndexRef.set importIndex
  let fileNames := getAddedConstants importedEnv env
  let fileIndex := search.buildIndex ((fileNames.filterMap env.toKernelEnv.find?).filter isCitableTheorem)
  let mut rankings : Std.HashMap (Name × Bool) (Array Name) := {}
  let mut described : Std.HashSet Name := {}
  let mut candidates := #[]
  for query in request.queries do
    let name := query.name.toName
    let some used := (env.toKernelEnv.find? ((findDeclaredName? env name).getD name)).filter fun info =>
        name.isStr && isTheorem env info.name
      | candidates := candidates.push #[]; continue
    unless rankings.contains (name, query.isField) do
      let nameMatches := search.findNames [fileIndex, importIndex] name.getString! #[name.getPrefix]
      let siblings := (env.getModuleIdxFor? used.name).elim fileNames fun index =>
        env.header.moduleData[index.toNat]!.constNames
      rankings := rankings.insert (name, query.isField)
        (rankReplacements env nameMatches siblings used query.isField)
    let ranking := rankings.getD (name, query.isField) #[]
    let site ← session.getSiteAtOffset query.start
    let statement? := (findDeclaredName? site.entry.after.env site.getName).bind
      site.entry.after.env.toKernelEnv.find?
    let mentioned := (statement?.elim #[] (·.type.getUsedConstants) ++ used.type.getUsedConstants).push used.name
    let inScope ← runInProofScope session site do
      let mut inScope : Array (Name × String) := #[]
      for other in ranking do
        if inScope.size ≥ request.maxCount then break
        if isAboutOtherType env mentioned other then continue
        if let some spelling ← findShortestSpelling? site (getUserName other) then
          inScope := inScope.push (other, spelling)
      return inScope
    described := (described.insert used.name).insertMany (inScope.map (·.1))
    candidates := candidates.push <| inScope.map fun (other, spelling) =>
      ({ name := (getUserName other).toString, spelling } : Protocol.TheoremCandidate)
  -- An imported theorem is printed without the file's notation, so its text is equal in most files.
  let (imported, declared) := (described.toArray.qsort Name.lt).partition (isDeclared importedEnv)
  let theorems := (← describeTheorems importedEnv imported) ++ (← describeTheorems env declared)
  return { candidates, theorems }

end Worker
