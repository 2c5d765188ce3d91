"""The stages that score the repair search on a training run's held-out examples."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages.proofs import fingerprint_lean_limits
from proofloom.pipeline.stages.search_parts import fingerprint_real_failure_search
from proofloom.pipeline.stages.training import HELD_OUT_ASSETS, fingerprint_trained_checkpoint_use

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_search_evaluations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.model_evaluation import build_search_evaluations

    build_search_evaluations(context)


def _build_gain_evaluations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.search_gains import build_gain_evaluations

    build_gain_evaluations(context)


def _fingerprint_time_budget(home: Home, partition: str) -> object:
    repair, limits = home.settings.repair, fingerprint_lean_limits(home, partition)
    return repair.evaluation_seconds, bool(repair.learned_order), limits


def _fingerprint_gains(home: Home, partition: str) -> object:
    return (
        fingerprint_real_failure_search(home, partition),
        fingerprint_trained_checkpoint_use(home, partition),
        fingerprint_lean_limits(home, partition),
    )


STAGES: tuple[Stage, ...] = (
    Stage(
        (
            Asset(
                "search_evaluations",
                "pass@1 of the repair search of `fix` on held-out examples, with no model.",
            ),
            Asset(
                "search_attempts",
                "Each repair that the search of `fix` found for a held-out example, with Lean's "
                "verdict.",
            ),
        ),
        "training",
        _build_search_evaluations,
        version="6",
        dependencies=("repair_examples", "proofs", "failed_attempts"),
        fingerprint=_fingerprint_time_budget,
        resources=("lean",),
    ),
    Stage(
        (
            Asset(
                "gain_evaluations",
                "The search of `fix` on held-out real failures, with and without each learned "
                "part, and the gain.",
            ),
            Asset(
                "gain_attempts",
                "Each result of the search with and without a learned part, with Lean's verdict.",
            ),
        ),
        "training",
        _build_gain_evaluations,
        version="4",
        dependencies=(*HELD_OUT_ASSETS, "checkpoints", "edit_rules", "move_weights"),
        fingerprint=_fingerprint_gains,
        resources=("torch", "lean"),
    ),
)
