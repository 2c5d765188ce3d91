"""The training stages: a LoRA checkpoint, its evaluation, and its promotion to the default."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from proofloom.core.errors import DamagedDataError
from proofloom.core.model_pins import read_pins
from proofloom.home import Home
from proofloom.ml.base_model import digest_local_model
from proofloom.ml.checkpoints import Checkpoint, list_added_checkpoints, read_trained_checkpoint
from proofloom.ml.retriever_promotion import get_retriever_version
from proofloom.pipeline.stage import Asset, Check, Stage
from proofloom.pipeline.stages.proofs import fingerprint_lean_limits

if TYPE_CHECKING:
    from proofloom.pipeline.stage_context import StageContext

GROUP = "training"
#: Increment this when a change to the code or weights in `ml/lemmas` changes the candidate lemmas.
LEMMA_RANKER_VERSION = "2"
#: Candidate lemmas are computed from `declarations` and `proofs`.
EXAMPLE_ASSETS = ("repair_examples", "declarations", "proofs")
HELD_OUT_ASSETS = (*EXAMPLE_ASSETS, "failed_attempts")


def _build_checkpoints(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.training import build_checkpoints

    fingerprint = CHECKPOINTS.version, CHECKPOINTS.fingerprint(context.home, context.partition)
    build_checkpoints(context, fingerprint)


def _build_evaluations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.model_evaluation import build_evaluations

    build_evaluations(context)


def _build_promotions(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.promotions import build_promotions

    build_promotions(context)


def _build_other_evaluations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.model_evaluation import build_other_evaluations

    build_other_evaluations(context)


def _build_explained_evaluations(context: "StageContext") -> None:
    from proofloom.pipeline.stages.bodies.model_evaluation import build_explained_evaluations

    build_explained_evaluations(context)


def _fingerprint_recipe(home: Home, partition: str) -> object:
    from proofloom.ml.recipe import Recipe

    recipe = Recipe.from_settings(home.settings)
    pin = read_pins(home.storage).get(recipe.base_model)
    base_version = pin.commit if pin and pin.is_updated else digest_local_model(recipe.base_model)
    return (
        recipe.model_dump(mode="json"),
        recipe.chat.version,
        recipe.lemmas and LEMMA_RANKER_VERSION,
        *filter(None, [base_version]),
    )


def _fingerprint_retriever_use(home: Home, checkpoints: Sequence[Checkpoint | None]) -> object:
    """Return the version of the retriever that supplies candidate lemmas to `checkpoints`."""
    is_used = any(checkpoint and checkpoint.uses_retriever for checkpoint in checkpoints)
    is_allowed = home.settings.repair.use_retriever != "never"
    return get_retriever_version(home.storage) if is_used and is_allowed else None


def fingerprint_trained_checkpoint_use(home: Home, partition: str) -> object:
    """Return the inputs that change the trained checkpoint's prompts but do not retrain it."""
    # The planner reports a damaged checkpoint, so its fingerprint must not raise.
    with suppress(DamagedDataError, ValueError):
        return _fingerprint_retriever_use(home, [read_trained_checkpoint(home.storage, partition)])
    return None


def _fingerprint_checkpoints(home: Home, partition: str) -> object:
    return _fingerprint_recipe(home, partition), [
        c.checkpoint_id for c in list_added_checkpoints(home.storage)
    ]


def _fingerprint_llms(home: Home, partition: str) -> object:
    from proofloom.ml.formats import EXPLANATION_PROMPT, LLM_CHAT_FORMAT

    settings = home.settings.evaluation
    return settings.models and (
        settings.model_dump(),
        LLM_CHAT_FORMAT.version,
        EXPLANATION_PROMPT.version,
    )


CHECKPOINTS = Stage(
    assets=(Asset("checkpoints", "A LoRA adapter that repairs Lean proofs, with its model card."),),
    group=GROUP,
    build=_build_checkpoints,
    version="2",
    dependencies=EXAMPLE_ASSETS,
    fingerprint=_fingerprint_recipe,
    resources=("torch",),
)

SAME_EXAMPLES = Check(
    "same_examples",
    "The base model and the tuned one each attempted every example once.",
    """SELECT example_id FROM attempts GROUP BY example_id
    HAVING count(*) <> 2 OR count(checkpoint_id) <> 1""",
)

EVALUATIONS = Stage(
    assets=(
        Asset(
            "evaluations",
            "pass@1 of the base and the tuned model on held-out examples, judged by Lean.",
        ),
        Asset(
            "attempts",
            "Each reply of the base and the tuned model to a held-out example, with Lean's "
            "verdict.",
            (SAME_EXAMPLES,),
        ),
    ),
    group=GROUP,
    build=_build_evaluations,
    version="2",
    dependencies=(*HELD_OUT_ASSETS, "checkpoints"),
    fingerprint=lambda home, partition: (
        _fingerprint_recipe(home, partition),
        fingerprint_trained_checkpoint_use(home, partition),
        fingerprint_lean_limits(home, partition),
        home.settings.evaluation.engine,
    ),
    resources=("torch", "lean"),
)


PROMOTIONS = Stage(
    assets=(
        Asset(
            "promotions",
            "Whether `fix` repairs more real failures of the validation split with each new "
            "checkpoint than with its default.",
        ),
    ),
    group=GROUP,
    build=_build_promotions,
    version="2",
    dependencies=(*HELD_OUT_ASSETS, "checkpoints"),
    fingerprint=lambda home, partition: (
        _fingerprint_checkpoints(home, partition),
        home.settings.repair.failure_seconds,
    ),
    resources=("torch", "lean"),
)

OTHER_EVALUATIONS = Stage(
    assets=(
        Asset(
            "other_evaluations",
            "pass@1 of added checkpoints and of `evaluation.models` on held-out examples.",
        ),
        Asset(
            "other_attempts",
            "Each reply of an added checkpoint or of `evaluation.models` to a held-out example, "
            "with Lean's verdict.",
        ),
    ),
    group=GROUP,
    build=_build_other_evaluations,
    version="2",
    dependencies=HELD_OUT_ASSETS,
    fingerprint=lambda home, partition: (
        _fingerprint_checkpoints(home, partition),
        _fingerprint_retriever_use(home, list_added_checkpoints(home.storage)),
        _fingerprint_llms(home, partition),
        fingerprint_lean_limits(home, partition),
    ),
    resources=("torch", "lean", "llm"),
)

EXPLAINED_EVALUATIONS = Stage(
    assets=(
        Asset(
            "explained_evaluations",
            "pass@1 of `evaluation.models`, given the base or the tuned model's explanation.",
        ),
        Asset(
            "explained_attempts",
            "Each reply of `evaluation.models` to a held-out example and its explanation, with "
            "Lean's verdict.",
        ),
    ),
    group=GROUP,
    build=_build_explained_evaluations,
    version="1",
    dependencies=("repair_examples", "proofs", "failed_attempts", "attempts"),
    fingerprint=lambda home, partition: (
        _fingerprint_llms(home, partition),
        fingerprint_lean_limits(home, partition),
    ),
    resources=("llm", "lean"),
)

STAGES: tuple[Stage, ...] = (
    CHECKPOINTS,
    EVALUATIONS,
    PROMOTIONS,
    OTHER_EVALUATIONS,
    EXPLAINED_EVALUATIONS,
)
