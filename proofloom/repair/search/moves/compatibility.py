"""Moves that restore the behaviour that a tactic had in an earlier version of Lean or Mathlib."""

import re

from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    SEARCH_TACTIC_HEARTBEATS,
    AttemptIterator,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import insert_tactic_before, is_block_step

#: Lean's `backward.*` options, which restore the behaviour of earlier versions, with their costs.
_COMPATIBILITY_OPTIONS = (
    ("isDefEq.respectTransparency false", 3), ("isDefEq.respectTransparency.types false", 4.2),
    ("defeqAttrib.useBackward true", 4.6), ("dsimp.instances true", 5.4),
    ("dsimp.proofs true", 6.6), ("proofsInPublic true", 7), ("split true", 7.2),
    ("whnf.reducibleClassField false", 7.4),
)  # fmt: skip
#: The cost of an option that an earlier declaration of the same file needs.
PRECEDENT_COST = 1.4
#: The keywords that have a stronger variant with `!`, with their costs.
_UNFOLDING_COSTS = {
    "using": 0.6, "convert": 1, "convert_to": 1, "congr": 3.4, "rw": 5, "simp": 5, "ring": 4.5,
    "abel": 4.5, "linarith": 4.5,
}  # fmt: skip
MAX_CONGRUENCE_DEPTH = 4


def unfold_more_definitions(context: FailureContext) -> AttemptIterator:
    """Yield edits that append `!` to a keyword, as in `simpa using! h` and `convert! h`."""
    if context.is_malformed:
        return
    for node, blame_cost in context.tactic_path:
        tokens = [
            token
            for child in node.children
            for token in (child.children if child.kind == "simpaArgsRest" else [child])
            if not token.kind and (token.start == node.start or node.kind == "simpa")
        ]
        for token in tokens:
            keyword = context.get_source(token)
            if (cost := _UNFOLDING_COSTS.get(keyword)) is not None:
                need = "rewrite dependent terms" if keyword == "rw" else "unfold definitions"
                yield build_attempt(
                    cost + blame_cost,
                    Edit(token.stop, token.stop, "!"),
                    reason=f"`{keyword}` must {need} here, which `{keyword}!` does.",
                    heartbeats=SEARCH_TACTIC_HEARTBEATS,
                )


def change_congruence_depth(context: FailureContext) -> AttemptIterator:
    """Yield edits to the depth of `congr` or `convert`, which changes when definitions do."""
    if context.is_malformed:
        return
    for node, blame_cost in context.tactic_path:
        source = context.get_source(node)
        match = re.fullmatch(r"g?congr!?( \d+)?( with .*)?", source) or re.fullmatch(
            r"convert(?:_to)?!? .*?( using \d+)?( with .*)?", source, re.DOTALL
        )
        if not match:
            continue
        prefix = " using" if source.startswith("convert") else ""
        stop = node.stop - len(match[2] or "")
        old_depth = int(match[1].split()[-1]) if match[1] else 0
        depths = [old_depth + 1, old_depth - 1, old_depth + 2, 0]
        depths = depths if old_depth else [*range(1, MAX_CONGRUENCE_DEPTH + 1)]
        for depth, cost in assign_rank_costs(dict.fromkeys(depths), 2 + blame_cost):
            yield build_attempt(
                cost,
                Edit(stop - len(match[1] or ""), stop, f"{prefix} {depth}" * bool(depth)),
                reason=f"`{source.split()[0]}` descended to another depth than the proof expects.",
            )


def expand_deprecated_shorthand(context: FailureContext) -> AttemptIterator:
    """Yield edits that replace a removed tactic by the expansion that Lean's error gives."""
    match = context.match_error(r"\A`(\S+)` has been deprecated.*? shorthand for `([^`]+)`")
    if not match:
        return
    starts = [
        node.start
        for node in context.nodes
        if node.is_tactic and node.children and context.get_source(node.children[0]) == match[1]
    ]
    keyword, *options = match[2].split()
    for count, cost in assign_rank_costs(range(min(1, len(options)), len(options) + 1), 0.2):
        new = " ".join([keyword, *options[:count]])
        yield build_attempt(
            cost,
            *(Edit(start, start + len(match[1]), new) for start in starts),
            reason=f"`{match[1]}` is deprecated in favour of `{new}`.",
            heartbeats=SEARCH_TACTIC_HEARTBEATS,
        )


def set_compatibility_option(context: FailureContext) -> AttemptIterator:
    """Yield edits that set a backward-compatibility option, or raise the recursion limit."""
    # A step that unfolds less leaves a hypothesis of another form, which has other fields.
    is_hypothesis_error = context.error_class == "invalid_field" and not context.invalid_node
    if (
        context.is_malformed
        and not is_hypothesis_error
        and context.error_class != "recursion_depth"
    ):
        return
    discount = 1 if context.match_error("transparency") else 0
    options = []
    for option, cost in _COMPATIBILITY_OPTIONS:
        has_precedent = f"backward.{option} in" in context.preceding_text
        options.append(
            (f"backward.{option}", (PRECEDENT_COST if has_precedent else cost) - discount)
        )
    if context.match_error("maximum recursion|deep recursion"):
        options.append(("maxRecDepth 4096", 4))
    for offset, separator, blame_cost in _list_option_sites(context):
        for option, cost in options:
            edit = Edit(offset, offset, f"set_option {option} in{separator}")
            reason = "The proof relied on how an earlier Lean behaved." * ("backward" in option)
            yield build_attempt(
                cost + blame_cost, edit, reason=reason, heartbeats=SEARCH_TACTIC_HEARTBEATS
            )


def _list_option_sites(context: FailureContext) -> list[tuple[int, str, float]]:
    """Return the offsets at which to set an option, each with the text after `in` and a cost.

    An option applies to the end of its block, so one before the first step covers the whole proof.
    That site is the cheapest, because each case of a proof would otherwise get its own copy.
    """
    tree = context.analysis.tree
    body = tree.named_children[0] if tree and tree.kind == "declValSimple" else None
    steps = [
        (next(filter(is_block_step, node.iter_ancestors()), None), blame_cost + 0.6 + 0.8 * rank)
        for rank, (node, blame_cost) in enumerate(context.tactic_path[:2])
    ]
    first_step = next(
        (node for node in context.nodes if node.is_tactic and is_block_step(node)), None
    )
    sites = [
        (step.start, insert_tactic_before(context.text, step, "").new.lstrip(";"), cost)
        for step, cost in ((first_step, 0), *steps)
        if step
    ]
    if body and body.kind != "byTactic":
        sites.append((body.start, " ", -0.1))
    return sites
