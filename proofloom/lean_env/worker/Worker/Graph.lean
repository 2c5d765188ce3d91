import Worker.Graph.Declaration

/-! Extracts the declarations and dependencies of compiled modules. -/

namespace Worker.Graph
open Lean

/--
Return the public names that more than one of `request.modules` declares, without importing them.
-/
def findDuplicateNames (request : Protocol.DuplicateNamesRequest) :
    IO Protocol.DuplicateNamesResponse := do
  let mut seen : Std.HashSet Name := {}
  let mut duplicates : Std.HashSet Name := {}
  for module in request.modules do
    let (data, _) ← readModuleData (← findOLean module)
    for name in data.constNames do
      if name.isInternal then continue
      if seen.contains name then duplicates := duplicates.insert name else seen := seen.insert name
  return { names := duplicates.toArray }

/--
Import `request.modules` together, and write the graph of each to `request.outputDirectory`. A
module is skipped if one of its theorems is shadowed by an identical one from another module; the
caller must then request it alone.
-/
def extractModules (request : Protocol.ExtractGraphRequest) : IO Protocol.EmptyResponse := do
  let modules := request.modules
  let directory : System.FilePath := request.outputDirectory
  unsafe enableInitializersExecution
  let imports := if modules.any usesInitNotation then #[`Init] ++ modules else modules
  let env ← importModules (imports.map ({ module := · })) {} (leakEnv := true) (loadExts := true)
  -- Persistent objects need no atomic reference counting.
  let (graph, restated) ← unsafe Runtime.markPersistent (buildImportGraph env, findRestatedTheorems env)
  let shadowedModules := restated.toArray.flatMap (·.2)
  let nextIndex ← IO.mkRef 0
  let runThread : IO Unit := do
    let constants ← ConstantCache.new
    let installPrinter ← (← signaturePrinterFactoryRef.get) env
    let tables ← IO.mkRef {}
    repeat
      let position ← nextIndex.modifyGet fun position => (position, position + 1)
      let some module := modules[position]? | break
      let some index := env.getModuleIdx? module | throw (.userError s!"{module} was not imported")
      if shadowedModules.contains index.toNat && modules.size > 1 then continue
      let view ← ModuleView.new env graph restated tables index.toNat
      let extraction : MetaM Protocol.ExtractedModule := do
        extractModule view constants (← installPrinter)
      let (extracted, _) ← extraction.run'.toIO
        { fileName := module.toString, fileMap := default, options := printOptions }
        { env := view.env }
      -- Write and then rename, so that a killed worker leaves no partial result.
      IO.FS.writeFile (directory / s!"{position}.part") (toJson extracted).compress
      IO.FS.rename (directory / s!"{position}.part") (directory / s!"{position}.json")
  for task in ← (List.range request.threadCount).mapM fun _ => IO.asTask runThread .dedicated do
    IO.ofExcept task.get
  return {}

end Worker.Graph
