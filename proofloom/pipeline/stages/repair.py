"""Declaration of the `repair_examples` stage and its asset checks."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Check, Stage
from proofloom.pipeline.stages.proofs import GROUP, fingerprint_annotations
from proofloom.warehouse.tables.repair import HIDDEN_NAME, REQUIRED

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_examples(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_examples import build_examples

    build_examples(context)


def _fingerprint_examples(home: Home, partition: str) -> object:
    repair = home.settings.repair
    return repair.val_share, repair.test_share, fingerprint_annotations(home, partition)


def _build_leakage_query(column: str) -> str:
    return f"""
        SELECT {column} AS shared, list(DISTINCT split) AS splits FROM repair_examples
        WHERE {column} IS NOT NULL GROUP BY ALL HAVING min(split) <> max(split)
    """


_PROMPT = f"concat_ws(' ', '', {', '.join(REQUIRED)}, line_at_error, state_at_error, '')"
_HAS_BLANK_FIELD = " OR ".join(
    f"NOT coalesce(regexp_matches({column}, '\\S'), false)" for column in REQUIRED
)

CHECKS = (
    Check(
        "no_leakage",
        "No statement, proof or library module is in two splits.",
        " UNION ALL ".join(map(_build_leakage_query, ("canonical_hash", "src_hash", "split_key"))),
    ),
    Check(
        "names_hidden",
        f"Each theorem is named {HIDDEN_NAME}, and no model input contains its full name.",
        f"""
        SELECT example_id, name FROM repair_examples
        WHERE name IS NOT NULL AND CASE
            WHEN NOT contains(correct_proof, '{HIDDEN_NAME}') THEN true
            WHEN contains(name, '.') AND contains({_PROMPT}, name)
            THEN regexp_matches({_PROMPT}, '[\\s`(\\[]' || regexp_escape(name) || '[\\s`)\\],]')
        END
        """,
    ),
    Check(
        "no_empty_fields",
        "Each example has both proofs, an error, an explanation and a fix suggestion.",
        f"SELECT example_id, name FROM repair_examples WHERE {_HAS_BLANK_FIELD}",
    ),
    Check(
        "no_duplicates",
        "No pair of correct and incorrect proofs occurs twice.",
        "SELECT example_id FROM repair_examples GROUP BY ALL HAVING count(*) > 1",
    ),
)

STAGES: tuple[Stage, ...] = (
    Stage(
        (
            Asset(
                "repair_examples",
                "Distinct pairs of a broken and a correct Lean proof, with names hidden, split for "
                "training, validation and testing.",
                CHECKS,
            ),
        ),
        GROUP,
        _build_examples,
        version="4",
        dependencies=(
            "proofs",
            "mutants",
            "diagnostics",
            "annotations",
            "real_breakages",
            "failed_attempts",
            "verified_repairs",
        ),
        fingerprint=_fingerprint_examples,
        resources=("llm",),
    ),
)
