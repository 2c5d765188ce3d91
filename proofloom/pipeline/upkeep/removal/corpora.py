"""Removal of a corpus or of imported examples, with the training runs that use them."""

from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.ml.checkpoints import read_trained_checkpoint
from proofloom.ml.removal import detach_checkpoint
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.planner import Step
from proofloom.pipeline.stage import GLOBAL_PARTITION
from proofloom.pipeline.stages import STAGE_BY_ASSET, STAGES
from proofloom.pipeline.upkeep.removal.plan import (
    RemovalItem,
    RemovalPlan,
    delete_records,
    delete_stored_data,
    describe_next_run,
    describe_steps,
)
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import Revision, get_corpus_name, unregister_corpus
from proofloom.warehouse.training_runs import unregister_training_runs

SEARCH_CALIBRATION = STAGE_BY_ASSET["search_calibration"]
SEARCH_INDEX = STAGE_BY_ASSET["search_index"]
PREMISE_RETRIEVER = STAGE_BY_ASSET["premise_retriever"]


def plan_corpus_removal(home: Home, name: str, *, is_examples: bool = False) -> RemovalPlan:
    """Return a plan to delete every revision of `name`, an example set if `is_examples`."""
    storage, catalog = home.storage, Catalog(home)
    history = _get_removable_history(catalog, name, is_examples)
    run_keys = [
        key
        for key, run in catalog.training_runs.items()
        if name in map(get_corpus_name, run.revisions)
    ]
    checkpoints = [
        trained for key in run_keys if (trained := read_trained_checkpoint(storage, key))
    ]
    keys_by_scope = {
        Scope.SHARD: sorted({shard for revision in history for shard in revision.shards}),
        Scope.REVISION: [revision.key for revision in history],
        Scope.TRAINING: run_keys,
    }
    # Unbuilt steps are included, so that repeating an interrupted removal deletes what it left.
    steps = [Step(stage, key) for stage in STAGES for key in keys_by_scope.get(stage.scope, ())]
    # The retriever holds a copy of the corpus's theorems, and retraining it takes minutes.
    deletes_retriever = history[-1].kind in ("core", "lake")
    if deletes_retriever:
        steps.append(Step(PREMISE_RETRIEVER, GLOBAL_PARTITION))
    is_indexed = not is_examples and bool(catalog.get_built_partitions(SEARCH_INDEX.name))

    def execute_removal() -> None:
        for checkpoint in checkpoints:
            detach_checkpoint(storage, checkpoint)
        delete_records(storage, steps)
        if is_indexed:
            # The index must stop listing the corpus's shard before that shard is deleted.
            for stage in (SEARCH_CALIBRATION, SEARCH_INDEX):
                build_partition(home, stage, GLOBAL_PARTITION, reuse=True)
        delete_stored_data(storage, steps)
        unregister_training_runs(storage, run_keys)
        unregister_corpus(storage, name)

    items = [
        RemovalItem("examples" if is_examples else "corpus", name, f"revisions: {len(history)}"),
        *(RemovalItem("training run", key, f"it uses {name}") for key in run_keys),
        *describe_steps(catalog, steps),
    ]
    notes = [f"Checkpoint {item.name} is kept, as an added checkpoint." for item in checkpoints]
    if deletes_retriever and catalog.get_built_partitions(PREMISE_RETRIEVER.name):
        notes.append(f"`proofloom run {PREMISE_RETRIEVER.name}` trains a retriever without {name}.")
    if is_indexed:
        dependent_stages = (stage for stage in STAGES if SEARCH_INDEX.name in stage.dependencies)
        notes += describe_next_run(catalog, dependent_stages, Scope.GLOBAL)
    return RemovalPlan(items, notes, execute_removal)


def _get_removable_history(catalog: Catalog, name: str, is_examples: bool) -> list[Revision]:
    if name not in catalog.corpora:
        registered = ", ".join(catalog.corpora) or "-"
        raise InvalidInputError(
            f"No corpus or examples are named {name!r}. Registered: {registered}"
        )
    history = catalog.corpora[name]
    if (history[-1].kind == "examples") != is_examples:
        command = "corpus" if is_examples else "examples"
        raise InvalidInputError(
            f"{name} has kind {history[-1].kind!r}. Use `remove {command} {name}`."
        )
    dependants = [
        other
        for other, revisions in catalog.corpora.items()
        if other != name and any(r.index and get_corpus_name(r.index) == name for r in revisions)
    ]
    if dependants:
        raise InvalidInputError(
            f"These datasets are checked against {name}: {', '.join(dependants)}. "
            "Remove them first."
        )
    return history
