"""The job that requests a training run from the launchpad, with settings as run configuration."""

import dagster as dg
from pydantic import Field

from proofloom.assets.metadata import describe_training_run
from proofloom.assets.stages import open_step
from proofloom.core.errors import InvalidInputError
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.resources.stage_resources import override_settings
from proofloom.resources.warehouse import WarehouseResource
from proofloom.warehouse.training_runs import request_training_run

#: Set, to the key of the training run, on the run that requested it.
REQUEST_TAG = "proofloom/requested_training_run"
TARGET_ASSETS = ["evaluations", "promotions"]


class TrainingConfig(dg.Config):
    """Overrides for one training run. Unset fields come from `[training]` and the profile."""

    corpora: list[str] = Field(default=[], description="Corpus names. The default is every corpus.")
    recipe: str | None = Field(default=None, description="cpu, gpu or gpu-fast.")
    explanations: bool | None = Field(default=None, description="Explain before repairing.")
    kinds: list[str] | None = Field(
        default=None, description="Example kinds: theorem, tactic, line, multi_line and real."
    )
    format: str | None = Field(default=None, description="brief, edit or whole.")
    base_model: str | None = Field(default=None, description="A chat model's id or directory.")
    max_steps: int | None = Field(default=None, description="The maximum optimiser step count.")
    gpus: int | None = Field(default=None, description="The data-parallel GPU count.")


@dg.op
def request_training(
    context: dg.OpExecutionContext, config: TrainingConfig, warehouse: WarehouseResource
) -> None:
    """Store a request for a training run whose partition is bound to the settings in `config`."""
    with open_step(context):
        overrides = config.model_dump(exclude_none=True, exclude={"corpora"})
        home = override_settings(warehouse.open_home(), "training", overrides)
        plan = Plan(home, Selection(stages_named(TARGET_ASSETS), tuple(config.corpora)))
        if (run := plan.training_run) is None:
            raise InvalidInputError("There is no corpus to train on. See `proofloom add lean`.")
    # The sensor reads the tag as soon as it sees the request.
    context.instance.add_run_tags(context.run_id, {REQUEST_TAG: run.key})
    request_training_run(home.storage, run)
    name = "{key} ({corpora}; {settings})".format(key=run.key, **describe_training_run(run))
    context.log.info(
        f"The sensor `requested_training` will train and evaluate {name}"
        if plan.unfinished_steps
        else f"{name} is already trained and evaluated"
    )


@dg.job(
    name="new_training_run",
    # The launchpad omits fields whose default is null, unless the job's configuration has them.
    config={"ops": {request_training.name: {"config": TrainingConfig().model_dump()}}},
)
def create_training_run() -> None:
    """Train and evaluate a model with the given settings, and promote it if it scores higher.

    A null setting comes from `[training]` and the recipe.
    """
    request_training()
