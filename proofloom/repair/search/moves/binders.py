"""Moves for binders, patterns and tuples whose expected type gained or lost a component."""

from collections.abc import Iterator

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import AttemptIterator, assign_rank_costs, build_attempt
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import remove_item, replace_term
from proofloom.repair.search.lexing import WORD

MAX_COMPONENTS = 6
_DESTRUCTURING_TACTICS = ("have ⟨", "replace ⟨", "let ⟨", "obtain ", "rcases ", "intro ", "rintro ")
_CASE_SELECTOR_KINDS = ("case", "tacticNext_=>_")
_TUPLE_KINDS = ("anonymousCtor", "tuple")


def adjust_binder_count(context: FailureContext) -> AttemptIterator:
    """Yield edits that insert or delete a `_` among the binders before the error."""
    if context.error_class in ("unknown_name", "no_goals", "no_progress") or not context.error_node:
        return
    ancestors = context.error_node.iter_ancestors()
    functions = [node.named_children[0] for node in ancestors if node.kind == "fun"]
    binder_lists = [
        (node.named_children[:-1], cost)
        for node, cost in assign_rank_costs(functions[:2], 2.6)
        if node.kind == "basicFun"
    ]
    binder_lists += [
        (node.named_children, 3.4 + blame_cost)
        for node, blame_cost in context.tactic_path
        if node.kind == "rintro"
    ]
    for binders, cost in binder_lists:
        for binder, attempt_cost in assign_rank_costs(binders[:MAX_COMPONENTS], cost):
            edit = Edit(binder.start, binder.start, "_ ")
            yield build_attempt(attempt_cost, edit, reason="The goal has one more explicit binder.")
            if len(binders) > 1 and context.get_source(binder) == "_":
                edit = remove_item(binders, binders.index(binder))
                yield build_attempt(
                    cost - 0.2, edit, reason="The goal has one explicit binder fewer."
                )


def adjust_tuple_size(context: FailureContext) -> AttemptIterator:
    """Yield edits that insert or delete a component of the innermost `⟨…⟩` around the error."""
    if context.error_class in ("unknown_name", "no_goals") or not context.error_node:
        return
    ancestors = context.error_node.iter_ancestors()
    node = next((other for other in ancestors if other.kind == "anonymousCtor"), None)
    parts = node.named_children if node else []
    base_cost = 1.5 if node is context.error_node else 3.6
    for index, cost in assign_rank_costs(range(min(len(parts), MAX_COMPONENTS)), base_cost, 0.4):
        if len(parts) > 1:
            yield build_attempt(cost, _remove_component(context, parts, index))
        yield build_attempt(cost + 0.3, Edit(parts[index].start, parts[index].start, "_, "))
    if parts:
        yield build_attempt(base_cost + 0.5, Edit(parts[-1].stop, parts[-1].stop, ", _"))


def _remove_component(context: FailureContext, parts: list[SyntaxNode], index: int) -> Edit:
    """Return an edit that deletes `parts[index]`, and the brackets if one component remains."""
    if len(parts) == 2 and (node := parts[0].parent):
        return replace_term(node, context.get_source(parts[1 - index]))
    return remove_item(parts, index)


def adjust_pattern_size(context: FailureContext) -> AttemptIterator:
    """Yield edits that add a `_` to the earlier `⟨…⟩` patterns whose names the failing step uses.

    If a lemma gains a conjunct, the pattern still elaborates, but binds its last name to a pair.
    """
    if not context.failing_tactic or context.error_class in ("unknown_name", "no_goals"):
        return
    used_names = set(WORD.findall(context.get_source(context.failing_tactic)))
    patterns_by_name: dict[str, SyntaxNode] = {}
    for tactic, _ in context.tactic_path:
        for pattern in _iter_patterns(context, tactic):
            if (name := context.get_source(pattern.named_children[-1])) in used_names:
                patterns_by_name.setdefault(name, pattern)
    patterns = list(patterns_by_name.values())
    reason = "The unpacked statement has one more component."
    for group, cost in assign_rank_costs([patterns, *([pattern] for pattern in patterns)], 2):
        lasts = [pattern.named_children[-1] for pattern in group]
        for extra_cost, edits in (
            (0, [Edit(last.stop, last.stop, ", _") for last in lasts]),
            (0.5, [Edit(last.start, last.start, "_, ") for last in lasts]),
        ):
            yield build_attempt(cost + extra_cost, *edits, reason=reason)


def shift_bound_names(context: FailureContext) -> AttemptIterator:
    """Yield edits that insert or delete a `_` in an earlier `rename_i`, `case` or `next`.

    These name the last inaccessible locals, so a new or removed one shifts the names before it.
    """
    if not context.error_node or context.error_class == "no_goals" or context.invalid_node:
        return
    suspect = context.failing_tactic or context.error_node
    used_names = set(WORD.findall(context.get_source(suspect)))
    tactics = [node for node, _ in context.tactic_path if node.kind == "renameI"]
    tactics += [node for node in suspect.iter_ancestors() if node.kind in _CASE_SELECTOR_KINDS]
    binder_lists = [
        binders
        for tactic in sorted(tactics, key=lambda node: -node.start)
        for binders in _iter_binder_lists(tactic)
        if not used_names.isdisjoint(map(context.get_source, binders))
    ]
    for binders, cost in assign_rank_costs(binder_lists[:3], 2.4):
        for binder, attempt_cost in assign_rank_costs(binders[::-1][:MAX_COMPONENTS], cost, 0.4):
            is_hole = context.get_source(binder) == "_"
            edit = Edit(binder.start - 1, binder.stop, "") if is_hole else None
            yield build_attempt(attempt_cost, edit, reason="The goal has one local fewer.")
            edit = None if is_hole else Edit(binder.stop, binder.stop, " _")
            yield build_attempt(attempt_cost, edit, reason="The goal has one more local.")


def _iter_binder_lists(tactic: SyntaxNode) -> Iterator[list[SyntaxNode]]:
    """Yield the names that `tactic` binds: for `case`, those after each of its tags."""
    if tactic.kind != "case":
        yield [node for node in tactic.named_children if node.kind == "binderIdent"]
    for node in tactic.named_children:
        if node.kind == "caseArg":
            yield node.named_children[1:]


def _iter_patterns(context: FailureContext, tactic: SyntaxNode) -> Iterator[SyntaxNode]:
    """Yield the non-empty `⟨…⟩` patterns that `tactic` binds before the error."""
    source = context.get_source(tactic)
    if not source.startswith(_DESTRUCTURING_TACTICS):
        return
    stop = min(tactic.start + len(source.partition(":=")[0]), context.analysis.trial.error.start)
    for node in tactic.iter_subtree():
        if node.kind in _TUPLE_KINDS and node.stop <= stop and node.named_children:
            yield node
