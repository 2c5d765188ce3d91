import Worker.Graph.ModuleView
import Worker.Graph.Signature

/-!
Formats syntax as one line, with the same output as Lean's parenthesizer and formatter.

Those two are slow, but they format a node independently of its subterms. They therefore run once
for each node shape, with holes for the subterms, and the resulting template is cached. Where a
template might give different output, they format the whole term.
-/

namespace Worker.Graph
open Lean PrettyPrinter

/-- Formatted text, with the precedence information that the parenthesizer tracks for it. -/
structure Fragment where
  text : String
  prec : Nat := Parser.maxPrec
  /-- The precedence of the trailing term, which may absorb the text that follows. -/
  trailing : Option Nat := none
  /-- The precedence at which the text could be parsed as continuing a term to its left. -/
  continues : Option Nat := some Parser.maxPrec
  deriving Inhabited

/-- The precedence requirements of a term position in a template. -/
structure Slot where
  prec : Nat
  continuedAt : Option Nat
  isLast : Bool

structure Template where
  /-- The text before, between and after the holes. -/
  texts : Array String
  /-- The slot of each hole, or `none` for a hole that takes a name. -/
  slots : Array (Option Slot)
  summary : Fragment

structure TemplateFormatter where
  env : Environment
  termKinds : Parser.SyntaxNodeKindSet
  /--
  Every split of a token into two, keyed by the characters at the split. Adjacent texts that match
  one would be lexed as a single token.
  -/
  tokenSplits : Std.HashMap (Char × Char) (List (String × String))
  templates : IO.Ref (Std.HashMap UInt64 (Option Template))
  names : IO.Ref (Std.HashMap Name (Option String))

