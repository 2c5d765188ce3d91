import Lean

/-! Prints signatures as `#check` does, on one line and without the name. -/

namespace Worker.Graph
open Lean PrettyPrinter Delaborator

/-- The printing options. Deep terms are not elided, so a term's text is independent of its depth. -/
def printOptions : Options := pp.piBinderTypes.set (pp.deepTerms.set {} true) true

def renderOneLine (text : Format) : String :=
  match (text.pretty 1000000).splitOn "\n" with
  | first :: rest =>
    rest.foldl (fun line next => (next.toList.dropWhile (· == ' ')).foldl .push (line.push ' ')) first
  | [] => ""

def formatWithLean (stx : Syntax) : CoreM String := renderOneLine <$> ppTerm ⟨stx⟩

def sanitizeNames (stx : Syntax) : Syntax := (sanitizeSyntax stx).run' { options := {} }

/-- Format `parts`, which are the binder groups of a signature followed by its result type. -/
def formatSignature (formatSyntax : Syntax → CoreM String) (parts : Array Syntax) : CoreM String := do
  let parts := (sanitizeNames (mkNullNode parts)).getArgs
  parts.pop.foldrM (init := s!": {← formatSyntax parts.back!}") fun group rest => do
    -- Lean prints a binder only as part of a term.
    let arrow ← formatSyntax (← `($(⟨group⟩):bracketedBinder → _))
    return " → _".intercalate (arrow.splitOn " → _").dropLast ++ " " ++ rest

abbrev PrintSignature := ConstantInfo → MetaM String

def printSignatureWithLean : PrintSignature := fun info => do
  let constant := Expr.const info.name (info.levelParams.map .param)
  let (stx, _) ← delabCore constant (delab := delabConstWithSignature)
  let signature := stx.raw[1]
  formatSignature formatWithLean (signature[0].getArgs.push signature[1][1])

/--
Called once for each thread. Its result is run once for each module, and returns that module's
printer. `Optional/CachedSignatures.lean` replaces it.
-/
initialize signaturePrinterFactoryRef : IO.Ref (Environment → IO (CoreM PrintSignature)) ←
  IO.mkRef fun _ => pure (pure printSignatureWithLean)

end Worker.Graph
