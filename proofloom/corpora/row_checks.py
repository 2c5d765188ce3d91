"""Apply a check that needs Lean to some of a dataset's rows, while they are registered."""

from collections.abc import Callable, Iterable, Iterator

from proofloom.core.progress import track_progress
from proofloom.corpora.dataset_files import RejectedRow
from proofloom.corpora.layouts import DatasetEntry
from proofloom.corpora.row_imports import build_row_imports
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.pool import LeanPool
from proofloom.lean_env.project import Module, Project
from proofloom.lean_env.settings import LeanSettings


def apply_lean_check(
    project: Project,
    settings: LeanSettings,
    entries: Iterable[DatasetEntry | RejectedRow],
    needs_check: Callable[[DatasetEntry], bool],
    check_entry: Callable[[LeanPool, DatasetEntry, Module], DatasetEntry | RejectedRow],
    progress_label: str,
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield `entries`, with the result of `check_entry` for each that `needs_check`.

    Those come last, and Lean is not started if there are none. One that imports a module which
    `project` lacks is rejected here, since a later revision would restore it without the check.
    """
    selected_entries = []
    for entry in entries:
        if isinstance(entry, DatasetEntry) and needs_check(entry):
            selected_entries.append(entry)
        else:
            yield entry
    if not selected_entries:
        return
    missing = build_row_imports(
        ModuleScanner(project), (entry.imports for entry in selected_entries)
    )
    for entry in selected_entries:
        if missing_imports := missing.intersection(entry.imports):
            reason = (
                f"It imports {min(missing_imports)}, which the project did not have when the "
                "dataset was added"
            )
            yield RejectedRow(entry.location, reason)
    # Sorting by imports lets a worker load each set of imports once.
    importable_entries = sorted(
        (entry for entry in selected_entries if missing.isdisjoint(entry.imports)),
        key=lambda entry: entry.imports,
    )
    if not importable_entries:
        return
    with LeanPool(project, settings) as pool:

        def check_as_module(entry: DatasetEntry) -> DatasetEntry | RejectedRow:
            return check_entry(pool, entry, Module("Row", "Row.lean", entry.imports, trusted=False))

        results = pool.map(check_as_module, importable_entries)
        yield from track_progress(results, progress_label, len(importable_entries))
