"""Parse and build the imports of a dataset's rows."""

import tempfile
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from proofloom.corpora.dataset_files import RejectedRow
from proofloom.corpora.layouts import DatasetEntry
from proofloom.lean_env.headers import parse_headers
from proofloom.lean_env.lake import build_modules
from proofloom.lean_env.module_scanner import ModuleScanner
from proofloom.lean_env.toolchain import Toolchain

#: The number of rows in memory at once. Each batch starts one Lean process.
BATCH_SIZE = 1024


def parse_row_imports(
    toolchain: Toolchain, entries: Iterable[DatasetEntry | RejectedRow]
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield `entries` in order, with `imports` set in each `DatasetEntry`."""
    remaining = iter(entries)
    while batch := list(islice(remaining, BATCH_SIZE)):
        texts = [entry.text for entry in batch if isinstance(entry, DatasetEntry)]
        with tempfile.TemporaryDirectory() as directory:
            files = [Path(directory, f"{index}.lean") for index in range(len(texts))]
            for file, text in zip(files, texts, strict=True):
                file.write_bytes(text)
            headers = iter(parse_headers(toolchain, files))
        for entry in batch:
            yield (
                entry._replace(imports=next(headers)) if isinstance(entry, DatasetEntry) else entry
            )


def build_row_imports(scanner: ModuleScanner, import_lists: Iterable[Iterable[str]]) -> set[str]:
    """Build the modules in `import_lists`, and return those that the scanner's project lacks."""
    imported = {name for imports in import_lists for name in imports}
    missing = {name for name in imported if not scanner.project.can_import(name)}
    build_modules(scanner.project, scanner.get_import_closure(imported - missing))
    return missing
