"""The argument and result types of `LeanPool`. Offsets count the bytes of the file on disk."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple

ProofForm = Literal["tactic", "term", "arms", "where"]
ProofKind = Literal["theorem", "claim", "definition"]


class Span(NamedTuple):
    start: int
    end: int


class Tactic(NamedTuple):
    """One step of a tactic block, at any depth, or an operand of a combinator such as `<;>`."""

    span: Span
    head: str
    """The keyword at `span.start`, such as `simp` or `·`. Empty for `a <;> b`."""
    depth: int
    """The number of enclosing tactics."""


class TheoremReference(NamedTuple):
    """An identifier in a proof that names a theorem. In `foo.mp` the span covers only `foo`."""

    span: Span
    name: str


@dataclass(frozen=True, slots=True)
class Diagnostic:
    error: str
    """The message as `lean` prints it, without the position prefix."""
    line: int
    """1-based, relative to the declaration's text."""
    column: int
    """0-based, in code points, relative to the declaration's text."""
    goal: str = ""
    """The goals before the failing tactic, the unsolved goals, or the statement of a term proof."""


@dataclass(frozen=True, slots=True)
class Proof:
    """A `theorem` or `lemma` that is a top-level command, which excludes those inside `mutual`."""

    name: str
    """The full name, without the prefix that Lean gives a private one."""
    span: Span
    """The whole declaration, with any `set_option … in`, `open … in`, docstring and attribute."""
    text: str
    """The bytes of `span`."""
    name_spans: tuple[Span, ...]
    """The occurrences of the declaration's name: in its header, then in recursive calls."""
    body: Span
    """The proof: the text after `:=`, or else from the first `|` or from `where`."""
    form: ProofForm
    compiles: bool
    """Whether it has no error and no `sorry` of its own."""
    tactics: tuple[Tactic, ...]
    """In source order, outer before inner."""
    uses: tuple[TheoremReference, ...]
    namespace: str
    private: bool = False
    errors: tuple[Diagnostic, ...] = ()
    heartbeats: int | None = None
    """In the units of `maxHeartbeats`. None if the module is built and the proof was skipped."""
    kind: ProofKind = "theorem"
    """With `include_non_theorems`, a broken `example`, `instance` or `def` is a claim if it proves
    a proposition. Any other failing command, such as `mutual`, is a definition.
    An unnamed declaration gets a name such as `example 2`, and an unnamed command an empty one."""
    statement_compiles: bool = True
    declared: bool = True
    """Whether later commands can use it. Some errors prevent Lean from adding a theorem."""


@dataclass(frozen=True, slots=True)
class Command:
    """A top-level command. Its names are listed only if it has an error."""

    span: Span
    is_parsed: bool
    declared_names: tuple[str, ...]
    """The constants and variables that it declares, or would declare without its error."""
    dependencies: tuple[str, ...]
    """The constants that it uses, and the declarations whose `sorry` those inherit."""
    unresolved_names: tuple[str, ...]
    """Its free identifiers that name no constant."""
    section_variables: tuple[str, ...]
    """The explicit variables of the enclosing sections."""


class Candidate(NamedTuple):
    span: Span
    """The `span` of the proof to replace."""
    text: str
    """A whole declaration. It is always treated as untrusted."""


class VerdictStatus(StrEnum):
    ACCEPTED = "accepted"
    ERROR = "error"
    """Lean reports an error."""
    REFUSED = "refused"
    """The candidate violates a rule of the strict verdict, even if Lean accepts it."""
    TIMEOUT = "timeout"
    """The candidate exceeded the timeout or a heartbeat limit."""
    CRASHED = "crashed"
    """The worker died or exceeded its memory limit."""


@dataclass(frozen=True, slots=True)
class Verdict:
    status: VerdictStatus
    diagnostic: Diagnostic | None = None
    """Lean's first error. Set exactly when the status is `ERROR`."""
    reason: str = ""
    """The cause of a refusal, timeout or crash."""
    value: str | None = None
    """Set by `verify_candidate`: the value of a definition whose original has a data hole."""

    @property
    def accepted(self) -> bool:
        return self.status is VerdictStatus.ACCEPTED

    @property
    def cause(self) -> str:
        """Lean's error message, or else `reason`."""
        return self.diagnostic.error if self.diagnostic else self.reason


@dataclass(frozen=True, slots=True)
class AuditResult:
    """The verdict on one declaration or example of a file. Lines are relative to the file."""

    name: str | None
    """None for a failing command that declares no name."""
    line: int
    column: int
    verdict: Verdict
    sorry_origin: Literal["explicit", "implicit", "inherited"] | None = None
    """If it is refused for `sorry`: whether the command contains it, a tactic such as `apply?`
    inserted it, or it comes from another declaration."""
    sorry_dependency: str | None = None
    """Another declaration whose `sorry` it inherits."""
