"""Dagster partition definitions, and synchronisation of dynamic partitions with the registry."""

import dagster as dg

from proofloom.home import Home
from proofloom.papers.months import FIRST_MONTH
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog

SHARDS = dg.DynamicPartitionsDefinition(name="shard")
REVISIONS = dg.DynamicPartitionsDefinition(name="revision")
TRAINING_RUNS = dg.DynamicPartitionsDefinition(name="training_run")
MONTHS = dg.MonthlyPartitionsDefinition(start_date=FIRST_MONTH, fmt="%Y-%m", end_offset=1)

PARTITIONS_BY_SCOPE: dict[Scope, dg.PartitionsDefinition | None] = {
    Scope.SHARD: SHARDS,
    Scope.REVISION: REVISIONS,
    Scope.TRAINING: TRAINING_RUNS,
    Scope.MONTH: MONTHS,
    Scope.GLOBAL: None,
}


def sync_partitions(home: Home, instance: dg.DagsterInstance) -> None:
    """Set the dynamic partitions to each corpus's latest revision and to the training runs.

    Partitions of older revisions are deleted, because a backfill would otherwise rebuild shards
    whose sources may no longer exist. Their rows stay in the warehouse.
    """
    # Read before the catalog, so that a concurrently registered partition is not deleted as
    # obsolete.
    names = [str(definition.name) for definition in (SHARDS, REVISIONS, TRAINING_RUNS)]
    existing_keys = {name: set(instance.get_dynamic_partitions(name)) for name in names}
    catalog = Catalog(home)
    latest_revisions = [history[-1] for history in catalog.corpora.values()]
    # A dataset stays pinned to the revision that it was checked against.
    latest_revisions += [catalog.revisions[r.index] for r in latest_revisions if r.index]
    for definition, keys in (
        (SHARDS, [shard for revision in latest_revisions for shard in revision.shards]),
        (REVISIONS, [revision.key for revision in latest_revisions]),
        (TRAINING_RUNS, list(catalog.training_runs)),
    ):
        name = str(definition.name)
        current_keys = existing_keys[name]
        if new_keys := [key for key in dict.fromkeys(keys) if key not in current_keys]:
            instance.add_dynamic_partitions(name, new_keys)
        for key in current_keys.difference(keys):
            instance.delete_dynamic_partition(name, key)
