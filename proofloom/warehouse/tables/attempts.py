"""Tables of real failures with no known fix, and of the repairs that the search finds for them."""

from dataclasses import replace

from proofloom.warehouse.schema import CORPUS, REVISION, Column, Table
from proofloom.warehouse.tables.breakages import ERROR_COLUMNS
from proofloom.warehouse.tables.proofs import PROOFS

#: The `kind` of a failed attempt in evaluations, and the kinds that are not mutants.
ATTEMPT_KIND = "attempt"
REAL_FAILURE_KINDS = ("real", ATTEMPT_KIND)

_ERROR_NAMES = " ".join(column.name for column in ERROR_COLUMNS)

FAILED_ATTEMPTS = Table(
    "failed_attempts",
    "The registered proof attempts that Lean rejects, although it accepts their statements.",
    (
        *(
            replace(column, description="The row: `Row.` and its id")
            if column.name == "module"
            else column
            for column in PROOFS.columns
        ),
        *ERROR_COLUMNS,
        Column("example_id", "VARCHAR", "A hash of the attempt, the same under any name"),
        Column("statement_hash", "VARCHAR", "As in `repair_examples`"),
        Column("canonical_hash", "VARCHAR", "As in `repair_examples`"),
        Column("split", "VARCHAR", "`train`, `val` or `test`, chosen by the statement alone"),
    ),
    sort_key="module",
)

VERIFIED_REPAIRS = Table(
    "verified_repairs",
    "The search's repairs of the failed attempts and real breakages of the train split.",
    (
        CORPUS,
        REVISION,
        Column("proof_id", "VARCHAR", "The row of `failed_attempts`, or else of `proofs`"),
        Column("module", "VARCHAR", "The module or row that declares the theorem"),
        Column("name", "VARCHAR", "The theorem's full name"),
        Column("kind", "VARCHAR", "`attempt`, or `real` for a real breakage"),
        Column("incorrect_proof", "VARCHAR", "The declaration as Lean rejects it"),
        Column("correct_proof", "VARCHAR", "The repair, which passed the strict verdict"),
        *ERROR_COLUMNS,
        Column("uses_automation", "BOOLEAN", "Whether an automation tactic replaces its steps"),
    ),
    sort_key="module, name, incorrect_proof",
    lineage={
        **{
            name: f"failed_attempts.{name} real_breakages.{name}"
            for name in f"proof_id module name {_ERROR_NAMES}".split()
        },
        "incorrect_proof correct_proof": "failed_attempts.text real_breakages.incorrect_proof",
    },
)

TABLES: tuple[Table, ...] = (FAILED_ATTEMPTS, VERIFIED_REPAIRS)
