import Lean.Data.Json

/-!
The requests and responses of the worker. `lean_env/protocol.py` declares the same structures.

A request is one line of JSON: the fields of its structure, and an `op` that `Main.lean` dispatches
on. A response is one line of JSON and a blank line. Offsets count UTF-8 bytes of text with LF line
endings. Heartbeats are in the units of `maxHeartbeats`.
-/

namespace Worker.Protocol
open Lean

/-! ## Shared structures -/

structure ByteRange where
  start : Nat
  stop : Nat
  deriving ToJson

structure Diagnostic where
  error : String
  line : Nat
  column : Nat
  goal : String
  deriving ToJson

structure Verdict where
  /-- `accepted`, `error`, `refused` or `timeout`. -/
  status : String
  diagnostic : Option Diagnostic := none
  reason : String := ""
  /-- The value of an accepted definition whose original has a data hole. -/
  value : Option String := none
  deriving ToJson

structure EmptyResponse where
  deriving ToJson

/-- The response to any request whose handler throws an exception. -/
structure FailureResponse where
  failure : String
  deriving ToJson

/-! ## Opening a file -/

structure BuildOption where
  name : String
  value : String
  deriving FromJson, ToJson

structure OpenRequest where
  text : String
  path : String
  module : String
  options : Array BuildOption
  /-- A hash of the toolchain, the options and all transitive imports. -/
  contextHash : String
  /-- Whether an up-to-date `.olean` exists, so that proofs can be skipped. -/
  isBuilt : Bool
  isTrusted : Bool
  /-- Whether to reuse the commands that `text` shares with the previously open file. -/
  resume : Bool
  /-- A shared library with the compiled code of some imports, which is loaded before them. -/
  nativeLibrary : Option String
  deriving FromJson

structure OpenResponse where
  /-- Whether this process has already imported a different header. -/
  needsRestart : Bool := false
  importError : Option String := none
  deriving ToJson

/-- Elaborate the open file until a command starts after `offset`. -/
structure AdvanceRequest where
  offset : Nat
  deriving FromJson

/-! ## Listing and checking proofs -/

structure ProofsRequest where
  /-- Whether to add the other commands that have an error. -/
  includeNonTheorems : Bool
  deriving FromJson

structure TacticOutline where
  range : ByteRange
  head : String
  depth : Nat
  deriving ToJson

structure ReferenceOutline where
  range : ByteRange
  name : String
  deriving ToJson

structure ProofOutline where
  name : String
  kind : String
  form : String
  range : ByteRange
  nameRanges : Array ByteRange
  bodyRange : ByteRange
  currentNamespace : String
  isPrivate : Bool
  isDeclared : Bool
  statementCompiles : Bool
  compiles : Bool
  tactics : Array TacticOutline
  references : Array ReferenceOutline
  errors : Array Diagnostic
  /-- `none` if the proof was skipped. -/
  heartbeats : Option Nat
  deriving ToJson

structure ProofsResponse where
  proofs : Array ProofOutline
  deriving ToJson

structure TheoremQuery where
  /-- The offset of the proof that uses the theorem `name`. -/
  start : Nat
  name : String
  /-- Whether the use is in field notation, so that a candidate must be in the same namespace. -/
  isField : Bool
  deriving FromJson

structure SimilarTheoremsRequest where
  queries : Array TheoremQuery
  maxCount : Nat
  deriving FromJson

structure TheoremCandidate where
  name : String
  /-- The shortest identifier that resolves to it in the proof's scope. -/
  spelling : String
  deriving ToJson

structure TheoremDescription where
  name : String
  signature : String
  docstring : Option String
  deriving ToJson

structure SimilarTheoremsResponse where
  /-- For each query, at most `maxCount` theorems in scope, most similar first. -/
  candidates : Array (Array TheoremCandidate)
  /-- The queried theorems and their candidates. -/
  theorems : Array TheoremDescription
  deriving ToJson

/-- A proof may use the larger of `floor` heartbeats and `factor` times the original's. -/
structure HeartbeatBudget where
  floor : Nat
  factor : Nat
  deriving FromJson

structure CheckRequest where
  /-- The offset of the theorem that each of `texts` replaces. -/
  start : Nat
  texts : Array String
  budget : Option HeartbeatBudget
  deriving FromJson

structure CheckResponse where
  verdicts : Array Verdict
  deriving ToJson

/-! ## Auditing and verifying whole files -/

structure AuditRequest where
  withGoals : Bool
  deriving FromJson

structure AuditResult where
  name : Option String
  line : Nat
  column : Nat
  verdict : Verdict
  /-- `explicit` if the command contains `sorry`, `implicit` if a tactic inserted it, or `inherited`. -/
  sorryOrigin : Option String := none
  sorryDependency : Option String := none
  deriving ToJson

structure AuditResponse where
  declarations : Array AuditResult
  deriving ToJson

/-- Read the open file as the original for later `VerifyRequest`s. -/
structure ClaimsRequest where
  deriving FromJson

structure ClaimsResponse where
  names : Array String
  deriving ToJson

