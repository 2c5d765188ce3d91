"""The asset graph, and a job for each partition scope."""

from collections.abc import Mapping

import dagster as dg

from proofloom.assets import formal_graph, informal_graph, repair_data, search, training
from proofloom.assets.freshness import check_freshness
from proofloom.assets.sources import SOURCE_ASSETS
from proofloom.assets.stages import PLANNED_TAG
from proofloom.home import Home
from proofloom.pipeline.planner import Batch
from proofloom.pipeline.stages import ASSETS, STAGE_BY_ASSET
from proofloom.resources.gpu_tags import get_gpu_tags
from proofloom.resources.run_logging import create_terminal_logger
from proofloom.warehouse.asset_layouts import Scope

JOB_NAMES = {
    Scope.SHARD: "corpus_shard",
    Scope.REVISION: "corpus_revision",
    Scope.TRAINING: "training_run",
    Scope.MONTH: "arxiv_month",
    Scope.GLOBAL: "whole_graph",
}

STAGE_ASSETS = dg.load_assets_from_modules(
    [formal_graph, informal_graph, search, repair_data, training]
)

ASSET_JOBS = [
    dg.define_asset_job(
        name,
        dg.AssetSelection.assets(*(name for name in ASSETS if STAGE_BY_ASSET[name].scope is scope)),
        description=f"Every asset of one {scope.value}.",
    )
    for scope, name in JOB_NAMES.items()
]


def build_asset_definitions(resources: Mapping[str, object]) -> dg.Definitions:
    """Return the assets, their checks and their jobs, bound to `resources`."""
    return dg.Definitions(
        assets=[*SOURCE_ASSETS, *STAGE_ASSETS],
        asset_checks=[check_freshness],
        jobs=ASSET_JOBS,
        resources=resources,
        # Starting a process for each step would take longer than most steps do.
        executor=dg.in_process_executor,
        loggers={"console": dg.colored_console_logger, "terminal": create_terminal_logger},
    )


def build_planned_run_tags(home: Home, batch: Batch) -> dict[str, str]:
    """Return the tags of the run that builds `batch`: planner marker, priority and GPU requests."""
    # A backfill of months can fill the queue for days, so every other run has a higher priority.
    tags = {PLANNED_TAG: "true", "dagster/priority": "0" if batch.scope is Scope.MONTH else "1"}
    return tags | (get_gpu_tags(home, batch.partition) if batch.scope is Scope.TRAINING else {})
