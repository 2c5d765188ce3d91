"""The result types of `ProofSession`. Offsets count the code points of the trial's text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from proofloom.lean_env.records import Diagnostic


class Range(NamedTuple):
    start: int
    stop: int


EMPTY_RANGE = Range(0, 0)
TrialKind = Literal["accepted", "refused", "syntax", "unknown", "unsolved", "timeout", "error"]


@dataclass(frozen=True, slots=True)
class TrialResult:
    """The result of elaborating a text. It omits the error message, which is costly to print."""

    kind: TrialKind
    heartbeats: int = 0
    spent_heartbeats: int = 0
    """`heartbeats` without those of the tactics whose results were cached."""
    error: Range = EMPTY_RANGE
    failing_range: Range | None = None
    """The innermost tactic that failed, or for `unsolved` the block that left goals."""
    goal_count: int = 0
    """The number of goals at `failing_range`."""
    goal_hash: int = 0
    """A hash of those goals."""
    goal_size: int = 0
    """The number of distinct subterms in the targets of those goals."""
    reason: str = ""
    """The cause of a refusal."""
    sorry_dependencies: tuple[str, ...] = ()
    """The declarations whose `sorry` an accepted text inherits."""
    suggestions: tuple[str, ...] = ()
    """Lean's informational messages, such as `Try this`, for an accepted text."""

    @property
    def reached_offset(self) -> int:
        """The offset up to which Lean elaborated the text without an error."""
        return (
            self.failing_range.stop
            if self.failing_range and self.kind == "unsolved"
            else self.error.start
        )


@dataclass(eq=False, slots=True)
class SyntaxNode:
    """A node of Lean's syntax tree, from which null (grouping) nodes are removed."""

    kind: str
    """The last component of the syntax kind, `ident`, or empty for a token."""
    start: int
    stop: int
    is_tactic: bool
    parent: "SyntaxNode | None" = field(default=None, repr=False)
    children: list["SyntaxNode"] = field(default_factory=list)

    @property
    def named_children(self) -> list["SyntaxNode"]:
        """The children that are not tokens."""
        return [child for child in self.children if child.kind]

    def iter_subtree(self) -> Iterator["SyntaxNode"]:
        """Yield this node and its descendants in pre-order."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def iter_ancestors(self) -> Iterator["SyntaxNode"]:
        """Yield this node and its ancestors, innermost first."""
        node: SyntaxNode | None = self
        while node:
            yield node
            node = node.parent

    def contains_range(self, start: int, stop: int) -> bool:
        return self.start <= start and stop <= self.stop


@dataclass(frozen=True, slots=True)
class Constant:
    name: str
    spelling: str
    """The shortest identifier that resolves to it in the proof."""
    kind: Literal["theorem", "definition", "recursive", "field", "constructor", "type"]
    binders: list[str]
    """The names of its explicit arguments."""
    head: str
    """The head constant of its conclusion, `Prop` for a predicate, or `Sort` for a type."""
    constants: list[str]
    """The constants in its type, excluding classes and instances."""
    is_simp_lemma: bool
    module: str
    """The module that declares it. Empty for the file itself."""
    deprecated: bool
    replacement: str
    """The spelling of the replacement of a deprecated constant, or empty."""

    @property
    def namespace(self) -> str:
        return self.name.rpartition(".")[0]

    @property
    def base_name(self) -> str:
        return self.name.rpartition(".")[2]


class LemmaMatch(NamedTuple):
    """A lemma that Lean has unified with a goal, or with a subterm of a goal or hypothesis."""

    lemma: Constant
    usage: Literal["apply", "symm", "mp", "mpr", "forward", "backward", "fact"]
    overlap: int
    """The number of constants that the match covers."""
    arguments: list[str]
    """The explicit arguments, then the premise of `mp` or `mpr`. An unproved one is `?_`."""
    unresolved_count: int
    """The number of variables and premises that the match leaves unassigned."""
    growth: int
    """The increase in the subterm's size after the rewrite."""


class LeanWarning(NamedTuple):
    message: str
    range: Range


class InductionTarget(NamedTuple):
    """What `induction` on a local of a recursive type needs."""

    indices: list[str]
    """The indices of its type that are not variables, which must be generalised first."""
    free_variables: list[str]
    """The accessible variables of the goal that may follow `generalizing`."""


class LocalDeclaration(NamedTuple):
    name: str
    """Empty if the name is inaccessible."""
    is_proof: bool
    head: str
    """The head constant of its type, under any binders."""
    constructor_count: int
    in_goal: bool
    induction: InductionTarget | None = None


@dataclass(frozen=True)
class FailureAnalysis:
    """The syntax of a failing text, and the first goal at its error."""

    trial: TrialResult
    diagnostic: Diagnostic | None = None
    value_offset: int | None = None
    """The offset of the `:=`, `|` or `where` that ends the statement."""
    tree: SyntaxNode | None = None
    """The syntax tree of the text from `value_offset`."""
    editable_range: Range | None = None
    """The range around the error that can change without changing the declaration's meaning."""
    mentions: dict[int, tuple[int, Constant]] = field(default_factory=dict)
    """For the start offset of each identifier that names a constant: its stop and the constant."""
    goal_head: str = ""
    locals: tuple[LocalDeclaration, ...] = ()
    goal_constants: tuple[Constant, ...] = ()
    hypothesis_constants: tuple[Constant, ...] = ()
    nested_definitions: tuple[Constant, ...] = ()
    """The definitions that the goal's and hypotheses' constants use from their own modules."""
