"""The table of training examples: APRIL's released columns, plus provenance columns."""

from proofloom.warehouse.schema import Column, Table

#: The placeholder for the theorem's name in an example.
HIDDEN_NAME = "lean_problem"
SPLITS = ("train", "val", "test")
#: Columns that must be non-empty in every example.
REQUIRED = ("correct_proof", "incorrect_proof", "error", "explanation", "fix_suggestion")
#: APRIL's code for each kind of mutation, and ours for a real breakage.
ERROR_TYPES = {
    "theorem": "thme",
    "tactic": "tme",
    "line": "lme",
    "multi_line": "mlme",
    "real": "real",
}

SWAP_COLUMNS = (
    Column("correct_name", "VARCHAR", "For a theorem swap, the theorem that the proof needs"),
    Column("incorrect_name", "VARCHAR", "The theorem that replaced it"),
    Column("correct_formal", "VARCHAR", "The signature of `correct_name`"),
    Column("incorrect_formal", "VARCHAR", "The signature of `incorrect_name`"),
    Column("correct_informal", "VARCHAR", "The tagline of `correct_name`"),
    Column("incorrect_informal", "VARCHAR", "The tagline of `incorrect_name`"),
)
APRIL_COLUMNS = (
    Column("path", "VARCHAR", "The proof's file, relative to the corpus's source root"),
    Column("theorem", "VARCHAR", "For a theorem swap, the replaced name as the proof spells it"),
    Column("src_hash", "VARCHAR", "A hash of the correct proof, the same under any name"),
    Column("correct_proof", "VARCHAR", f"The declaration, named `{HIDDEN_NAME}`"),
    Column("incorrect_proof", "VARCHAR", "The declaration as Lean rejects it"),
    *SWAP_COLUMNS,
    Column("line", "INTEGER", "The error's line in `incorrect_proof`, from 1"),
    Column("col", "INTEGER", "Its column, from 0, in code points"),
    Column("error", "VARCHAR", "Lean's first error"),
    Column("line_at_error", "VARCHAR", "The text of that line"),
    Column("state_at_error", "VARCHAR", "The goals there; empty where Lean has none"),
    Column("explanation", "VARCHAR", "Why the proof fails"),
    Column("fix_suggestion", "VARCHAR", "How to repair it"),
    Column("source", "VARCHAR", "The corpus, or the source that an imported row names"),
    Column("error_type", "VARCHAR", "`kind` in APRIL's code: `thme`, `tme`, `lme`, `mlme`; `real`"),
    Column("split", "VARCHAR", "`train`, `val` or `test`"),
)

REPAIR_EXAMPLES = Table(
    "repair_examples",
    "A failing proof, Lean's feedback, an explanation and the correct proof, for the newest "
    "training run.",
    (
        Column("example_id", "VARCHAR", "A hash of the two proofs"),
        *APRIL_COLUMNS,
        Column(
            "kind",
            "VARCHAR",
            "`theorem`, `tactic`, `line`, `multi_line`, or `real` for a real breakage or a "
            "verified repair",
        ),
        Column("error_class", "VARCHAR", "As in `diagnostics`"),
        Column("statement_hash", "VARCHAR", "A hash of the statement, the same under any name"),
        Column(
            "canonical_hash",
            "VARCHAR",
            "A hash of the statement that also ignores its spacing and the names of its variables",
        ),
        Column("split_key", "VARCHAR", "The module or statement hash that chose the split"),
        Column("proof_id", "VARCHAR", "The correct proof; null for an imported example"),
        Column("mutant_id", "VARCHAR", "The mutant; null for a real or an imported example"),
        Column("corpus", "VARCHAR", "The registered name of the corpus or of the imported set"),
        Column("shard", "VARCHAR", "The partition that holds the proof; null if imported"),
        Column("module", "VARCHAR", "The proof's module; null if imported"),
        Column("name", "VARCHAR", "The theorem's full name. Never show it to a model"),
    ),
    lineage={
        "example_id src_hash statement_hash canonical_hash correct_proof": "proofs.text",
        "example_id incorrect_proof": "mutants.text real_breakages.incorrect_proof",
        "incorrect_proof example_id": "verified_repairs.incorrect_proof",
        "example_id src_hash correct_proof": "verified_repairs.correct_proof",
        "theorem": "mutants.edits",
        "kind error_type": "mutants.kind",
        "mutant_id": "mutants.mutant_id",
        "split split_key": "proofs.module",
        **{name: f"proofs.{name}" for name in ("proof_id", "path", "module", "name")},
        **{column.name: f"mutants.{column.name}" for column in SWAP_COLUMNS},
        **{
            name: f"diagnostics.{name} real_breakages.{name}"
            for name in ("error", "error_class", "line", "col", "line_at_error", "state_at_error")
        },
        **{name: f"annotations.{name}" for name in ("explanation", "fix_suggestion")},
    },
)

TABLES: tuple[Table, ...] = (REPAIR_EXAMPLES,)
