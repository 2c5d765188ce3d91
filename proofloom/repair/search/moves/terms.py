"""Moves that adapt a term whose type is close to the expected type."""

import re
from itertools import combinations

from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import (
    parenthesize_term,
    replace_node,
    replace_tactic,
    replace_term,
)
from proofloom.repair.search.relevance import find_unfoldable_definitions

_PAIRS = (("1", "2"), ("mp", "mpr"), ("left", "right"), ("inl", "inr"), ("fst", "snd"))
_OPPOSITE = dict(_PAIRS) | {second: first for first, second in _PAIRS}
_PROJECTION = re.compile(rf"(?<=\.)(?:{'|'.join(_OPPOSITE)})(?![\w'])|\.symm(?![\w'])")


def swap_components(context: FailureContext) -> AttemptIterator:
    """Yield edits that switch a projection, delete `.symm`, or change constructor arguments."""
    for node, blame_cost in context.iter_suspect_nodes("ident", "fieldIdx"):
        for match in _PROJECTION.finditer(context.text, node.start - 1, node.stop):
            yield build_attempt(1.8 + blame_cost, Edit(*match.span(), _OPPOSITE.get(match[0], "")))
    for node, blame_cost in context.iter_suspect_nodes("anonymousCtor"):
        for first, second in combinations(node.named_children[:5], 2):
            swap = (
                replace_node(first, context.get_source(second)),
                replace_node(second, context.get_source(first)),
            )
            yield build_attempt(
                1.5 + blame_cost, *swap, reason="The parts were in the wrong order."
            )
        for part in node.named_children:
            if part.kind == "num":
                for number in range(11):
                    yield build_attempt(4.5 + blame_cost, replace_node(part, str(number)))


def parenthesize_rfl(context: FailureContext) -> AttemptIterator:
    """Yield an edit that replaces the proof `rfl` by `(rfl)`.

    In a `module`, a bare `rfl` also exports the theorem as a definitional equality, which requires
    the definitions to be exposed.
    """
    tree = context.analysis.tree
    if (
        tree
        and tree.named_children
        and context.get_source(tree.named_children[0]) == "rfl"
        and context.match_error("exposed|exported")
    ):
        reason = "A bare `rfl` must hold by unfolding only what the module exposes."
        yield build_attempt(0.5, replace_node(tree.named_children[0], "(rfl)"), reason=reason)


def adapt_term(context: FailureContext) -> AttemptIterator:
    if (
        context.error_class not in ("type_mismatch", "apply_failed", "other")
        or not context.error_node
    ):
        return
    node = context.error_node
    tactic = (
        context.failing_tactic
        if context.failing_tactic and context.failing_tactic.kind in ("exact", "apply", "refine")
        else None
    )
    if node.is_tactic:
        if node is not tactic:
            return
        node = node.named_children[-1]
    if node.parent and node.parent.kind in ("simpLemma", "rwRule"):
        return
    term = context.get_source(node)
    if node is context.analysis.tree or "\n" in term:
        return
    for cost, field in ((1.6, "symm"), (3, "1"), (3, "2"), (3.6, "elim"), (4, "le")):
        yield build_attempt(cost, replace_node(node, f"{parenthesize_term(term)}.{field}"))
    for cost, wrapper in ((3.5, "Nat.le_of_lt"), (3.8, "Or.inl"), (3.8, "Or.inr")):
        yield build_attempt(cost, replace_term(node, f"{wrapper} {parenthesize_term(term)}"))
    yield build_attempt(3.5, replace_term(node, f"fun _ => {term}"))
    project_definitions, other_definitions = find_unfoldable_definitions(context, context.analysis)
    lemma_lists = [
        (2.6, ""),
        *((3.4, f" [{constant.spelling}]") for constant in project_definitions[:4]),
    ]
    lemma_lists += [(4.6, f" [{constant.spelling}]") for constant in other_definitions[:4]]
    lemma_lists.append(
        (
            4,
            f" [{', '.join(constant.spelling for constant in project_definitions)}]"
            * bool(project_definitions),
        )
    )
    proofs = [(cost, f"simpa{names} using {term}") for cost, names in lemma_lists]
    proofs += [(3.6, f"exact_mod_cast {term}"), (3.8, f"apply {term}")]
    proofs += [
        (4.2, f"have := {term}; {closing_tactic}")
        for closing_tactic in ("omega", "simp_all", "grind")
    ]
    proofs += [(4.4, f"rw [{term}]"), (4.4, f"simp [{term}]")]
    for cost, proof in proofs:
        is_tactic_argument = tactic and node.parent is tactic
        edit = (
            replace_tactic(tactic, proof)
            if tactic and is_tactic_argument
            else replace_term(node, f"by {proof}")
        )
        yield build_attempt(cost, edit, heartbeats=SEARCH_TACTIC_HEARTBEATS)
