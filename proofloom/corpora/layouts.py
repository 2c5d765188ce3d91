"""Convert a dataset's rows to Lean files, inferring the layout from the column names."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from proofloom.corpora.dataset_files import DatasetRow, RejectedRow
from proofloom.corpora.row_text import (
    has_declaration,
    join_statement_and_proof,
    lacks_statement,
    prepend_header,
    prepend_missing_preamble,
    strip_code_fences,
)

#: Aliases of datasets on the Hub.
PRESETS = {
    "herald": "FrenzyMath/Herald_proofs",
    "lean-workbook": "Goedel-LM/Lean-workbook-proofs",
    "lean-workbook-steps": "internlm/Lean-Workbook",
    "numinamath-lean": "AI-MO/NuminaMath-LEAN",
}
#: Candidate columns, in order of precedence.
TEXT_COLUMNS = ("full_proof", "formal_proof", "text", "code", "lean", "proof")
ID_COLUMNS = ("id", "uuid", "problem_id", "name")
#: Lean Workbook's step rows have no header column.
WORKBOOK_HEADER = "import Mathlib\nopen BigOperators Real Nat Topology"
MAX_BYTES = 1 << 20


class DatasetEntry(NamedTuple):
    location: str
    id: str
    text: bytes
    term_text: bytes = b""
    """If `text` reads a bare proof as tactics, and it may be a term: the file with that term."""
    imports: tuple[str, ...] = ()
    """Set by `parse_row_imports`."""
    statement: str = ""
    """The row's header and statement, if `text` has its own copy of them, which may differ."""


def iter_entries(
    rows: Iterable[DatasetRow | RejectedRow], column: str | None = None, header: str | None = None
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield a Lean file or a rejection for each of `rows`, or for each group of tactic steps.

    `column` names the column of the Lean text, and `header` overrides the rows' header.
    """
    steps: dict[tuple[str, str], list[DatasetRow]] = {}
    for row in rows:
        if isinstance(row, RejectedRow):
            yield row
        elif not column and {"tactic", "formal_statement"} <= row.columns.keys():
            # A proof may span files of one format, but a file of another format holds a copy.
            steps.setdefault((row.file_suffix, get_row_id(row) or row.location), []).append(row)
        else:
            yield _convert_proof_row(
                row, column, get_cell_text(row, "header") if header is None else header
            )
    for group in steps.values():
        yield _convert_step_rows(group, WORKBOOK_HEADER if header is None else header)


def get_cell_text(row: DatasetRow, column: str) -> str:
    value = row.columns.get(column)
    if not isinstance(value, str):
        return ""
    text = strip_code_fences(re.sub(r"\r\n?", "\n", value).removeprefix("\ufeff"))
    return text if text.strip() else ""


def get_row_id(row: DatasetRow) -> str:
    values = (row.columns.get(column) for column in ID_COLUMNS)
    return next((str(value) for value in values if isinstance(value, str | int)), "")


def get_statement(row: DatasetRow) -> str:
    return get_cell_text(row, "formal_statement") or get_cell_text(row, "formal_theorem")


def _convert_proof_row(
    row: DatasetRow, column: str | None, header: str
) -> DatasetEntry | RejectedRow:
    columns = [column.lower()] if column else list(TEXT_COLUMNS)
    if not column and get_cell_text(row, "ground_truth_type").lower() == "complete":
        columns.insert(0, "formal_ground_truth")
    if text := next(filter(None, (get_cell_text(row, name) for name in columns)), ""):
        statement = get_statement(row)
        if statement and not has_declaration(text):
            return build_entry(row, header, *join_statement_and_proof(statement, text))
        return build_whole_file_entry(row, header, text)
    if present_columns := [name for name in columns if name in row.columns]:
        return RejectedRow(row.location, f"It has no text in {' or '.join(present_columns)}")
    return RejectedRow(
        row.location,
        f"It has no column named {' or '.join(columns)}. Choose one with --column: "
        + ascii(", ".join(row.columns))[:300],
    )


def _convert_step_rows(steps: list[DatasetRow], header: str) -> DatasetEntry | RejectedRow:
    first_step = steps[0]
    if (status := get_cell_text(first_step, "status").lower()) not in ("", "proved"):
        return RejectedRow(first_step.location, f"Its status is {status[:40]!a}")
    statement = get_cell_text(first_step, "formal_statement")
    tactics = "\n".join(get_cell_text(step, "tactic").strip("\n") for step in steps)
    if not statement or not tactics.strip():
        return RejectedRow(first_step.location, "It has no statement or no tactic")
    return build_entry(first_step, header, join_statement_and_proof(statement, tactics)[0])


def build_whole_file_entry(row: DatasetRow, header: str, text: str) -> DatasetEntry | RejectedRow:
    """Return the entry of `row`, whose `text` is more than a proof of the row's statement."""
    statement = get_statement(row)
    entry = build_entry(row, header, prepend_missing_preamble(statement, text))
    if isinstance(entry, DatasetEntry) and has_declaration(statement):
        return entry._replace(statement=prepend_header(header, statement))
    return entry


def build_entry(
    row: DatasetRow, header: str, text: str, term_text: str | None = None
) -> DatasetEntry | RejectedRow:
    if not header and isinstance(value := row.columns.get("header"), list | dict | int):
        return RejectedRow(row.location, f"Its header has type {type(value).__name__}, not text")
    try:
        encoded = f"{prepend_header(header, text)}\n".encode()
    except UnicodeEncodeError:
        return RejectedRow(row.location, "Its text is not UTF-8")
    if len(encoded) > MAX_BYTES:
        return RejectedRow(row.location, f"Its text is over {MAX_BYTES:,} bytes")
    if lacks_statement(header, text):
        return RejectedRow(row.location, "It has tactics, but no theorem in formal_statement")
    encoded_term = f"{prepend_header(header, term_text)}\n".encode() if term_text else b""
    return DatasetEntry(row.location, get_row_id(row), encoded, encoded_term)
