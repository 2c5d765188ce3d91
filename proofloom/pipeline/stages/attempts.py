"""Declarations of the stages `failed_attempts` and `verified_repairs`."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages.proofs import GROUP, fingerprint_lean_limits
from proofloom.pipeline.stages.sources import LEAN_SOURCES

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext


def _build_failed_attempts(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.real_failures import build_failed_attempts

    build_failed_attempts(context)


def _build_verified_repairs(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.real_failures import build_verified_repairs

    build_verified_repairs(context)


def _fingerprint_attempts(home: Home, partition: str) -> object:
    repair = home.settings.repair
    shares = repair.attempt_val_share, repair.attempt_test_share
    return shares, fingerprint_lean_limits(home, partition)


def _fingerprint_repairs(home: Home, partition: str) -> object:
    repair = home.settings.repair
    limits = repair.failure_seconds, fingerprint_lean_limits(home, partition)
    return limits, repair.val_share, repair.test_share


STAGES: tuple[Stage, ...] = (
    Stage(
        (
            Asset(
                "failed_attempts",
                "Registered proof attempts that Lean rejects, with the first error, split by "
                "statement.",
            ),
        ),
        GROUP,
        _build_failed_attempts,
        source=LEAN_SOURCES,
        version="3",
        fingerprint=_fingerprint_attempts,
        resources=("lean",),
    ),
    Stage(
        (
            Asset(
                "verified_repairs",
                "Repairs that the search of `fix` finds for the real failures of the train split.",
            ),
        ),
        GROUP,
        _build_verified_repairs,
        version="1",
        dependencies=("failed_attempts", "real_breakages", "proofs"),
        fingerprint=_fingerprint_repairs,
        resources=("lean",),
    ),
)
