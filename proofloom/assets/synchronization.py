"""Synchronisation of a Dagster instance with the inputs that are registered in a home."""

import dagster as dg

from proofloom.assets.partitions import sync_partitions
from proofloom.assets.sources import observe_sources
from proofloom.assets.specs import GPU_POOL
from proofloom.home import Home
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection
from proofloom.resources.instance import fail_orphaned_runs
from proofloom.warehouse.training_runs import list_training_runs, register_training_run


def sync_instance(home: Home, instance: dg.DagsterInstance) -> None:
    """Update the partitions and source observations of `instance`, and fail its orphaned runs."""
    run = Plan(home, Selection(stages=())).training_run
    if run and run not in list_training_runs(home.storage):
        register_training_run(home.storage, run)
    sync_partitions(home, instance)
    observe_sources(home, instance)
    fail_orphaned_runs(instance)
    # The run queue ignores a pool's limit in the iteration that first encounters the pool.
    if GPU_POOL not in instance.event_log_storage.get_concurrency_keys():
        instance.event_log_storage.initialize_concurrency_limit_to_default(GPU_POOL)
