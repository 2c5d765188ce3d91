"""The theorems that the premise retriever ranks highest for the goal of a failing proof."""

from typing import TYPE_CHECKING

import pyarrow.compute as pc

if TYPE_CHECKING:
    from proofloom.search.premises.retriever import PremiseRetriever

PREMISE_COUNT = 32


def rank_premise_names(retriever: "PremiseRetriever", theorem_name: str, goal: str) -> list[str]:
    """Return the full names of the best premises for `goal`, which arises in `theorem_name`.

    The retriever has seen the correct proof of an indexed theorem. Such a theorem's module is
    therefore ranked as if it were new, like a user's file.
    """
    theorems = retriever.library.theorems
    matches = theorems.select(["module", "line"]).filter(pc.equal(theorems["name"], theorem_name))
    scope = (
        retriever.create_module_scope(**matches.to_pylist()[0])
        if len(matches)
        else retriever.create_scope()
    )
    return [premise.name for premise in retriever.rank_premises(goal, scope, PREMISE_COUNT)]
