"""Removal of a checkpoint that was trained or added."""

from proofloom.home import Home
from proofloom.ml.checkpoints import (
    find_checkpoint,
    get_default_checkpoint,
    read_trained_checkpoint,
)
from proofloom.ml.removal import list_exclusive_keys, predict_default, unregister_checkpoint
from proofloom.pipeline.planner import Step
from proofloom.pipeline.selection import include_downstream
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.upkeep.removal.plan import (
    RemovalItem,
    RemovalPlan,
    delete_records,
    delete_stored_data,
    describe_steps,
)
from proofloom.warehouse.catalog import Catalog


def plan_checkpoint_removal(home: Home, name: str) -> RemovalPlan:
    """Return a plan to delete the checkpoint `name` (or id prefix) and its downstream rows."""
    storage, catalog = home.storage, Catalog(home)
    checkpoint = find_checkpoint(home.storage, name)
    checkpoint_id = checkpoint.checkpoint_id
    run_keys = [
        key
        for key in catalog.training_runs
        if (trained := read_trained_checkpoint(storage, key))
        and trained.checkpoint_id == checkpoint_id
    ]
    stages = include_downstream([STAGE_BY_ASSET["checkpoints"]])
    steps = [Step(stage, key) for stage in stages for key in run_keys]

    def execute_removal() -> None:
        unregister_checkpoint(storage, checkpoint_id)
        delete_records(storage, reversed(steps))
        delete_stored_data(storage, steps)

    directories = list_exclusive_keys(storage, checkpoint_id)
    directories += [f"artefacts/checkpoints/{key}" for key in run_keys]
    items = [
        RemovalItem("checkpoint", checkpoint.name, f"id: {checkpoint_id}"),
        *(
            RemovalItem("directory", key, f"bytes: {sum(storage.list_sizes(key).values()):,}")
            for key in directories
        ),
        *describe_steps(catalog, steps),
    ]
    notes = []
    if (default := predict_default(storage, checkpoint_id)) != get_default_checkpoint(home.storage):
        notes.append(f"`fix` will use {default.name if default else 'no checkpoint'}.")
    if run_keys:
        notes.append("`proofloom run` trains it again if the corpora and settings still select it.")
    return RemovalPlan(items, notes, execute_removal)
