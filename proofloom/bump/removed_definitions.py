"""Claims that a constant equals its successor, also if only its old source text remains."""

import re
from collections.abc import Sequence
from dataclasses import replace
from string import Template

from proofloom.fix.commands import Command, Scope, compile_component_pattern
from proofloom.repair.edits import Edit, apply_edits

VALUE_KEYWORDS = ("def", "abbrev")
TYPE_KEYWORDS = ("structure", "class", "inductive")
_CONVERTED_RECEIVER = re.compile(r"\.to[A-Z]\w*\.\Z")
#: The last alternative suits a function that is defined by recursion on one of two arguments.
_EQUALITY_PROOF = Template("""by
  repeat (apply funext; intro)
  first
  | rfl
  | (simp [$old]; done)
  | (unfold $old; split <;> rfl)
  | (set_option smartUnfolding false in with_unfolding_all rfl)
  | (ext <;> simp [$old] <;> done)
  | (fun_induction $old <;> simp_all <;> rfl)
  | (rename_i x y; induction x generalizing y <;> cases y <;> simp_all [$old] <;> rfl)""")
#: Two inductive types are never equal. This compares their constructors, fields and defaults.
_TYPE_COMPARISON = Template("""open Lean Meta in run_meta do
  let (old, new, environment) := (`$old, `$new, ← getEnv)
  let fields := if isStructure environment old then getStructureFields environment old else #[]
  let defaults := fields.map (· ++ `_default)
  for suffix in #[.anonymous, `rec] ++ fields ++ defaults do
    match environment.find? (old ++ suffix), environment.find? (new ++ suffix) with
    | none, none => pure ()
    | some before, some after =>
      let translate (term : Expr) : Expr :=
        (term.instantiateLevelParams before.levelParams (after.levelParams.map .param)).replace fun
          | .const name levels => some (.const (name.replacePrefix old new) levels)
          | _ => none
      guard (← isDefEq (translate before.type) after.type)
      if defaults.contains suffix then guard (← isDefEq (translate before.value!) after.value!)
    | _, _ => failure""")


def build_equality_proof(old_name: str) -> str:
    """Return a proof that the definition `old_name` equals another, if that is easy to show."""
    return _EQUALITY_PROOF.substitute(old=old_name)


def rename_definition(definition: Command) -> Command:
    """Return `definition` under a fresh name, so that it can be declared beside its namesake."""
    start = definition.head.end() if definition.head else 0
    edits = [
        Edit(match.end(), match.end(), "_before_bump")
        for match in compile_component_pattern(definition.name or " ").finditer(definition.code)
        # In `a.toList.set`, the field is that of another type.
        if not _CONVERTED_RECEIVER.search(definition.code, start, match.start())
    ]
    return replace(definition, text=apply_edits(definition.text, edits))


def _enter_scope(scope: Scope, text: str) -> str:
    """Return the commands that elaborate `text` in `scope`, whose namespaces may be gone."""
    start = f"namespace {scope.namespace}" if scope.namespace else "section"
    opens = "".join(f"#guard_msgs (drop all) in open {name}\n" for name in scope.opened)
    return f"{start}\n{opens}{text}\nend {scope.namespace}\n"


def _declare_removed(removed: Command) -> str:
    """Return the commands that declare `removed` again."""
    source = removed.text[removed.keyword_offset : removed.end_offset]
    # `autoImplicit` stands in for the section variables of the original file.
    declaration = _enter_scope(removed.outer_scope, f"set_option autoImplicit true in\n{source}")
    return f"noncomputable section\n{declaration}"


def claim_matches_successor(removed: Command, new_name: str) -> str:
    """Claim that `removed` equals `new_name`, or is a type with the same constructors."""
    names = {"old": removed.name, "new": new_name}
    if removed.keyword in TYPE_KEYWORDS:
        return f"import Lean\n{_declare_removed(removed)}{_TYPE_COMPARISON.substitute(names)}"
    proof = _EQUALITY_PROOF.substitute(names)
    return f"{_declare_removed(removed)}example : Eq @{removed.name} @{new_name} := {proof}"


def claim_after_type(declaration: Command, claim: str) -> str:
    """Return `claim`, preceded by the type `declaration` without its `deriving` clause."""
    clause = re.search(r"\bderiving\b", declaration.code)
    text = declaration.text[: clause.start() if clause else None]
    return _declare_removed(replace(declaration, text=text)) + claim


def claim_has_same_type(removed: Command, new_name: str) -> str:
    """Claim that the signature of `removed` is the type of `new_name`."""
    start = removed.head.end("keyword") if removed.head else 0
    axiom = replace(removed, text=f"axiom{removed.text[start : removed.value_offset]}")
    equation = f"(type_of% @{removed.name}) = (type_of% @{new_name})"
    return f"{_declare_removed(axiom)}example : {equation} := rfl"


def claim_unfolds_to(
    name: str,
    parameters: Sequence[str],
    terms: Sequence[str],
    scope: Scope,
    removed: Command | None,
) -> str:
    """Claim that `name`, applied to `parameters`, equals each of `terms` as read in `scope`.

    Each term must have the result type with no expected type and no coercion, because its context
    may supply neither. `removed` is the source of `name` if it no longer exists.
    """
    binders = "".join(f"fun {parameter} => " for parameter in parameters)
    proof = build_equality_proof(f"_root_.{name}")
    examples = "\n".join(
        f"example : Eq @_root_.{name} ({binders}cast (by rfl) ({term} :)) := {proof}"
        for term in terms
    )
    return (_declare_removed(removed) if removed else "") + _enter_scope(scope, examples)


def claim_call_translation(old: Command, new: Command, arguments: Sequence[str]) -> str:
    """Claim that `old`, applied to its required parameters, is `new` applied to `arguments`.

    The claim assumes the instances that `new` takes, because each call has to supply them.
    """
    renamed = rename_definition(old)
    instances = (text for text in new.binders if text[0] == "[" and text not in renamed.binders)
    binders = *renamed.binders, *instances
    names = (parameter.name for parameter in renamed.required_parameters)
    left = f"_root_.{renamed.name} {' '.join(names)}"
    left += f" : {renamed.conclusion}" if renamed.conclusion else ""
    # Unlike a term, `apply` inserts no coercion.
    right = f"by apply _root_.{new.name} {' '.join(arguments)}"
    proof = build_equality_proof(f"_root_.{renamed.name}")
    example = f"example {' '.join(binders).replace('@&', '')} : Eq ({left}) ({right}) := {proof}"
    return _declare_removed(renamed) + _enter_scope(
        renamed.scope, f"set_option autoImplicit true in\n{example}"
    )
