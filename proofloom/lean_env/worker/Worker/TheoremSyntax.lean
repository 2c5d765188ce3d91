import Lean

/-! Locates the parts of a theorem in its syntax tree. -/

namespace Worker
open Lean

def getStartOffset (stx : Syntax) : Nat := (stx.getPos?.map (·.byteIdx)).getD 0

def getStopOffset (stx : Syntax) : Nat := (stx.getTailPos?.map (·.byteIdx)).getD 0

def getSourceText (stx : Syntax) : String :=
  (stx.getSubstring? (withLeading := false) (withTrailing := false)).map (·.toString) |>.getD ""

def sliceBytes (bytes : ByteArray) (start stop : Nat) : String :=
  String.fromUTF8! (bytes.extract start stop)

partial def getFirstToken : Syntax → String
  | .atom _ token => token
  | .ident _ _ name _ => name.toString
  | stx => stx.getArgs.find? (·.getPos?.isSome) |>.map getFirstToken |>.getD ""

def hasToken (stx : Syntax) (tokens : List String) : Bool :=
  (stx.find? fun node => node.isAtom && tokens.contains node.getAtomVal).isSome

def replaceNode (stx old new : Syntax) : Syntax :=
  Id.run <| stx.replaceM fun node =>
    return if node.getKind == old.getKind && getStartOffset node == getStartOffset old then some new else none

def variableCommands : List Name :=
  [``Parser.Command.variable, ``Parser.Command.include, ``Parser.Command.omit]

def getSyntaxKinds (env : Environment) (category : Name) : Parser.SyntaxNodeKindSet :=
  ((Parser.parserExtension.getState env).categories.find? category).map (·.kinds) |>.getD {}

structure Theorem where
  /-- The command before each `in`. -/
  wrappers : Array Syntax := #[]
  /-- The declaration without its `wrappers`. -/
  command : Syntax
  declId : Syntax
  signature : Syntax
  value : Syntax

def Theorem.getIdent (thm : Theorem) : Syntax := thm.declId[0]

/-- The keyword of a surrogate declaration (see `mkSurrogate?`). No parser produces it. -/
def surrogateKeyword : String := "stand in"

/--
Split `command` into its parts if it is a `theorem`, a library's `lemma` with the same syntax, or a
surrogate declaration.
-/
partial def asTheorem (command : Syntax) : Option Theorem :=
  if command.isOfKind ``Parser.Command.in then
    asTheorem command[2] |>.map fun inner => { inner with wrappers := #[command[0]] ++ inner.wrappers }
  else
    [(command[1], 0), (command, 0), (command, 1)].findSome? fun (node, index) => do
      guard <| node[index].isAtom && ["theorem", "lemma", surrogateKeyword].contains node[index].getAtomVal
      guard <| node[index + 1].isOfKind ``Parser.Command.declId
      return { command, declId := node[index + 1], signature := node[index + 2], value := node[index + 3] }

def mkDeclId (id : Syntax) : Syntax := mkNode ``Parser.Command.declId #[id, mkNullNode]

/--
Wrap any `command` as a surrogate whose value is the whole command. Lean elaborates only the first
alternative of the choice node, and `asTheorem` reads the others.
-/
private def mkCompound (command : Syntax) : Syntax :=
  mkNode choiceKind
    #[command, mkAtom surrogateKeyword, mkDeclId (mkIdent .anonymous), mkNullNode, command]

/-- Return whether `thm` wraps a command that may hold any number of declarations. -/
def Theorem.isCompound (thm : Theorem) : Bool := thm.command[1].isToken surrogateKeyword

/--
Convert an example, instance or definition to a surrogate: a definition that `asTheorem` accepts. An
unnamed declaration is named after its keyword and `number`, such as `example 2`. Any other
command, such as `mutual` or a macro, becomes a compound surrogate.
-/
partial def mkSurrogate? (number : Nat) (command : Syntax) : Option Syntax := do
  if command.isOfKind ``Parser.Command.in then return command.setArg 2 (← mkSurrogate? number command[2])
  let inner := command[1]
  let mkDefinition (keyword id signature value : Syntax) :=
    let name := mkIdentFrom keyword (.mkSimple s!"{keyword.getAtomVal} {number}")
    let id := if id.isMissing then mkDeclId name else id
    command.setArg 1 <| mkNode ``Parser.Command.definition
      #[.atom keyword.getHeadInfo surrogateKeyword, id, signature, value, mkNullNode]
  match inner.getKind with
  | ``Parser.Command.example => mkDefinition inner[0] .missing inner[1] inner[2]
  | ``Parser.Command.definition | ``Parser.Command.abbrev => mkDefinition inner[0] inner[1] inner[2] inner[3]
  | ``Parser.Command.instance =>
    let signature := mkNode ``Parser.Command.optDeclSig #[inner[4][0], mkNullNode #[inner[4][1]]]
    mkDefinition inner[1] inner[3][0] signature inner[5]
  | _ => mkCompound command

/-- Return the proof without `:=`, termination hints or helper definitions. -/
def Theorem.getBody (thm : Theorem) : Syntax :=
  if thm.value.isOfKind ``Parser.Command.declValSimple then thm.value[1]
  else if thm.value.isOfKind ``Parser.Command.declValEqns then thm.value[0][0]
  else thm.value

/-- Return the `termination_by` and `decreasing_by` clauses. -/
def Theorem.getTerminationHints (thm : Theorem) : Syntax :=
  if thm.value.isOfKind ``Parser.Command.declValSimple then thm.value[2]
  else if thm.value.isOfKind ``Parser.Command.declValEqns then thm.value[0][1]
  else mkNode ``Parser.Termination.suffix #[mkNullNode, mkNullNode]

def Theorem.getForm (thm : Theorem) : String :=
  if thm.value.isOfKind ``Parser.Command.declValEqns then "arms"
  else if thm.value.isOfKind ``Parser.Command.whereStructInst then "where"
  else if thm.getBody.isOfKind ``Parser.Term.byTactic then "tactic"
  else "term"

def Theorem.getFullName (thm : Theorem) (currentNamespace : Name) : Name :=
  let id := thm.getIdent.getId
  if id.getRoot == rootNamespace then removeRoot id else currentNamespace ++ id

/--
Return the constant, private or public, that the current file declares with the user-facing `name`.
-/
def findDeclaredName? (env : Environment) (name : Name) : Option Name :=
  [mkPrivateName env name, name].find? fun name =>
    (env.toKernelEnv.find? name).isSome && (env.getModuleIdxFor? name).isNone

def getUserName (name : Name) : Name := (privateToUserName? name).getD name

end Worker
