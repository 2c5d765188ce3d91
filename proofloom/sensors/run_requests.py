"""Conversion of a plan's ready batches into Dagster run requests."""

from collections import defaultdict
from dataclasses import dataclass, field
from time import time
from typing import Any

import dagster as dg

from proofloom.assets.jobs import JOB_NAMES, build_planned_run_tags
from proofloom.core.errors import ProofloomError
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.planner import Batch, Plan
from proofloom.pipeline.stage import GLOBAL_PARTITION, Stage
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.training_check import check_training_environment
from proofloom.sensors.attempts import (
    ACTIVE_RUN_STATUSES,
    ATTEMPT_TAG,
    PARTITION_TAG,
    AttemptHistory,
)
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.training_runs import register_training_run, restore_training_run

#: A tick times out after 60 seconds, and each request takes part of that time.
MAX_RUNS_PER_TICK = 100
#: The run launchers that execute on the sensors' machine, whose GPUs can therefore be checked.
LOCAL_LAUNCHERS = ("DefaultRunLauncher", "SyncInMemoryRunLauncher")
#: The asset groups that are not launched while this machine cannot train.
TRAINING_GROUPS = ("repair_data", "training")


@dataclass
class SchedulingResult:
    requests: list[dg.RunRequest] = field(default_factory=list)
    is_waiting: bool = False
    """Whether another run is building a partition that the plan needs."""
    retry_times: dict[str, float] = field(default_factory=dict)
    """The Unix time of the next attempt, by failed partition."""
    training_error: str = ""
    """The reason why no asset of `TRAINING_GROUPS` is requested."""


def get_active_partitions(instance: dg.DagsterInstance) -> set[str]:
    """Return the partitions of the queued and executing runs.

    Call it before planning, so that a run that ends in between is not launched again.
    """
    runs = instance.get_runs(dg.RunsFilter(statuses=ACTIVE_RUN_STATUSES))
    # An unpartitioned run counts as the global partition, unless it builds no asset.
    return {
        run.tags.get(PARTITION_TAG, GLOBAL_PARTITION)
        for run in runs
        if run.asset_selection or PARTITION_TAG in run.tags or run.job_name in JOB_NAMES.values()
    }


def find_training_error(instance: dg.DagsterInstance, plan: Plan) -> str:
    """Return why the training in `plan` would fail on this machine, or an empty string."""
    if type(instance.run_launcher).__name__ in LOCAL_LAUNCHERS:
        try:
            check_training_environment(plan)
        except ProofloomError as error:
            return str(error)
    return ""


def plan_run_requests(
    instance: dg.DagsterInstance,
    plan: Plan,
    active_partitions: set[str],
    run_config: dict[str, Any],
    min_storage_id: int = 0,
) -> SchedulingResult:
    """Return run requests for the ready batches of `plan`, except on `active_partitions`.

    Runs whose storage id is below `min_storage_id` do not count as attempts.
    """
    home, inputs, result = plan.catalog.home, plan.resolver, SchedulingResult()
    stages_by_partition: dict[tuple[Scope, str], list[Stage]] = defaultdict(list)
    for stage, partition in plan.states:
        stages_by_partition[stage.scope, partition].append(stage)

    def request_batch(batch: Batch) -> None:
        if batch.partition in active_partitions:
            result.is_waiting = True
            return
        stages = stages_by_partition[batch.scope, batch.partition]
        input_versions = [_get_external_inputs(inputs, stage, batch.partition) for stage in stages]
        partition_key = None if batch.scope is Scope.GLOBAL else batch.partition
        attempts = AttemptHistory.load(instance, batch.partition, input_versions)
        attempts = attempts.reset_at_other_build(instance, batch.assets[0], partition_key)
        attempt_time = attempts.get_next_attempt_time(
            home.settings.sensors.retry_minutes, min_storage_id, batch.assets
        )
        if attempt_time > time():
            result.retry_times[batch.partition] = attempt_time
            return
        if batch.scope is Scope.TRAINING and plan.training_run:
            register_training_run(home.storage, plan.training_run)
        request = dg.RunRequest(
            run_key=attempts.run_key,
            job_name=JOB_NAMES[batch.scope],
            partition_key=partition_key,
            asset_selection=[dg.AssetKey(name) for name in batch.assets],
            run_config=run_config,
            tags=build_planned_run_tags(home, batch) | {ATTEMPT_TAG: attempts.key},
        )
        result.requests.append(request)

    if plan.training_run:
        restore_training_run(home.storage, plan.training_run)
    result.training_error = find_training_error(instance, plan)
    ready_batches = plan.get_ready_batches(
        {step for step in plan.unfinished_steps if step.stage.group in TRAINING_GROUPS}
        if result.training_error
        else ()
    )
    for batch in ready_batches:
        if len(result.requests) < MAX_RUNS_PER_TICK:
            request_batch(batch)
    if not (result.requests or result.is_waiting or GLOBAL_PARTITION in result.retry_times):
        # A failed month must not keep the other months out of the index.
        global_stages = tuple(
            stage for stage, _ in plan.unfinished_steps if stage.scope is Scope.GLOBAL
        )
        if not all(inputs.is_fresh(stage, GLOBAL_PARTITION) for stage in global_stages):
            request_batch(Batch(GLOBAL_PARTITION, global_stages))
    return result


def _get_external_inputs(inputs: InputResolver, stage: Stage, partition: str) -> object:
    """Return the versions of what `stage` reads from outside `partition`.

    They identify an attempt, because the run's own progress does not change them.
    """
    upstream_versions = [
        # The remaining fields list files, whose names change at every rebuild.
        (asset, key, (record := inputs.catalog.get_record(asset, key)) and record[:4])
        for asset, key, *_ in inputs.list_upstream_partitions(stage, partition)
        if STAGE_BY_ASSET[asset].scope is not stage.scope
    ]
    fingerprint = stage.fingerprint(inputs.get_home(stage, partition), partition)
    return stage.name, stage.version, fingerprint, upstream_versions
