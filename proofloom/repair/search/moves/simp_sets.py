"""Moves that edit the lemma list and configuration of `simp`, `grind` and related tactics."""

from collections.abc import Iterator
from functools import partial

from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    DeferredAttempts,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import insert_tactic_before, is_block_step, replace_node
from proofloom.repair.search.lexing import get_base_name
from proofloom.repair.search.moves.lemma_lists import (
    SIMP_TACTICS,
    LemmaListTactic,
    format_rewrite_rule,
    iter_lemma_lists,
    parse_lemma_list,
)
from proofloom.repair.search.moves.name_swaps import get_unknown_name
from proofloom.repair.search.relevance import (
    find_unfoldable_definitions,
    rank_lemma_matches,
    rank_replacements,
)

_CONFIG_OPTIONS = (
    "+arith",
    "+decide",
    "+contextual",
    "+unfoldPartialApp",
    "+zetaDelta",
    "+instances",
)
#: Lean's simprocs for logic, each with the constant that it reduces, or None for any constructor.
_SIMPROCS = (("reduceCtorEq", None), ("reduceIte", "ite"), ("reduceDIte", "dite"))
_SIMPROC_TACTICS = ("simp", "simp_all", "simpa")


def _is_looping(context: FailureContext) -> bool:
    return context.error_class == "timeout" or bool(context.match_error("maximum recursion"))


def _can_extend_simp(context: FailureContext) -> bool:
    """Return whether another lemma, simproc or option could remove the error."""
    return not context.has_name_error and context.error_class != "no_goals"


def drop_lemma(context: FailureContext) -> AttemptIterator:
    """Yield edits that delete a lemma that is unknown, loops, or over-simplifies the goal."""
    start = context.analysis.trial.error.start
    for lemma_list, blame_cost in iter_lemma_lists(context, SIMP_TACTICS):
        for item in lemma_list.items:
            if item.contains_range(start, start) and not context.unsolved_block:
                reason = f"Nothing named `{get_unknown_name(context)}` is in scope." * bool(
                    get_unknown_name(context)
                )
                if context.invalid_node:
                    edits = _drop_item_everywhere(context, context.get_source(item))
                    yield build_attempt(0.5, *edits, reason=reason)
                cost = 2.5 if context.invalid_node else 0.6
                yield build_attempt(cost, lemma_list.drop_item(item), reason=reason)
            elif context.error_class != "unknown_name":
                yield build_attempt(
                    blame_cost + (1.5 if _is_looping(context) else 3.8), lemma_list.drop_item(item)
                )
        if len(lemma_list.items) > 1:
            yield build_attempt(
                blame_cost + 4.2, Edit(lemma_list.list_start, lemma_list.list_stop, "")
            )


def split_looping_simp(context: FailureContext) -> AttemptIterator:
    """Yield edits that move one lemma of a looping `simp` to a `simp only` before it."""
    tactic = context.failing_tactic
    if not (tactic and _is_looping(context) and is_block_step(tactic)):
        return
    lemma_list = parse_lemma_list(context, tactic)
    if not lemma_list or lemma_list.keyword != "simp":
        return
    for item, cost in assign_rank_costs(lemma_list.items, 1.2):
        lemma = context.get_source(item)
        step = f"simp only [{lemma}]{lemma_list.location}"
        yield build_attempt(
            cost,
            insert_tactic_before(context.text, tactic, step),
            lemma_list.drop_item(item),
            reason=f"`simp` loops if it applies `{lemma}` with its other lemmas.",
        )


def _drop_item_everywhere(context: FailureContext, item: str) -> Iterator[Edit]:
    for node in context.nodes:
        if (
            node.is_tactic
            and (lemma_list := parse_lemma_list(context, node))
            and lemma_list.keyword in SIMP_TACTICS
        ):
            yield from [
                lemma_list.drop_item(other)
                for other in lemma_list.items
                if context.get_source(other) == item
            ][:1]


def add_lemma(context: FailureContext) -> AttemptIterator:
    """Yield edits that add a definition, hypothesis or lemma that matches the remaining goal."""
    if not _can_extend_simp(context):
        return
    project_definitions, other_definitions = find_unfoldable_definitions(context, context.analysis)
    for lemma_list, blame_cost in iter_lemma_lists(context, SIMP_TACTICS):
        present = {context.get_source(item) for item in lemma_list.items}
        is_grind = lemma_list.keyword == "grind"
        options = [
            *assign_rank_costs((constant.spelling for constant in project_definitions), 2),
            *assign_rank_costs((constant.spelling for constant in other_definitions), 4),
        ]
        if (
            len(
                missing_definitions := [
                    constant.spelling
                    for constant in project_definitions
                    if constant.spelling not in present
                ]
            )
            > 1
        ):
            options.append((", ".join(missing_definitions), 3.2))
        if not is_grind and lemma_list.keyword != "simp_all":
            options += [*assign_rank_costs(context.hypotheses, 2.2), ("*", 3.3)]
            options += assign_rank_costs((f"← {name}" for name in context.hypotheses), 4.5)
        options += assign_rank_costs(
            (
                constant.spelling
                for constant in context.cited_constants
                if constant.kind == "theorem"
            ),
            4.5,
        )
        for item, cost in options:
            if item not in present:
                yield build_attempt(
                    cost + blame_cost + is_grind,
                    lemma_list.add_item(item),
                    heartbeats=SEARCH_TACTIC_HEARTBEATS,
                )
        cost = (
            1.6
            if lemma_list.tactic.start in context.pruned_tactic_offsets
            else 2.8 + blame_cost + is_grind
        )
        yield DeferredAttempts(cost, partial(_generate_matching_lemmas, context, lemma_list, cost))
        for name in context.unknown_names[-3:]:
            yield DeferredAttempts(
                cost, partial(_generate_similar_lemmas, context, lemma_list, name, cost)
            )


