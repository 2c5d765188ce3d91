import Worker.Repair.Sites

/-! Finds the part of a definition that a repair can change without changing its meaning. -/

namespace Worker
open Lean Elab

/--
Return the ranges of the terms in `infoState` that contain the range `error` and prove a proposition.
A proposition with a metavariable does not count, because its proof could determine data.
-/
def findProofTermRanges (infoState : InfoState) (error : Nat × Nat) : IO (Array (Nat × Nat)) := do
  let terms := infoState.trees.foldl (init := #[]) fun terms tree =>
    (tree.substitute infoState.assignment).foldInfo (init := terms) fun context info terms =>
      let (stx, start, stop) := (info.stx, getStartOffset info.stx, getStopOffset info.stx)
      if !(stx.getHeadInfo matches .original ..) || stx.isOfKind ``Parser.Term.byTactic ||
        error.1 < start || stop < error.2 then terms
      else match info with
        | .ofTermInfo { lctx, expectedType? := some type, .. }
        | .ofPartialTermInfo { lctx, expectedType? := some type, .. } =>
          terms.push (context, lctx, type, start, stop)
        | _ => terms
  terms.filterMapM fun (context, lctx, type, range) => do
    let isProof ← (context.runMetaM lctx do
      let type ← instantiateMVars type
      return !type.hasExprMVar && !type.hasSorry && (← Meta.isProp type)).toBaseIO
    return if isProof matches .ok true then some range else none

/--
Return the widest of `proofRanges` that starts by `failureStart`, contains `error` and is in no
signature of `thm`, or else the termination hints if `error` is in their measure.
-/
def selectEditableRange? (thm : Theorem) (proofRanges : Array (Nat × Nat)) (failureStart : Nat)
    (error : Nat × Nat) : Option (Nat × Nat) :=
  let containsError (stx : Syntax) := getStartOffset stx ≤ error.1 && error.1 < getStopOffset stx
  let findAtError? (kinds : List Name) (stx : Syntax) :=
    stx.find? fun node => kinds.contains node.getKind && containsError node
  if (findAtError? [``Parser.Command.declSig, ``Parser.Command.optDeclSig] thm.command).isSome then none
  else
    let ranges := proofRanges.filter fun (start, stop) => start ≤ failureStart && error.2 ≤ stop
    (ranges.qsort fun a b => a.1 < b.1 || a.1 == b.1 && a.2 > b.2)[0]? <|> do
      let hints ← findAtError? [``Parser.Termination.suffix] thm.value
      guard (containsError hints[0])
      return (getStartOffset hints, getStopOffset hints)

end Worker
