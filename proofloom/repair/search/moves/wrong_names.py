"""Moves for names that exist, but are deprecated, shadowed or incorrect."""

import re
from functools import partial

from proofloom.lean_env.analysis import Constant
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    AttemptIterator,
    DeferredAttempts,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.moves.name_swaps import (
    LIST_ITEM_KINDS,
    NameSegment,
    generate_name_swaps,
    get_unknown_name,
    iter_name_segments,
)
from proofloom.repair.search.relevance import rank_replacements


def replace_deprecated_name(context: FailureContext) -> AttemptIterator:
    """Yield edits that replace a deprecated name by its successor, whose statement may differ."""
    edits = [
        Edit(start, stop, constant.replacement)
        for start, (stop, constant) in context.analysis.mentions.items()
        if constant.replacement
    ]
    for edit in edits:
        reason = (
            f"`{context.text[edit.start : edit.stop]}` is deprecated in favour of `{edit.new}`."
        )
        is_at_error = (
            context.analysis.trial.error.start <= edit.start < context.analysis.trial.error.stop
        )
        yield build_attempt(0.3 if is_at_error else 2, edit, reason=reason)
    if (
        match := context.match_error(r"`(\S+)` has been deprecated.*?use `(\S+)`")
    ) and context.error_node:
        reason = f"`{match[1]}` is deprecated in favour of `{match[2]}`."
        old, new = (re.escape(match[1].rpartition(".")[2]), match[2].rpartition(".")[2])
        text = re.sub(rf"{old}(?![\w'])", new, context.get_source(context.error_node))
        yield build_attempt(
            0.6, Edit(context.error_node.start, context.error_node.stop, text), reason=reason
        )


def replace_with_similar_lemma(context: FailureContext) -> AttemptIterator:
    """Yield replacements for a lemma that exists but may be the wrong one."""
    if context.error_class == "no_goals":
        return
    for node, blame_cost in context.iter_suspect_nodes("ident"):
        for name in iter_name_segments(context, node):
            # The search inserted this name, and the parent branch already has its alternatives.
            if context.text[name.start : name.stop] in context.inserted_texts:
                continue
            is_lemma = name.constant is not None and name.constant.kind == "theorem"
            is_list_item = node.parent is not None and node.parent.kind in LIST_ITEM_KINDS
            if is_lemma or name.is_field or (name.constant and is_list_item):
                cost = (
                    2
                    + blame_cost
                    + 1.5 * (not is_lemma and not name.is_field)
                    + 2 * bool(get_unknown_name(context))
                )
                yield DeferredAttempts(cost, partial(_generate_similar_lemmas, context, name, cost))


def _generate_similar_lemmas(
    context: FailureContext, name: NameSegment, cost: float
) -> AttemptIterator:
    original = name.constant
    base_name = original.base_name if original else context.text[name.start : name.stop]
    if original:
        candidates = rank_replacements(context, base_name, [original.namespace], original)
        candidates = [
            candidate
            for candidate in candidates
            if candidate.kind == "theorem" or original.kind != "theorem"
        ]
    else:
        heads = {local.head for local in context.analysis.locals} | {
            constant.head for constant in context.cited_constants
        }
        same_name_constants = [
            constant
            for constant in context.queries.find_similar_constants(base_name, [*heads])
            if constant.base_name == base_name
        ]
        namespaces = {
            constant.namespace for constant in same_name_constants if constant.kind == "theorem"
        }
        receiver = context.text[name.node.start : name.start].removesuffix(".")
        # If the receiver's own lemma is gone, the name resolves to one about its unfolded type.
        namespaces = (namespaces & heads or namespaces) | {
            local.head for local in context.analysis.locals if local.name == receiver and local.head
        }
        candidates = [
            constant
            for constant in rank_replacements(context, base_name, namespaces, None)
            if constant.namespace in namespaces
        ]
    yield from generate_name_swaps(context, name, candidates, cost)


def qualify_shadowed_name(context: FailureContext) -> AttemptIterator:
    """Yield theorems with the name of a definition at the error, which now shadows one of them."""
    if context.error_class not in ("type_mismatch", "invalid_field", "function_expected", "other"):
        return
    for node, blame_cost in context.iter_suspect_nodes("ident"):
        for name in iter_name_segments(context, node):
            constant = name.constant
            if constant and constant.kind in ("definition", "recursive") and blame_cost <= 1:
                cost = 1.6 + blame_cost
                yield DeferredAttempts(
                    cost, partial(_generate_namesakes, context, name, constant, cost)
                )


def _generate_namesakes(
    context: FailureContext, name: NameSegment, original: Constant, cost: float
) -> AttemptIterator:
    candidates = [
        candidate
        for candidate in rank_replacements(context, original.base_name, [], None)
        if candidate.base_name == original.base_name
        and candidate.kind in ("theorem", "constructor")
    ]
    return generate_name_swaps(context, name, candidates[:8], cost)
