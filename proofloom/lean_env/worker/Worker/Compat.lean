import Lean

/-!
The code that depends on Lean's internals, with a variant for each form that they have had since
Lean 4.22. Import `Lean` as a whole, because declarations move between its modules.
-/

namespace Worker
open Lean Elab

/-- A test sets this, to run the variants for older toolchains on the current one. -/
private def selectsOlderVariants := false

/--
`if_declared% c then a else b` elaborates only `a` if the toolchain declares the public or private
constant `c`, and only `b` otherwise. With `c with p`, `c` must also have a parameter named `p`.
-/
local syntax "if_declared% " ident (" with " ident)? " then " term " else " term : term

local elab_rules : term <= expectedType
  | `(if_declared% $constant $[with $parameter?]? then $current else $older) => do
    let env ← getEnv
    let name := constant.getId.eraseMacroScopes
    let privateNames := env.header.moduleNames.map fun module => Name.num (privateHeader ++ module) 0 ++ name
    let info? := (privateNames.push name).findSome? (env.find? ·)
    let isCurrent := info?.any fun info => match parameter? with
      | some parameter => info.type.getForallBinderNames.contains parameter.getId.eraseMacroScopes
      | none => !selectsOlderVariants
    Term.elabTerm (if isCurrent then current else older) expectedType

/-- Whether `.olean` files store the axioms of each public declaration for `collectAxioms`. -/
def axiomsAreStored : Bool := if_declared% Lean.exportedAxiomsExt then true else false

/-- The imports of a file, and whether it uses the module system. -/
structure Header where
  imports : Array Import
  isModule : Bool
  deriving ToJson

def parseHeader (input : Parser.InputContext) : IO (Header × Parser.ModuleParserState) := do
  let (stx, state, messages) ← Parser.parseHeader input
  if let some error := messages.toList.head? then
    throw <| .userError s!"its header does not parse: {← error.data.toString}"
  return ({ imports := HeaderSyntax.imports stx, isModule := HeaderSyntax.isModule stx }, state)

/-- The linters of the imports. `importHeader` disables them, because they affect no verdict. -/
initialize disabledLintersRef : IO.Ref (Array Command.Linter) ← IO.mkRef #[]

/--
Import `header` as `lean` does, then parse `options`. They are passed as strings, because the
imports may declare them.
-/
def importHeader (header : Header) (options : Options) : IO (Environment × Options) := do
  unsafe enableInitializersExecution
  let env ← importModules header.imports {} (trustLevel := 1024) (leakEnv := true)
    (loadExts := true) (level := if header.isModule then .exported else .private)
  disabledLintersRef.set (← Command.lintersRef.swap #[])
  return (env, ← Language.Lean.reparseOptions options)

/-- The constants of a module's compiled files, with their proofs. -/
abbrev BuiltConstants := Std.HashMap Name ConstantInfo

/-- Return the constants and the direct imports in the compiled files of `module`. -/
def readBuiltModule (module : Name) : IO (BuiltConstants × Array Name) := do
  let file ← findOLean module
  let files ← #[file, file.addExtension "server", file.addExtension "private"].filterM (·.pathExists)
  let some (data, _) := (← readModuleDataParts files).back? | return ({}, #[])
  let constants : BuiltConstants := data.constants.foldl (fun result info => result.insert info.name info) {}
  return (constants, data.imports.map (·.module))

/-- Return whether `env` belongs to a file that starts with `module`. -/
def usesModuleSystem (env : Environment) : Bool :=
  if_declared% Lean.EnvironmentHeader.isModule with self then env.header.isModule else false

/-- Return the name of the imported module at `index`. -/
def getModuleName (env : Environment) (index : Nat) : Name :=
  if_declared% Lean.EnvironmentHeader.modules then env.header.modules[index]!.module
  else env.header.moduleNames[index]!

def isGlobalInstanceName (env : Environment) (name : Name) : Bool :=
  (Meta.instanceExtension.getState env).instanceNames.contains name

/-- Return `scope` without the visibility and the attributes of an enclosing section. -/
def clearSectionModifiers (scope : Command.Scope) : Command.Scope :=
  let scope : Command.Scope :=
    if_declared% Lean.Elab.Command.Scope.isPublic with self then { scope with isPublic := false } else scope
  if_declared% Lean.Elab.Command.Scope.attrs with self then { scope with attrs := [] } else scope

/-- Return whether `name` was declared as a theorem. A `module` exports theorems as axioms. -/
def isTheorem (env : Environment) (name : Name) : Bool :=
  if_declared% Lean.wasOriginallyTheorem then wasOriginallyTheorem env name
  else (env.find? name matches some (.thmInfo _))

def runCommand (input : Parser.InputContext) (start : Nat) (state : Command.State)
    (action : Command.CommandElabM α) : IO (Except Exception α × Command.State) := do
  let ref ← IO.mkRef { state with messages := {}, snapshotTasks := #[] }
  let context : Command.Context := {
    fileName := input.fileName, fileMap := input.fileMap, cmdPos := ⟨start⟩
    snap? := none, cancelTk? := none }
  let result ← (action context ref).toBaseIO
  return (result, ← ref.get)

/-- Return a command's errors in the order that `lean` prints them, after waiting for its tasks. -/
def getErrors (state : Command.State) : Array Message :=
  let asyncLogs := state.snapshotTasks.flatMap (·.get.getAll) |>.map (·.diagnostics.msgLog)
  (#[state.messages] ++ asyncLogs).flatMap (·.toArray.filter (·.severity matches .error))

/-- Make `value` the only elaborator of `kind` in `env`, by copying an entry of `templateKind`. -/
def setElaborator (table : KeyedDeclsAttribute γ) (templateKind kind : SyntaxNodeKind) (value : γ)
    (env : Environment) : Environment :=
  let entries := (table.getEntries env templateKind).take 1 |>.map ({ · with key := kind, value })
  table.ext.modifyState env fun state => { state with table := state.table.insert kind entries }

/-- Try `elaborator` on commands of `kind` before Lean's own elaborators, in `env` alone. -/
def prependCommandElaborator (env : Environment) (kind : SyntaxNodeKind)
    (elaborator : Command.CommandElab) : Environment :=
  let entries := Command.commandElabAttribute.getEntries env kind
  let first := entries.take 1 |>.map ({ · with value := elaborator })
  Command.commandElabAttribute.ext.modifyState env fun state =>
    { state with table := state.table.insert kind (first ++ entries) }

/-- Return a recursive definition's value as written, before Lean compiled its recursion. -/
def getPreDefinitionValue? (env : Environment) (name : Name) : Option Expr :=
  (Structural.eqnInfoExt.find? env name).map (·.value) <|> (WF.eqnInfoExt.find? env name).map (·.value) <|> do
    -- A `partial` definition is opaque, and its body is only in its implementation.
    let some (.opaqueInfo _) := env.toKernelEnv.find? name | none
    let body ← (← env.toKernelEnv.find? (Compiler.mkUnsafeRecName name)).value?
    return body.replace fun
      | .const callee levels => (Compiler.isUnsafeRecName? callee).map (.const · levels)
      | _ => none

/-- Make the pretty printer of `env` use only the notation of `source`. -/
def copyNotation (source env : Environment) : Environment :=
  let extension := PrettyPrinter.Delaborator.appUnexpanderAttribute.ext
  extension.modifyState env fun _ => extension.getState source

/--
Fork the name generators as `lean` does for the task that elaborates a proof. Generated names appear
in error messages, which must equal those of `lean`.
-/
def forkNameGenerators : CoreM Unit := do
  setNGen (← getNGen).mkChild.1
  setDeclNGen (← getDeclNGen).mkChild.1

/-- Expand `value`, a theorem's `:= …` or match arms, to a term of type `goal`. -/
def expandValueToTerm (value : Syntax) (goal : Expr) : TermElabM Syntax := do
  if value.isOfKind ``Parser.Command.declValSimple then
    liftMacroM <| Term.expandWhereDeclsOpt value[3] value[1]
  else
    let selfType? := (← getLCtx).findDecl? fun decl => if decl.isAuxDecl then some decl.type else none
    (if_declared% Lean.Elab.Term.expandMatchAltsWhereDecls with expectedType then
      Term.expandMatchAltsWhereDecls value[0] (selfType?.getD goal)
    else liftMacroM (Term.expandMatchAltsWhereDecls value[0]))

/-- Return whether `tactic` has the form `have … : … := by …`, without options or a pattern. -/
private def isTypedHave (tactic : Syntax) : Bool :=
  let declaration := tactic[2][0]
  tactic[0].isToken "have" && tactic[1].getPos?.isNone &&
    declaration.isOfKind ``Parser.Term.letIdDecl && !declaration[2].isNone &&
    declaration[4].isOfKind ``Parser.Term.byTactic &&
    declaration[4][1][0].isOfKind ``Parser.Tactic.tacticSeq1Indented

/--
Return whether `tactic` runs its nested blocks in a state that is independent of their text, and
propagates their errors. Lean's incremental elaboration resumes inside the same tactics.
-/
def isContainer (tactic : Syntax) : Bool :=
  match tactic with
  | `(tactic| next $_* => $_) => true
  | _ => isTypedHave tactic ||
    [``Lean.cdot, ``Parser.Tactic.case, ``Parser.Tactic.induction, ``Parser.Tactic.cases,
      ``Parser.Tactic.funInduction, ``Parser.Tactic.funCases, ``Parser.Tactic.paren,
      ``Parser.Tactic.focus].contains tactic.getKind

