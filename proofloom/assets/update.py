"""The job `update_all`, which builds what is missing or stale."""

import logging

import dagster as dg
from pydantic import Field

from proofloom.assets.jobs import build_asset_definitions
from proofloom.assets.launcher import InProcessLauncher
from proofloom.assets.stages import open_step
from proofloom.core.errors import ProofloomError
from proofloom.pipeline.materialise import format_unfinished_steps, materialise
from proofloom.pipeline.selection import stages_named
from proofloom.pipeline.update import select_update
from proofloom.resources.instance import start_process_heartbeat
from proofloom.resources.stage_resources import (
    ArxivResource,
    EmbedderResource,
    LeanPoolResource,
    LLMResource,
)
from proofloom.resources.warehouse import WarehouseResource

logger = logging.getLogger(__name__)


class UpdateConfig(dg.Config):
    assets: list[str] = Field(
        default=["all"], description="The assets to update, with their dependencies."
    )
    train: bool = Field(
        default=False,
        description="Also train the current training run if it has no checkpoint yet. A stale "
        "checkpoint of that run is trained again in either case.",
    )
    download: bool = Field(
        default=False,
        description="With `papers.download`, also download the months that have added papers and "
        "were never downloaded.",
    )


@dg.op
def update_assets(
    context: dg.OpExecutionContext,
    config: UpdateConfig,
    warehouse: WarehouseResource,
    lean: LeanPoolResource,
    llm: LLMResource,
    embedder: EmbedderResource,
    arxiv: ArxivResource,
    pipes: dg.PipesSubprocessClient,
) -> None:
    """Register edited corpora, and execute each of the planner's batches as a run."""
    from proofloom.corpora.add import refresh_corpora

    resources = {"lean": lean, "llm": llm, "embedder": embedder, "arxiv": arxiv}
    with open_step(context):
        home, stages, errors = warehouse.open_home(), stages_named(config.assets), []
        for resource in resources.values():
            home = resource.apply_overrides(home)
        try:
            for revision in refresh_corpora(home):
                logger.info(
                    f"{revision.corpus} changed, and is now at revision {revision.revision}"
                )
        except ProofloomError as error:
            # A project that no longer builds must not stop the update of the papers.
            errors.append(str(error))
        update = select_update(home, stages, download=config.download, train=config.train)
        start_process_heartbeat(home)
        definitions = build_asset_definitions({"warehouse": warehouse, "pipes": pipes, **resources})
        launcher = InProcessLauncher(home, definitions, context.instance)
        if steps := materialise(home, update.selection, lambda _, b: launcher.launch_batch(b)):
            errors.append(format_unfinished_steps(steps))
        for omission in update.omissions:
            logger.warning(omission)
        if errors:
            raise ProofloomError("\n".join(errors))
        logger.info("Everything else is up to date." if update.omissions else "Up to date.")


@dg.job(name="update_all", tags={"dagster/priority": "1"})
def update_all_assets() -> None:
    """Build what is missing or stale. A first download or training needs its option."""
    update_assets()
