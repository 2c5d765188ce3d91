"""Moves for termination proofs and hints."""

import re

from proofloom.lean_env.syntax import find_statement_end
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.lexing import PART

_BOUND_MEASURE = re.compile(
    rf"termination_by\s+(?P<binders>(?:{PART}(?:\.{PART})*\s+)+)=>\s*(?P<measure>.*)", re.DOTALL
)


def add_decreasing_by(context: FailureContext) -> AttemptIterator:
    if context.error_class == "termination" and "decreasing_by" not in context.text:
        end = len(context.text)
        for tactic, cost in assign_rank_costs(
            ("omega", "simp_all", "grind", "(simp_all; omega)"), 2
        ):
            edit = Edit(end, end, f"\ndecreasing_by all_goals {tactic}")
            yield build_attempt(cost, edit, heartbeats=SEARCH_TACTIC_HEARTBEATS)


def unbind_measure_parameters(context: FailureContext) -> AttemptIterator:
    """Yield edits that drop the function's name and the header's parameters from `termination_by`.

    The clause now binds only the parameters after the colon.
    """
    ancestors = context.error_node.iter_ancestors() if context.error_node else ()
    clause = next((node for node in ancestors if node.kind == "terminationBy"), None)
    if not clause or not (match := _BOUND_MEASURE.match(context.text, clause.start, clause.stop)):
        return
    binders, parameters = match["binders"].split(), _list_parameters(context.text, clause.start)
    reason = "`termination_by` no longer binds the function's name or its header's parameters."
    for count, cost in assign_rank_costs(range(1, len(binders) + 1), 0):
        retained = " ".join(binders[count:]) + " => " if binders[count:] else ""
        # The old clause could give the parameters other names.
        new_names = dict(zip(reversed(binders[1:count]), reversed(parameters), strict=False))
        for extra_cost, names in enumerate((new_names, {})):
            measure = re.sub(
                rf"(?<![\w.']){PART}",
                lambda word, names=names: names.get(word[0], word[0]),
                match["measure"],
            )
            edit = Edit(match.start("binders"), clause.stop, retained + measure)
            yield build_attempt(cost + extra_cost, edit, reason=reason)


def _list_parameters(text: str, offset: int) -> list[str]:
    """Return the explicit parameters in the header of the declaration that contains `offset`."""
    keywords = re.finditer(r"\b(?:def|theorem|lemma|instance)\b", text[:offset])
    declaration = text[max((match.start() for match in keywords), default=0) :]
    header = declaration[: find_statement_end(declaration)]
    return " ".join(re.findall(rf"\(((?:{PART}\s+)*{PART})\s*:(?!=)", header)).split()
