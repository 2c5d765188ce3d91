"""A `have` that is stated in the wrong number type, or a coercion that is not handled."""

import re
from collections.abc import Collection

from proofloom.repair.edits import Edit
from proofloom.repair.mutations.steps import IDENTIFIER, Step, find_local_names
from proofloom.repair.proofs import StoredProof

#: The type that is mistaken for each number type.
_CONFUSED_TYPES = {"ℝ": "ℚ", "ℚ": "ℝ", "ℂ": "ℝ", "ℤ": "ℕ", "Int": "Nat"}
_ASCRIPTION = re.compile(rf" *: *({'|'.join(_CONFUSED_TYPES)}) *(?=\))")
_PARENTHESIZED_ATOM = re.compile(rf"\(([\w']+){_ASCRIPTION.pattern}\)")
#: In a claim with one of these, `(x : ℝ)` may be a binder.
_BINDER = re.compile(r"[∀∃∑∏λ]|\bfun\b")
_CAST_FREE_TACTICS = {"exact_mod_cast": "exact", "assumption_mod_cast": "assumption"}


def list_edits(proof: StoredProof, step: Step, known_keywords: Collection[str]) -> list[Edit]:
    start, _, head = step.tactic
    if head in _CAST_FREE_TACTICS:
        return [Edit(start, start + len(head), _CAST_FREE_TACTICS[head])]
    if not step.claim:
        return []
    claim = proof.text[slice(*step.claim)]
    types = set(_ASCRIPTION.findall(claim))
    if len(types) != 1 or _BINDER.search(claim) or claim != step.code[slice(*step.claim)]:
        return []
    [number_type] = types
    # A variable of that type makes Lean insert the casts anyway.
    sorts = find_local_names(proof, start)
    if any((sorts.get(name) or "").endswith(number_type) for name in IDENTIFIER.findall(claim)):
        return []
    without_casts = _ASCRIPTION.sub("", _PARENTHESIZED_ATOM.sub(r"\1", claim))
    other_type = _ASCRIPTION.sub(f" : {_CONFUSED_TYPES[number_type]}", claim)
    return [Edit(*step.claim, without_casts), Edit(*step.claim, other_type)]
