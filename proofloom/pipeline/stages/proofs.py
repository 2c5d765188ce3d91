"""Declarations of the per-shard stages `proofs`, `mutants`, `diagnostics` and `annotations`."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages.search import get_embedding_settings, get_tagline_settings
from proofloom.pipeline.stages.sources import LEAN_SOURCES

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext

GROUP = "repair_data"


def _build_proofs(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_data import build_proofs

    build_proofs(context)


def _build_mutants(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_data import build_mutants

    build_mutants(context)


def _build_diagnostics(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_data import build_diagnostics

    build_diagnostics(context)


def _build_annotations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.repair_data import build_annotations

    build_annotations(context)


def fingerprint_lean_limits(home: Home, partition: str) -> object:
    """Return the `[lean]` limits, so that changing one retries the items that exceeded it."""
    return home.settings.lean.model_dump(exclude={"workers"})


def _fingerprint_mutants(home: Home, partition: str) -> object:
    settings = home.settings
    sampling = settings.repair.model_dump(
        include={"mutants_per_proof", "mix", "mutations_per_mutant"}
    )
    neighbours = get_embedding_settings(home, partition), get_tagline_settings(home, partition)
    if model := settings.llm.get_model("mutants"):
        from proofloom.repair.prompts import REDACTED

        return settings.seed, sampling, neighbours, model, REDACTED.version
    return settings.seed, sampling, neighbours


def fingerprint_annotations(home: Home, partition: str) -> object:
    if model := home.settings.llm.get_model("annotations"):
        from proofloom.repair.prompts import ANNOTATION

        return model, ANNOTATION.version
    return None


STAGES: tuple[Stage, ...] = (
    Stage(
        (Asset("proofs", "The Lean theorems that compile, with their text and syntax ranges."),),
        GROUP,
        _build_proofs,
        source=LEAN_SOURCES,
        version="2",
        fingerprint=fingerprint_lean_limits,
        resources=("lean",),
    ),
    Stage(
        (
            Asset(
                "mutants",
                "Lean proofs broken on purpose, by replacing a theorem, tactic, line or suffix.",
            ),
        ),
        GROUP,
        _build_mutants,
        version="4",
        dependencies=("proofs",),
        fingerprint=_fingerprint_mutants,
        resources=("lean", "llm", "embedder"),
    ),
    Stage(
        (
            Asset(
                "diagnostics",
                "Lean's first error and goal state for each mutated proof that it rejects.",
            ),
        ),
        GROUP,
        _build_diagnostics,
        version="2",
        dependencies=("proofs", "mutants"),
        fingerprint=fingerprint_lean_limits,
        resources=("lean",),
    ),
    Stage(
        (
            Asset(
                "annotations",
                "An explanation of why each mutated proof fails, and of how to repair it.",
            ),
        ),
        GROUP,
        _build_annotations,
        version="2",
        dependencies=("proofs", "mutants", "diagnostics"),
        fingerprint=fingerprint_annotations,
        resources=("llm",),
    ),
)
