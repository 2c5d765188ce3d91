"""The result types of `fix`: findings, unproved declarations and the report."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from proofloom.fix.compiler import CompilerDiagnostic
from proofloom.fix.patch import FileChange, get_patch_directory, render_unified_diff
from proofloom.fix.workspace import SourceFile
from proofloom.lean_env.records import Proof


class Outcome(StrEnum):
    REPAIRED = "repaired"
    CONDITIONAL = "conditional"
    """Repaired, but dependent on unproved lemmas."""
    UNREPAIRED = "unmended"
    OUTSIDE = "outside"
    """An error that is not in a proof."""
    BLOCKED = "blocked"
    """Not attempted, because it follows from an error elsewhere or because the run stopped."""


@dataclass(frozen=True)
class Finding:
    """A broken proof, an error outside any proof, or a file that could not be checked."""

    file: str
    name: str | None
    status: Outcome
    explanation: str
    line: int = 1
    """The line of the first error, in the original file."""
    error: str = ""
    """Lean's message for the first error."""
    goal: str = ""
    """For an unrepaired proof, the goal that the search could not close."""
    rests_on: tuple[str, ...] = ()
    proof: str | None = None
    """The whole repaired declaration."""
    seconds: float = 0
    original: Proof | None = field(default=None, repr=False)
    caused_by: str | None = None
    """For a blocked finding, the `file:line` of the error from which it follows."""
    proposal: str | None = None
    """A version of the declaration that compiles, but that needs review and is not applied."""
    uses_automation: bool = False
    """Whether the repair replaces steps of the proof by an automation tactic."""
    warnings: tuple[str, ...] = ()
    """Lean's warnings about lines of the repaired declaration that the repair did not change."""
    resumed: bool = False
    """Whether the result is that of an earlier run's search."""

    @property
    def repaired(self) -> bool:
        return self.status in (Outcome.REPAIRED, Outcome.CONDITIONAL)

    def to_json(self) -> dict[str, object]:
        return {
            "file": self.file,
            "name": self.name,
            "repaired": self.repaired,
            "explanation": self.explanation,
            "status": self.status.value,
            "line": self.line,
            "error": self.error,
            "goal": self.goal,
            "rests_on": list(self.rests_on),
            "proof": self.proof,
            "seconds": round(self.seconds, 2),
            "caused_by": self.caused_by,
            "proposal": self.proposal,
            "uses_automation": self.uses_automation,
            "warnings": list(self.warnings),
            "resumed": self.resumed,
        }


@dataclass(frozen=True)
class UnprovedDeclaration:
    """A declaration that compiles but fails the strict verdict, such as one with `sorry`."""

    file: str
    name: str | None
    line: int
    reason: str


@dataclass(frozen=True)
class FileResult:
    source_file: SourceFile
    findings: list[Finding]
    unproved: list[UnprovedDeclaration]
    change: FileChange | None
    warnings: list[CompilerDiagnostic]
    """The warnings of the last compilation, positioned in the scratch copy."""
    compiles: bool
    """Whether the file compiles with no stub of its own."""


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    """Sorted by import order, then by line."""
    changes: list[FileChange] = field(default_factory=list)
    file_count: int = 0
    """The number of requested files that were checked."""
    unproved: list[UnprovedDeclaration] = field(default_factory=list)
    """These are not broken, so they do not affect `ok`."""
    stop_reason: str | None = None
    """`time limit` or `signal`, if the run stopped before its end."""
    unchecked_files: list[str] = field(default_factory=list)
    """The requested files that a stopped run did not finish."""

    def add_result(self, result: FileResult) -> None:
        self.findings += result.findings
        self.unproved += result.unproved
        self.changes += filter(None, [result.change])

    @property
    def ok(self) -> bool:
        """Whether the run reached its end, and every finding was repaired."""
        return not self.stop_reason and all(finding.repaired for finding in self.findings)

    @property
    def patch_directory(self) -> Path:
        """The directory in which to apply `diff`."""
        return get_patch_directory(self.changes)

    @property
    def diff(self) -> str:
        return render_unified_diff(self.changes)


class FixInterrupted(KeyboardInterrupt):
    """A signal stopped the run. `report` holds what it had found."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report
