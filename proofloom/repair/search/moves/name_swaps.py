"""The names in a proof, and the edits that replace one by another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.lean_env.analysis import Constant, SyntaxNode
from proofloom.lean_env.syntax import mask_comments_and_literals
from proofloom.repair.edits import Edit
from proofloom.repair.search.attempts import (
    AttemptIterator,
    assign_rank_costs,
    build_attempt,
)
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import replace_term
from proofloom.repair.search.lexing import WORD
from proofloom.repair.search.moves.lemma_lists import reverse_rule
from proofloom.repair.search.renames import UNKNOWN_NAME_ERROR

LIST_ITEM_KINDS = ("simpLemma", "rwRule", "unfold", "grindLemma")
#: The part of a rewrite rule before a segment of its lemma's name.
_RULE_PREFIX = re.compile(r"(?:←|<-)?\s*[\w.]*")


class NameSegment(NamedTuple):
    """A part of an identifier: either its head without field accesses, or one field."""

    node: SyntaxNode
    start: int
    stop: int
    is_field: bool
    constant: Constant | None = None


def get_unknown_name(context: FailureContext) -> str | None:
    """Return the name that the error reports as unknown, or None for any other error."""
    match = context.match_error(UNKNOWN_NAME_ERROR)
    return match[1] if match else None


def iter_name_segments(context: FailureContext, node: SyntaxNode) -> Iterator[NameSegment]:
    parts = list(WORD.finditer(context.text, node.start, node.stop))
    head_stop = node.start
    if not context.text.endswith(".", 0, node.start):
        head_stop, constant = context.analysis.mentions.get(node.start, (0, None))
        if not constant:
            is_local = parts and parts[0][0] in {local.name for local in context.analysis.locals}
            ends = [part.end() for part in parts if is_local or not part[0][0].isupper()]
            head_stop = ends[0] if ends else node.stop
        yield NameSegment(node, node.start, head_stop, False, constant)
    yield from (
        NameSegment(node, *part.span(), True) for part in parts if part.start() >= head_stop
    )


def _find_occurrences(context: FailureContext, name: NameSegment) -> list[int]:
    lookbehind = r"(?<=\.)" if name.is_field else r"(?<![\w.'])"
    pattern = re.compile(
        rf"{lookbehind}{re.escape(context.text[name.start : name.stop])}(?![\w'?!])"
    )
    matches = pattern.finditer(
        mask_comments_and_literals(context.text), *context.analysis.editable_range or (0, 0)
    )
    return sorted({name.start, *(match.start() for match in matches)})


def _rename_namespace(context: FailureContext, name: NameSegment, spelling: str) -> list[Edit]:
    """Return the edits that give the namespace of `spelling` to each unknown name beside `name`.

    They are empty unless `spelling` differs from `name` in its namespace alone.
    """
    old_namespace, _, base_name = context.text[name.start : name.stop].rpartition(".")
    new_namespace, _, new_base_name = spelling.rpartition(".")
    if not (old_namespace and new_namespace and base_name == new_base_name):
        return []
    return [
        Edit(node.start, node.start + len(old_namespace), new_namespace)
        for node in context.nodes
        if node.kind == "ident"
        and context.get_source(node).startswith(f"{old_namespace}.")
        and context.analysis.mentions.get(node.start, (0, None))[0]
        <= node.start + len(old_namespace)
    ]


def _reverse_renamed_rule(
    context: FailureContext, offset: int, old_name: str, new_name: str
) -> Edit | None:
    """Return the edit that renames and reverses the rule at `offset`, or None if it is no rule."""
    for node in context.nodes:
        if node.kind in ("simpLemma", "rwRule") and node.contains_range(offset, offset):
            prefix = context.text[node.start : offset]
            if _RULE_PREFIX.fullmatch(prefix):
                return Edit(node.start, offset + len(old_name), reverse_rule(prefix + new_name))
    return None


def generate_name_swaps(
    context: FailureContext,
    name: NameSegment,
    candidates: list[Constant],
    cost: float,
    reason: str = "",
) -> AttemptIterator:
    source_text = context.text[name.start : name.stop]
    if name.is_field:
        spellings = list(
            dict.fromkeys(
                constant.base_name for constant in candidates if constant.base_name != source_text
            )
        )
    else:
        # Preserve full qualification if the original name had it.
        is_qualified = "." in source_text and (
            name.constant is None or name.constant.name == source_text
        )
        spellings = [
            candidate.name
            if is_qualified and candidate.name.endswith(candidate.spelling)
            else candidate.spelling
            for candidate in candidates
        ]
    return generate_spelling_swaps(context, name, spellings, cost, reason)


def generate_spelling_swaps(
    context: FailureContext, name: NameSegment, spellings: list[str], cost: float, reason: str
) -> AttemptIterator:
    source_text = context.text[name.start : name.stop]
    parent = name.node.parent
    call = parent if parent and parent.kind == "app" and parent.start == name.start else name.node
    is_whole_identifier = not name.is_field and name.stop == name.node.stop
    is_list_item = call.parent is not None and call.parent.kind in LIST_ITEM_KINDS
    # An unknown name is replaced at every occurrence.
    offsets = _find_occurrences(context, name) if reason else [name.start]
    for spelling, attempt_cost in assign_rank_costs(spellings, cost):
        yield build_attempt(
            attempt_cost,
            *(Edit(offset, offset + len(source_text), spelling) for offset in offsets),
            reason=reason,
        )
        if (
            reason
            and attempt_cost < cost + 1
            and (edits := _rename_namespace(context, name, spelling))
        ):
            yield build_attempt(attempt_cost - 0.1, *edits, reason=reason)
        if reason and name.stop == name.node.stop and attempt_cost < cost + 1:
            # A renamed equation often has its sides exchanged as well.
            yield build_attempt(
                attempt_cost + 0.6,
                *(_reverse_renamed_rule(context, o, source_text, spelling) for o in offsets),
                reason=reason,
            )
        if len(offsets) > 1:
            yield build_attempt(
                attempt_cost + 1.5, Edit(name.start, name.stop, spelling), reason=reason
            )
        if is_whole_identifier and attempt_cost < cost + 3:
            if call is not name.node:
                yield build_attempt(attempt_cost + 2, replace_term(call, spelling), reason=reason)
            if not is_list_item:
                yield build_attempt(
                    attempt_cost + 2, replace_term(call, f"{spelling} .."), reason=reason
                )
