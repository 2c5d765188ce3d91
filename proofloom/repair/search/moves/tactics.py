"""Moves for tactics that are redundant, missing or of the wrong kind."""

import re

from proofloom.lean_env.analysis import SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    DEFAULT_HEARTBEATS,
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import (
    BULLET_KINDS,
    insert_tactic_before,
    is_block_step,
    remove_steps,
    replace_node,
    replace_tactic,
)
from proofloom.repair.search.relevance import find_unfoldable_definitions

#: Groups of commonly confused tactics that accept the same arguments.
_TACTIC_FAMILIES = (
    "simp, rw, simp only, simp_all, simpa, rwa, erw, rewrite, dsimp only, dsimp, simp_all only, "
    "simpa only, grind, simp_rw, norm_num, grind only",
    "exact, apply, refine, simpa using, exact_mod_cast",
    "intro, intros, rintro, funext, ext, ext1",
    "cases, induction, subst, injection, rcases, fun_induction, fun_cases",
    "unfold, delta",
    "linarith, nlinarith, positivity",
)
#: Tactics that need no argument, and may leave goals.
_ARGUMENT_FREE_TACTICS = (
    "simp", "constructor", "split", "left", "right", "congr", "ext", "intro", "symm", "rfl",
    "simp_all", "omega", "funext", "intros", "dsimp only", "exfalso", "ext1",
)  # fmt: skip
_PREPARATORY_TACTICS = (
    "intro", "intros", "simp only", "simp", "subst_vars", "symm", "split", "ext", "constructor",
    "simp at *", "exfalso", "congr 1", "classical", "push_cast", "push_neg", "ring_nf",
)  # fmt: skip


def _remove_tactic(context: FailureContext, node: SyntaxNode) -> Edit | None:
    if is_block_step(node):
        return remove_steps(context.text, node, node)
    parent = node.parent
    if parent and parent.kind == "tactic_<;>_":
        left, right = parent.named_children
        return (
            Edit(left.stop, right.stop, "") if node is right else Edit(left.start, right.start, "")
        )
    if parent and parent.kind == "tactic_<;>[_]":
        return replace_node(node, "skip")
    return None


def remove_redundant_tactic(context: FailureContext) -> AttemptIterator:
    """Yield edits that delete a step that runs after its goal is closed or makes no progress."""
    if context.error_class == "no_goals" and context.failing_tactic:
        reason = "The goal was already closed there."
        tactics = [node for node in context.failing_tactic.iter_ancestors() if node.is_tactic]
        for node, cost in assign_rank_costs(tactics[:3], 0, slope=2):
            if node.parent and is_block_step(node):
                yield build_attempt(
                    cost,
                    remove_steps(context.text, node, node.parent.named_children[-1]),
                    reason=reason,
                )
            yield build_attempt(cost + 0.5, _remove_tactic(context, node), reason=reason)
    for node, blame_cost in context.tactic_path:
        made_no_progress = node is context.failing_tactic and context.error_class == "no_progress"
        reason = (
            f"`{context.get_source(node).split()[0]}` had nothing left to do." * made_no_progress
        )
        yield build_attempt(
            1.5 if made_no_progress else 3 + blame_cost,
            _remove_tactic(context, node),
            reason=reason,
        )
    # An earlier step may now close the goal that one of the bullets was for.
    blocks = (
        [node for node in context.error_node.iter_ancestors() if is_block_step(node)]
        if context.error_node
        else []
    )
    for step in blocks:
        for bullet in step.parent.named_children if step.parent else ():
            if bullet.kind in BULLET_KINDS and bullet.start <= step.start:
                yield build_attempt(3.6 + (bullet is not step), _remove_tactic(context, bullet))


