"""The result types of `bump`: migrations, notices and the report."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from itertools import groupby

from proofloom.fix.records import Finding, Report
from proofloom.repair.edits import Edit, apply_edits


class MigrationKind(StrEnum):
    IMPORT = "import"
    RENAME = "rename"
    SYNTAX = "syntax"
    LINTER = "linter"
    DUPLICATE = "duplicate"
    OPTION = "option"
    MODIFIER = "modifier"
    CONVERSION = "conversion"
    COPY = "copy"
    ARGUMENTS = "arguments"
    MESSAGE = "message"


@dataclass(frozen=True)
class Migration:
    """An edit that is not a proof repair."""

    file: str
    line: int
    """The line of the edit, in the file with its imports migrated."""
    name: str | None
    """The declaration that contains the edit."""
    kind: MigrationKind
    explanation: str
    before: str
    """The affected lines before the edit."""
    after: str
    applied: bool = True
    """False for a proposal: it compiles, but nothing confirms that it preserves the meaning."""

    def __post_init__(self) -> None:
        # A file can be in Latin-1, whose bytes a JSON report cannot hold.
        for name in ("before", "after"):
            data = getattr(self, name).encode(errors="surrogateescape")
            object.__setattr__(self, name, data.decode(errors="replace"))

    def to_json(self) -> dict[str, object]:
        return {"type": "migration" if self.applied else "proposal", **asdict(self)}


def get_changed_lines(text: str, edits: Sequence[Edit]) -> tuple[int, str, str]:
    """Return the index of the first line that `edits` touch, and those lines before and after."""
    start = text.rfind("\n", 0, min(edit.start for edit in edits)) + 1
    last_offset = max(max(edit.start, edit.stop - 1) for edit in edits)
    tail_length = len(text) - text.find("\n", last_offset) - 1 if "\n" in text[last_offset:] else 0
    after = apply_edits(text, edits)
    old, new = text[start : len(text) - tail_length], after[start : len(after) - tail_length]
    return text.count("\n", 0, start), old.rstrip(), new.rstrip()


def list_line_migrations(
    file: str, text: str, edits: Sequence[Edit], kind: MigrationKind, explanation: str
) -> list[Migration]:
    """Return one migration per line that `edits` touch. They apply to the whole `text`."""
    groups = groupby(sorted(edits), key=lambda edit: text.count("\n", 0, edit.start))
    changes = (get_changed_lines(text, list(group)) for _, group in groups)
    return [
        Migration(file, index + 1, None, kind, explanation, before, after)
        for index, before, after in changes
    ]


@dataclass(frozen=True)
class Notice:
    """A warning that remains, or a use of a name whose meaning changed."""

    file: str
    line: int
    message: str
    linter: str | None = None
    """The option of the style linter that gave the warning. Text reports only count these."""

    def to_json(self) -> dict[str, object]:
        return {"type": "notice", **asdict(self)}


#: What a run reports for each file, as soon as the file is finished.
BumpEvent = Migration | Finding | Notice


@dataclass
class BumpReport:
    repairs: Report = field(default_factory=Report)
    """The proof repairs and remaining errors. Its `changes` and `diff` include the migrations."""
    migrations: list[Migration] = field(default_factory=list)
    """The applied migrations and the proposals."""
    notices: list[Notice] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether the project builds once the changes are written."""
        return self.repairs.ok

    @property
    def listed_notices(self) -> list[Notice]:
        return [notice for notice in self.notices if not notice.linter]

    @property
    def applied(self) -> list[Migration]:
        return [migration for migration in self.migrations if migration.applied]

    @property
    def proposals(self) -> list[Migration]:
        return [migration for migration in self.migrations if not migration.applied]