structure VerifyRequest where
  text : String
  deriving FromJson

structure ClaimVerdict where
  name : String
  verdict : Verdict
  deriving ToJson

structure VerifyResponse where
  verdicts : Array ClaimVerdict
  deriving ToJson

/-! ## Repair search. Offsets in these responses are relative to `TrialInput.text`. -/

structure TrialInput where
  text : String
  /-- 0 selects Lean's own limit. -/
  maxHeartbeats : Nat
  deriving FromJson

structure TrialOutput where
  /-- `accepted`, `refused`, `syntax`, `unknown`, `unsolved`, `timeout` or `error`. -/
  kind : String
  heartbeats : Nat
  /-- `heartbeats` without those of cached tactics. -/
  spentHeartbeats : Nat
  errorRange : ByteRange := ⟨0, 0⟩
  /-- The innermost tactic that failed, or the block that left goals. -/
  failingRange : Option ByteRange := none
  goalCount : Nat := 0
  goalHash : Nat := 0
  goalSize : Nat := 0
  reason : String := ""
  sorryDependencies : Array String := #[]
  suggestions : Array String := #[]
  deriving ToJson

structure TrialsRequest where
  /-- The offset of the declaration to repair. -/
  start : Nat
  /-- With `some`, a repair may inherit `sorry`: see `checkWithInheritedSorry`. -/
  sorryAllowlist : Option (Array String)
  inputs : List TrialInput
  /-- No input but the first is started after this many heartbeats have been spent. -/
  heartbeatBudget : Nat
  deriving FromJson

/-- Discard the caches of earlier trials. -/
structure ResetTrialsRequest where
  deriving FromJson

structure TrialsResponse where
  trials : Array TrialOutput
  spentHeartbeats : Nat
  deriving ToJson

structure Constant where
  name : String
  spelling : String
  kind : String
  binders : List String
  head : String
  constants : Array String
  isSimpLemma : Bool
  module : String
  deprecated : Bool
  replacement : String
  deriving ToJson

/-- A syntax node in a pre-order list, so that the depth of the JSON is bounded. -/
structure FlatSyntaxNode where
  /-- The last component of the node's kind, or the empty string for a token. -/
  kind : String
  start : Nat
  stop : Nat
  isTactic : Bool
  parentIndex : Option Nat
  deriving ToJson

structure ConstantMention where
  range : ByteRange
  constant : Constant
  deriving ToJson

/-- What `induction` on a local of a recursive type needs. -/
structure InductionTarget where
  /-- The indices of its type that are not variables, which must be generalised first. -/
  indices : Array String
  /-- The accessible variables of the goal that may follow `generalizing`. -/
  freeVariables : Array String
  deriving ToJson

structure LocalDeclaration where
  name : String
  isProof : Bool
  head : String
  constructorCount : Nat
  inGoal : Bool
  induction : Option InductionTarget
  deriving ToJson

structure FailureDetails where
  diagnostic : Option Diagnostic
  /-- Whether the declaration proves a proposition, so that its whole value is editable. -/
  isProof : Bool
  valueOffset : Option Nat
  /-- The block around the error whose goals are all propositions. -/
  editableRange : Option ByteRange
  nodes : Array FlatSyntaxNode
  mentions : Array ConstantMention
  goalHead : String
  locals : Array LocalDeclaration
  goalConstants : Array Constant
  hypothesisConstants : Array Constant
  nestedDefinitions : Array Constant
  deriving ToJson

structure AnalyzeRequest where
  start : Nat
  sorryAllowlist : Option (Array String)
  input : TrialInput
  deriving FromJson

structure AnalyzeResponse where
  trial : TrialOutput
  /-- `none` if the input has no error. -/
  details : Option FailureDetails
  spentHeartbeats : Nat
  deriving ToJson

structure LemmaMatch where
  lemma : Constant
  usage : String
  overlap : Nat
  arguments : Array String
  unresolvedCount : Nat
  growth : Int
  deriving ToJson

structure MatchLemmasRequest where
  start : Nat
  sorryAllowlist : Option (Array String)
  input : TrialInput
  /-- The hypotheses to match. If it is empty, the goal is matched. -/
  hypotheses : Array String
  maxCount : Nat
  deriving FromJson

structure MatchLemmasResponse where
  trial : TrialOutput
  lemmaMatches : Array LemmaMatch
  spentHeartbeats : Nat
  deriving ToJson

structure SimilarConstantsRequest where
  start : Nat
  name : String
  /-- Constants in these namespaces score higher. -/
  namespaces : Array String
  maxCount : Nat
  deriving FromJson

structure SimilarConstantsResponse where
  constants : Array Constant
  deriving ToJson

structure CounterexampleRequest where
  start : Nat
  deriving FromJson

structure CounterexampleResponse where
  /-- Assignments such as `n := 0`, or `none` if no counterexample was found. -/
  assignments : Option (List String)
  deriving ToJson

/-- Elaborate `text` with the linters, in place of the declaration at `start`. -/
structure WarningsRequest where
  start : Nat
  text : String
  deriving FromJson

