"""The move that applies the edit rules that were learned from other proofs' repairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import log2
from typing import NamedTuple

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import SEARCH_TACTIC_HEARTBEATS, AttemptIterator, EditAttempt
from proofloom.repair.search.edit_rules import (
    ANY_ITEM,
    EditRule,
    EditRuleIndex,
    RuleKind,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import is_block_step, remove_steps
from proofloom.repair.search.lexing import get_base_name
from proofloom.repair.search.moves.lemma_lists import (
    REWRITE_TACTICS,
    LemmaListTactic,
    parse_lemma_list,
)

MAX_ATTEMPTS = 24
#: The replacements and deletions that are at least this confident are also applied together.
MIN_JOINT_CONFIDENCE = 0.4
#: A replacement that is at least this confident is also applied at all its matches.
MIN_REPEATED_CONFIDENCE = 0.2


class RuleMatch(NamedTuple):
    rule: EditRule
    edit: Edit
    """For `DROP_ITEM`, the range of the item, without its comma."""
    node: SyntaxNode
    """The smallest node that contains the edit."""
    lemma_list: LemmaListTactic | None = None


def apply_learned_rules(context: FailureContext) -> AttemptIterator:
    """Yield each rule's edit near the error: alone, at every match, and with confident rules."""
    if not context.edit_rules or context.error_class == "no_goals":
        return
    matches = list(_iter_matches(context, context.edit_rules))
    matches_by_rule = defaultdict(list)
    for match in matches:
        matches_by_rule[match.rule].append(match)
    confident = sorted(
        (
            match
            for match in matches
            if match.rule.confidence >= MIN_JOINT_CONFIDENCE
            and match.rule.kind != RuleKind.ADD_ITEM
        ),
        key=lambda match: -match.rule.confidence,
    )
    ranked_matches = sorted(
        (
            (blame_cost - log2(match.rule.confidence) - 0.5, match)
            for match in matches
            if (blame_cost := context.compute_blame_cost(match.node)) is not None
        ),
        key=lambda item: item[0],
    )
    groups = [(0.5, confident)]
    for cost, match in ranked_matches[:MAX_ATTEMPTS]:
        rule, repeated = match.rule, [match]
        if rule.kind == RuleKind.REPLACE and rule.confidence >= MIN_REPEATED_CONFIDENCE:
            repeated = matches_by_rule[rule]
        groups += (cost, repeated), (cost + 0.2, [*repeated, *confident]), (cost + 0.4, [match])
    costs: dict[tuple[Edit, ...], float] = {}
    for cost, group in sorted(groups, key=lambda item: item[0]):
        if len(costs) < MAX_ATTEMPTS and (edits := _build_edits(context, group)):
            costs.setdefault(edits, cost)
    for edits, cost in costs.items():
        yield EditAttempt(cost, edits, heartbeats=SEARCH_TACTIC_HEARTBEATS)


def _build_edits(context: FailureContext, matches: Iterable[RuleMatch]) -> tuple[Edit, ...]:
    """Return the edits of `matches`, without those that overlap an earlier one."""
    selected: list[RuleMatch] = []
    for match in matches:
        if not any(match.edit.overlaps(other.edit) for other in selected):
            selected.append(match)
    edits = [match.edit for match in selected if match.rule.kind != RuleKind.DROP_ITEM]
    drops = [match for match in selected if match.rule.kind == RuleKind.DROP_ITEM]
    dropped_items = {match.node for match in drops}
    lemma_lists = {match.lemma_list.tactic: match.lemma_list for match in drops if match.lemma_list}
    for lemma_list in lemma_lists.values():
        for deletion in _iter_item_deletions(context, lemma_list, dropped_items):
            if not any(deletion.overlaps(edit) for edit in edits):
                edits.append(deletion)
    return tuple(sorted(edits))


def _iter_item_deletions(
    context: FailureContext, lemma_list: LemmaListTactic, dropped_items: set[SyntaxNode]
) -> Iterator[Edit]:
    """Yield disjoint edits that delete `dropped_items`, or a step that does nothing without."""
    items, tactic = lemma_list.items, lemma_list.tactic
    first_kept = next((item for item in items if item not in dropped_items), None)
    if first_kept is None:
        needs_items = lemma_list.has_only or lemma_list.keyword in REWRITE_TACTICS
        removal = (
            needs_items and is_block_step(tactic) and remove_steps(context.text, tactic, tactic)
        )
        yield removal or Edit(lemma_list.list_start, lemma_list.list_stop, "")
        return
    if first_kept is not items[0]:
        yield Edit(items[0].start, first_kept.start, "")
    for previous, item in pairwise(items[items.index(first_kept) :]):
        if item in dropped_items:
            yield Edit(previous.stop, item.stop, "")


def _iter_matches(context: FailureContext, index: EditRuleIndex) -> Iterator[RuleMatch]:
    proof_start, proof_stop = context.analysis.editable_range or (0, 0)
    code = mask_comments_and_literals(context.text)
    for rule, start, stop in index.find_replacements(code[proof_start:proof_stop]):
        edit = Edit(proof_start + start, proof_start + stop, rule.new_text)
        # A rule such as `simp` to `simp only` also matches its own result.
        offset = rule.new_text.find(rule.old_text)
        if offset >= 0 and code.startswith(rule.new_text, edit.start - offset):
            continue
        if node := _find_smallest_node(context, edit):
            yield RuleMatch(rule, edit, node)
    for tactic in context.nodes:
        if tactic.is_tactic and tactic.children:
            yield from _iter_list_matches(context, index, tactic)


def _find_smallest_node(context: FailureContext, edit: Edit) -> SyntaxNode | None:
    node = context.analysis.tree
    while node and (
        child := next((c for c in node.children if c.contains_range(edit.start, edit.stop)), None)
    ):
        node = child
    return node


def _iter_list_matches(
    context: FailureContext, index: EditRuleIndex, tactic: SyntaxNode
) -> Iterator[RuleMatch]:
    if not (lemma_list := parse_lemma_list(context, tactic)):
        return
    names = [get_base_name(context.get_source(item)) for item in lemma_list.items]
    for item, name in zip(lemma_list.items, names, strict=True):
        for rule in index.get_item_rules(RuleKind.DROP_ITEM, name):
            yield RuleMatch(rule, Edit(item.start, item.stop, ""), item, lemma_list)
    for name in dict.fromkeys((ANY_ITEM, *names)):
        for rule in index.get_item_rules(RuleKind.ADD_ITEM, name)[:MAX_ATTEMPTS]:
            if get_base_name(rule.new_text) not in names:
                yield RuleMatch(rule, lemma_list.add_item(rule.new_text), tactic)
