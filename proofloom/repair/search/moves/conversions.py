"""The move that converts a term whose type is no longer the expected one, as with `.toList`."""

from functools import partial

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.search.attempts import (
    AttemptIterator,
    DeferredAttempts,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import parenthesize_term, replace_node, replace_term
from proofloom.repair.search.lexing import get_base_name

CONVERSION_COST = 1.4
MAX_CONVERSIONS = 6
#: Captures the head constants of both types. It does not match a type that starts with notation.
_TYPE_MISMATCH_ERROR = (
    r"has type\s+((?-i:[A-Z])[\w.]*)(?s:.*?)expected to have type\s+((?-i:[A-Z])[\w.]*)"
)


def convert_term(context: FailureContext) -> AttemptIterator:
    """Yield edits that apply a function from the term's type to the expected type."""
    node, mismatch = context.error_node, context.match_error(_TYPE_MISMATCH_ERROR)
    if node and mismatch and not node.is_tactic and node is not context.analysis.tree:
        actual, expected = map(get_base_name, mismatch.groups())
        if actual != expected:
            generate = partial(_generate_conversions, context, node, actual, expected)
            yield DeferredAttempts(CONVERSION_COST, generate)


def _generate_conversions(
    context: FailureContext, node: SyntaxNode, actual: str, expected: str
) -> AttemptIterator:
    """Yield an edit for each function that is named after `actual` or `expected` and fits both."""
    functions = {
        constant.name: constant
        for name, namespace in ((f"to{expected}", actual), (f"of{actual}", expected))
        for constant in context.queries.find_similar_constants(name, [namespace])
        if len(constant.binders) == 1
        and get_base_name(constant.head) == expected
        and actual in map(get_base_name, constant.constants)
        and not constant.deprecated
    }
    term = parenthesize_term(context.get_source(node))
    reason = f"The term has type `{actual}`, where `{expected}` is expected."
    ranked = assign_rank_costs(list(functions.values())[:MAX_CONVERSIONS], CONVERSION_COST)
    for function, cost in ranked:
        if get_base_name(function.namespace) == actual:
            edit = replace_node(node, f"{term}.{function.base_name}")
        else:
            edit = replace_term(node, f"{function.spelling} {term}")
        yield build_attempt(cost, edit, reason=reason)
