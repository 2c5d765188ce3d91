import Worker.Repair.Queries

/-! Searches for small values at which a statement is false. -/

namespace Worker
open Lean Meta

private def evaluateProposition (proposition : Expr) : MetaM (Option Bool) := runBounded do
  let value ← withAtLeastTransparency .default (whnf (← mkDecide proposition))
  return if value.isConstOf ``true then true else if value.isConstOf ``false then some false else none

private partial def getSampleValues (type : Expr) : MetaM (List Expr) := do
  let type ← whnfR type
  if type.isProp then return [.const ``True [], .const ``False []]
  if type.isSort then return if ← isDefEq type (.sort 1) then [.const ``Nat []] else []
  if type.isConstOf ``Bool then return [toExpr false, toExpr true]
  if type.isConstOf ``Int then return [0, 1, -1, 2, -3].map (toExpr (α := Int))
  if type.isAppOfArity ``List 1 then
    let items ← getSampleValues type.appArg!
    return ← [[], items.take 1, items.take 2, (items.take 3).reverse].mapM (mkListLit type.appArg!)
  [0, 1, 2, 3, 10].filterMapM fun number => observing? (mkNumeral type number)

/--
Return assignments to the variables of `proposition` at which its premises hold and its conclusion
is false. Each step consumes one unit of `fuel`.
-/
partial def findCounterexample? (fuel : IO.Ref Nat) (proposition : Expr) :
    MetaM (Option (List String)) := do
  if (← fuel.modifyGet fun remaining => (remaining, remaining - 1)) == 0 then return none
  let .forallE name type body info := proposition.consumeMData
    | return if (← evaluateProposition proposition) == some false then some [] else none
  if ← isProp type then
    unless (← evaluateProposition type) == some true do return none
    findCounterexample? fuel (body.instantiate1 (← mkDecideProof type))
  else if info.isInstImplicit then
    (← synthInstance? type).bindM fun instanceTerm => findCounterexample? fuel (body.instantiate1 instanceTerm)
  else (← getSampleValues type).findSomeM? fun value => do
    let some rest ← findCounterexample? fuel (body.instantiate1 value) | return none
    return some (s!"{name.eraseMacroScopes} := {← ppExpr value}" :: rest)

initialize counterexampleSearchRef.set fun proposition => do findCounterexample? (← IO.mkRef 300) proposition

end Worker
