"""Format a `BumpReport` for GitHub: a Markdown summary, and workflow annotations."""

import re
from collections.abc import Iterator, Sequence

from proofloom.bump.records import BumpReport
from proofloom.bump.report_text import format_edit, format_summary, list_remaining_errors

#: GitHub rejects a pull request's body above 65,536 characters.
MAX_SUMMARY_LENGTH = 60_000
MAX_BLOCK_LENGTH = 2_000


def _format_code(text: str) -> str:
    text = " ".join(text.split())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def _format_prose(text: str) -> str:
    """Return `text` on one line, with everything outside its code spans escaped."""
    parts = " ".join(text.split()).split("`")
    if len(parts) % 2 == 0:
        parts[-2:] = ["`".join(parts[-2:])]
    return "".join(
        _format_code(part) if index % 2 and part else re.sub(r"([\\`*_\[\]<>&~$@#])", r"\\\1", part)
        for index, part in enumerate(parts)
    )


def _format_block(text: str, language: str = "") -> str:
    text = text if len(text) <= MAX_BLOCK_LENGTH else f"{text[:MAX_BLOCK_LENGTH]}\n…"
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    lines = [fence + language, *text.splitlines(), fence]
    return "".join(f"\n  {line}" for line in lines) if text else ""


def _format_item(file: str, line: int, name: str | None, text: str) -> str:
    label = " ".join(map(_format_code, filter(None, (f"{file}:{line}", name))))
    return f"- {label}: {_format_prose(text)}"


def _list_sections(report: BumpReport) -> dict[str, Sequence[str]]:
    findings = report.repairs.findings
    return {
        "Left to do": [
            _format_item(f.file, f.line, f.name, f.explanation) + _format_block(f.error)
            for f in list_remaining_errors(report)
        ],
        "Proposals, not applied": [
            _format_item(m.file, m.line, m.name, m.explanation)
            + _format_block(format_edit(m), "diff")
            for m in report.proposals
        ]
        + [
            _format_item(f.file, f.line, f.name, f.explanation) + _format_block(f.proposal, "lean")
            for f in findings
            if f.proposal
        ],
        "Repaired proofs": [
            _format_item(f.file, f.line, f.name, f.explanation)
            + " **Uses automation.**" * f.uses_automation
            for f in findings
            if f.repaired
        ],
        "Notices": [_format_item(n.file, n.line, None, n.message) for n in report.listed_notices],
        "Migrations": [_format_item(m.file, m.line, m.name, m.explanation) for m in report.applied],
    }


def format_markdown(report: BumpReport) -> str:
    """Return a summary for a pull request, with what needs attention first."""
    lines = ["## Proofloom bump", "", format_summary(report)]
    length = 0
    for title, items in _list_sections(report).items():
        lines += ["", f"### {title} ({len(items)})", ""] if items else []
        for index, item in enumerate(items):
            if (length := length + len(item) + 1) > MAX_SUMMARY_LENGTH:
                lines.append(f"- {len(items) - index} more, which the command's output lists")
                break
            lines.append(item)
    return "\n".join(lines) + "\n"


def _format_annotation(level: str, file: str, line: int, title: str, message: str) -> str:
    def escape_value(text: str, characters: str = "") -> str:
        return re.sub(f"[%\r\n{characters}]", lambda match: f"%{ord(match[0]):02X}", text)

    properties = f"file={escape_value(file, ':,')},line={line},title={escape_value(title, ':,')}"
    return f"::{level} {properties}::{escape_value(message.strip())}"


def iter_annotations(report: BumpReport) -> Iterator[str]:
    """Yield a workflow command for each remaining error, proposal and notice."""
    for finding in list_remaining_errors(report):
        message = f"{finding.explanation}\n{finding.error}"
        title = finding.name or "Error"
        yield _format_annotation("error", finding.file, finding.line, title, message)
    for proposal in report.proposals:
        message = f"{proposal.explanation}\n{format_edit(proposal)}"
        yield _format_annotation("warning", proposal.file, proposal.line, "Proposal", message)
    for notice in report.listed_notices:
        yield _format_annotation("notice", notice.file, notice.line, "Notice", notice.message)
