"""Moves for names that Lean does not know."""

import re
from functools import partial

from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    AttemptIterator,
    DeferredAttempts,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import insert_tactic_before, remove_item, replace_node
from proofloom.repair.search.lexing import WORD
from proofloom.repair.search.moves.name_swaps import (
    NameSegment,
    generate_name_swaps,
    generate_spelling_swaps,
    get_unknown_name,
    iter_name_segments,
)
from proofloom.repair.search.relevance import compute_name_similarity, rank_replacements
from proofloom.repair.search.renames import find_known_replacements

#: Lower than any other cost, so that a name gets one replacement in all proofs.
KNOWN_RENAME_COST = -3
#: The similarity above which a name from any namespace may replace an unknown field.
MIN_FIELD_SIMILARITY = 0.7


def replace_unknown_name(context: FailureContext) -> AttemptIterator:
    """Yield replacements for a name that was renamed, moved to another namespace, or misspelt."""
    if not (unknown_name := get_unknown_name(context)) or not context.error_node:
        return
    reason = f"Nothing named `{unknown_name}` is in scope."
    names = [
        segment
        for node in context.error_node.iter_subtree()
        if node.kind == "ident"
        for segment in iter_name_segments(context, node)
    ]
    if not (names := [segment for segment in names if not segment.constant]):
        return
    last_component = unknown_name.rpartition(".")[2]
    is_field = context.error_class == "invalid_field" or names[0].is_field
    name = next(
        (
            segment
            for segment in names
            if is_field and context.text[segment.start : segment.stop] == last_component
        ),
        names[0],
    )
    source_text = context.text[name.start : name.stop]
    for replacement in find_known_replacements(context.renames, unknown_name):
        yield from _generate_known_replacement(context, name, replacement, reason)
    if not name.is_field and source_text.islower() and name.stop < name.node.stop:
        capitalized = source_text.title().replace("_", "")
        yield build_attempt(0.5, Edit(name.start, name.stop, capitalized), reason=reason)
    for hint in re.findall(r"`([^`\s]+)`", context.error_message.partition("Hint:")[2]):
        spelling = hint.rpartition(".")[2] if name.is_field else hint
        yield build_attempt(1.5, Edit(name.start, name.stop, spelling), reason=reason)
    if not name.is_field and "." not in source_text:
        local_names = [local.name for local in reversed(context.analysis.locals) if local.name]
        local_names.sort(key=lambda local: -compute_name_similarity(local, source_text))
        for local, cost in assign_rank_costs(local_names, 1 if len(source_text) <= 4 else 4.5):
            yield build_attempt(cost, Edit(name.start, name.stop, local), reason=reason)
    namespace, _, base_name = (unknown_name if name.is_field else source_text).rpartition(".")

    def generate_similar_names() -> AttemptIterator:
        candidates = rank_replacements(context, base_name, [namespace] if namespace else [], None)
        if name.is_field:
            # The error names the last namespace that Lean tried, after unfolding the term's type.
            candidates = [
                candidate
                for candidate in candidates
                if candidate.namespace == namespace
                or compute_name_similarity(base_name, candidate.base_name) > MIN_FIELD_SIMILARITY
            ] or candidates
        yield from generate_name_swaps(
            context, name, candidates, 1.2 + 2 * (len(source_text) <= 2), reason
        )

    yield DeferredAttempts(1.2, generate_similar_names)
    if name.is_field and (context.error_class == "invalid_field" or "_" not in base_name):
        # A function whose new name shares no word with the old one can be found only by its type's
        # namespace.
        namespace_members = [
            constant
            for constant in (
                *context.analysis.goal_constants,
                *context.analysis.hypothesis_constants,
            )
            if constant.namespace == namespace
        ]
        namespace_members += [
            constant
            for constant in context.queries.find_similar_constants("to", [namespace])
            if constant.namespace == namespace
        ][:20]
        yield from generate_name_swaps(
            context,
            name,
            [constant for constant in namespace_members if constant.kind == "field"],
            2 if "_" in base_name else 1,
            reason,
        )
        yield from generate_name_swaps(
            context,
            name,
            [constant for constant in namespace_members if constant.kind != "theorem"],
            2.5,
            reason,
        )


def _generate_known_replacement(
    context: FailureContext, name: NameSegment, replacement: str, reason: str
) -> AttemptIterator:
    """Yield `replacement`, which another repair chose, and then its spelling in this scope."""
    base_name = replacement.rpartition(".")[2]
    spelling = base_name if name.is_field else replacement
    yield from generate_spelling_swaps(context, name, [spelling], KNOWN_RENAME_COST, reason)

    def generate_other_spellings() -> AttemptIterator:
        constants = context.queries.find_similar_constants(base_name, [])
        matches = [item for item in constants if f".{item.name}".endswith(f".{replacement}")]
        return generate_name_swaps(context, name, matches, KNOWN_RENAME_COST, reason)

    yield DeferredAttempts(0.4, generate_other_spellings)


def drop_unknown_definition(context: FailureContext) -> AttemptIterator:
    """Yield an edit that deletes an unknown name from an `unfold` of several names."""
    tactic, unknown_name = context.failing_tactic, get_unknown_name(context)
    if not (tactic and unknown_name and tactic.kind in ("unfold", "delta")):
        return
    names = [node for node in tactic.named_children if node.kind == "ident"]
    for index, node in enumerate(names if len(names) > 1 else ()):
        if node.contains_range(*context.analysis.trial.error):
            reason = f"Nothing named `{unknown_name}` is in scope."
            yield build_attempt(0.9, remove_item(names, index), reason=reason)


