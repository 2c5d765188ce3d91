"""Moves that close the failing goal, or an earlier one, and replace the steps that follow it."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import dropwhile
from math import log2
from typing import NamedTuple

from proofloom.lean_env.analysis import Constant, FailureAnalysis, SyntaxNode
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    DEFAULT_HEARTBEATS,
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    DeferredAttempts,
    EditAttempt,
    assign_rank_costs,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import (
    BLOCK_KINDS,
    BULLET_KINDS,
    append_tactic,
    insert_tactic_before,
    is_block_step,
    is_first_on_line,
    replace_tactic,
)
from proofloom.repair.search.lexing import TOKEN, get_base_name
from proofloom.repair.search.moves.closing_tactics import (
    GENERIC_TACTICS,
    generate_goal_tactics,
    generate_lemma_tactics,
)
from proofloom.repair.search.moves.prepared_closing import PreparedSite, generate_prepared_attempts
from proofloom.repair.search.printed_goal import parse_goal
from proofloom.repair.search.queries import STOP_TACTIC
from proofloom.repair.search.relevance import rank_replacements

_SEARCH_TACTIC = re.compile(r"grind|aesop|nlinarith|bv_omega|decide|simp_all|tauto")
#: Lean's suggestion tactics, with their costs. The first call takes seconds to build an index.
_SUGGESTION_TACTICS = (("exact?", 6), ("try?", 7))
#: Deleting more tokens than this costs no more.
MAX_PENALIZED_TOKENS = 24
ARITHMETIC_LEMMA_DELAY = 2.5
#: An induction runs its automation once for each case.
INDUCTION_HEARTBEAT_FACTOR = 4
_INTRODUCTION_KINDS = ("intro", "intros", "rintro")

EditBuilder = Callable[[str], Edit]


class ClosingSite(NamedTuple):
    build_edit: EditBuilder
    """Returns the edit that inserts the given tactic at this site."""
    cost: float


def defer_site(context: FailureContext, build_edit: EditBuilder, cost: float) -> DeferredAttempts:
    """Return the deferred attempts for a site, at `cost` plus a penalty for deleted tokens."""
    start, stop, *_ = build_edit(STOP_TACTIC)
    deleted_count = len(TOKEN.findall(mask_comments_and_literals(context.text), start, stop))
    cost += 0.7 * log2(1 + min(deleted_count, MAX_PENALIZED_TOKENS) / 6)
    return DeferredAttempts(
        cost, partial(_generate_generic_attempts, context, ClosingSite(build_edit, cost))
    )


def _build_attempts(
    context: FailureContext, site: ClosingSite, tactics: Iterable[tuple[str, float]]
) -> AttemptIterator:
    for tactic, cost in tactics:
        if context.queries.is_tactic_available(tactic):
            heartbeats = (
                SEARCH_TACTIC_HEARTBEATS if _SEARCH_TACTIC.search(tactic) else DEFAULT_HEARTBEATS
            )
            heartbeats *= INDUCTION_HEARTBEAT_FACTOR if "induction " in tactic else 1
            yield EditAttempt(site.cost + cost, (site.build_edit(tactic),), heartbeats=heartbeats)


def _generate_generic_attempts(context: FailureContext, site: ClosingSite) -> AttemptIterator:
    yield from _build_attempts(context, site, GENERIC_TACTICS)
    yield DeferredAttempts(site.cost + 0.8, partial(_generate_goal_attempts, context, site))


def _generate_goal_attempts(context: FailureContext, site: ClosingSite) -> AttemptIterator:
    stop_edit = site.build_edit(f"({STOP_TACTIC})")
    if not (goal := context.queries.analyze_goal(context.text, stop_edit)):
        return
    yield from generate_prepared_attempts(
        PreparedSite(context, site.build_edit, site.cost + 0.4, context.queries.prepared_goals),
        goal,
    )
    cited = [
        constant
        for start, (_, constant) in context.analysis.mentions.items()
        if stop_edit.start <= start < stop_edit.stop
    ]
    yield from _build_attempts(
        context, site, generate_goal_tactics(context, goal, cited or context.cited_constants)
    )
    # Matching is slow among a library's many lemmas about numbers, which automation rarely needs.
    delay = ARITHMETIC_LEMMA_DELAY * (
        parse_goal(goal).is_arithmetic and context.queries.is_tactic_available("linarith")
    )
    yield DeferredAttempts(
        site.cost + 0.6 + delay,
        partial(
            _generate_lemma_attempts, context, site._replace(cost=site.cost + delay), goal, cited
        ),
    )
    yield DeferredAttempts(
        site.cost + 3.5, partial(_generate_similar_name_attempts, context, site, goal)
    )
    for tactic, cost in _SUGGESTION_TACTICS:
        yield EditAttempt(
            site.cost + cost,
            (site.build_edit(tactic),),
            heartbeats=15 * SEARCH_TACTIC_HEARTBEATS,
            suggestion_tactic=tactic,
        )


def _generate_lemma_attempts(
    context: FailureContext, site: ClosingSite, goal: FailureAnalysis, cited: list[Constant]
) -> AttemptIterator:
    name_hints = [constant.base_name for constant in cited if constant.kind == "theorem"]
    matches = context.queries.find_lemma_matches(context.text, site.build_edit(f"({STOP_TACTIC})"))
    tactics = generate_lemma_tactics(
        context, goal, matches, name_hints or [get_base_name(context.theorem_name)]
    )
    yield from _build_attempts(context, site, tactics)


def _generate_similar_name_attempts(
    context: FailureContext, site: ClosingSite, goal: FailureAnalysis
) -> AttemptIterator:
    """Yield attempts with lemmas named like the theorem, which may unify only after unfolding."""
    namespace, _, base_name = context.theorem_name.rpartition(".")
    lemmas = [
        constant
        for constant in rank_replacements(context, base_name, [namespace], None)
        if constant.kind == "theorem"
    ][:16]
    for lemma, cost in assign_rank_costs(lemmas, 3.5):
        name = lemma.spelling
        tactics = (f"exact {name} ..", f"apply {name} <;> assumption", f"simp [{name}]",
                   f"simpa using {name} ..", f"grind [{name}]")  # fmt: skip
        yield from _build_attempts(context, site, assign_rank_costs(tactics, cost))


def _build_suffix_editor(
    context: FailureContext, step: SyntaxNode, on_all_goals: bool
) -> EditBuilder:
    last = step.parent.named_children[-1] if step.parent else step
    return lambda tactic: Edit(
        step.start, last.stop, _wrap_in_all_goals(tactic) if on_all_goals else tactic
    )


def _wrap_in_all_goals(tactic: str) -> str:
    return f"all_goals ({tactic})" if "; " in tactic else f"all_goals {tactic}"


def close_goal(context: FailureContext) -> AttemptIterator:
    if not context.error_node or context.error_class == "no_goals":
        return
    # Other moves are more likely to repair a malformed text, such as one with an unknown name.
    cost = 2.2 + context.is_malformed
    has_multiple_goals = context.analysis.trial.goal_count > 1
    steps = [
        node
        for node in context.error_node.iter_ancestors()
        if node.is_tactic and is_block_step(node)
    ]
    if block := context.unsolved_block:
        yield defer_site(context, partial(append_tactic, context.text, block), cost)
        if has_multiple_goals:
            yield defer_site(
                context,
                lambda tactic: append_tactic(context.text, block, _wrap_in_all_goals(tactic)),
                cost + 0.4,
            )
        steps.insert(0, block.named_children[-1])
        if context.tactic_path and not is_block_step(context.tactic_path[0][0]):
            yield defer_site(
                context, partial(replace_tactic, context.tactic_path[0][0]), cost + 0.6
            )
    elif context.failing_tactic and not (
        is_block_step(context.failing_tactic)
        and context.failing_tactic.parent
        and context.failing_tactic.parent.named_children[-1] is context.failing_tactic
    ):
        yield defer_site(
            context,
            partial(replace_tactic, context.failing_tactic),
            cost + (0 if has_multiple_goals else 1) * is_block_step(context.failing_tactic),
        )
    for depth, step in enumerate(steps):
        siblings = step.parent.named_children if step.parent else [step]
        preceding_steps = siblings[: siblings.index(step) + 1]
        for first, attempt_cost in assign_rank_costs(
            reversed(preceding_steps), cost + 0.8 * depth + 0.3 * bool(block), 1.1
        ):
            if first.kind not in BULLET_KINDS:
                yield defer_site(
                    context, _build_suffix_editor(context, first, on_all_goals=False), attempt_cost
                )
            if (has_multiple_goals and not depth) or first.kind in BULLET_KINDS:
                yield defer_site(
                    context,
                    _build_suffix_editor(context, first, on_all_goals=True),
                    attempt_cost + 0.8,
                )


def close_new_goal(context: FailureContext) -> AttemptIterator:
    """Yield attempts that insert a bullet for a goal that an earlier step no longer closes.

    Such a goal would otherwise consume the proof of the next goal.
    """
    if not context.failing_tactic or context.invalid_node or context.error_class == "no_goals":
        return
    steps = [
        node
        for node in context.failing_tactic.iter_ancestors()
        if node.is_tactic and is_block_step(node)
    ]
    for step, cost in assign_rank_costs(
        steps[:3], 3.4 - 1.6 * bool(context.match_error(r"\Acase tag"))
    ):
        may_have_extra_goal = step.kind == "cdot" or (
            step is context.failing_tactic and context.analysis.trial.goal_count > 1
        )
        if may_have_extra_goal and is_first_on_line(context.text, step):
            yield defer_site(context, partial(_insert_bullet_before, context, step), cost)


def _insert_bullet_before(context: FailureContext, step: SyntaxNode, tactic: str) -> Edit:
    return insert_tactic_before(context.text, step, f"· {tactic}")


def build_whole_proof_editor(context: FailureContext) -> EditBuilder | None:
    if (value_start := context.analysis.value_offset) is None:
        return None
    opening = re.compile(r":=\s*(by\s+)?").match(context.text, value_start)
    proof_opener = opening[0] if opening else ":= "
    if not (opening and opening[1]):
        proof_opener += "by "
    start = value_start + len(opening[0]) if opening else value_start
    prefix = proof_opener[start - value_start :]
    return lambda tactic: Edit(start, len(context.text), prefix + tactic)


def replace_whole_proof(context: FailureContext) -> AttemptIterator:
    if build_edit := build_whole_proof_editor(context):
        yield defer_site(context, build_edit, 3.2)
    # Induction needs the names that the leading steps introduce.
    block = next((node for node in context.nodes if node.kind in BLOCK_KINDS), None)
    steps = block.named_children if block else []
    remaining = list(dropwhile(lambda step: step.kind in _INTRODUCTION_KINDS, steps))
    if 0 < len(remaining) < len(steps):
        build_edit = _build_suffix_editor(context, remaining[0], on_all_goals=False)
        yield defer_site(context, build_edit, 3.2)


def prove_arithmetic_statement(context: FailureContext) -> AttemptIterator:
    """Yield attempts that replace the whole proof by preparations and a decision procedure."""
    build_edit = build_whole_proof_editor(context)
    if not build_edit or not context.queries.is_tactic_available("linarith"):
        return
    if goal := context.queries.analyze_goal(context.text, build_edit(f"({STOP_TACTIC})")):
        yield from generate_prepared_attempts(PreparedSite(context, build_edit, 0, set()), goal)
