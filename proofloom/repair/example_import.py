"""Import of training examples from files in the layout of APRIL's release."""

import logging
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import pyarrow.parquet as pq
from pydantic import BaseModel, Field, ValidationError, create_model

from proofloom.core.errors import InvalidInputError, format_first_error
from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.lean_env.syntax import find_statement_end
from proofloom.repair.april_rows import normalize_row
from proofloom.repair.diagnostics import classify_error
from proofloom.repair.examples import BATCH_ROW_COUNT, compute_example_hashes, get_text_after_name
from proofloom.warehouse import engine
from proofloom.warehouse.corpus_registry import (
    Revision,
    list_revisions,
    register_revision,
    validate_name,
)
from proofloom.warehouse.partition_writer import PartitionWriter
from proofloom.warehouse.tables.repair import (
    APRIL_COLUMNS,
    ERROR_TYPES,
    REPAIR_EXAMPLES,
    REQUIRED,
    SPLITS,
)

logger = logging.getLogger(__name__)

_KINDS = {code: kind for kind, code in ERROR_TYPES.items()}
_FILE_NAME = re.compile(rf"({'|'.join(_KINDS)})_({'|'.join(SPLITS)})\.jsonl", re.IGNORECASE)
_Position = Annotated[int, Field(gt=-(2**31), lt=2**31)]
_FIELDS: dict[str, Any] = {
    column.name: (_Position | None if column.type == "INTEGER" else str | None, None)
    for column in APRIL_COLUMNS
}
_Row: type[BaseModel] = create_model("Row", **_FIELDS)


def get_examples_key(revision: Revision) -> str:
    return f"examples/{revision.key}/rows"


def get_rejects_key(revision: Revision) -> str:
    return f"examples/{revision.key}/rejects"


def iter_imported_examples(storage: Storage, revision: Revision) -> Iterator[dict[str, Any]]:
    """Yield the stored rows of `revision`, with their hashes computed again.

    The hashes that an earlier release stored would not match those of the other corpora.
    """
    for batch in pq.ParquetFile(storage.fetch(get_examples_key(revision))).iter_batches(
        BATCH_ROW_COUNT
    ):
        yield from (row | _compute_hashes(row) for row in batch.to_pylist())


def add_examples(storage: Storage, name: str, paths: Sequence[Path]) -> tuple[Revision, int, int]:
    """Register the examples in `paths` as the corpus `name`.

    Return the new revision, the number of imported rows and the number of rejected rows.
    """
    validate_name(name)
    if any(existing.kind != "examples" for existing in list_revisions(storage, name)):
        raise InvalidInputError(f"The name {name!r} is already registered for a Lean corpus")
    rejects = []
    with (
        tempfile.TemporaryDirectory(prefix="proofloom-") as temporary_directory,
        engine.connect_duckdb() as connection,
    ):
        writer = PartitionWriter(REPAIR_EXAMPLES, Path(temporary_directory) / "rows", connection)
        for file, error_type, split in _iter_example_files(paths):
            for line_number, row in _iter_rows(file):
                if empty_columns := [
                    column for column in REQUIRED if not (row[column] or "").strip()
                ]:
                    rejects.append(
                        (f"{name}:{file.name}:{line_number}", f"No {' or '.join(empty_columns)}")
                    )
                else:
                    writer.add_row(_convert_row(row, name, error_type, split))
        writer.close()
        row_count, content_hash = writer.count_and_hash_rows()
        if not row_count:
            cause = f" {rejects[0][0]}: {rejects[0][1]}" if rejects else ""
            raise InvalidInputError(f"The files contain no complete example.{cause}")
        revision = Revision(
            corpus=name, revision=digest_values(content_hash)[:8], kind="examples", shards=()
        )
        storage.write(get_examples_key(revision), Path(temporary_directory) / "rows")
    storage.write_json(get_rejects_key(revision), rejects)
    register_revision(storage, revision)
    return revision, row_count, len(rejects)


def _iter_example_files(paths: Sequence[Path]) -> Iterator[tuple[Path, str, str]]:
    """Yield the path, error type and split of each APRIL data file under `paths`."""
    for path in paths:
        files = sorted(path.rglob("*")) if path.is_dir() else [path]
        matching_files = [
            (candidate, match)
            for candidate in files
            if candidate.is_file() and (match := _FILE_NAME.fullmatch(candidate.name))
        ]
        if not matching_files:
            raise InvalidInputError(
                f"{path} is not in APRIL's layout: expected file names such as thme_train.jsonl"
            )
        for file in files:
            if ".jsonl" in file.name.lower() and not _FILE_NAME.fullmatch(file.name):
                logger.warning(
                    f"{file} is not imported: expected the name TYPE_SPLIT.jsonl, with a TYPE "
                    f"among {', '.join(_KINDS)} and a SPLIT among {', '.join(SPLITS)}."
                )
        yield from ((file, match[1].lower(), match[2].lower()) for file, match in matching_files)


def _iter_rows(file: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for line_number, line in enumerate(lines, 1):
                if line.strip():
                    yield line_number, _Row.model_validate_json(line).model_dump()
    except UnicodeDecodeError as error:
        raise InvalidInputError(f"{file} is not in UTF-8: {error}") from error
    except ValidationError as error:
        cause = format_first_error(error)
        raise InvalidInputError(f"{file}, line {line_number}: {cause}") from error
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}") from error


def _convert_row(row: dict[str, Any], corpus: str, error_type: str, split: str) -> dict[str, Any]:
    row = normalize_row(row)
    return row | {
        **_compute_hashes(row),
        "source": row["source"] or corpus,
        "error_type": error_type,
        "split": split,
        "kind": _KINDS[error_type],
        "error_class": classify_error(row["error"]),
        "corpus": corpus,
    }


def _compute_hashes(row: Mapping[str, Any]) -> dict[str, str]:
    correct = row["correct_proof"]
    return compute_example_hashes(correct, row["incorrect_proof"], _extract_statement(correct))


def _extract_statement(proof: str) -> str:
    """Return the statement of `proof`, found heuristically because Lean does not parse it."""
    declaration = get_text_after_name(proof)
    return declaration[: find_statement_end(declaration)]
