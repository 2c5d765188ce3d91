"""The table of proofs that a new corpus revision broke."""

from proofloom.warehouse.schema import CORPUS, REVISION, Column, Table

ERROR_COLUMNS = (
    Column("error", "VARCHAR", "Lean's first error on the failing proof"),
    Column("error_class", "VARCHAR", "As in `diagnostics`"),
    Column("line", "INTEGER", "The error's line in that declaration, from 1"),
    Column("col", "INTEGER", "Its column, from 0, in code points"),
    Column("line_at_error", "VARCHAR", "The text of that line"),
    Column("state_at_error", "VARCHAR", "The goals there; empty where Lean has none"),
)

REAL_BREAKAGES = Table(
    "real_breakages",
    "An earlier proof of an unchanged statement, which Lean rejects in this revision.",
    (
        CORPUS,
        REVISION,
        Column("proof_id", "VARCHAR", "The theorem's proof in this revision"),
        Column("module", "VARCHAR", "The module that declares it"),
        Column("name", "VARCHAR", "The theorem's full name"),
        Column("old_revision", "VARCHAR", "The last revision or git commit with the old proof"),
        Column("incorrect_proof", "VARCHAR", "The declaration with the old proof"),
        Column("correct_proof", "VARCHAR", "The declaration as its maintainers have it now"),
        *ERROR_COLUMNS,
    ),
    sort_key="module, name, old_revision",
    lineage={
        "proof_id": "proofs.proof_id",
        "module": "proofs.module",
        "name": "proofs.name",
        "incorrect_proof correct_proof": "proofs.text",
        "error error_class line col line_at_error state_at_error": "proofs.text",
    },
)

TABLES: tuple[Table, ...] = (REAL_BREAKAGES,)
