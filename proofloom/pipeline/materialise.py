"""Launches the planner's batches until no runnable step remains."""

import logging
from collections import Counter
from collections.abc import Callable

from proofloom.core.errors import ProofloomError
from proofloom.core.progress import track_progress
from proofloom.home import Home
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.planner import Batch, Plan, Step
from proofloom.pipeline.selection import Selection
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.training_check import check_training_environment
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.materialization_records import MaterializationRecord, read_record
from proofloom.warehouse.training_runs import register_training_run

logger = logging.getLogger(__name__)

#: Bounds a run while another process keeps changing its inputs.
MAX_LAUNCHES_PER_STEP = 3


def build_batch_in_process(home: Home, batch: Batch) -> None:
    """Build each step of `batch` in this process, without Dagster. Exceptions propagate."""
    from proofloom.pipeline.executor import build_partition

    for stage, partition in batch.steps:
        build_partition(home, stage, partition, reuse=True)


def materialise(
    home: Home, selection: Selection, launch: Callable[[Home, Batch], None] = build_batch_in_process
) -> list[Step]:
    """Build the missing, stale and damaged steps of `selection`, calling `launch` for each batch.

    Return the steps that failed or depend on a failed step. A failed step is not retried, and
    blocks only its dependents. A step whose inputs change during the run is launched up to
    `MAX_LAUNCHES_PER_STEP` times.
    """
    plan = Plan(home, selection)
    # Upgrading a record can reveal damage, which a second pass recovers.
    for _ in range(2):
        if not _recover_partitions(plan):
            break
        plan = Plan(home, selection)
    check_training_environment(plan)
    failed: set[Step] = set()
    success_counts: Counter[Step] = Counter()
    exhausted: set[Step] = set()
    while True:
        if plan.training_run and any(step.stage.scope is Scope.TRAINING for step in plan.states):
            register_training_run(home.storage, plan.training_run)
        if not (batches := plan.get_ready_batches(failed)):
            break
        for batch in track_progress(batches, _describe_batches(plan, batches), len(batches)):
            previous = {step: _read_step_record(home, step) for step in batch.steps}
            launch(home, batch)
            failed.update(s for s in batch.steps if not _has_succeeded(home, s, previous[s]))
            success_counts.update(step for step in batch.steps if step not in failed)
        exhausted = {s for s, count in success_counts.items() if count >= MAX_LAUNCHES_PER_STEP}
        plan = Plan(home, selection, assume_fresh=exhausted, previous=plan)
    if exhausted and len(Plan(home, selection).unfinished_steps) > len(plan.unfinished_steps):
        logger.warning("Inputs kept changing during this run. Run again to build the last changes.")
    return plan.unfinished_steps + _rebuild_superseded_steps(plan)


def format_unfinished_steps(steps: list[Step]) -> str:
    names = ", ".join(dict.fromkeys(step.stage.name for step in steps))
    return f"Unfinished assets: {names}. Run again to retry their failed partitions."


def _describe_batches(plan: Plan, batches: list[Batch]) -> str:
    """Return the label of the progress of `batches`, with the step count that it excludes."""
    later_count = len(plan.unfinished_steps) - sum(len(batch.stages) for batch in batches)
    return f"Partitions (later steps: {later_count:,})" if later_count else "Partitions"


def _recover_partitions(plan: Plan) -> bool:
    """Repair the damage that needs no rebuild, and return whether `plan` is now out of date."""
    has_recommitted = False
    if plan.damage:
        from proofloom.pipeline.recovery import recommit_partition

        for damage in plan.damage:
            if recommit_partition(plan.catalog.home.storage, damage):
                logger.info(f"{damage.partition}: recovered {damage.table} from Parquet files")
                has_recommitted = True
    return upgrade_old_records(plan) or has_recommitted


def upgrade_old_records(plan: Plan) -> bool:
    """Add file lists to the records of `plan` that lack them, and return whether any did."""
    records = {key: plan.catalog.get_record(*key) for key in plan.stored_partitions}
    keys = [key for key, record in records.items() if record and record.needs_upgrade]
    if keys:
        from proofloom.pipeline.recovery import upgrade_records

        logger.info(f"Verifying {len(keys):,} partitions that an earlier release stored")
        upgrade_records(plan.catalog.home.storage, keys)
    return bool(keys)


def _read_step_record(home: Home, step: Step) -> MaterializationRecord | None:
    # The record of the last asset is written last.
    return read_record(home.storage, step.stage.assets[-1].name, step.partition)


def _has_succeeded(home: Home, step: Step, previous: MaterializationRecord | None) -> bool:
    """Return whether `step` was committed since `previous` was read, or needed no rebuild."""
    record = _read_step_record(home, step)
    if record is None or record.inputs is None:
        return False
    return record != previous or InputResolver(Catalog(home), STAGE_BY_ASSET).is_reusable(*step)


def _rebuild_superseded_steps(plan: Plan) -> list[Step]:
    """Rebuild the damaged partitions of earlier revisions and training runs.

    Return the failed steps that a current view needs. Dagster does not list earlier revisions'
    partitions, so these run in this process.
    """
    home, failed = plan.catalog.home, []
    for step in (step for step in plan.damaged_steps if step not in plan.states):
        logger.info(f"{step.partition}: rebuilding {step.stage.name}")
        try:
            build_batch_in_process(home, Batch(step.partition, (step.stage,)))
        except ProofloomError as error:
            logger.warning(
                f"  {step.stage.name} stays damaged: {error}\n  Restore it from a backup, or "
                "discard it with `proofloom remove damaged`.",
            )
            if any(
                ref.partition == step.partition
                for ref in plan.catalog.list_current_partitions(step.stage.name)
            ):
                failed.append(step)
    return failed
