import Lean.Elab.Command

/-! An attribute and a command that record source ranges as Mathlib's and Batteries' do. -/

open Lean Elab

def translateName : Name → Name
  | .str parent last => .str parent (last.replace "mul" "add")
  | name => name

syntax (name := to_twin) "to_twin" (ppSpace ident)? : attr

initialize registerBuiltinAttribute {
  name := `to_twin
  descr := "Copies a theorem, with `add` for `mul` in each name."
  applicationTime := .afterCompilation
  add := fun source stx _ => do
    let .thmInfo info ← getConstInfo source | throwError "expected a theorem"
    let name := if stx[1].isNone then translateName source else stx[1][0].getId
    let translate := Expr.replace fun
      | .const name levels => some (.const (translateName name) levels)
      | _ => none
    addDecl <| .thmDecl { info with
      name, all := [name], type := translate info.type, value := translate info.value }
    addDeclarationRangesFromSyntax name (← getRef) stx }

elab (docComment)? "alias " name:ident " := " source:ident : command => Command.liftTermElabM do
  let info ← getConstInfo (← realizeGlobalConstNoOverloadWithInfo source)
  addDecl <| .thmDecl {
    name := name.getId, levelParams := [], type := info.type, value := .const info.name [] }
  addDeclarationRangesFromSyntax name.getId (← getRef) name
