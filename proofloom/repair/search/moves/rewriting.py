"""Moves that edit the rules of `rw` and related tactics."""

from functools import partial

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    AttemptIterator,
    DeferredAttempts,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import insert_tactic_before, remove_item, replace_node
from proofloom.repair.search.lexing import get_base_name
from proofloom.repair.search.moves.lemma_lists import (
    REWRITE_TACTICS,
    LemmaListTactic,
    format_rewrite_rule,
    iter_lemma_lists,
    reverse_rule,
)
from proofloom.repair.search.queries import STOP_TACTIC
from proofloom.repair.search.relevance import find_unfoldable_definitions, rank_lemma_matches


def reverse_rewrite_direction(context: FailureContext) -> AttemptIterator:
    for rule, blame_cost in context.iter_suspect_nodes("rwRule", "simpLemma"):
        cost = 1.3 if rule.kind == "rwRule" else 3.5
        if context.error_class != "unknown_name":
            reason = "The rewrite ran in the wrong direction."
            yield build_attempt(
                cost + blame_cost,
                replace_node(rule, reverse_rule(context.get_source(rule))),
                reason=reason,
            )


def drop_rule(context: FailureContext) -> AttemptIterator:
    """Yield edits that delete a rewrite rule or a suffix of rules, or swap adjacent rules."""
    for rule, blame_cost in context.iter_suspect_nodes("rwRule"):
        rules = rule.parent.named_children if rule.parent else []
        index = rules.index(rule)
        if len(rules) > 1:
            yield build_attempt(1.8 + blame_cost, remove_item(rules, index))
        if 0 < index < len(rules) - 1:
            cost = 1 if context.error_class == "no_goals" else 3.5
            yield build_attempt(cost + blame_cost, Edit(rules[index - 1].stop, rules[-1].stop, ""))
        for next_rule in rules[index + 1 : index + 2]:
            yield build_attempt(
                3.5 + blame_cost,
                replace_node(rule, context.get_source(next_rule)),
                replace_node(next_rule, context.get_source(rule)),
            )


def replace_or_add_rule(context: FailureContext) -> AttemptIterator:
    """Yield edits that substitute, prepend or append a matching rule, or change the location."""
    for lemma_list, blame_cost in iter_lemma_lists(context, REWRITE_TACTICS):
        for rule in lemma_list.items:
            if (rule_cost := context.compute_blame_cost(rule)) is not None:
                cost = 2.6 + rule_cost
                yield DeferredAttempts(
                    cost, partial(_generate_rule_replacements, context, lemma_list, rule, cost)
                )
        if lemma_list.items and lemma_list.tactic is not context.failing_tactic:
            yield DeferredAttempts(
                3.5 + blame_cost,
                partial(_generate_appended_rules, context, lemma_list, 3.5 + blame_cost),
            )
        if lemma_list.tactic is context.failing_tactic and context.error_class == "rewrite_failed":
            locations = ["", *(f" at {name}" for name in context.hypotheses[:6])]
            for location, cost in assign_rank_costs(locations, 3):
                yield build_attempt(
                    cost, Edit(lemma_list.list_stop, lemma_list.tactic.stop, location)
                )


def _find_matching_rules(
    context: FailureContext, lemma_list: LemmaListTactic, stop_edit: Edit, name_hints: list[str]
) -> list[str]:
    matches = rank_lemma_matches(
        context,
        context.queries.find_lemma_matches(context.text, stop_edit, lemma_list.hypotheses),
        name_hints,
    )
    return [
        format_rewrite_rule(match) for match in matches if match.usage in ("forward", "backward")
    ]


def _list_local_rules(context: FailureContext) -> list[str]:
    equations = [
        hypothesis.name
        for hypothesis in reversed(context.analysis.locals)
        if hypothesis.name and hypothesis.head in ("Eq", "Iff")
    ]
    project_definitions, other_definitions = find_unfoldable_definitions(context, context.analysis)
    definitions = [
        constant.spelling
        for constant in (*project_definitions, *other_definitions[:3])
        if constant.kind != "field"
    ]
    return [*equations, *definitions, *map(reverse_rule, equations)]


def _generate_rule_replacements(
    context: FailureContext, lemma_list: LemmaListTactic, rule: SyntaxNode, cost: float
) -> AttemptIterator:
    preceding_rules = ", ".join(
        context.get_source(item) for item in lemma_list.items[: lemma_list.items.index(rule)]
    )
    prefix = f"rewrite [{preceding_rules}]{lemma_list.location}; " * bool(preceding_rules)
    stop_edit = replace_node(lemma_list.tactic, f"({prefix}{STOP_TACTIC})")
    rules = _find_matching_rules(
        context, lemma_list, stop_edit, [get_base_name(context.get_source(rule))]
    )
    for new_rule, attempt_cost in (
        *assign_rank_costs(rules, cost),
        *assign_rank_costs(_list_local_rules(context), cost + 1),
    ):
        yield build_attempt(attempt_cost, replace_node(rule, new_rule))
        yield build_attempt(attempt_cost + 1.7, Edit(rule.start, rule.start, f"{new_rule}, "))
    if lemma_list.tactic is context.failing_tactic and not preceding_rules:
        for new_rule, attempt_cost in assign_rank_costs(_list_local_rules(context), cost + 2.5):
            step = f"simp only [{new_rule}]{lemma_list.location}"
            yield build_attempt(
                attempt_cost, insert_tactic_before(context.text, lemma_list.tactic, step)
            )


def _generate_appended_rules(
    context: FailureContext, lemma_list: LemmaListTactic, cost: float
) -> AttemptIterator:
    rules = _find_matching_rules(
        context, lemma_list, lemma_list.insert_stop_tactic(context, after=True), []
    )
    for new_rule, attempt_cost in (
        *assign_rank_costs(rules, cost + 0.5),
        *assign_rank_costs(_list_local_rules(context), cost),
    ):
        yield build_attempt(attempt_cost, lemma_list.add_item(new_rule))
