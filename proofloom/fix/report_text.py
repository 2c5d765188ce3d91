"""Format a `Report` as human-readable text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from textwrap import indent

from proofloom.core.formatting import format_count
from proofloom.fix.records import Finding, Outcome, Report, UnprovedDeclaration

#: A longer message is truncated. `--json` prints it in full.
MAX_MESSAGE_LINES = 30
MAX_LISTED_NAMES = 5

_HEADINGS = {
    Outcome.REPAIRED: "repaired",
    Outcome.CONDITIONAL: "repaired, conditionally",
    Outcome.UNREPAIRED: "not repaired",
    Outcome.OUTSIDE: "error outside a proof",
    Outcome.BLOCKED: "not tried",
}


def format_findings(report: Report) -> str:
    return "".join(f"{format_finding(finding)}\n\n" for finding in report.findings)


def format_finding(finding: Finding) -> str:
    heading = _HEADINGS[finding.status] + ", by automation" * finding.uses_automation
    parts = f"{finding.file}:{finding.line}", finding.name, heading
    lines = [finding.explanation]
    for warning in finding.warnings:
        lines += ["A warning remains:", _quote_message(warning)]
    if finding.proposal:
        lines += ["For review:", _quote_message(finding.proposal)]
    elif not finding.repaired and not finding.caused_by:
        if finding.error:
            lines += ["Lean says:", _quote_message(finding.error)]
        if finding.goal and finding.goal not in finding.error:
            lines += ["It is stuck at:", _quote_message(finding.goal)]
    return ": ".join(filter(None, parts)) + "\n" + indent("\n".join(lines), "  ")


def _quote_message(message: str) -> str:
    # The text from `[grind]` on is a trace, which editors collapse.
    lines = message.partition("\n[grind] ")[0].split("\n")
    if len(lines) > MAX_MESSAGE_LINES:
        lines[MAX_MESSAGE_LINES // 2 : -MAX_MESSAGE_LINES // 2] = ["…"]
    return "\n".join(f"| {line}".rstrip() for line in lines)


def format_summary(report: Report, *, written: bool, diff_shown: bool) -> str:
    if not report.findings and not report.unproved and not report.stop_reason:
        return f"Nothing is broken in {format_count(report.file_count, 'file')}."
    counts = Counter(finding.status for finding in report.findings)
    repaired_count = counts[Outcome.REPAIRED] + counts[Outcome.CONDITIONAL]
    sentences = []
    if report.stop_reason:
        unchecked = format_count(len(report.unchecked_files), "file")
        sentences.append(
            f"Stopped by {'a signal' if report.stop_reason == 'signal' else 'the time limit'}, "
            f"with {unchecked} unfinished. Run it again to resume."
        )
    elif not report.findings:
        sentences.append(f"No errors in {format_count(report.file_count, 'file')}.")
    if broken_count := repaired_count + counts[Outcome.UNREPAIRED]:
        conditional_count = counts[Outcome.CONDITIONAL]
        suffix = f", {conditional_count} conditionally" if conditional_count else ""
        total = format_count(broken_count, "broken proof")
        sentences.append(f"Repaired {repaired_count} of {total}{suffix}.")
    if outside_count := counts[Outcome.OUTSIDE]:
        sentences.append(f"Errors outside proofs: {outside_count}.")
    if consequence_count := sum(bool(finding.caused_by) for finding in report.findings):
        sentences.append(f"Errors that follow from another: {consequence_count}.")
    if untried_count := counts[Outcome.BLOCKED] - consequence_count:
        sentences.append(f"Not tried for lack of time: {untried_count}.")
    if automation_count := sum(finding.uses_automation for finding in report.findings):
        sentences.append(f"Repairs that fall back to automation: {automation_count}.")
    if report.unproved:
        sentences.append(_summarize_unproved(report.unproved))
    if report.changes and written:
        sentences.append(f"Wrote {format_count(len(report.changes), 'file')}.")
    elif report.changes:
        sentences.append("Nothing was written: --write applies the repairs.")
        if diff_shown and report.patch_directory != Path.cwd():
            sentences.append(f"The diff's paths start from {report.patch_directory}.")
    return " ".join(sentences)


def _summarize_unproved(declarations: Sequence[UnprovedDeclaration]) -> str:
    labels = [item.name or f"{item.file}:{item.line}" for item in declarations]
    listed = ", ".join(labels[:MAX_LISTED_NAMES]) + ", …" * (len(labels) > MAX_LISTED_NAMES)
    return f"Without errors but not proved, as with `sorry` or an axiom ({len(labels)}): {listed}."
