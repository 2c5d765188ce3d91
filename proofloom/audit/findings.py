"""The results of an audit. This module has no heavy imports."""

from typing import Literal, NamedTuple

FindingKind = Literal[
    "missing_declaration",
    "untagged_statement",
    "false_leanok",
    "missing_leanok",
    "unknown_label",
    "missing_uses",
    "surplus_uses",
    "upstream_duplicate",
    "blocker",
]


class Finding(NamedTuple):
    kind: FindingKind
    label: str | None
    """The blueprint statement's label, or its heading if it has none."""
    declaration: str | None
    related: str | None
    """The likely name, another or an unknown label, or the upstream lemma."""
    message: str

    @property
    def is_fault(self) -> bool:
        """Whether it fails the audit. Every unfinished project has blockers, so they do not."""
        return self.kind != "blocker"
