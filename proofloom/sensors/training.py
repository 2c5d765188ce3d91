"""The sensor that builds the training runs requested on the launchpad."""

import dagster as dg

from proofloom.assets.training_requests import REQUEST_TAG, TARGET_ASSETS
from proofloom.home import Home
from proofloom.sensors.attempts import get_latest_storage_id
from proofloom.sensors.build_target import BuildTarget
from proofloom.sensors.run_requests import find_training_error
from proofloom.sensors.ticks import EmptyCursor, TickResult, define_sensor
from proofloom.warehouse.corpus_registry import get_corpus_name
from proofloom.warehouse.training_runs import delete_training_request, list_requested_runs


@define_sensor("requested_training", EmptyCursor, is_enabled=True, interval_seconds=15)
def build_requested_training(
    instance: dg.DagsterInstance, home: Home, cursor: EmptyCursor
) -> TickResult:
    """Build the training runs that the job `new_training_run` requested, oldest first."""
    errors = []
    for run in list_requested_runs(home.storage):
        run_home = run.apply_settings(home)
        corpora = [get_corpus_name(revision) for revision in run.revisions]
        request_id = get_latest_storage_id(instance, {REQUEST_TAG: run.key})
        target = BuildTarget(
            assets=TARGET_ASSETS, corpora=corpora, months=None, min_storage_id=request_id
        )
        if error := find_training_error(instance, target.create_plan(instance, run_home)):
            errors.append(f"{run.key} is waiting. {error}")
            continue
        requests = target.request_next_runs(instance, run_home)
        if target.is_in_progress:
            return requests or f"{run.key} is in progress."
        # A failed or cancelled run is retried only if it is requested again.
        if get_latest_storage_id(instance, {REQUEST_TAG: run.key}) == request_id:
            delete_training_request(home.storage, run.key)
    return " ".join(errors) or "No training run is waiting."