structure WarningOutput where
  message : String
  range : ByteRange
  deriving ToJson

structure WarningsResponse where
  warnings : Array WarningOutput
  deriving ToJson

structure CommandsRequest where
  deriving FromJson

/-- A command of the file. Its names are listed only if it has an error. -/
structure CommandOutline where
  range : ByteRange
  isParsed : Bool
  declaredNames : Array String := #[]
  dependencies : Array String := #[]
  unresolvedNames : Array String := #[]
  sectionVariables : Array String := #[]
  deriving ToJson

structure CommandsResponse where
  commands : Array CommandOutline
  deriving ToJson

/-! ## Parsing revisions of a module -/

structure ParseTheoremsRequest where
  /-- The built module whose notation is used to parse `texts`. -/
  module : String
  texts : Array String
  deriving FromJson

structure ParsedTheorem where
  name : String
  start : Nat
  /-- The offset of the command after any `open … in` or `set_option … in`. -/
  commandStart : Nat
  nameStop : Nat
  stop : Nat
  /-- Both hashes cover tokens only, so whitespace and comments do not affect them. -/
  statementHash : Nat
  proofHash : Nat
  hasSorry : Bool
  isParsed : Bool
  deriving ToJson

structure ParseTheoremsResponse where
  theoremsByText : Array (Array ParsedTheorem)
  deriving ToJson

/-! ## Graph extraction -/

structure DuplicateNamesRequest where
  modules : Array Name
  deriving FromJson

structure DuplicateNamesResponse where
  names : Array Name
  deriving ToJson

/-- Write the `ExtractedModule` of `modules[n]` to `outputDirectory/n.json`. -/
structure ExtractGraphRequest where
  modules : Array Name
  outputDirectory : String
  threadCount : Nat
  deriving FromJson

/-- Lines count from 1, and columns count code points from 0. -/
structure SourceRange where
  line : Nat
  column : Nat
  endLine : Nat
  endColumn : Nat
  deriving ToJson

/-- The dependencies of a declaration, as indices into `ExtractedModule.targets`. -/
structure DeclarationEdges where
  parents : Array Nat
  fields : Array Nat
  hypotheses : Array Nat
  conclusion : Array Nat
  /-- In an order that depends on the structure of the value, and not on the constants' names. -/
  value : Array Nat
  docstring : Array Nat
  deriving ToJson

/-- A name in a docstring that the module cannot resolve. A later module may declare it. -/
structure UnresolvedReference where
  word : String
  /-- The full names that `word` could denote. -/
  candidates : List Name
  deriving ToJson

structure ExtractedDeclaration where
  /-- The declaration's own index in `ExtractedModule.targets`. -/
  targetIndex : Option Nat
  kind : String
  signature : Option String
  docstring : Option String
  members : Array Name
  range : Option SourceRange
  /-- The range of the name. It is `none` exactly when `range` is. -/
  selectionRange : Option SourceRange
  /-- Any of `private`, `protected`, `deprecated`, `tactic`, `sorry` and `proof`. -/
  flags : List String
  typeHash : Nat
  valueHash : Option Nat
  unresolvedReferences : Array UnresolvedReference
  edges : DeclarationEdges
  deriving ToJson

structure GraphTarget where
  module : Name
  name : Name
  /-- A hash of its type that does not change if constants are renamed or arguments reordered. -/
  shapeHash : Nat
  /-- The name in the environment, if the declaration is private. It is omitted otherwise. -/
  privateName? : Option Name
  deriving ToJson

/-- A generated constant that the source may name, and the index of the target that owns it. -/
structure TargetAlias where
  name : Name
  targetIndex : Nat
  deriving ToJson

structure ExtractedModule where
  declarations : Array ExtractedDeclaration
  targets : Array GraphTarget
  aliases : Array TargetAlias
  deriving ToJson

/-! ## Snippets of `check-server` -/

/-- Set up the state that the snippets of this worker share. A file must be open. -/
structure PrepareSnippetsRequest where
  deriving FromJson

/-- Elaborate and audit the open file, which must not have been advanced. -/
structure SnippetRequest where
  stopAtFirstError : Bool
  /-- Whether to use the caches that the worker's snippets share. -/
  sharesCaches : Bool
  deriving FromJson

structure SnippetMessage where
  /-- `info`, `warning` or `error`. -/
  severity : String
  line : Nat
  column : Nat
  endLine : Option Nat
  endColumn : Option Nat
  text : String
  deriving ToJson

structure SorryGoal where
  range : SourceRange
  goal : String
  deriving ToJson

/-- A violation of the rules for untrusted text. -/
structure SnippetRefusal where
  range : SourceRange
  reason : String
  deriving ToJson

structure SnippetResponse where
  messages : Array SnippetMessage
  sorries : Array SorryGoal
  refusal : Option SnippetRefusal
  /-- Empty if there is an error or a refusal. -/
  declarations : Array AuditResult
  /-- Whether there is no error, but might be without the shared caches and the native library. -/
  isNearHeartbeatLimit : Bool
  deriving ToJson

end Worker.Protocol