def TemplateFormatter.new (env : Environment) : IO TemplateFormatter := do
  let parsers := Parser.parserExtension.getState env
  let mut tokenSplits := {}
  for token in parsers.tokens.values ++ #["--", "/-"] do
    for index in [1:token.length] do
      let (left, right) := (token.toList.splitAt index).map (·.foldl .push "") (·.foldl .push "")
      let boundary := (String.back left, String.front right)
      tokenSplits := tokenSplits.insert boundary ((left, right) :: tokenSplits.getD boundary [])
  let termKinds := ((parsers.categories.find? `term).map (·.kinds)).getD {}
  return { env, termKinds, tokenSplits, templates := ← IO.mkRef {}, names := ← IO.mkRef {} }

private def TemplateFormatter.isHole (formatter : TemplateFormatter) (parent : SyntaxNodeKind) :
    Syntax → Bool
  | .ident .. => parent != hygieneInfoKind
  | .node _ kind _ => formatter.termKinds.contains kind && parent.getPrefix != `Lean.Parser.Level
  | _ => false

/-- Add to `result` the hash of `stx` without the contents of its holes, and those contents. -/
private partial def TemplateFormatter.hashShape (formatter : TemplateFormatter) (stx : Syntax)
    (result : UInt64 × Array Syntax) :
    UInt64 × Array Syntax :=
  match stx with
  | .node _ kind children =>
    let start := (mixHash result.1 (kind.hash + children.size.toUInt64), result.2)
    children.foldl (init := start) fun result child =>
      if formatter.isHole kind child then (mixHash result.1 1, result.2.push child)
      else formatter.hashShape child result
  | .atom _ text => (mixHash result.1 text.hash, result.2)
  | _ => result

private partial def TemplateFormatter.fillHoles (formatter : TemplateFormatter)
    (getHole : Nat → Syntax) : Syntax → StateM Nat Syntax
  | .node _ kind children => .node .none kind <$> children.mapM fun child =>
    if formatter.isHole kind child then modifyGet fun index => (getHole index, index + 1)
    else formatter.fillHoles getHole child
  | .atom _ text => pure (.atom .none text)
  | other => pure other

private def marker := "ξξξ"

/--
Run Lean's parenthesizer on `skeleton`, whose holes are numbered markers, and record each hole's
slot.
-/
private def traceParenthesizer (skeleton : Syntax) (holeCount : Nat) :
    CoreM (Array (Option Slot) × Fragment × Syntax) := do
  let slots ← IO.mkRef (Array.replicate holeCount (none : Option Slot))
  let summary ← IO.mkRef (default : Fragment)
  let entry :: _ := categoryParenthesizerAttribute.getEntries (← getEnv) `term | throwError "no terms"
  let recordSlot : CategoryParenthesizer := fun prec => do
    let state ← get
    if let .ident _ _ (.num _ index) _ := state.stxTrav.cur then
      let continuedAt := if state.contCat == `term then state.contPrec else none
      slots.modify (·.set! index (some { prec, continuedAt, isLast := !state.visitedToken }))
    entry.value prec
  modifyEnv (categoryParenthesizerAttribute.ext.modifyState · (·.insert { entry with value := recordSlot }))
  let after ← flip parenthesize skeleton do
    Parenthesizer.parenthesizeCategoryCore `term 0
    let state ← get
    summary.set {
      text := "", prec := state.minPrec.getD Parser.maxPrec, continues := state.contPrec
      trailing := if state.trailCat == `term then state.trailPrec else none }
  return (← slots.get, ← summary.get, after)

private def TemplateFormatter.inferTemplate (formatter : TemplateFormatter) (stx : Syntax)
    (holeCount : Nat) : CoreM (Option Template) :=
  withEnv formatter.env do try
    let skeleton := (formatter.fillHoles (mkIdent <| .num .anonymous ·) stx).run' 0
    let (slots, summary, after) ← traceParenthesizer skeleton holeCount
    let name := mkIdent (.mkSimple marker)
    let bracketed ← `(($name))
    let printTemplate (getHole : Nat → Syntax) :=
      renderOneLine <$> formatTerm ((formatter.fillHoles getHole stx).run' 0)
    -- The spacing must be the same for names and brackets, and with builtin and imported tokens.
    let withAllTokens ← printTemplate fun index => if (slots[index]!).isSome then bracketed else name
    let withBuiltinTokens ←
      withEnv (withTokens (← Parser.builtinTokenTable.get) formatter.env) (printTemplate fun _ => name)
    let texts := (withBuiltinTokens.splitOn marker).toArray
    let rebuilt := slots.zipIdx.foldl (init := texts[0]!) fun text (slot, index) =>
      text ++ (if slot.isSome then s!"({marker})" else marker) ++ texts.getD (index + 1) ""
    let isValid := texts.size == holeCount + 1 && rebuilt == withAllTokens && after.structEq skeleton
    let isPadded := withBuiltinTokens.startsWith " " || withBuiltinTokens.endsWith " "
    return if isValid && !isPadded then some { texts, slots, summary } else none
  catch _ => return none

/-- Concatenate `left` and `right`, or return `none` if Lean might insert a space between them. -/
def TemplateFormatter.joinTexts (formatter : TemplateFormatter) (left right : String) : Option String :=
  if left.isEmpty || right.isEmpty then some (left ++ right) else
  let (a, b) := (left.back, right.front)
  if a == ' ' || b == ' ' then some (left ++ right) else
  let mayFormToken := isIdRest a && isIdRest b || (formatter.tokenSplits.getD (a, b) []).any fun (first, second) =>
    left.endsWith first && right.startsWith second
  if mayFormToken then none else some (left ++ right)

/-- Format `name`. Fail if it has macro scopes, or if a notation makes it a keyword. -/
def TemplateFormatter.formatName (formatter : TemplateFormatter) (name : Name) :
    OptionT CoreM String := .mk do
  if let some cached := (← formatter.names.get)[name]? then return cached
  let isToken := (Parser.getTokenTable formatter.env).find? (name.getRoot.toString false) |>.isSome
  let text := if isToken || name.hasMacroScopes then none else some name.toString
  formatter.names.modify (·.insert name text)
  return text

private def getMinPrecedence (a b : Option Nat) : Option Nat := Option.merge min a b

partial def TemplateFormatter.formatFragment (formatter : TemplateFormatter) (stx : Syntax) :
    OptionT CoreM Fragment := do
  if stx.isIdent then return { text := ← formatter.formatName stx.getId }
  if let some digits := stx.isLit? numLitKind then return { text := digits }
  let (key, holes) := formatter.hashShape stx (0, #[])
  let template : Template ← OptionT.mk do
    if let some cached := (← formatter.templates.get)[key]? then return cached
    let inferred ← formatter.inferTemplate stx holes.size
    formatter.templates.modify (·.insert key inferred)
    return inferred
  -- Process the holes from right to left, as the parenthesizer does.
  let mut result := template.summary
  let mut texts := [template.texts.back!]
  let mut nextPrecedence : Option Nat := none
  for index in (List.range holes.size).reverse do
    let mut fragment ← formatter.formatFragment holes[index]!
    if let some slot := template.slots[index]! then
      let continuedAt := slot.continuedAt.bind (getMinPrecedence · nextPrecedence)
      let absorbsNext := fragment.trailing.any fun trailing => continuedAt.any (trailing ≤ ·)
      if slot.prec > fragment.prec || absorbsNext then
        fragment := { text := ← .mk <| pure (formatter.joinTexts "(" fragment.text >>= (formatter.joinTexts · ")")) }
      if slot.isLast then
        result := { result with trailing := getMinPrecedence result.trailing fragment.trailing }
    let before := template.texts[index]!
    nextPrecedence := if before.isEmpty || before == " " then fragment.continues else none
    texts := before :: fragment.text :: texts
  let text ← OptionT.mk <| pure (texts.foldlM formatter.joinTexts "")
  return { result with text, continues := result.continues.bind (getMinPrecedence · nextPrecedence) }

/-- Format `stx`, whose names must already be sanitized. -/
def TemplateFormatter.formatSyntax (formatter : TemplateFormatter) (stx : Syntax) : CoreM String := do
  if let some fragment ← (formatter.formatFragment stx).run then return fragment.text
  formatWithLean stx

end Worker.Graph