def drop_unknown_eliminator(context: FailureContext) -> AttemptIterator:
    """Yield an edit that deletes the `using` clause of a case split, if its name is unknown."""
    tactic, unknown_name = context.failing_tactic, get_unknown_name(context)
    start, stop = context.analysis.trial.error
    if tactic and unknown_name and tactic.kind in ("induction", "cases"):
        prefix = context.text[:start].removesuffix(" using ")
        if len(prefix) < start:
            reason = f"Nothing named `{unknown_name}` is in scope."
            yield build_attempt(1.3, Edit(len(prefix), stop, ""), reason=reason)


def replace_suppressed_unknown_name(context: FailureContext) -> AttemptIterator:
    """Yield replacements for an unknown lemma whose error `try`, `first` or `repeat` suppressed."""
    for node, _ in context.iter_suspect_nodes("ident"):
        source_text = context.get_source(node)
        stop, constant = context.analysis.mentions.get(node.start, (node.start, None))
        is_unknown = (
            constant.kind == "type" and stop < node.stop if constant else "_" in source_text[2:]
        )
        is_suppressed = any(
            ancestor.kind in ("tacticTry_", "first", "tacticRepeat_")
            for ancestor in node.iter_ancestors()
        )
        if is_unknown and is_suppressed and not get_unknown_name(context):
            yield DeferredAttempts(
                1,
                partial(
                    _generate_renamed_candidates,
                    context,
                    NameSegment(node, node.start, node.stop, False),
                ),
            )


def _generate_renamed_candidates(context: FailureContext, name: NameSegment) -> AttemptIterator:
    source_text = context.get_source(name.node)
    namespace, _, base_name = source_text.rpartition(".")
    candidates = rank_replacements(context, base_name, [namespace] if namespace else [], None)
    yield from generate_name_swaps(
        context, name, candidates, 1, f"Nothing named `{source_text}` is in scope."
    )


def replace_getter_with_indexing(context: FailureContext) -> AttemptIterator:
    """Yield edits that replace a removed `get`, `get?` or `get!` call by index notation."""
    getter = re.search(r"\.get([?!]?)$", get_unknown_name(context) or "")
    calls = (
        (node for node in context.error_node.iter_ancestors() if node.kind == "app")
        if context.error_node
        else ()
    )
    if not getter or not (call := next(iter(calls), None)):
        return
    head, *arguments = map(context.get_source, call.named_children)
    if head.endswith(getter[0]):
        reason = f"`{get_unknown_name(context)}` has given way to indexing."
        for cost, parts in ((0.6, [head.removesuffix(getter[0]), *arguments]), (0.9, arguments)):
            if len(parts) > 1:
                index = parts[1][1:-1] if parts[1][0] == "(" and parts[1][-1] == ")" else parts[1]
                for extra_cost, field in ((0, ""), (0.5, ".1")):
                    new = f"{parts[0]}[{index}{field}]{getter[1]}"
                    outer = call.parent if call.parent and call.parent.kind == "paren" else call
                    yield build_attempt(cost + extra_cost, replace_node(outer, new), reason=reason)


def rename_structure_field(context: FailureContext) -> AttemptIterator:
    """Yield edits that replace a field that a structure lacks by one that the instance omits."""
    match = context.match_error(r"\A[`'](\S+)[`'] is not a field of structure [`'](\S+)[`']")
    if not match or not (node := context.error_node):
        return
    old_name, structure = match.groups()
    present_words = set(WORD.findall(context.text))
    fields = [
        field
        for constant in context.queries.find_similar_constants("mk", [structure])
        if constant.namespace == structure and constant.kind == "constructor"
        for field in constant.binders
        if field not in present_words
    ]
    fields.sort(key=lambda field: -compute_name_similarity(old_name, field))
    for field, cost in assign_rank_costs(fields, 0.5):
        edit = Edit(node.start, node.start + len(old_name), field)
        yield build_attempt(cost, edit, reason=f"`{structure}` has no field `{old_name}`.")


def introduce_hypothesis_name(context: FailureContext) -> AttemptIterator:
    """Yield edits that bind an unknown hypothesis name with `rename_i` or `intro`."""
    unknown_name = (get_unknown_name(context) or "").partition(".")[0]
    if not context.failing_tactic or not unknown_name or not unknown_name[0].islower():
        return
    cost = 1.5 if len(unknown_name) <= 4 else 4.5
    inaccessible_count = sum(not local.name for local in context.analysis.locals)
    reason = f"The proof had not given the name `{unknown_name}` to anything."
    for skip_count, attempt_cost in assign_rank_costs(range(min(inaccessible_count, 6)), cost):
        rename_tactic = f"rename_i {unknown_name}" + " _" * skip_count
        yield build_attempt(
            attempt_cost,
            insert_tactic_before(context.text, context.failing_tactic, rename_tactic),
            reason=reason,
        )
    yield build_attempt(
        cost + 0.5,
        insert_tactic_before(context.text, context.failing_tactic, f"intro {unknown_name}"),
        reason=reason,
    )
