"""Corrections for a dataset's proofs, which have more redundant steps than a library's."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from proofloom.lean_env.syntax import split_list
from proofloom.repair.edits import Mutation
from proofloom.repair.mutations.llm_infill import InfillRequest
from proofloom.repair.mutations.steps import list_steps
from proofloom.repair.proofs import StoredProof

#: The rejection rate of a prover's mutated proofs, as a multiple of a library's.
REJECTION_RATE_FACTOR = 0.75
#: A proof rarely needs any one hint of a longer list.
MAX_HINT_COUNT = 4
_HINT_LIST_PREFIX = re.compile(r"(?!rw)\w+(?: only)? *(?=\[)")


def correct_for_redundancy(
    proof: StoredProof, items: Iterable[Mutation | InfillRequest]
) -> Iterator[Mutation | InfillRequest]:
    """Yield `items` with lower rejection rates, except those that edit one hint of a long list."""
    long_tactics = [
        range(step.tactic.start, step.tactic.stop)
        for step in list_steps(proof)
        if (prefix := _HINT_LIST_PREFIX.match(step.code, step.tactic.start))
        and len(split_list(step.code[: step.tactic.stop], prefix.end())[0]) > MAX_HINT_COUNT
    ]
    for item in items:
        if isinstance(item, InfillRequest):
            yield item
            continue
        edit = item.edits[0]
        edits_one_hint = edit.kind == "theorem" or (edit.kind == "dropped_hint" and "[" in edit.new)
        if not edits_one_hint or not any(edit.start in tactic for tactic in long_tactics):
            yield replace(item, rejection_rate=item.rejection_rate * REJECTION_RATE_FACTOR)
