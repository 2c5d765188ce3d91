"""Backfill queries and cancellation, for which Dagster has no public API."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus, PartitionBackfill

BACKFILL_TAG = "dagster/backfill"
COMPLETED_STATUSES = (BulkActionStatus.COMPLETED_SUCCESS, BulkActionStatus.COMPLETED_FAILED)


class Backfill(NamedTuple):
    id: str
    is_running: bool
    is_completed: bool
    """Whether all of its runs have ended, successfully or not, and it was not cancelled."""
    run_config: Mapping[str, Any]
    partition_counts: dict[str, int]
    """The number of targeted partitions, by asset. Empty for the backfill of a job."""


def list_backfills(
    instance: dg.DagsterInstance, created_after: datetime, backfill_ids: Sequence[str]
) -> list[Backfill]:
    """Return the backfills that are running, newer than `created_after`, or in `backfill_ids`."""
    filters = [
        BulkActionsFilter(statuses=[BulkActionStatus.REQUESTED]),
        BulkActionsFilter(created_after=created_after),
    ]
    if backfill_ids:
        filters.append(BulkActionsFilter(backfill_ids=backfill_ids))
    records = {
        record.backfill_id: record
        for backfill_filter in filters
        for record in instance.get_backfills(backfill_filter)
    }
    return list(map(_convert_record, records.values()))


def get_run_backfill(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Backfill | None:
    record = instance.get_backfill(run.tags[BACKFILL_TAG]) if BACKFILL_TAG in run.tags else None
    return _convert_record(record) if record else None


def cancel_backfill(instance: dg.DagsterInstance, backfill_id: str, reason: str) -> None:
    """Cancel `backfill_id` as the UI's button does, and show `reason` as its title."""
    if record := instance.get_backfill(backfill_id):
        instance.update_backfill(record._replace(status=BulkActionStatus.CANCELING, title=reason))


def _convert_record(record: PartitionBackfill) -> Backfill:
    partition_counts = {}
    if record.asset_backfill_data:
        target = record.asset_backfill_data.target_subset
        counts = dict.fromkeys(target.non_partitioned_asset_keys, 1) | {
            key: len(subset) for key, subset in target.partitions_subsets_by_asset_key.items()
        }
        partition_counts = {key.to_user_string(): count for key, count in counts.items()}
    return Backfill(
        record.backfill_id,
        is_running=record.status is BulkActionStatus.REQUESTED,
        is_completed=record.status in COMPLETED_STATUSES,
        run_config=record.run_config or {},
        partition_counts=partition_counts,
    )
