"""The sensor that builds every missing or stale asset."""

from time import time

import dagster as dg

from proofloom.assets.update import UpdateConfig, update_all_assets, update_assets
from proofloom.home import Home
from proofloom.pipeline.status import find_unregistered_edits
from proofloom.sensors.attempts import ATTEMPT_TAG, AttemptHistory
from proofloom.sensors.build_target import IN_PROGRESS_MESSAGE, BuildTarget
from proofloom.sensors.run_requests import get_active_partitions
from proofloom.sensors.ticks import EmptyCursor, TickResult, define_sensor


@define_sensor("keep_up_to_date", EmptyCursor, update_all_assets, interval_seconds=30)
def build_stale_assets(instance: dg.DagsterInstance, home: Home, cursor: EmptyCursor) -> TickResult:
    """Build every missing or stale asset, as `proofloom run all` does."""
    if get_active_partitions(instance):
        return IN_PROGRESS_MESSAGE
    edits = find_unregistered_edits(home)
    attempts = AttemptHistory.load(instance, edits)
    attempts = attempts.reset_at_other_success(instance, update_all_assets.name)
    if edits and attempts.get_next_attempt_time(home.settings.sensors.retry_minutes) <= time():
        # Registering a revision builds its project, which would exceed a tick's timeout.
        config = dg.RunConfig(ops={update_assets.name: UpdateConfig(assets=[])})
        tags = {ATTEMPT_TAG: attempts.key}
        return [dg.RunRequest(attempts.run_key, config, tags, job_name=update_all_assets.name)]
    target = BuildTarget(assets=["all"], months=None)
    if requests := target.request_next_runs(instance, home):
        return requests
    names = ", ".join(edit.corpus for edit in edits)
    return f"The edits to {names} could not be registered." if edits else str(target)
