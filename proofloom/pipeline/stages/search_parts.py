"""The stages that learn and promote the parts of the repair search that need no checkpoint."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.ml.retriever_promotion import get_retriever_version
from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages.training import GROUP

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext

REAL_FAILURE_ASSETS = ("repair_examples", "proofs", "failed_attempts")


def _build_edit_rules(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.edit_rules import build_edit_rules

    build_edit_rules(context)


def _build_rule_promotions(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.promotions import build_rule_promotions

    build_rule_promotions(context)


def _build_move_weights(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.move_weights import build_move_weights

    build_move_weights(context)


def _build_order_promotions(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.promotions import build_order_promotions

    build_order_promotions(context)


def _build_retriever_promotions(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.promotions import build_retriever_promotions

    build_retriever_promotions(context)


def _fingerprint_failure_seconds(home: Home, partition: str) -> object:
    return home.settings.repair.failure_seconds


def fingerprint_real_failure_search(home: Home, partition: str) -> object:
    """Return the search's settings and the retriever's version.

    The retriever belongs to no training run, so it is compared if it exists, as an added
    checkpoint is.
    """
    repair = home.settings.repair
    return repair.failure_seconds, bool(repair.learned_order), get_retriever_version(home.storage)


EDIT_RULES = Stage(
    assets=(
        Asset(
            "edit_rules",
            "The replacements and changes of lemma lists that repaired the real failures of the "
            "train split.",
        ),
    ),
    group=GROUP,
    build=_build_edit_rules,
    version="1",
    dependencies=("repair_examples",),
)

RULE_PROMOTIONS = Stage(
    assets=(
        Asset(
            "rule_promotions",
            "Whether `fix` repairs more real failures of the validation split with the new edit "
            "rules than with its default.",
        ),
    ),
    group=GROUP,
    build=_build_rule_promotions,
    version="1",
    dependencies=(*REAL_FAILURE_ASSETS, "edit_rules"),
    fingerprint=_fingerprint_failure_seconds,
    resources=("lean",),
)

MOVE_WEIGHTS = Stage(
    assets=(
        Asset(
            "move_weights",
            "The order of the search's moves, fitted to its trials on the real failures of the "
            "train split.",
        ),
    ),
    group=GROUP,
    build=_build_move_weights,
    version="1",
    dependencies=REAL_FAILURE_ASSETS,
    fingerprint=_fingerprint_failure_seconds,
    resources=("lean",),
)

ORDER_PROMOTIONS = Stage(
    assets=(
        Asset(
            "order_promotions",
            "Whether `fix` repairs more real failures of the validation split with the new order "
            "of moves than with its default.",
        ),
    ),
    group=GROUP,
    build=_build_order_promotions,
    version="1",
    dependencies=(*REAL_FAILURE_ASSETS, "move_weights"),
    fingerprint=_fingerprint_failure_seconds,
    resources=("lean",),
)

RETRIEVER_PROMOTIONS = Stage(
    assets=(
        Asset(
            "retriever_promotions",
            "Whether `fix` repairs more real failures of the validation split with the premise "
            "retriever than without it.",
        ),
    ),
    group=GROUP,
    build=_build_retriever_promotions,
    version="1",
    dependencies=REAL_FAILURE_ASSETS,
    fingerprint=fingerprint_real_failure_search,
    resources=("lean",),
)

STAGES: tuple[Stage, ...] = (
    EDIT_RULES,
    RULE_PROMOTIONS,
    MOVE_WEIGHTS,
    ORDER_PROMOTIONS,
    RETRIEVER_PROMOTIONS,
)
