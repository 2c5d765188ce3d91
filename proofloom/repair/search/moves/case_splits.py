"""Candidate tactics that split a goal into cases and close each one by automation."""

import re
from collections.abc import Iterator, Sequence

from proofloom.lean_env.analysis import Constant, FailureAnalysis, LocalDeclaration
from proofloom.repair.search.attempts import assign_rank_costs
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.printed_goal import parse_goal

#: The cost of an induction on a local that the broken proof also inducts on, and on any other.
ORIGINAL_INDUCTION_COST, NEW_INDUCTION_COST = 0.6, 3.4
MAX_SPLIT_LOCALS = 4


def generate_case_splits(
    context: FailureContext, goal: FailureAnalysis, definitions: Sequence[Constant]
) -> Iterator[tuple[str, float]]:
    """Yield the steps that split `goal`, on a local or on the cases of one of `definitions`."""
    variables = [
        local
        for local in reversed(goal.locals)
        if local.name and not local.is_proof and local.in_goal and local.constructor_count
    ]
    variables.sort(key=lambda variable: variable.constructor_count == 1)
    del variables[MAX_SPLIT_LOCALS:]
    yield from assign_rank_costs((f"cases {variable.name}" for variable in variables), 3)
    # `≤` on `Nat` is an inductive predicate, which decision procedures handle without induction.
    derivations = [
        local for local in reversed(goal.locals) if local.is_proof and local.head != "LE.le"
    ]
    targets = [local for local in (*derivations, *variables) if local.induction]
    for local, cost in assign_rank_costs(targets[:MAX_SPLIT_LOCALS], NEW_INDUCTION_COST):
        is_original = re.search(rf"\binduction {re.escape(local.name)}(?![\w'.])", context.text)
        yield from _generate_inductions(
            goal, local, ORIGINAL_INDUCTION_COST if is_original else cost
        )
    if len(variables) > 1:
        yield " <;> ".join(f"cases {variable.name}" for variable in variables[1::-1]), 4
    for constant, cost in assign_rank_costs(definitions[:3], 3.8):
        tactic = "fun_induction" if constant.kind == "recursive" else "fun_cases"
        yield f"{tactic} {constant.spelling}", cost
        yield f"unfold {constant.spelling}; split", cost + 0.4


def _generate_inductions(
    goal: FailureAnalysis, local: LocalDeclaration, cost: float
) -> Iterator[tuple[str, float]]:
    """Yield inductions on `local`, after generalising the indices that are not variables."""
    indices, free_variables = local.induction or ([], [])
    printed_goal = parse_goal(goal)
    names = zip(*map(printed_goal.iter_unused_names, ("hindex", "index")), indices, strict=False)
    step = "".join(
        f"generalize {equation} : {index} = {variable} at {local.name}; "
        for equation, variable, index in names
    )
    step += f"induction {local.name}"
    # A more general hypothesis is never weaker, but automation has to instantiate it.
    yield step, cost + 0.3 * bool(free_variables)
    if free_variables:
        yield f"{step} generalizing {' '.join(free_variables)}", cost + 0.3
