import Worker.TheoremSyntax

/-! Finds the syntax with which untrusted text could run code, before any of it is elaborated. -/

namespace Worker
open Lean

structure Violation where
  reason : String
  /--
  The source of the violating syntax. A candidate may repeat a violation of the trusted original.
  -/
  text : String

def scopeCommands : List Name :=
  [``Parser.Command.in, ``Parser.Command.open, ``Parser.Command.set_option] ++ variableCommands

def sectionCommands : List Name := [
  ``Parser.Command.namespace, ``Parser.Command.section, ``Parser.Command.end,
  ``Parser.Command.universe, ``Parser.Command.moduleDoc, ``Parser.Command.eoi]

private def fileCommands : List Name := scopeCommands ++ sectionCommands ++ [
  ``Parser.Command.declaration, ``Parser.Command.mutual, ``Parser.Command.attribute,
  ``Parser.Command.export, ``Parser.Command.deriving, ``Parser.Command.check,
  ``Parser.Command.print, ``Parser.Command.printAxioms, ``Parser.Command.synth,
  `Lean.Parser.Command.notation,
  `Lean.Parser.Command.mixfix, `Lean.Parser.Command.noncomputableSection,
  `Lean.Parser.Command.grindPattern, `Batteries.Tactic.Alias.alias]

private def allowedOptions : List Name := [
  `autoImplicit, `backward, `diagnostics, `exponentiation, `grind, `linter, `maxHeartbeats,
  `maxRecDepth, `maxSynthPendingDepth, `pp, `quotPrecheck, `relaxedAutoImplicit, `simprocs,
  `smartUnfolding, `synthInstance, `tactic, `trace, `warn, `warningAsError]

private def allowedAttributes : List String := [
  "bound", "coe", "congr", "continuity", "default_instance", "defeq", "deprecated",
  "elab_as_elim", "expose", "ext", "field_simps", "fun_prop", "gcongr", "grind",
  "implicit_reducible", "inherit_doc", "inline", "instance", "irreducible", "match_pattern",
  "measurability", "mono", "noinline", "nolint", "norm_cast", "push_cast", "reducible", "refl",
  "semireducible", "simp", "simps", "specialize", "symm", "to_additive", "trans"]

private def codeExecutionTokens : List String := [
  "#leansearch", "#loogle", "#moogle", "#search", "#statesearch", "bv_check", "bv_decide?",
  "by_elab", "eval%", "idbg", "include_str", "native_decide", "plausible", "polyrith", "run_conv",
  "run_tac", "slim_check"]

private def codeExecutionNames : List String := [
  "BaseIO", "EIO", "IO", "TacticM", "ofReduceBool", "ofReduceNat", "reduceBool", "reduceNat",
  "unsafeBaseIO", "unsafeCast", "unsafeEIO", "unsafeIO"]

private def canExecuteCode : Name → Bool
  | .str parent part => codeExecutionNames.contains part || canExecuteCode parent
  | _ => false

/--
Return whether `stx` has only literals and constructors. Lean compiles and runs the value of a
tactic's configuration option, so nothing else is allowed there.
-/
private partial def isPlainData (env : Environment) (stx : Syntax) : Bool :=
  match stx with
  | .ident _ _ name _ =>
    [Name.anonymous, `Bool, `Option, `Lean.Meta].any fun candidateNamespace =>
      (env.find? (candidateNamespace ++ name) matches some (.ctorInfo _))
  | .atom _ token =>
    ["(", ")", "{", "}", "[", "]", "⟨", "⟩", ",", ":=", "+", "*", "^", ""].contains token
  | _ =>
    [numLitKind, hygieneInfoKind, ``Parser.Term.dotIdent, ``Parser.Term.structInstLVal].contains
      stx.getKind || stx.getArgs.all (isPlainData env)

private def getViolationReason? (env : Environment) (options : Options) (isWholeFile : Bool)
    (commandKinds : Parser.SyntaxNodeKindSet) (node : Syntax) : Option String := do
  let kind := node.getKind
  if node.isIdent then
    guard (canExecuteCode node.getId)
    return s!"it names `{node.getId}`, which can run code"
  if node[0].isAtom && node[0].getAtomVal == "set_option" then
    guard !(allowedOptions.any (·.isPrefixOf node[1].getId))
    return s!"it sets the option `{node[1].getId}`"
  if commandKinds.contains kind && (asTheorem node).isNone then
    guard !((if isWholeFile then fileCommands else scopeCommands).contains kind)
    let keyword := node.getArgs.findSome? fun arg => if arg.isAtom then some arg.getAtomVal else none
    return s!"it adds the command `{keyword.getD (getFirstToken node)}`"
  if kind == ``Parser.Term.attrInstance then
    guard !(allowedAttributes.contains (getFirstToken node[1]))
    return s!"it uses the attribute `{getFirstToken node[1]}`"
  if kind == ``Parser.Term.unsafe || kind == ``Parser.Command.unsafe then
    return "it uses `unsafe`, which can run code"
  if kind == ``Parser.Command.docComment && options.getBool `doc.verso then
    return "it changes a Verso docstring, which can run code"
  if (kind matches .str _ "posConfigItem" | .str _ "valConfigItem" | `Lean.Parser.Tactic.config) then
    if (node.find? (·.getId == `native)).isSome then
      return "it asks for `native` evaluation, which runs code that the kernel does not check"
    guard !(isPlainData env node[3])
    return s!"it computes the tactic setting `{getSourceText node[1]}`, which can run code"
  let token ← node.getArgs.find? fun arg => arg.isAtom && codeExecutionTokens.contains arg.getAtomVal
  return s!"it uses `{token.getAtomVal}`, which runs code that the kernel does not check"

/--
Return the violations in `stx`. With `isWholeFile` declarations are allowed; otherwise only commands
that change the scope of one theorem are.
-/
partial def findViolations (env : Environment) (options : Options) (isWholeFile : Bool) (stx : Syntax) :
    Array Violation :=
  visitNode (getSyntaxKinds env `command) #[] stx
where
  visitNode commandKinds violations node :=
    if node.isAtom then violations else
    let violations := match getViolationReason? env options isWholeFile commandKinds node with
      | some reason =>
        let text := if node[0].isToken "set_option" then getSourceText node[1] else getSourceText node
        violations.push { reason, text }
      | none => violations
    node.getArgs.foldl (visitNode commandKinds) violations

/--
Return the first of `violations` that is not in `original`. `debug.skipKernelTC` is never exempt.
-/
def findNewViolation? (violations : Array Violation) (original : Thunk (Array Violation)) :
    Option Violation :=
  violations.find? fun violation =>
    violation.text == "debug.skipKernelTC" || !original.get.any (·.text == violation.text)

end Worker
