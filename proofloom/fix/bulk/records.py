"""The result of one row of a dataset of proof attempts."""

from dataclasses import dataclass
from typing import Literal

from proofloom.fix.records import Finding

RowStatus = Literal["repaired", "valid", "unmended", "outside", "blocked", "rejected"]


@dataclass(frozen=True)
class RowResult:
    row: str
    """The file and the 1-based line, or row number, as in `attempts.jsonl:7`."""
    id: str | None
    status: RowStatus
    explanation: str
    findings: tuple[Finding, ...] = ()
    """One for each broken proof, in order, through the first that is not repaired."""
    text: str | None = None
    """The whole Lean file, which passed the strict verdict. None unless repaired or valid."""

    @property
    def repaired(self) -> bool:
        return self.status == "repaired"

    def to_json(self) -> dict[str, object]:
        """Return the fields of the row, with the name, error and proof of its last finding."""
        last = self.findings[-1] if self.findings else None
        return {
            # A row that is rejected for an undecodable byte may have it in these strings too.
            "row": _escape_surrogates(self.row),
            "id": _escape_surrogates(self.id) if self.id else None,
            "name": last and last.name,
            "repaired": self.repaired,
            "status": self.status,
            "explanation": _escape_surrogates(self.explanation),
            "line": last and last.line,
            "error": last.error if last else "",
            "goal": last.goal if last else "",
            "proof": last.proof if last and self.repaired else None,
            "text": self.text,
            "seconds": round(sum(finding.seconds for finding in self.findings), 2),
            "uses_automation": self.repaired and any(f.uses_automation for f in self.findings),
            "resumed": bool(last) and all(finding.resumed for finding in self.findings),
        }


def _escape_surrogates(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
