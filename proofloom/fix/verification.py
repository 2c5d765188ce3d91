"""Apply the strict verdict to a Lean file that is given as text, as the server receives it."""

from dataclasses import dataclass
from pathlib import Path

from proofloom.core.errors import LeanRequestError
from proofloom.fix.proof_search import SearchOptions
from proofloom.fix.records import Finding
from proofloom.fix.targets import create_text_job
from proofloom.fix.workspace import open_workspace
from proofloom.fix.workspace_repair import open_workspace_repairer
from proofloom.home import Home
from proofloom.lean_env.records import AuditResult, VerdictStatus


@dataclass(frozen=True)
class DeclarationVerdict:
    name: str | None
    """None for an error outside any declaration or example."""
    accepted: bool
    status: str
    reason: str = ""
    line: int = 1
    column: int = 0
    goal: str = ""


def check_text(
    text: str,
    *,
    project: str | Path | None = None,
    home: Home | None = None,
    trusted: bool = False,
) -> list[DeclarationVerdict]:
    """Return the strict verdict on each declaration and example in `text`, and its other errors.

    The result is never empty: a text that declares nothing is refused.
    """
    job, settings = create_text_job(text, project, trusted), (home or Home.open()).settings.lean
    with (
        open_workspace(job) as workspace,
        open_workspace_repairer(workspace, settings, SearchOptions()) as repairer,
    ):
        [state] = [state for state in repairer.file_states if state.source_file.is_requested]
        if not repairer.build_imports(state):
            return [_convert_finding(finding) for finding in state.other_findings]
        source_file = state.source_file
        try:
            results = repairer.pool.audit_file(
                source_file.module, source_file.target.data, with_goals=True
            )
        except LeanRequestError as failure:
            state.record_lean_failure(failure)
            return [_convert_finding(finding) for finding in state.other_findings]
    return [_convert_result(result) for result in results] or [
        DeclarationVerdict(
            None, False, VerdictStatus.REFUSED, "the text contains no declaration or example"
        )
    ]


def _convert_finding(finding: Finding) -> DeclarationVerdict:
    return DeclarationVerdict(
        None, False, VerdictStatus.ERROR, finding.error or finding.explanation, finding.line
    )


def _convert_result(result: AuditResult) -> DeclarationVerdict:
    name, verdict = result.name, result.verdict
    if error := verdict.diagnostic:
        return DeclarationVerdict(
            name, False, verdict.status, error.error, error.line, error.column, error.goal
        )
    return DeclarationVerdict(name, verdict.accepted, verdict.status, verdict.reason, result.line)