def propagatesErrors (tactic : Syntax) : Bool :=
  isContainer tactic || [``Parser.Tactic.«tactic_<;>_», ``Parser.Tactic.allGoals,
    ``Parser.Tactic.withAnnotateState].contains tactic.getKind

/-- Return whether the blocks of `tactic` are inside a term, and it never backtracks over them. -/
def elaboratesTerm (tactic : Syntax) : Bool :=
  ["match", "introMatch", "exact", "refine", "apply", "obtain", "calcTactic", "tacticHave__",
    "tacticSuffices_"].any fun kind => tactic.getKind matches .str .. && tactic.getKind.getString! == kind

/-- Return the nested tactic blocks of `tactic`, which must satisfy `isContainer`. -/
def getTacticBlocks (tactic : Syntax) : Array Syntax :=
  let getLastArg (stx : Syntax) := stx[stx.getNumArgs - 1]
  let blocks :=
    if tactic[0].isToken "have" then #[(getLastArg (getLastArg tactic)[0])[1]]
    else if (getLastArg tactic)[0].isOfKind ``Parser.Tactic.inductionAlts then
      (getLastArg (getLastArg tactic)[0]).getArgs.map fun alternative => getLastArg (getLastArg alternative)
    else #[getLastArg tactic]
  blocks.filter (·.isOfKind ``Parser.Tactic.tacticSeq)

end Worker
