"""The input of a repair move: a failing text, its error location and the suspect syntax."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import log2

from proofloom.lean_env.analysis import Constant, FailureAnalysis, SyntaxNode
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.search.edit_rules import EditRuleIndex
from proofloom.repair.search.layout import BLOCK_KINDS
from proofloom.repair.search.printed_goal import parse_goal
from proofloom.repair.search.queries import LeanQueryCache
from proofloom.repair.search.records import PremiseFinder

#: Tactics whose blocks may pass unsolved goals on to the following steps.
_GOAL_PASSING_TACTICS = frozenset((
    "paren", "first", "tacticTry_", "allGoals", "anyGoals", "tacticRepeat_", "repeat'", "focus",
    "set_option", "open", "classical", "group",
))  # fmt: skip
_GOAL_SELECTORS = frozenset(
    ("cdot", "case", "tacticNext_=>_", "tactic_<;>_", "tactic_<;>[_]", "seq1")
)
_GOAL_SCOPE_KINDS = frozenset(("matchAlt", "structInstField", "calcStep", "calcFirstStep"))

#: A name in snake case, in a namespace or in camel case. Short ones are excluded: they may be
#: hypotheses that an earlier step failed to introduce.
_CONSTANT_NAME = r"[^`\s]{2,}_[^`\s]{2,}|(?-i:[A-Z][a-z]\w*\.|(?!i?h)[a-z]{3,}[A-Z]\w\w)"
_MISSING_CONSTANT_ERROR = (
    rf"\A(unknown constant|unknown identifier [`'](?:{_CONSTANT_NAME})|invalid simp theorem)"
)


def is_goal_scope(node: SyntaxNode) -> bool:
    """Return whether `node` must close its own goal, so that its errors stay inside it."""
    if node.kind not in BLOCK_KINDS:
        return node.kind in _GOAL_SCOPE_KINDS
    owner = node.parent and node.parent.parent
    return owner is not None and owner.kind not in _GOAL_PASSING_TACTICS


@dataclass(frozen=True)
class FailureContext:
    text: str
    analysis: FailureAnalysis
    queries: LeanQueryCache
    theorem_name: str
    """The full name of the theorem being repaired."""
    module: str
    renames: Mapping[str, str] = field(default_factory=dict)
    """The replacements that other repairs chose for unknown names."""
    find_premises: PremiseFinder | None = None
    edit_rules: EditRuleIndex | None = None
    preceding_text: str = ""
    """The text of the file before the declaration."""
    unknown_names: tuple[str, ...] = ()
    """The names that were reported as unknown in ancestor branches."""
    ancestor_constants: frozenset[str] = frozenset()
    """The constants in the goals of ancestor branches."""
    pruned_tactic_offsets: tuple[int, ...] = ()
    """The start offsets of the tactics from which an unknown name was deleted."""
    inserted_texts: frozenset[str] = frozenset()
    """The texts inserted by the edits on the path to this branch."""

    def compute_heartbeat_limit(self, added_heartbeats: int) -> int:
        """Return the heartbeat limit of an edit that may add `added_heartbeats` to this text."""
        return added_heartbeats + min(self.analysis.trial.heartbeats * 5 // 4, 200_000)

    def get_source(self, node: SyntaxNode) -> str:
        return self.text[node.start : node.stop]

    def match_error(self, pattern: str) -> re.Match[str] | None:
        return re.search(pattern, self.error_message, re.IGNORECASE)

    @cached_property
    def error_message(self) -> str:
        return self.analysis.diagnostic.error if self.analysis.diagnostic else ""

    @cached_property
    def error_class(self) -> str:
        """The class of the error, as in the column `diagnostics.error_class`, or `timeout`."""
        kind = self.analysis.trial.kind
        class_by_kind = {"syntax": "syntax", "unsolved": "unsolved_goals", "timeout": "timeout"}
        return class_by_kind.get(kind) or classify_error(self.error_message)

    @property
    def has_name_error(self) -> bool:
        """Whether the error is an unknown name or field."""
        return self.error_class in ("unknown_name", "invalid_field")

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        """The properties of the failure on which the learned order of moves depends."""
        goal = parse_goal(self.analysis)
        domain = "other"
        if goal.is_arithmetic:
            domain = (
                "fields"
                if goal.numbers != goal.integers
                else "integers"
                if goal.numbers
                else "numerals"
            )
        keyword = self.get_source(self.failing_tactic).split()[0] if self.failing_tactic else "none"
        return f" & error={self.error_class}", f" & goal={domain}", f" & tactic={keyword}"

    @cached_property
    def nodes(self) -> list[SyntaxNode]:
        return list(self.analysis.tree.iter_subtree()) if self.analysis.tree else []

    @cached_property
    def unsolved_block(self) -> SyntaxNode | None:
        """The tactic block that ends with unsolved goals, if that is the error."""
        trial = self.analysis.trial
        blocks = (
            node
            for node in self.nodes
            if node.kind in BLOCK_KINDS and (node.start, node.stop) == trial.failing_range
        )
        return next(blocks, None) if trial.kind == "unsolved" else None

    @cached_property
    def mismatched_argument(self) -> SyntaxNode | None:
        """The argument that an `Application type mismatch` is about."""
        node = self.error_node if self.match_error(r"\AApplication type mismatch") else None
        while node and node.parent and node.parent.kind == "paren":
            node = node.parent
        return node if node and node.parent and node.parent.kind == "app" else None

    @cached_property
    def error_node(self) -> SyntaxNode | None:
        """The innermost syntax node that contains the error's range."""
        if self.unsolved_block:
            return self.unsolved_block
        enclosing_nodes = [
            node
            for node in self.nodes
            if node.kind and node.contains_range(*self.analysis.trial.error)
        ]
        return enclosing_nodes[-1] if enclosing_nodes else self.analysis.tree

    @cached_property
    def failing_tactic(self) -> SyntaxNode | None:
        """The innermost tactic that contains the error; None for unsolved goals."""
        if self.unsolved_block or not self.error_node:
            return None
        return next((node for node in self.error_node.iter_ancestors() if node.is_tactic), None)

    @cached_property
    def invalid_node(self) -> SyntaxNode | None:
        """The node that fails regardless of the goal, such as a deleted lemma's name, if any."""
        node = self.error_node
        if not node or self.unsolved_block:
            return None
        if self.match_error(_MISSING_CONSTANT_ERROR):
            return node
        if self.error_class == "function_expected" and node.start in self.analysis.mentions:
            return node.parent if node.parent and node.parent.kind == "app" else node
        return None

    def can_fix_error(self, start: int, stop: int) -> bool:
        return not self.invalid_node or (
            start <= self.invalid_node.stop and self.invalid_node.start <= stop
        )

    def is_unrelated_to_error(self, node: SyntaxNode) -> bool:
        """Return whether `node` is inside a goal scope that does not contain the error."""
        error_ancestors = set(self.error_node.iter_ancestors()) if self.error_node else set()
        is_error_at_root = self.error_node is self.analysis.tree
        return not is_error_at_root and any(
            is_goal_scope(ancestor) and ancestor not in error_ancestors
            for ancestor in node.iter_ancestors()
        )

    @cached_property
    def tactic_path(self) -> list[tuple[SyntaxNode, float]]:
        """The tactics executed before the error, nearest first, each with its blame cost."""
        is_error_at_root = self.error_node is self.analysis.tree
        end = len(self.text) if is_error_at_root else self.analysis.trial.reached_offset
        tactics = [
            node
            for node in reversed(self.nodes)
            if node.is_tactic
            and node.start <= end
            and node.kind not in _GOAL_SELECTORS | _GOAL_PASSING_TACTICS
            if not self.is_unrelated_to_error(node) and self.can_fix_error(node.start, node.stop)
        ]
        return [(node, 1.2 * log2(1 + rank)) for rank, node in enumerate(tactics)]

    def compute_blame_cost(self, node: SyntaxNode) -> float | None:
        """Return the cost of attributing the error to `node`, or None if it cannot be the cause."""
        if self.is_unrelated_to_error(node) or not self.can_fix_error(node.start, node.stop):
            return None
        start, stop = self.analysis.trial.error
        tactic = next((other for other in node.iter_ancestors() if other.is_tactic), None)
        if tactic is self.failing_tactic and not self.unsolved_block:
            if node.start < stop and start < node.stop:
                return 0 if node.start <= start else 0.4
            is_later_rule = node.start >= stop and any(
                other.kind == "rwRule" for other in node.iter_ancestors()
            )
            return None if is_later_rule and self.error_class == "rewrite_failed" else 1
        if tactic is None:
            return 2.5
        return next(
            (cost + 0.3 * bool(cost) for other, cost in self.tactic_path if other is tactic), None
        )

    def iter_suspect_nodes(self, *kinds: str) -> Iterator[tuple[SyntaxNode, float]]:
        for node in self.nodes:
            if node.kind in kinds and (cost := self.compute_blame_cost(node)) is not None:
                yield node, cost

    @cached_property
    def hypotheses(self) -> list[str]:
        """The accessible hypothesis names at the error, most recently introduced first."""
        names = (local.name for local in reversed(self.analysis.locals) if local.is_proof)
        return [name for name in names if name]

    @cached_property
    def cited_constants(self) -> list[Constant]:
        return list(
            {constant.name: constant for _, constant in self.analysis.mentions.values()}.values()
        )

    @cached_property
    def goal_constants(self) -> frozenset[str]:
        return self.ancestor_constants.union(
            constant.name
            for constant in (*self.analysis.goal_constants, *self.analysis.hypothesis_constants)
        )

    @cached_property
    def is_malformed(self) -> bool:
        """Whether the text fails regardless of the goal, so that removing the error is progress."""
        malformed_classes = (
            "syntax",
            "unknown_name",
            "invalid_field",
            "function_expected",
            "bad_argument",
        )
        pattern = r"\A.*(alternative|missing cases|deprecated|invalid simp|case tag|too many)"
        return (
            self.error_class in (*malformed_classes, "recursion_depth")
            or self.match_error(pattern) is not None
        )
