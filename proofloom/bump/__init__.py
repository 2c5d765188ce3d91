"""The Python interface of `proofloom bump`, which adapts a project to its new dependencies."""

from collections.abc import Callable, Iterable
from pathlib import Path

from proofloom.bump.project_migration import ProjectMigrator
from proofloom.bump.records import BumpEvent, BumpReport
from proofloom.bump.upgrade import open_upgraded_copy
from proofloom.core.errors import InvalidInputError
from proofloom.corpora.git import query_git
from proofloom.corpora.graph.diff import diff_revisions
from proofloom.fix.jobs import FixOptions
from proofloom.fix.patch import write_changes
from proofloom.home import Home
from proofloom.lean_env.lakefile import find_lakefile
from proofloom.warehouse.catalog import Catalog


def bump(
    project: str | Path = ".",
    *,
    to: str | None = None,
    write: bool = False,
    home: Home | None = None,
    seconds: float | None = None,
    checkpoint: str | None = None,
    time_limit: float | None = None,
    resume: bool = True,
    histories: Iterable[str | Path] = (),
    corpora: Iterable[str] = (),
    on_event: Callable[[BumpEvent], None] = lambda event: None,
) -> BumpReport:
    """Migrate the Lake project in the directory `project`, and repair its proofs.

    With `to`, first move its toolchain and dependencies to that revision. Files are modified only
    if `write` is true. `histories` are clones of Lean, or of other libraries, in which to look up
    expired deprecations. `corpora` are corpora of `home` whose last two revisions are compared.
    """
    root, home = Path(project).expanduser().resolve(), home or Home.open()
    if not find_lakefile(root):
        raise InvalidInputError(
            f"{project} is not a Lake project: it has no lakefile.toml or lakefile.lean"
        )
    directories = [Path(history).expanduser() for history in histories]
    for directory in directories:
        if not query_git(directory, "rev-parse", "HEAD"):
            raise InvalidInputError(f"The history {directory} is not a git repository")
    changes = [change for corpus in corpora for change in diff_revisions(Catalog(home), corpus)]
    options = FixOptions(seconds, checkpoint, time_limit, write=write and not to, resume=resume)
    if not to:
        return ProjectMigrator(root, root, on_event).run(home, options, directories, changes)
    with open_upgraded_copy(root, to) as (copy, configuration_changes):
        report = ProjectMigrator(copy, root, on_event).run(home, options, directories, changes)
    report.repairs.changes[:0] = configuration_changes
    if write:
        write_changes(report.repairs.changes)
    return report
