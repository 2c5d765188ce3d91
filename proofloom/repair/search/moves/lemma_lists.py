"""Parsing and editing of tactics that take a lemma list, such as `rw` and `simp`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from proofloom.lean_env.analysis import LemmaMatch, SyntaxNode
from proofloom.repair.edits import Edit
from proofloom.repair.search.failure_context import FailureContext
from proofloom.repair.search.layout import remove_item, replace_node
from proofloom.repair.search.queries import STOP_TACTIC

REWRITE_TACTICS = ("rw", "rwa", "erw", "rewrite", "simp_rw", "nth_rewrite", "nth_rw")
SIMP_TACTICS = ("simp", "simp_all", "simpa", "dsimp", "simp!", "norm_num", "field_simp", "grind")
_ITEM_KINDS = ("rwRule", "simpLemma", "simpErase", "simpStar", "grindParam")


class LemmaListTactic(NamedTuple):
    tactic: SyntaxNode
    keyword: str
    items: list[SyntaxNode]
    list_start: int
    """The offset after the keyword, its configuration and `only`, where the list starts or would
    start.
    """
    list_stop: int
    has_only: bool
    location: str
    """The location clause with its leading space, such as ` at h`; empty if there is none."""

    @property
    def hypotheses(self) -> list[str]:
        return [word for word in self.location.split()[1:] if word not in ("*", "⊢")]

    def add_item(self, item: str) -> Edit:
        if self.items:
            return Edit(self.items[-1].stop, self.items[-1].stop, f", {item}")
        return Edit(self.list_start, self.list_stop, f" [{item}]")

    def drop_item(self, item: SyntaxNode) -> Edit:
        if len(self.items) > 1:
            return remove_item(self.items, self.items.index(item))
        return Edit(self.list_start, self.list_stop, "")

    def insert_stop_tactic(self, context: FailureContext, after: bool) -> Edit:
        """Return an edit that appends `STOP_TACTIC` if `after`, and otherwise substitutes it."""
        return replace_node(
            self.tactic,
            f"({context.get_source(self.tactic)}; {STOP_TACTIC})" if after else f"({STOP_TACTIC})",
        )


def _iter_flattened_children(node: SyntaxNode) -> Iterator[SyntaxNode]:
    for child in node.children:
        if child.kind in ("simpaArgsRest", "simpArgs", "rwRuleSeq"):
            yield from _iter_flattened_children(child)
        else:
            yield child


def parse_lemma_list(context: FailureContext, tactic: SyntaxNode) -> LemmaListTactic | None:
    first, *rest = _iter_flattened_children(tactic)
    keyword = context.get_source(first)
    if keyword not in REWRITE_TACTICS + SIMP_TACTICS:
        return None
    tokens = {context.get_source(node): node for node in rest if not node.kind}
    leading = [
        node
        for node in rest
        if node.kind in ("optConfig", "discharger", "num") or context.get_source(node) == "only"
    ]
    list_start = max(node.stop for node in (first, *leading))
    list_stop = tokens["]"].stop if "]" in tokens else list_start
    location = "".join(f" {context.get_source(node)}" for node in rest if node.kind == "location")
    items = [node for node in rest if node.kind in _ITEM_KINDS]
    return LemmaListTactic(
        tactic, keyword, items, list_start, list_stop, "only" in tokens, location
    )


def iter_lemma_lists(
    context: FailureContext, keywords: tuple[str, ...]
) -> Iterator[tuple[LemmaListTactic, float]]:
    """Yield each tactic in `tactic_path` whose keyword is in `keywords`, with its blame cost."""
    for tactic, blame_cost in context.tactic_path:
        if (lemma_list := parse_lemma_list(context, tactic)) and lemma_list.keyword in keywords:
            yield lemma_list, blame_cost


def reverse_rule(rule: str) -> str:
    return re.sub(r"^(←|<-)\s*", "", rule) if rule.startswith(("←", "<-")) else f"← {rule}"


def format_rewrite_rule(match: LemmaMatch) -> str:
    return "← " * (match.usage == "backward") + match.lemma.spelling
