import Worker.Graph.CachedDelaborator
import Worker.Graph.TemplateFormatter

/-!
Prints the same signatures as `printSignatureWithLean`, faster.

Adjacent declarations repeat their binders and many subterms. Equal binders therefore get the same
free variable throughout a module, so that those subterms are equal and each is printed once.
-/

namespace Worker.Graph
open Lean Meta PrettyPrinter Delaborator

structure SignaturePrinter where
  formatter : TemplateFormatter
  delaborator : CachedDelaborator
  variables : IO.Ref (Std.HashMap (Name × Expr) FVarId)
  types : IO.Ref (Std.HashMap TermKey String)

/-- Create the printer for one module, and install its delaborator in the environment. -/
def SignaturePrinter.install (formatter : TemplateFormatter) (table : ParameterTable) :
    CoreM SignaturePrinter := do
  let delaborator ← CachedDelaborator.install table
  return { formatter, delaborator, variables := ← IO.mkRef {}, types := ← IO.mkRef {} }

/--
Run `action` on `term`. `delabCore` receives a dummy term, because it first preprocesses its
argument, which a compiled declaration does not need.
-/
private def runDelaborator (term : Expr) (action : DelabM α) : MetaM α :=
  Prod.fst <$> delabCore (.const ``True []) (delab := SubExpr.descend term 1 action)

/-- Print `type` as a signature, using Lean's own split into binders and result type. -/
private def SignaturePrinter.printWithLean (printer : SignaturePrinter) (type : Expr) :
    MetaM String := do
  let parts ← runDelaborator type <| delabForallParamsWithSignature fun groups type =>
    pure (groups.raw.push type)
  formatSignature printer.formatter.formatSyntax parts

private def SignaturePrinter.printType (printer : SignaturePrinter) (type : Expr) : MetaM String := do
  let key : TermKey := (← printer.delaborator.hashShadowingNames, ⟨type⟩)
  if let some cached := (← printer.types.get)[key]? then return cached
  let text ← printer.formatter.formatSyntax (sanitizeNames (← runDelaborator type Delaborator.delab))
  printer.types.modify (·.insert key text)
  return text

private def getBrackets : BinderInfo → String × String
  | .default => ("(", ")")
  | .implicit => ("{", "}")
  | .strictImplicit => ("⦃", "⦄")
  | .instImplicit => ("[", "]")

/--
Print `type` as a signature, appending to `text`. Fail if one binder's text depends on another's, as
when Lean must disambiguate two names.
-/
private partial def SignaturePrinter.printBinders (printer : SignaturePrinter) (type : Expr)
    (bound : Array Expr)
    (text : String) (isGroupOpen := false) : OptionT MetaM String := do
  let printRemainder : OptionT MetaM String := do
    let tail ← printer.printWithLean (type.instantiateRev bound)
    guard (!tail.contains '✝')
    return text ++ tail
  let .forallE name domain body info := type | printRemainder
  let isAnonymous := name.hasMacroScopes
  if isAnonymous && !info.isInstImplicit && !body.hasLooseBVar 0 then return ← printRemainder
  guard (!(← getLCtx).usesUserName name && !domain.isOptParam && !domain.isAutoParam)
  let domain := domain.instantiateRev bound
  let isGrouped := !info.isInstImplicit && body.isForall && body.binderInfo == info
    && (!body.bindingName!.hasMacroScopes || body.bindingBody!.hasLooseBVar 0)
    && body.bindingDomain! == type.bindingDomain!.liftLooseBVars 0 1
  let (left, right) := getBrackets info
  let nameText : String ←
    if isAnonymous && info.isInstImplicit then pure "" else (String.push · ' ') <$> formatBinderName name
  let typedText : String ← if isGrouped then pure nameText else do
    let domainText ← printer.printType domain
    guard (!domainText.contains '✝')
    joinTexts (if nameText.isEmpty then domainText else s!"{nameText}: {domainText}") (right.push ' ')
  let binderText : String ← if isGroupOpen then pure typedText else joinTexts left typedText
  let key := (if isAnonymous then .anonymous else name, domain)
  let cached := (← printer.variables.get)[key]?.filter (!(← getLCtx).contains ·)
  let id ← cached.getDM mkFreshFVarId
  printer.variables.modify (·.insert key id)
  let mut instances ← getLocalInstances
  if info.isInstImplicit then
    if let some className := domain.getForallBody.getAppFn.constName? then
      instances := instances.push { className, fvar := .fvar id }
  withLCtx ((← getLCtx).mkLocalDecl id name domain info) instances do
    printer.printBinders body (bound.push (.fvar id)) (text ++ binderText) isGrouped
where
  formatBinderName (name : Name) : OptionT MetaM String := .mk (printer.formatter.formatName name).run
  joinTexts (left right : String) : OptionT MetaM String := .mk (pure (printer.formatter.joinTexts left right))

def SignaturePrinter.printSignature (printer : SignaturePrinter) (type : Expr) : MetaM String := do
  if let some text ← (printer.printBinders type #[] "").run then return text
  printer.printWithLean type

initialize signaturePrinterFactoryRef.set fun env => do
  let formatter ← TemplateFormatter.new env
  let parameters : ParameterTable ← IO.mkRef {}
  let install : CoreM PrintSignature := do
    let printer ← SignaturePrinter.install formatter parameters
    return fun info => printer.printSignature info.type
  return install

end Worker.Graph
