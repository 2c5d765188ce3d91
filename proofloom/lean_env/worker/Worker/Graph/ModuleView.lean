import Lean

/-!
Many modules are imported together, but a module's output must depend only on itself and its
imports. Its view is the shared environment without the notation of the other modules.
-/

namespace Worker.Graph
open Lean PrettyPrinter Delaborator

structure ModuleView where
  env : Environment
  index : Nat
  /-- For each module index, whether it is this module or one of its transitive imports. -/
  visible : Array Bool
  /-- For each theorem name, the later modules that declare it again. -/
  restated : NameMap (Array Nat)

/-- Return the index of the module visible in `view` that declares `name`, if there is one. -/
def ModuleView.findModule? (view : ModuleView) (name : Name) : Option Nat := do
  let first := (← view.env.getModuleIdxFor? name).toNat
  if view.visible[first]! then first else (← view.restated.find? name).find? (view.visible[·]!)

def findRestatedTheorems (env : Environment) : NameMap (Array Nat) := Id.run do
  let mut restated : NameMap (Array Nat) := {}
  for index in [:env.header.moduleData.size] do
    for (name, _) in declRangeExt.getModuleEntries env index do
      if (env.getModuleIdxFor? name).any (·.toNat != index) then
        restated := restated.insert name (((restated.find? name).getD #[]).push index)
  return restated

/-- Return the direct imports of each module of `env`, by module index. -/
def buildImportGraph (env : Environment) : Array (Array Nat) :=
  let indices := Std.HashMap.ofList env.header.moduleNames.toList.zipIdx
  env.header.moduleData.map (·.imports.filterMap (indices[·.module]?))

/-- Append module `index` and its imports to the state, in the order in which Lean would load them. -/
private partial def collectLoadOrder (graph : Array (Array Nat)) (index : Nat) :
    StateM (Array Bool × Array Nat) Unit := do
  unless (← get).1[index]! do
    modify fun (visited, order) => (visited.set! index true, order)
    graph[index]!.forM (collectLoadOrder graph)
    modify fun (visited, order) => (visited, order.push index)

private def reloadExtension [Inhabited σ] (ext : PersistentEnvExtension α β σ) (order : Array Nat)
    (env : Environment) : IO Environment := do
  let entries := (ext.toEnvExtension.getState env).importedEntries
  return ext.setState env (← ext.addImportedFn (order.map (entries[·]!)) { env, opts := {} })

def withTokens (tokens : Parser.TokenTable) (env : Environment) : Environment :=
  Parser.parserExtension.modifyState env ({ · with tokens })

/-- Token tables, keyed by a hash of the modules that contribute tokens. Most modules share one. -/
abbrev TokenTables := IO.Ref (Std.HashMap UInt64 Parser.TokenTable)

private def getTokenTable (tables : TokenTables) (env : Environment) (visible : Array Bool) :
    IO Parser.TokenTable := do
  let imported := (Parser.parserExtension.ext.toEnvExtension.getState env).importedEntries
  let mut (key, table) := ((0 : UInt64), ← Parser.builtinTokenTable.get)
  for index in [:visible.size] do
    unless visible[index]! do continue
    let tokens := imported[index]!.filterMap fun | .global (.token token) => some token | _ => none
    if tokens.isEmpty then continue
    key := mixHash key (hash index)
    table := match (← tables.get)[key]? with
      | some cached => cached
      | none => tokens.foldl (fun table token => table.insert token token) table
    tables.modify (·.insert key table)
  return table

/--
Return whether `module` belongs to the toolchain. Those modules import only part of `Init`, but are
printed with all of its notation, which their users have.
-/
def usesInitNotation (module : Name) : Bool := [`Init, `Std, `Lean].contains module.getRoot

def ModuleView.new (env : Environment) (graph : Array (Array Nat)) (restated : NameMap (Array Nat))
    (tables : TokenTables) (index : Nat) : IO ModuleView := do
  let module := env.header.moduleNames[index]!
  let init := if usesInitNotation module then (env.getModuleIdx? `Init).map (·.toNat) else none
  let (_, visible, order) :=
    (init.toArray.push index).forM (collectLoadOrder graph) |>.run (.replicate graph.size false, #[])
  let env := withTokens (← getTokenTable tables env visible) env
  let env ← reloadExtension aliasExtension order (env.setMainModule module)
    >>= reloadExtension appUnexpanderAttribute.ext.ext order
    >>= reloadExtension delabAttribute.ext.ext order
    >>= reloadExtension Meta.coeExt.ext order
  return { env, index, visible, restated }

end Worker.Graph
