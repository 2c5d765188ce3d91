"""Retry limits and backoff, computed from Dagster's run history."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from time import time

import dagster as dg

from proofloom.core.hashing import digest_values

ATTEMPT_TAG = "proofloom/attempt"
#: Set, to the run's id, on a run that failed only because Dagster was stopped.
INTERRUPTED_TAG = "proofloom/interrupted"
PARTITION_TAG = "dagster/partition"
#: Set by Dagster's default launcher on the runs that it starts.
GRPC_INFO_TAG = ".dagster/grpc_info"
#: Set, to the run's id, on the stored runs that the launcher of version 0.1.0 started.
FORKED_TAG = "proofloom/forked"
ACTIVE_RUN_STATUSES = [
    dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")
]
#: For this long, a successful run that left its work unfinished counts as a failed attempt. Later,
#: equal inputs more probably mean that a setting was changed and reverted.
SUCCESS_EXPIRY_SECONDS = 86_400


@dataclass(frozen=True)
class AttemptHistory:
    """The runs that were launched for the same work on the same inputs, newest first."""

    key: str
    records: Sequence[dg.RunRecord]
    reset_time: float = 0
    """The Unix time before which attempts do not count, because another run replaced their work."""

    @classmethod
    def load(cls, instance: dg.DagsterInstance, *key_parts: object) -> "AttemptHistory":
        """Return the history of the runs that are tagged with the hash of `key_parts`."""
        key = digest_values(*key_parts)
        return cls(key, instance.get_run_records(dg.RunsFilter(tags={ATTEMPT_TAG: key})))

    @property
    def run_key(self) -> str:
        return digest_values(self.key, [record.dagster_run.run_id for record in self.records[:1]])

    def reset_at_other_build(
        self, instance: dg.DagsterInstance, asset: str, partition: str | None
    ) -> "AttemptHistory":
        """Return the history since a run on other inputs last built `partition` of `asset`."""
        if not self.records:
            return self
        selection = dg.AssetRecordsFilter(dg.AssetKey(asset), [partition] if partition else None)
        events = instance.fetch_materializations(selection, len(self.records) + 1).records
        return self._reset_at_other_run((event.run_id, event.timestamp) for event in events)

    def reset_at_other_success(self, instance: dg.DagsterInstance, job: str) -> "AttemptHistory":
        """Return the history since a run of `job` on other inputs last succeeded."""
        successes = dg.RunsFilter(job_name=job, statuses=[dg.DagsterRunStatus.SUCCESS])
        records = instance.get_run_records(successes, len(self.records) + 1)
        return self._reset_at_other_run((r.dagster_run.run_id, _get_end_time(r)) for r in records)

    def _reset_at_other_run(self, run_times: Iterable[tuple[str, float]]) -> "AttemptHistory":
        own_ids = {record.dagster_run.run_id for record in self.records}
        other_times = (timestamp for run_id, timestamp in run_times if run_id not in own_ids)
        return replace(self, reset_time=max(other_times, default=0))

    def get_next_attempt_time(
        self, retry_minutes: Sequence[float], min_storage_id: int = 0, assets: Collection[str] = ()
    ) -> float:
        """Return the earliest Unix time of the next attempt, given the delays in `retry_minutes`.

        The time is infinite after the last retry, or if the user cancelled the latest attempt.
        Runs whose storage id is below `min_storage_id` are ignored, and so are successful runs
        that were not asked to build any of `assets`.
        """
        attempts = [
            record
            for record in self.records
            if record.storage_id >= min_storage_id and _counts_as_attempt(record)
            if _get_end_time(record) >= self.reset_time
            if not (assets and _built_other_assets(record.dagster_run, assets))
        ]
        if not attempts:
            return 0
        was_cancelled = attempts[0].dagster_run.status is dg.DagsterRunStatus.CANCELED
        if was_cancelled or len(attempts) > len(retry_minutes):
            return math.inf
        return _get_end_time(attempts[0]) + 60 * retry_minutes[len(attempts) - 1]


def get_latest_storage_id(instance: dg.DagsterInstance, tags: dict[str, str]) -> int:
    """Return the storage id of the newest run with `tags`, or 0. Later runs have higher ids."""
    records = instance.get_run_records(dg.RunsFilter(tags=tags), limit=1)
    return records[0].storage_id if records else 0


def _get_end_time(record: dg.RunRecord) -> float:
    return record.end_time or record.update_timestamp.timestamp()


def _built_other_assets(run: dg.DagsterRun, assets: Collection[str]) -> bool:
    selected = {key.path[-1] for key in run.asset_selection or ()}
    return run.is_success and bool(selected) and selected.isdisjoint(assets)


def _counts_as_attempt(record: dg.RunRecord) -> bool:
    run = record.dagster_run
    # A re-execution inherits its parent's tags.
    if run.tags.get(INTERRUPTED_TAG) == run.run_id:
        return False
    return not run.is_success or time() - _get_end_time(record) < SUCCESS_EXPIRY_SECONDS


def mark_runs_interrupted(instance: dg.DagsterInstance) -> None:
    """Fail the runs of a stopped `proofloom ui`, and tag them so that sensors retry immediately."""
    for run in instance.get_runs(dg.RunsFilter(statuses=ACTIVE_RUN_STATUSES)):
        # Runs of the command line and of other machines have neither tag, and are still executing.
        if run.tags.get(FORKED_TAG) == run.run_id or GRPC_INFO_TAG in run.tags:
            if run.status is dg.DagsterRunStatus.CANCELING:
                instance.report_run_canceled(run)
            else:
                instance.add_run_tags(run.run_id, {INTERRUPTED_TAG: run.run_id})
                instance.report_run_failed(run, "`proofloom ui` was stopped.")


def has_active_runs(context: dg.SensorEvaluationContext) -> bool:
    """Return whether a run that the sensor of `context` launched is unfinished."""
    runs_filter = dg.RunsFilter(
        statuses=ACTIVE_RUN_STATUSES, tags={"dagster/sensor_name": context.sensor_name}
    )
    return bool(context.instance.get_run_ids(runs_filter, limit=1))
