"""Line mutations that imitate the mistakes of provers. Each module is one `method`."""

from collections.abc import Collection, Iterator
from random import Random

from proofloom.repair.edits import Mutation
from proofloom.repair.mutations.mistakes import dropped_hint, extra_step, wrong_cast, wrong_constant
from proofloom.repair.mutations.steps import list_steps
from proofloom.repair.proofs import StoredProof

#: Each method's function from a step to its edits, and the fraction of them that Lean rejects.
MISTAKES = {
    "wrong_constant": (wrong_constant.list_edits, 0.9),
    "dropped_hint": (dropped_hint.list_edits, 0.7),
    "extra_step": (extra_step.list_edits, 0.95),
    "wrong_cast": (wrong_cast.list_edits, 0.7),
}


def generate_mistakes(
    method: str, proof: StoredProof, random: Random, known_keywords: Collection[str]
) -> Iterator[Mutation]:
    """Yield the mutations of `proof` by `method`. They use only tactics in `known_keywords`."""
    list_edits, rejection_rate = MISTAKES[method]
    edits = [
        edit._replace(kind=method)
        for step in list_steps(proof)
        if not step.is_guarded
        for edit in list_edits(proof, step, known_keywords)
    ]
    random.shuffle(edits)
    for edit in edits:
        yield Mutation("line", method, (edit,), rejection_rate)