def _generate_matching_lemmas(
    context: FailureContext, lemma_list: LemmaListTactic, cost: float
) -> AttemptIterator:
    is_failing = lemma_list.tactic is context.failing_tactic
    matches = context.queries.find_lemma_matches(
        context.text,
        lemma_list.insert_stop_tactic(context, after=not is_failing),
        lemma_list.hypotheses,
    )
    if is_failing and lemma_list.keyword in ("simpa", "grind", "simp_all"):
        matches = matches + context.queries.find_lemma_matches(
            context.text,
            lemma_list.insert_stop_tactic(context, after=False),
            context.hypotheses[:4],
        )
    # Skip lemmas in the default simp set, which the tactic has already tried.
    uses_default_set = not lemma_list.has_only and lemma_list.keyword != "grind"
    matches = [
        match
        for match in matches
        if not (uses_default_set and match.lemma.is_simp_lemma and match.usage != "backward")
    ]
    names = [get_base_name(context.get_source(item)) for item in lemma_list.items]
    ranked_matches = rank_lemma_matches(context, matches, names)
    rules = [
        match.lemma.spelling if lemma_list.keyword == "grind" else format_rewrite_rule(match)
        for match in ranked_matches
    ]
    for rule, attempt_cost in assign_rank_costs(dict.fromkeys(rules), cost):
        yield build_attempt(attempt_cost, lemma_list.add_item(rule))
    for item, name in zip(lemma_list.items, names, strict=True):
        if name and name not in context.hypotheses:
            similar_rules = dict.fromkeys(
                format_rewrite_rule(match)
                for match in rank_lemma_matches(context, matches, [name])[:12]
            )
            for rule, attempt_cost in assign_rank_costs(similar_rules, cost + 0.8 + len(names) / 6):
                yield build_attempt(attempt_cost, replace_node(item, rule))


def _generate_similar_lemmas(
    context: FailureContext, lemma_list: LemmaListTactic, name: str, cost: float
) -> AttemptIterator:
    namespace, _, base_name = name.rpartition(".")
    for constant, attempt_cost in assign_rank_costs(
        rank_replacements(context, base_name, [namespace], None)[:20], cost + 0.5
    ):
        yield build_attempt(attempt_cost, lemma_list.add_item(constant.spelling))


def add_simproc(context: FailureContext) -> AttemptIterator:
    """Yield edits that add a simproc to one `simp only`, or to every one in the proof.

    `simp only` runs no simproc that it does not list, and lemma matching finds only theorems.
    """
    if not _can_extend_simp(context):
        return
    constants = (*context.analysis.goal_constants, *context.analysis.hypothesis_constants)
    triggers = {None if item.kind == "constructor" else item.name for item in constants}
    for simproc, trigger in _SIMPROCS:
        edits = {
            node: lemma_list.add_item(simproc)
            for node in context.nodes
            if trigger in triggers
            and node.is_tactic
            and (lemma_list := parse_lemma_list(context, node))
            and lemma_list.has_only
            and lemma_list.keyword in _SIMPROC_TACTICS
            and simproc not in context.get_source(node)
        }
        suspects = [(edits[node], cost) for node, cost in context.tactic_path if node in edits]
        for edit, blame_cost in suspects:
            yield build_attempt(1.6 + 0.6 * blame_cost, edit)
        if suspects and len(edits) > 1:
            yield build_attempt(2.2, *edits.values())


def change_simp_configuration(context: FailureContext) -> AttemptIterator:
    if not _can_extend_simp(context):
        return
    for lemma_list, blame_cost in iter_lemma_lists(context, ("simp", "simp_all", "simpa", "dsimp")):
        keyword_stop = lemma_list.tactic.start + len(lemma_list.keyword)
        for option, cost in assign_rank_costs(_CONFIG_OPTIONS, 3.8 + blame_cost):
            yield build_attempt(cost, Edit(keyword_stop, keyword_stop, f" {option}"))
        if lemma_list.keyword in ("simp", "dsimp"):
            locations = [" at *", "", *(f" at {name}" for name in context.hypotheses[:4])]
            locations += [
                f" at {name} ⊢" for name in lemma_list.hypotheses or context.hypotheses[:4]
            ]
            for location, cost in assign_rank_costs(locations, 4 + blame_cost):
                yield build_attempt(
                    cost, Edit(lemma_list.list_stop, lemma_list.tactic.stop, location)
                )
