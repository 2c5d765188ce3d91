"""Runs a stage as a Dagster step, with the services that its resources supply."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import dagster as dg

from proofloom.assets.backfills import has_implicit_partitions
from proofloom.assets.metadata import FINGERPRINT_TAG, build_metadata, describe_training_run
from proofloom.core.errors import EnvironmentSetupError, ProofloomError
from proofloom.home import Home
from proofloom.papers.months import needs_first_download
from proofloom.pipeline.executor import (
    BuildResult,
    CheckFailedError,
    build_partition,
    read_stored_results,
)
from proofloom.pipeline.planner import find_skip_reason
from proofloom.pipeline.services import Services
from proofloom.pipeline.stage import GLOBAL_PARTITION, Stage
from proofloom.pipeline.stage_context import run_process
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.resources.dagster_internals.backfills import BACKFILL_TAG, get_run_backfill
from proofloom.resources.instance import tag_run_with_process
from proofloom.resources.run_logging import forward_logs
from proofloom.resources.stage_resources import StageResource
from proofloom.resources.warehouse import WarehouseResource
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.training_runs import get_training_run

#: Set on runs that the planner launches. They skip each step whose inputs are unchanged.
PLANNED_TAG = "proofloom/planned"
#: The metadata key that marks a failure which every other partition would also have.
BROKEN_ENVIRONMENT_KEY = "broken_environment"

AssetResults = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]


def is_bulk_run(run: dg.DagsterRun) -> bool:
    """Return whether the planner or a backfill launched `run`, possibly as one of thousands."""
    return PLANNED_TAG in run.tags or BACKFILL_TAG in run.tags


@contextmanager
def open_step(context: dg.OpExecutionContext) -> Iterator[None]:
    """Forward log records to the run's log, and report a `ProofloomError` as the step's failure."""
    tag_run_with_process(context.instance, context.run)
    try:
        with forward_logs(context.log):
            yield
    except ProofloomError as error:
        is_environment_error = isinstance(error, EnvironmentSetupError)
        raise dg.Failure(str(error), {BROKEN_ENVIRONMENT_KEY: is_environment_error}) from None


def run_stage(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    *resources: StageResource,
    pipes: dg.PipesSubprocessClient | None = None,
) -> AssetResults:
    """Build the run's partition of the stage whose op `context` executes, and yield its results."""
    stage = STAGE_BY_ASSET[context.op_def.name]
    partition = GLOBAL_PARTITION if stage.scope is Scope.GLOBAL else context.partition_key
    with open_step(context.op_execution_context):
        home, services = warehouse.open_home(), Services()
        for resource in resources:
            home, services = resource.apply_overrides(home), resource.bind_factory(services)
        if reason := find_skip_reason(Catalog(home), stage, partition):
            context.log.info(reason)
            for asset in stage.assets:
                yield dg.MaterializeResult(asset_key=asset.name, metadata={"skipped": reason})
        else:
            try:
                results = _build_results(
                    context, home, stage, partition, warehouse, services, pipes
                )
            except CheckFailedError as error:
                yield dg.AssetCheckResult(
                    passed=False,
                    asset_key=error.asset,
                    check_name=error.check,
                    metadata={"offending rows": dg.MetadataValue.md(error.failing_rows)},
                )
                raise
            for name, result in results.items():
                yield dg.MaterializeResult(
                    asset_key=name,
                    data_version=dg.DataVersion(result.record.version),
                    metadata=build_metadata(
                        context.instance, Catalog(home), name, partition, result
                    ),
                    tags={FINGERPRINT_TAG: result.record.inputs or ""},
                )
    for asset in stage.assets:
        for check in asset.checks:
            yield dg.AssetCheckResult(passed=True, asset_key=asset.name, check_name=check.name)


def _build_results(
    context: dg.AssetExecutionContext,
    home: Home,
    stage: Stage,
    partition: str,
    warehouse: WarehouseResource,
    services: Services,
    pipes: dg.PipesSubprocessClient | None,
) -> dict[str, BuildResult]:
    is_training = stage.scope is Scope.TRAINING
    if is_training:
        description = describe_training_run(get_training_run(home.storage, partition))
        tags = {f"proofloom/{name}": value for name, value in description.items()}
        context.instance.add_run_tags(context.run.run_id, tags)
    backfill = get_run_backfill(context.instance, context.run)
    if backfill and has_implicit_partitions(backfill):
        if is_training and (results := read_stored_results(Catalog(home), stage, partition)):
            return results
        _refuse_unrequested_work(home, stage, partition)
    with warehouse.get_connection() as connection:
        return build_partition(
            home,
            stage,
            partition,
            reuse=is_training or is_bulk_run(context.run),
            connection=connection,
            launch_process=partial(_run_with_pipes, context, pipes) if pipes else run_process,
            services=services,
        )


def _refuse_unrequested_work(home: Home, stage: Stage, partition: str) -> None:
    """Raise if the step would start a training or a first download."""
    is_download = "arxiv" in stage.resources and needs_first_download(home, partition)
    if is_download or stage.name == "checkpoints":
        raise ProofloomError(
            f"{partition} was not {'downloaded' if is_download else 'trained'}, because the "
            f"backfill did not name it. To request it, materialise that partition of {stage.name}."
        )


def _run_with_pipes(
    context: dg.AssetExecutionContext, pipes: dg.PipesSubprocessClient, command: Sequence[str]
) -> None:
    # Pipes warns about a preview feature that only Pipes itself uses.
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        pipes.run(command=list(command), context=context)
