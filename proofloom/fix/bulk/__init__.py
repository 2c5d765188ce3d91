"""Repair the rows of datasets of proof attempts, on one pool of warm Lean workers."""

from collections.abc import Generator, Iterable
from dataclasses import replace
from pathlib import Path

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.core.progress import track_progress
from proofloom.corpora.attempt_layouts import iter_attempt_entries
from proofloom.corpora.dataset_files import DatasetRow, RejectedRow, read_rows
from proofloom.corpora.layouts import DatasetEntry, get_row_id
from proofloom.corpora.row_imports import build_row_imports, parse_row_imports
from proofloom.fix.bulk.records import RowResult
from proofloom.fix.bulk.row_repair import RowRepairer
from proofloom.fix.jobs import FixOptions, create_search_options
from proofloom.fix.proof_search import ProofSearcher
from proofloom.home import Home
from proofloom.lean_env.lake import load_lake_project
from proofloom.lean_env.locate import find_lake_root
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.toolchain import resolve_toolchain

#: A module name that is unlikely to collide with a library's root.
ROW_MODULE_NAME = "ProofloomRow"

Entry = DatasetEntry | RejectedRow


def fix_attempts(
    paths: str | Path | Iterable[str | Path],
    *,
    project: str | Path | None = None,
    column: str | None = None,
    header: str | None = None,
    home: Home | None = None,
    seconds: float | None = None,
    checkpoint: str | None = None,
    time_limit: float | None = None,
    resume: bool = True,
) -> Generator[RowResult, None, None]:
    """Yield one result for each row of the dataset files `paths`, which are never modified.

    Rows are checked in the Lake project `project`, which defaults to the one that contains the
    first file. They are grouped by imports, and keep their order within a group. After a
    `KeyboardInterrupt`, the remaining rows are yielded as blocked, and then it is raised again.
    The other arguments are those of `fix` and of `add_attempts`.
    """
    path_list = [paths] if isinstance(paths, str | Path) else paths
    files = list(dict.fromkeys(Path(path).expanduser() for path in path_list))
    home = home or Home.open()
    options = create_search_options(
        home, FixOptions(seconds, checkpoint, time_limit, resume=resume)
    )
    # A row has no project's linters to satisfy, so a repair that adds a warning counts.
    options = replace(options, check_warnings=False)
    rows = [row for file in files for row in read_rows(str(file), file)]
    if not rows:
        raise InvalidInputError(f"There are no rows in {', '.join(map(str, files)) or 'paths'}")
    row_ids = {row.location: get_row_id(row) for row in rows if isinstance(row, DatasetRow)}
    scanner = ModuleScanner(_load_project(project, files[0]))
    entries = iter_attempt_entries(rows, column, header)
    jobs = _group_by_imports(parse_row_imports(scanner.project.toolchain, entries))
    finished_count = 0
    try:
        headers = dict.fromkeys(job.imports for job in jobs if isinstance(job, DatasetEntry))
        modules = {imports: _create_module(scanner, imports) for imports in headers}
        with LeanPool(scanner.project, home.settings.lean) as pool:
            repairer = RowRepairer(pool, ProofSearcher(pool, options))

            def process_entry(entry: Entry) -> RowResult:
                if isinstance(entry, RejectedRow):
                    return RowResult(entry.item, row_ids.get(entry.item), "rejected", entry.reason)
                if isinstance(module := modules[entry.imports], str):
                    return RowResult(entry.location, entry.id, "rejected", module)
                return repairer.repair_row(entry, module)

            results = pool.map(process_entry, jobs)
            for result in track_progress(results, "Repairing rows", len(jobs)):
                finished_count += 1
                yield result
    except KeyboardInterrupt:
        for location in (job[0] for job in jobs[finished_count:]):
            explanation = "The run stopped before its result."
            yield RowResult(location, row_ids.get(location), "blocked", explanation)
        raise


def _load_project(directory: str | Path | None, file: Path) -> Project:
    parent = file.resolve().parent
    if root := Path(directory).expanduser() if directory else find_lake_root(parent):
        return load_lake_project(root)
    return Project(resolve_toolchain(parent), parent)


def _group_by_imports(entries: Iterable[Entry]) -> list[Entry]:
    """Return `entries` with equal imports adjacent. A rejected row stays after its predecessor."""
    groups: dict[tuple[str, ...] | None, list[Entry]] = {}
    imports = None
    for entry in entries:
        imports = entry.imports if isinstance(entry, DatasetEntry) else imports
        groups.setdefault(imports, []).append(entry)
    return [entry for group in groups.values() for entry in group]


def _create_module(scanner: ModuleScanner, imports: tuple[str, ...]) -> Module | str:
    """Build `imports`, and return the module of the rows that have them, or else the error."""
    try:
        missing = build_row_imports(scanner, [imports])
    except EnvironmentSetupError as error:
        return f"Its imports are not built: {error}"
    if missing and scanner.project.package:
        return f"It imports {min(missing)}, which {scanner.project.root} does not have"
    if missing:
        return f"It imports {min(missing)}. Name a Lake project that has it with --project."
    module = Module(ROW_MODULE_NAME, f"{ROW_MODULE_NAME}.lean", imports, trusted=False)
    return scanner.add_context_hashes([module])[0]
