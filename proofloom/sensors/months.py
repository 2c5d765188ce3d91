"""Sensors that build new and backfilled arXiv months, up to the search index and the bridge."""

from datetime import UTC, datetime
from time import time

import dagster as dg
from pydantic import BaseModel

from proofloom.assets.backfills import has_implicit_partitions, is_materialize_all
from proofloom.assets.update import update_all_assets, update_assets
from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.papers.months import (
    get_completion_date,
    get_current_month,
    get_utc_date,
    list_months_between,
    list_months_with_sources,
)
from proofloom.pipeline.stages import ASSETS
from proofloom.resources.dagster_internals.backfills import (
    BACKFILL_TAG,
    Backfill,
    cancel_backfill,
    list_backfills,
)
from proofloom.resources.stage_resources import apply_run_overrides, extract_overrides
from proofloom.sensors.attempts import PARTITION_TAG, get_latest_storage_id
from proofloom.sensors.build_target import BuildTarget
from proofloom.sensors.ticks import TickResult, define_sensor

TARGET_ASSETS = ["cross_paper_edges", "bridge_edges", "similar_statements"]
NO_PAPERS_MESSAGE = (
    'No new month has papers. To fetch them from arXiv, set papers.download = "eprints".'
)
#: Backfills that started and ended earlier than this, while the sensor was stopped, are ignored.
LOOKBACK_SECONDS = 600
REPLACED_BACKFILL_TAG = "proofloom/replaced_backfill"


class MonthsCursor(BaseModel):
    months: list[str] = []
    """The months that may still change, or are not built yet."""
    latest: str = ""
    goal: BuildTarget | None = None


@define_sensor("new_months", MonthsCursor)
def build_new_months(instance: dg.DagsterInstance, home: Home, cursor: MonthsCursor) -> TickResult:
    """Build the current and each later arXiv month, daily until arXiv's listing of it is final."""
    if cursor.latest != get_current_month():
        month_range = (
            list_months_between(cursor.latest or get_current_month(), get_current_month()) or []
        )
        cursor.months += [month for month in month_range if month != cursor.latest]
        cursor.latest = get_current_month()
    target = cursor.goal
    if not target or time() >= target.planned_at + 60 * home.settings.sensors.poll_minutes:
        months = list_months_with_sources(home.storage, home.settings.papers, cursor.months)
        if not months:
            cursor.goal = None
            return NO_PAPERS_MESSAGE
        target = cursor.goal = BuildTarget(assets=TARGET_ASSETS, months=months)
    day, was_reached, target_months = get_utc_date(), target.reached, target.months or []
    requests = target.request_next_runs(instance, home)
    if target.reached and not was_reached:
        final_months = {month for month in target_months if get_completion_date(month) <= day}
        cursor.months = [month for month in cursor.months if month not in final_months]
    return requests or f"Following {', '.join(target_months)}. {target}"


class BackfillsCursor(BaseModel):
    looked_at: float = 0
    """The Unix time of the last query for backfills."""
    running: list[str] = []
    """The ids of the backfills that were running then."""
    goals: dict[str, BuildTarget] = {}
    """The unfinished target of each completed backfill, by backfill id."""


@define_sensor("finish_backfills", BackfillsCursor, update_all_assets, is_enabled=True)
def finish_backfills(
    instance: dg.DagsterInstance, home: Home, cursor: BackfillsCursor
) -> TickResult:
    """Build the search index and the bridge after each backfill of months has completed.

    A backfill of every partition, from Materialize all, is replaced by the job `update_all`.
    """
    backfills = _poll_backfills(instance, cursor)
    messages = ["A backfill is running."] if cursor.running else []
    for backfill in (b for b in backfills if b.is_running and is_materialize_all(b)):
        try:
            return [_replace_with_update(instance, home, backfill)]
        except InvalidInputError as error:
            messages.append(f"Backfill {backfill.id} is cancelled. {error}")
    for backfill_id, target in list(cursor.goals.items()):
        try:
            apply_run_overrides(instance, home, target.run_config)
        except InvalidInputError as error:
            # A backfill's configuration is immutable, so no later tick could succeed.
            del cursor.goals[backfill_id]
            messages.append(f"Backfill {backfill_id} is abandoned. {error}")
            continue
        if requests := target.request_next_runs(instance, home):
            return requests
        if target.reached:
            del cursor.goals[backfill_id]
        messages.append(f"Backfill {backfill_id}: {target}")
    return " ".join(messages) or "No backfill is unfinished."


def _poll_backfills(instance: dg.DagsterInstance, cursor: BackfillsCursor) -> list[Backfill]:
    """Return the running and recent backfills, and add a target for each that has completed."""
    now = time()
    since = datetime.fromtimestamp(max(cursor.looked_at or now, now - LOOKBACK_SECONDS), UTC)
    backfills = list_backfills(instance, created_after=since, backfill_ids=cursor.running)
    cursor.looked_at = now
    cursor.running = [backfill.id for backfill in backfills if backfill.is_running]
    for backfill in backfills:
        # Retrying months that the user did not choose would download them.
        is_eligible = backfill.is_completed and not has_implicit_partitions(backfill)
        if is_eligible and (months := _get_backfill_months(instance, backfill.id)):
            cursor.goals[backfill.id] = BuildTarget(
                assets=TARGET_ASSETS,
                months=months,
                run_config=extract_overrides(backfill.run_config),
                min_storage_id=get_latest_storage_id(instance, {BACKFILL_TAG: backfill.id}),
            )
    return backfills


def _replace_with_update(
    instance: dg.DagsterInstance, home: Home, backfill: Backfill
) -> dg.RunRequest:
    """Cancel `backfill`, and return a request to update its assets.

    Most of its runs would be of months without papers, and each run starts a process.
    """
    cancel_backfill(instance, backfill.id, f"Replaced by the job {update_all_assets.name}")
    overrides = extract_overrides(backfill.run_config)
    apply_run_overrides(instance, home, overrides)
    assets = [name for name in ASSETS if name in backfill.partition_counts]
    return dg.RunRequest(
        run_key=backfill.id,
        run_config=overrides | {"ops": {update_assets.name: {"config": {"assets": assets}}}},
        tags={REPLACED_BACKFILL_TAG: backfill.id},
        job_name=update_all_assets.name,
    )


def _get_backfill_months(instance: dg.DagsterInstance, backfill_id: str) -> list[str]:
    """Return the months that `backfill_id` ran, except those whose last run was cancelled."""
    runs = instance.get_runs(dg.RunsFilter.for_backfill(backfill_id), ascending=True)
    last_status = {run.tags.get(PARTITION_TAG): run.status for run in runs}
    all_months = list_months_between(None, get_current_month()) or []
    return [
        month
        for month in all_months
        if last_status.get(month) not in (None, dg.DagsterRunStatus.CANCELED)
    ]
