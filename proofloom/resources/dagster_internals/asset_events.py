"""Asset events outside runs, with the fields for which Dagster has no public API."""

from collections.abc import Iterable, Mapping

import dagster as dg
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationTargetMaterializationData,
)
from dagster._core.definitions.data_version import (
    CODE_VERSION_TAG,
    DEFAULT_DATA_VERSION,
    get_input_data_version_tag,
    get_input_event_pointer_tag,
)

DATA_VERSION_TAG = "dagster/data_version"


def fetch_latest_materializations(
    instance: dg.DagsterInstance, assets: Iterable[str]
) -> dict[str, dg.EventLogRecord]:
    """Return the latest materialisation of each of `assets` that has one, in any partition."""
    records = instance.get_asset_records([dg.AssetKey(name) for name in assets])
    return {
        record.asset_entry.asset_key.to_user_string(): materialization
        for record in records
        if (materialization := record.asset_entry.last_materialization_record)
    }


def get_event_tags(record: dg.EventLogRecord | None) -> Mapping[str, str]:
    materialization = record and record.asset_materialization
    return (materialization and materialization.tags) or {}


def build_provenance_tags(
    instance: dg.DagsterInstance, dependencies: Iterable[str]
) -> dict[str, str]:
    """Return the tags of a materialisation that read the latest version of `dependencies`.

    Without them, Dagster marks an asset as unsynced whenever a dependency is materialised again.
    """
    tags = {CODE_VERSION_TAG: "unknown"}
    for name, record in fetch_latest_materializations(instance, dependencies).items():
        version = get_event_tags(record).get(DATA_VERSION_TAG, DEFAULT_DATA_VERSION.value)
        tags[get_input_data_version_tag(dg.AssetKey(name))] = version
        tags[get_input_event_pointer_tag(dg.AssetKey(name))] = str(record.storage_id)
    return tags


def report_changed_checks(
    instance: dg.DagsterInstance, results: Mapping[dg.AssetCheckKey, dg.AssetCheckResult]
) -> None:
    """Report each of `results` that differs from what the UI shows.

    The UI hides an evaluation that does not refer to its asset's latest materialisation.
    """
    latest = fetch_latest_materializations(
        instance, (k.asset_key.to_user_string() for k in results)
    )
    executions = instance.event_log_storage.get_latest_asset_check_execution_by_key(list(results))
    for key, result in results.items():
        record = latest.get(key.asset_key.to_user_string())
        target = record and AssetCheckEvaluationTargetMaterializationData(
            storage_id=record.storage_id, run_id=record.run_id, timestamp=record.timestamp
        )
        previous = executions[key].evaluation if key in executions else None
        if (
            not isinstance(previous, dg.AssetCheckEvaluation)
            or previous.description != result.description
            or previous.target_materialization_data != target
        ):
            evaluation = dg.AssetCheckEvaluation(
                key.asset_key,
                key.name,
                result.passed,
                result.metadata,
                target,
                result.severity,
                result.description,
            )
            instance.report_runless_asset_event(evaluation)
