"""A closing tactic after a simplification that has already closed the goal."""

from collections.abc import Collection

from proofloom.repair.edits import Edit
from proofloom.repair.mutations.segments import Segment
from proofloom.repair.mutations.steps import Step, ends_block
from proofloom.repair.mutations.tactic import is_plausible_tactic
from proofloom.repair.proofs import StoredProof

#: The tactics that provers write after each tactic that usually leaves a goal.
_FOLLOWING_TACTICS = {
    "rw": "rfl norm_num ring simp",
    "simp": "rfl omega linarith ring",
    "simp_all": "omega linarith",
    "norm_num": "rfl omega linarith",
    "field_simp": "ring linarith",
    "ring_nf": "norm_num linarith",
}


def list_edits(proof: StoredProof, step: Step, known_keywords: Collection[str]) -> list[Edit]:
    start, stop, head = step.tactic
    text = proof.text[start:stop]
    prefix = proof.text[proof.text.rfind("\n", 0, start) + 1 : start]
    is_whole_line = prefix.strip() in ("", "·") and not proof.text[stop:].partition("\n")[0].strip()
    if not is_whole_line or "\n" in text or not ends_block(proof, start, stop):
        return []
    return [
        Segment("line", start, stop).build_replacement(proof.text, f"{text}\n{tactic}")
        for tactic in _FOLLOWING_TACTICS.get(head, "").split()
        if is_plausible_tactic(tactic, proof, step, known_keywords)
    ]
