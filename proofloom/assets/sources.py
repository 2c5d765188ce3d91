"""Registered papers and Lean corpora as external assets, where lineage starts."""

import dagster as dg

from proofloom.assets.partitions import PARTITIONS_BY_SCOPE
from proofloom.core.hashing import digest_values
from proofloom.home import Home
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection
from proofloom.pipeline.stages import STAGES

#: The first stage that reads each source, which determines the source's group and partitions.
_FIRST_READERS = {stage.source: stage for stage in reversed(STAGES) if stage.source}

SOURCE_ASSETS = [
    dg.AssetSpec(
        source.name,
        description=source.description,
        group_name=stage.group,
        partitions_def=PARTITIONS_BY_SCOPE[stage.scope],
    )
    for source, stage in _FIRST_READERS.items()
]


def observe_sources(home: Home, instance: dg.DagsterInstance) -> None:
    """Report an observation for each source partition whose details are new or have changed.

    Observations have no data version, because the check `up_to_date` reports staleness.
    """
    plan = Plan(home, Selection(stages=()))
    for source in _FIRST_READERS:
        readers = (stage for stage in STAGES if stage.source is source)
        partitions = dict.fromkeys(key for stage in readers for _, key in plan.list_steps(stage))
        details = source.describe_partitions(plan.catalog, list(partitions))
        cursor_keys = {key: f"proofloom/observed/{source.name}/{key}" for key in details}
        cursors = instance.run_storage.get_cursor_values(set(cursor_keys.values()))
        for partition, key in cursor_keys.items():
            if cursors.get(key) != (version := digest_values(details[partition])):
                observation = dg.AssetObservation(source.name, None, details[partition], partition)
                instance.report_runless_asset_event(observation)
                instance.run_storage.set_cursor_values({key: version})
