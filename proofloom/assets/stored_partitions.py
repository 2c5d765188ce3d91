"""Reports to Dagster what the warehouse holds but no run of this instance has reported.

That covers partitions that `materialise` built without Dagster, partitions that an asset does not
apply to, and evaluations that were added to the checkpoint comparison after training.
"""

from collections.abc import Iterator
from itertools import islice

import dagster as dg

from proofloom.assets.metadata import (
    COMPARED_ASSETS,
    FINGERPRINT_TAG,
    build_comparison_table,
    build_metadata,
)
from proofloom.assets.partitions import PARTITIONS_BY_SCOPE
from proofloom.core.hashing import digest_values
from proofloom.pipeline.executor import read_stored_results
from proofloom.pipeline.planner import find_skip_reason
from proofloom.pipeline.stage import GLOBAL_PARTITION, Stage
from proofloom.pipeline.stages import STAGES
from proofloom.resources.dagster_internals.asset_events import (
    DATA_VERSION_TAG,
    build_provenance_tags,
    fetch_latest_materializations,
    get_event_tags,
)
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog

#: A tick times out after 60 seconds. The next tick reports the remaining events.
MAX_EVENTS_PER_CALL = 200
COMPARISON_CURSOR_KEY = "proofloom/comparison"


def report_stored_partitions(
    catalog: Catalog, instance: dg.DagsterInstance, active_partitions: set[str]
) -> None:
    """Report a materialisation for each stored or inapplicable partition that Dagster lacks.

    `active_partitions` are skipped, because their runs may be about to report them.
    """
    events = (
        event
        for stage in STAGES
        for event in _iter_missing_events(catalog, instance, stage, active_partitions)
    )
    for event in islice(events, MAX_EVENTS_PER_CALL):
        instance.report_runless_asset_event(event)


def _iter_missing_events(
    catalog: Catalog, instance: dg.DagsterInstance, stage: Stage, active_partitions: set[str]
) -> Iterator[dg.AssetMaterialization]:
    for asset in stage.assets:
        unreported = _find_unreported_partitions(catalog, instance, stage, asset.name)
        for partition in sorted(unreported - active_partitions):
            key = None if stage.scope is Scope.GLOBAL else partition
            if result := read_stored_results(catalog, stage, partition).get(asset.name):
                tags = {
                    DATA_VERSION_TAG: result.record.version,
                    FINGERPRINT_TAG: result.record.inputs or "",
                    **({} if key else build_provenance_tags(instance, stage.dependencies)),
                }
                metadata = build_metadata(instance, catalog, asset.name, partition, result)
                yield dg.AssetMaterialization(asset.name, None, metadata, key, tags)
            elif reason := find_skip_reason(catalog, stage, partition):
                # It has no data version, so Dagster does not mark its dependents as unsynced.
                yield dg.AssetMaterialization(asset.name, None, {"skipped": reason}, key)


def _find_unreported_partitions(
    catalog: Catalog, instance: dg.DagsterInstance, stage: Stage, asset: str
) -> set[str]:
    definition = PARTITIONS_BY_SCOPE[stage.scope]
    if definition is None:
        record = catalog.get_record(asset, GLOBAL_PARTITION)
        tags = get_event_tags(fetch_latest_materializations(instance, [asset]).get(asset))
        is_unreported = record and record.inputs and record.inputs != tags.get(FINGERPRINT_TAG)
        return {GLOBAL_PARTITION} if is_unreported else set()
    keys = (
        instance.get_dynamic_partitions(str(definition.name))
        if isinstance(definition, dg.DynamicPartitionsDefinition)
        else catalog.get_built_partitions(asset)
    )
    return set(keys) - instance.get_materialized_partitions(dg.AssetKey(asset))


def report_comparison(catalog: Catalog, instance: dg.DagsterInstance) -> None:
    """Repeat the latest materialisation of each of `COMPARED_ASSETS` if its table is outdated.

    An asset's page shows the metadata of its latest materialisation, and not of later observations.
    """
    latest = fetch_latest_materializations(instance, COMPARED_ASSETS)
    version = digest_values(
        sorted(record.storage_id for record in latest.values()),
        [sorted(catalog.get_built_partitions(asset)) for asset in COMPARED_ASSETS],
    )
    cursors = {COMPARISON_CURSOR_KEY: version}
    if not latest or instance.run_storage.get_cursor_values(set(cursors)) == cursors:
        return
    table = build_comparison_table(catalog)
    for record in latest.values():
        event = record.asset_materialization
        if event and event.metadata.get("comparison") != table:
            metadata = {**event.metadata, "comparison": table}
            instance.report_runless_asset_event(event.with_metadata(metadata))
    instance.run_storage.set_cursor_values(cursors)
