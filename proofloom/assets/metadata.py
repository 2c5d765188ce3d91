"""The metadata and tags of a materialisation."""

from typing import Any

import dagster as dg

from proofloom.core.markdown import Markdown
from proofloom.pipeline.checkpoint_comparison import compare_checkpoints
from proofloom.pipeline.executor import BuildResult
from proofloom.pipeline.stages import ASSETS, STAGE_BY_ASSET
from proofloom.resources.dagster_internals.asset_events import DATA_VERSION_TAG, get_event_tags
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.training_runs import TrainingRun

#: The input fingerprint of the record that a materialisation event reports.
FINGERPRINT_TAG = "proofloom/fingerprint"
#: The assets whose metadata has the entry `comparison`.
COMPARED_ASSETS = ("checkpoints", "evaluations")
ROW_COUNT_KEYS = ("dagster/row_count", "dagster/partition_row_count")


def build_metadata(
    instance: dg.DagsterInstance, catalog: Catalog, asset: str, partition: str, result: BuildResult
) -> dict[str, Any]:
    """Return the metadata of `result`, which is `partition` of `asset`."""
    scope = STAGE_BY_ASSET[asset].scope
    metadata: dict[str, Any] = {}
    if scope is Scope.TRAINING:
        metadata |= describe_training_run(catalog.training_runs[partition])
    if asset in COMPARED_ASSETS:
        metadata["comparison"] = build_comparison_table(catalog)
    if ASSETS[asset].table:
        metadata[ROW_COUNT_KEYS[scope is not Scope.GLOBAL]] = result.record.rows
    for name, value in result.metadata.items():
        metadata[name] = dg.MetadataValue.md(value) if isinstance(value, Markdown) else value
    if "reused" in metadata:
        # The UI shows only the latest materialisation's metadata, and a reused result has none.
        partitions = None if scope is Scope.GLOBAL else [partition]
        record_filter = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=partitions)
        for record in instance.fetch_materializations(record_filter, limit=1).records:
            event = record.asset_materialization
            if event and get_event_tags(record).get(DATA_VERSION_TAG) == result.record.version:
                previous = {k: v for k, v in event.metadata.items() if k not in ROW_COUNT_KEYS}
                metadata = previous | metadata
    return metadata


def describe_training_run(run: TrainingRun) -> dict[str, str]:
    """Return the corpus revisions of `run`, and its settings that differ from the defaults."""
    settings = {"profile": run.profile, "seed": run.seed}
    settings |= run.training.model_dump(mode="json", exclude_defaults=True)
    return {
        "corpora": ", ".join(run.revisions),
        "settings": ", ".join(f"{name}={value}" for name, value in settings.items()),
    }


def build_comparison_table(catalog: Catalog) -> dg.TableMetadataValue:
    """Return a table with a column for each of the newest checkpoints."""
    comparison = compare_checkpoints(catalog)
    names = ["training run", *next(iter(comparison.values()), ())]
    return dg.MetadataValue.table(
        [dg.TableRecord({names[0]: label, **values}) for label, values in comparison.items()],
        dg.TableSchema([dg.TableColumn(name) for name in names]),
    )
