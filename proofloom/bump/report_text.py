"""Format a `BumpReport` for a terminal."""

from collections import Counter
from difflib import unified_diff
from textwrap import indent

from proofloom.bump.records import BumpEvent, BumpReport, Migration, Notice
from proofloom.core.formatting import format_count
from proofloom.fix.records import Finding, Outcome
from proofloom.fix.report_text import format_finding


def format_edit(migration: Migration) -> str:
    """Return the lines that `migration` changes, each with `-` or `+`."""
    before, after = migration.before.splitlines(), migration.after.splitlines()
    lines = list(unified_diff(before, after, n=0, lineterm=""))[2:]
    return "\n".join(line for line in lines if not line.startswith("@@"))


def format_event(event: BumpEvent) -> str:
    if isinstance(event, Finding):
        return format_finding(event)
    if isinstance(event, Notice):
        return f"{event.file}:{event.line}: notice\n{indent(event.message, '  | ')}"
    heading = "migrated" if event.applied else "proposed, not applied"
    title = ": ".join(filter(None, (f"{event.file}:{event.line}", event.name, heading)))
    # Indented, so that `git apply` does not take a proposal for a part of the diff.
    edit = "" if event.applied else f"\n{indent(format_edit(event), '  | ')}"
    return f"{title}\n  {event.explanation}{edit}"


def list_remaining_errors(report: BumpReport) -> list[Finding]:
    """Return the errors that need a manual edit, without those that follow from another."""
    statuses = Outcome.UNREPAIRED, Outcome.OUTSIDE
    return [finding for finding in report.repairs.findings if finding.status in statuses]


def format_summary(report: BumpReport) -> str:
    repairs = report.repairs
    counts = Counter(finding.status for finding in repairs.findings)
    repaired_count = counts[Outcome.REPAIRED] + counts[Outcome.CONDITIONAL]
    sentences = [
        f"{format_count(len(report.applied), 'migration')} and "
        f"{format_count(repaired_count, 'proof repair')} in "
        f"{format_count(len(repairs.changes), 'file')}."
    ]
    if repairs.stop_reason:
        unchecked = format_count(len(repairs.unchecked_files), "file")
        sentences.append(f"Stopped by a {repairs.stop_reason}, with {unchecked} unchecked.")
    if report.ok:
        sentences.append(f"The project builds{' with them' * bool(repairs.changes)}.")
    if remaining := list_remaining_errors(report):
        blocked_count = counts[Outcome.BLOCKED]
        suffix = f", and {blocked_count} more following from them" if blocked_count else ""
        sentences.append(f"Left: {format_count(len(remaining), 'error')}{suffix}.")
    if proposal_count := len(report.proposals) + sum(bool(f.proposal) for f in repairs.findings):
        sentences.append(f"To review: {format_count(proposal_count, 'proposal')}.")
    if report.listed_notices:
        sentences.append(f"{format_count(len(report.listed_notices), 'notice')}.")
    if linters := Counter(notice.linter for notice in report.notices if notice.linter):
        listed = ", ".join(f"{count} of `{linter}`" for linter, count in linters.most_common())
        sentences.append(f"Linter warnings left: {listed}.")
    return " ".join(sentences)