def substitute_tactic(context: FailureContext) -> AttemptIterator:
    if context.has_name_error:
        return
    for node, blame_cost in context.tactic_path:
        if not (match := re.match(r"[\w']+(?: only\b)?", context.get_source(node))):
            continue
        keyword, rest = match[0], context.get_source(node)[match.end() :]
        cost = 2.2 + blame_cost + (context.error_class == "no_goals")
        alternatives = [
            alternative
            for family in _TACTIC_FAMILIES
            if keyword in (members := family.split(", ")) and rest
            for alternative in members
            if "[" in rest or not re.match("e?rw|rewrite|simp_rw|grind", alternative)
        ]
        if not rest:
            alternatives = list(_ARGUMENT_FREE_TACTICS)
            cost += 0.6
        for alternative, attempt_cost in assign_rank_costs(
            [alternative for alternative in alternatives if alternative != keyword], cost, 0.6
        ):
            if context.queries.is_tactic_available(alternative):
                edit = Edit(node.start, node.start + len(keyword), alternative)
                is_slow = alternative.startswith("grind")
                yield build_attempt(
                    attempt_cost + is_slow,
                    edit,
                    heartbeats=SEARCH_TACTIC_HEARTBEATS if is_slow else DEFAULT_HEARTBEATS,
                )
        if keyword in ("unfold", "delta"):
            unfolded, separator, location = rest.partition(" at ")
            for alternative in ("simp only", "simp", "rw"):
                new = f"{alternative} [{', '.join(unfolded.split())}]{separator}{location}"
                yield build_attempt(cost + 0.5, replace_node(node, new))
        elif keyword in ("rw", "simp only") and re.fullmatch(r" \[[\w.'?!]+\]( at .*)?", rest):
            yield build_attempt(cost + 2, replace_node(node, "unfold" + re.sub(r"[][]", "", rest)))
        elif keyword == "decide" and node is context.failing_tactic:
            yield build_attempt(
                cost + 1, replace_node(node, "decide +kernel"), heartbeats=SEARCH_TACTIC_HEARTBEATS
            )
        elif keyword in ("apply", "refine"):
            for closing_tactic in ("assumption", "simp_all", "omega"):
                yield build_attempt(
                    cost + 2.5, replace_tactic(node, f"apply{rest} <;> {closing_tactic}")
                )
        elif keyword in ("intro", "intros") and (bound_names := rest.split()):
            yield build_attempt(
                cost + 0.5, replace_node(node, " ".join([keyword, *bound_names[:-1]]))
            )
            yield build_attempt(
                cost + 0.7, replace_node(node, " ".join([keyword, *bound_names[1:]]))
            )
            yield build_attempt(
                cost + 0.7, replace_node(node, " ".join([keyword, "_", *bound_names]))
            )
            yield build_attempt(
                cost + 1, replace_node(node, " ".join([keyword, *bound_names, "_"]))
            )


def limit_ext_depth(context: FailureContext) -> AttemptIterator:
    """Yield edits that bound `ext`, which recurses further when a library adds an `ext` lemma."""
    if all(local.name or local.is_proof for local in context.analysis.locals):
        return
    reason = "`ext` went further than the proof expects."
    for node, _ in context.tactic_path:
        if match := re.fullmatch(r"ext((?: [\w']+)+)", context.get_source(node)):
            yield build_attempt(1.4, replace_node(node, f"funext{match[1]}"), reason=reason)
            depth = len(match[1].split())
            yield build_attempt(2, replace_node(node, f"{match[0]} : {depth}"), reason=reason)


def adjust_tactic_targets(context: FailureContext) -> AttemptIterator:
    """Yield edits that wrap a step in `try` or `all_goals`, or swap it with the next step."""
    for node, blame_cost in context.tactic_path[:3]:
        if not is_block_step(node):
            if node is context.failing_tactic:
                yield build_attempt(3.4, Edit(node.start, node.start, "try "))
            continue
        if context.analysis.trial.goal_count > 1 and not blame_cost:
            yield build_attempt(3, Edit(node.start, node.start, "all_goals "))
        steps = node.parent.named_children if node.parent else []
        for next_step in steps[steps.index(node) + 1 :][:1]:
            if "\n" not in context.get_source(node) + context.get_source(next_step):
                swap = (
                    replace_node(node, context.get_source(next_step)),
                    replace_node(next_step, context.get_source(node)),
                )
                yield build_attempt(
                    4.2 + blame_cost, *swap, reason="The steps were in the wrong order."
                )


def insert_preparatory_tactic(context: FailureContext) -> AttemptIterator:
    """Yield edits that insert a step to normalise the goal before the failing tactic."""
    if not context.failing_tactic or context.error_class in (
        "unknown_name",
        "no_goals",
        "invalid_field",
    ):
        return
    project_definitions, other_definitions = find_unfoldable_definitions(context, context.analysis)
    in_goal = {constant.name for constant in context.analysis.goal_constants}
    steps = [
        *assign_rank_costs(
            _PREPARATORY_TACTICS, 3.6 if context.analysis.goal_head == "∀" else 4.4, 0.6
        )
    ]
    for constant, cost in (
        *assign_rank_costs(project_definitions, 2.4),
        *assign_rank_costs(other_definitions[:5], 4.6),
    ):
        location = "" if constant.name in in_goal else " at *"
        steps.append((f"unfold {constant.spelling}{location}", cost))
        steps.append((f"simp only [{constant.spelling}]{location}", cost + 0.4))
        steps.append((f"simp only [{constant.spelling}] at *", cost + 1))
    if len(project_definitions) > 1:
        spellings = ", ".join(constant.spelling for constant in project_definitions)
        steps.append((f"simp only [{spellings}] at *", 3.8))
    steps += assign_rank_costs((f"simp at {name}" for name in context.hypotheses[:5]), 4.6)
    for step, cost in steps:
        if context.queries.is_tactic_available(step):
            yield build_attempt(
                cost, insert_tactic_before(context.text, context.failing_tactic, step)
            )
