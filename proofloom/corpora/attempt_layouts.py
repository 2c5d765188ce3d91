"""Convert the rows of a dataset of proof attempts to Lean files."""

import re
from collections.abc import Iterable, Iterator

from proofloom.corpora.dataset_files import DatasetRow, RejectedRow
from proofloom.corpora.layouts import (
    DatasetEntry,
    build_entry,
    build_whole_file_entry,
    get_cell_text,
    get_statement,
    iter_entries,
)
from proofloom.corpora.row_text import (
    has_declaration,
    join_statement_and_proof,
    remove_placeholder_proof,
)
from proofloom.lean_env.syntax import mask_comments, mask_comments_and_literals

ATTEMPT_COLUMN = "attempt"
#: The start of a command, after any `open … in` and `set_option … in`, which tactics have too.
_COMMAND_START = re.compile(
    r"(?:\s*+(?:open|set_option)\s[^\n]*?\bin\b)*+\s*+(?:@\[|(?:import|module|open|set_option"
    r"|theorem|lemma|example|def|abbrev|namespace|section|variable|private|noncomputable"
    r"|structure|inductive|class|instance|axiom|opaque|universe|attribute|mutual|local|scoped"
    r"|notation|public|protected)\s)"
)
_BY_SUFFIX = re.compile(r"\bby\s*+\Z")


def iter_attempt_entries(
    rows: Iterable[DatasetRow | RejectedRow], column: str | None = None, header: str | None = None
) -> Iterator[DatasetEntry | RejectedRow]:
    """Yield a Lean file or a rejection for each of `rows`.

    The attempt is in `column`, or else in `attempt`. The rows that have neither are read by
    `iter_entries`. `header` overrides the rows' header.
    """
    attempt_column, step_rows = (column or ATTEMPT_COLUMN).lower(), []
    for row in rows:
        if isinstance(row, RejectedRow):
            yield row
        elif get_cell_text(row, attempt_column):
            yield _convert_attempt_row(row, attempt_column, header)
        elif attempt_column in row.columns:
            yield RejectedRow(row.location, f"It has no text in {attempt_column}")
        elif "tactic" in row.columns:
            step_rows.append(row)
        else:
            yield from iter_entries([row], column, header)
    yield from iter_entries(step_rows, column, header)


def _convert_attempt_row(
    row: DatasetRow, column: str, header: str | None
) -> DatasetEntry | RejectedRow:
    attempt, statement = get_cell_text(row, column), get_statement(row)
    header = get_cell_text(row, "header") if header is None else header
    if not statement:
        return build_entry(row, header, attempt)
    # A completion that continues with further theorems still starts as a proof of `statement`.
    if not (_COMMAND_START.match(mask_comments(attempt)) and has_declaration(attempt)):
        text, term_text = join_statement_and_proof(statement, attempt)
        is_tactic_block = _BY_SUFFIX.search(mask_comments_and_literals(statement))
        return build_entry(row, header, text, None if is_tactic_block else term_text)
    claim = re.split(r"\b(?:theorem|lemma|example)\b", mask_comments(statement))[-1]
    claim, code = _remove_whitespace(remove_placeholder_proof(claim)), _remove_whitespace(attempt)
    # Lean compares the meanings later. Equal texts give all attempts at one problem the same split.
    if any(claim + proof_start in code for proof_start in (":=", "|", "where")):
        return build_whole_file_entry(row, header, attempt)
    return RejectedRow(row.location, f"Its {column} does not contain its statement")


def _remove_whitespace(code: str) -> str:
    return "".join(mask_comments(code).split())
