"""Tables of proofs, mutants, diagnostics and annotations."""

from proofloom.warehouse.schema import CORPUS, REVISION, Column, Table
from proofloom.warehouse.tables.repair import SWAP_COLUMNS


def _format_range_list_type(*labels: str) -> str:
    """Return the DuckDB type of a list of code point ranges, with a text field for each label."""
    fields = ("start INTEGER", "stop INTEGER", *(f'"{label}" VARCHAR' for label in labels))
    return f"STRUCT({', '.join(fields)})[]"


PROOFS = Table(
    "proofs",
    "The theorems of each corpus that compile.",
    (
        Column("proof_id", "VARCHAR", "A hash of the corpus, module, name and text"),
        CORPUS,
        REVISION,
        Column("module", "VARCHAR", "The module that declares it"),
        Column("name", "VARCHAR", "The theorem's full name"),
        Column("path", "VARCHAR", "Its file, relative to the corpus's source root"),
        Column("start_byte", "INTEGER", "Where the declaration starts in that file"),
        Column("end_byte", "INTEGER", "Where it ends"),
        Column("text", "VARCHAR", "The whole declaration: those bytes of the file"),
        Column("form", "VARCHAR", "`tactic`, `term`, `arms` (by cases) or `where`"),
        Column("body_start", "INTEGER", "Where the proof starts in `text`, in code points"),
        Column("body_stop", "INTEGER", "Where it stops"),
        Column(
            "own_names",
            _format_range_list_type(),
            "Its name in its heading, then in recursive calls",
        ),
        Column("tactics", _format_range_list_type("head"), "Each tactic, with its keyword"),
        Column(
            "uses",
            _format_range_list_type("name"),
            "Each identifier that names a theorem, with the full name",
        ),
        Column(
            "fields",
            _format_range_list_type("name"),
            "Each other constant after a dot, as in `h.symm`",
        ),
    ),
    sort_key="module, start_byte",
)

MUTANTS = Table(
    "mutants",
    "Deliberately mutated proofs. Lean may still accept one.",
    (
        Column("mutant_id", "VARCHAR", "A hash of the proof's id and the mutant's text"),
        Column("proof_id", "VARCHAR", "The proof that it was made from"),
        Column("kind", "VARCHAR", "`theorem`, `tactic`, `line` or `multi_line`"),
        Column(
            "method",
            "VARCHAR",
            "`embedding` or `similar_name` for a theorem swap, `tactic_class`, `borrowed`, "
            "`wrong_constant`, `dropped_hint`, `extra_step`, `wrong_cast`, or "
            "`llm:` and the model's name; joined by `+` for several mutations",
        ),
        Column("text", "VARCHAR", "Replaces the proof's `text`"),
        Column(
            "edits",
            _format_range_list_type("new", "kind"),
            "Each range of the proof that `new` replaced",
        ),
        *SWAP_COLUMNS,
    ),
    sort_key="mutant_id",
    lineage={
        "mutant_id proof_id": "proofs.proof_id",
        "mutant_id kind method text edits": "proofs.text proofs.tactics proofs.uses",
        " ".join(column.name for column in SWAP_COLUMNS): "proofs.uses proofs.fields",
    },
)

DIAGNOSTICS = Table(
    "diagnostics",
    "Lean's first error on each mutant that it rejects.",
    (
        Column("mutant_id", "VARCHAR", "The mutant"),
        Column("error", "VARCHAR", "The message"),
        Column("error_class", "VARCHAR", "The error's category, such as `type_mismatch`"),
        Column("line", "INTEGER", "Its line within the mutant's `text`, from 1"),
        Column("col", "INTEGER", "Its column, from 0, in code points"),
        Column("line_at_error", "VARCHAR", "The text of that line"),
        Column("state_at_error", "VARCHAR", "The goals there; empty where Lean has none"),
    ),
    sort_key="mutant_id",
    lineage={
        "mutant_id": "mutants.mutant_id",
        "error error_class line col line_at_error state_at_error": "mutants.text proofs.text",
    },
)

ANNOTATIONS = Table(
    "annotations",
    "Why each rejected mutant fails, and how to repair it.",
    (
        Column("mutant_id", "VARCHAR", "The mutant"),
        Column("explanation", "VARCHAR", "Why it fails"),
        Column("fix_suggestion", "VARCHAR", "How to repair it"),
        Column("method", "VARCHAR", "`llm:` and the model's name, or `template`"),
    ),
    sort_key="mutant_id",
    lineage={
        "mutant_id": "diagnostics.mutant_id",
        "explanation fix_suggestion": (
            "proofs.text mutants.edits diagnostics.error diagnostics.state_at_error"
        ),
    },
)

TABLES: tuple[Table, ...] = (PROOFS, MUTANTS, DIAGNOSTICS, ANNOTATIONS)
