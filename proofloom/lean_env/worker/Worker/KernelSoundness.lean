import Worker.TheoremSyntax

/-!
Refuses the inductive types that the kernel soundness bugs fixed in Lean 4.33.1 require.

The published proofs of `False` from leanprover/lean4#14806 and #14807 declare an inductive type
whose sort, or whose recursive occurrence in a constructor, the kernel finds only by reduction. They
make that reduction succeed in one check and get stuck in another. A type in which both are
syntactically explicit needs no such reduction.
-/

namespace Worker
open Lean

/-- Whether this Lean version has the bugs. Prereleases of 4.34.0 may predate the fixes. -/
def hasKernelSoundnessBugs : Bool :=
  version.major == 4 && (version.minor < 33 || version.minor == 33 && version.patch == 0 ||
    version.minor == 34 && version.patch == 0 && versionString != "4.34.0")

/-- Types whose constructors use their parameters only directly, so nesting in them adds no redex. -/
private def plainContainers : List Name := [``And, ``Array, ``List, ``Option, ``Or, ``Prod, ``Sum]

/-- Return whether each occurrence of `types` in the type `term` is visible without reduction. -/
private partial def hasExplicitOccurrences (types : List Name) (term : Expr) : Bool :=
  let isAbsent (term : Expr) := !term.getUsedConstants.any types.contains
  isAbsent term || match term.cleanupAnnotations with
    | .forallE _ domain body _ => hasExplicitOccurrences types domain && hasExplicitOccurrences types body
    | term => term.getAppFn.constName?.any fun head =>
      if types.contains head then term.getAppArgs.all isAbsent
      else plainContainers.contains head && term.getAppArgs.all (hasExplicitOccurrences types)

/-- Return why an inductive type of the file is refused, if one is. `isTrusted` types are exempt. -/
def checkInductiveTypes (env : Environment) (isTrusted : Name → Bool := fun _ => false) :
    Option String := do
  guard hasKernelSoundnessBugs
  let kernel := env.toKernelEnv
  kernel.constants.foldStage2 (s := none) fun reason? name info => reason? <|> do
    let .inductInfo type := info | none
    let isExplicit (constructor : Name) :=
      (kernel.find? constructor).any (hasExplicitOccurrences type.all ·.type)
    let problem ←
      if !type.type.getForallBody.consumeMData.isSort then
        some "whose sort is not written as `Prop`, `Type` or `Sort`"
      else if !type.ctors.all isExplicit then some "which occurs in its own constructor inside another definition or type"
      else none
    guard !(isTrusted name)
    return s!"it declares the inductive type `{getUserName name}`, {problem}. The kernel of Lean \
      {versionString} can accept false proofs with such a type; Lean 4.33.1 fixes that"

end Worker
