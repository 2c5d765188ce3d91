"""The check `up_to_date`, which shows the planner's state of each asset on the asset graph.

Dagster's own staleness ignores a fan-in of 100 or more partitions, and the graph does not show it
for partitioned assets.
"""

from collections.abc import Iterator

import dagster as dg

from proofloom.assets.stages import is_bulk_run, open_step
from proofloom.home import Home
from proofloom.pipeline.planner import StepState
from proofloom.pipeline.stages import ASSETS, STAGES
from proofloom.pipeline.status import create_status_plan, group_partitions_by_state
from proofloom.resources.warehouse import WarehouseResource

CHECK_NAME = "up_to_date"
MAX_LISTED_PARTITIONS = 5


def evaluate_freshness(home: Home) -> dict[dg.AssetCheckKey, dg.AssetCheckResult]:
    """Return the result of `up_to_date` for each asset, with the counts of `proofloom status`."""
    partitions_by_stage = group_partitions_by_state(create_status_plan(home))
    return {
        dg.AssetCheckKey(dg.AssetKey(asset.name), CHECK_NAME): _build_result(
            asset.name, partitions_by_stage[stage]
        )
        for stage in STAGES
        for asset in stage.assets
    }


def _build_result(asset: str, partitions: dict[StepState, list[str]]) -> dg.AssetCheckResult:
    sentences = [
        f"{len(keys):,} {state}: {format_partitions(keys)}."
        for state, keys in partitions.items()
        if keys and state is not StepState.FRESH
    ]
    fresh_count = len(partitions[StepState.FRESH])
    return dg.AssetCheckResult(
        passed=not sentences,
        asset_key=asset,
        check_name=CHECK_NAME,
        severity=dg.AssetCheckSeverity["ERROR" if partitions[StepState.DAMAGED] else "WARN"],
        description=" ".join([*sentences, f"{fresh_count:,} fresh."]),
        metadata={str(state): len(keys) for state, keys in partitions.items()},
    )


def format_partitions(keys: list[str]) -> str:
    """Return the first `MAX_LISTED_PARTITIONS` of `keys`, and the count of the others."""
    names, omitted_count = (
        ", ".join(keys[:MAX_LISTED_PARTITIONS]),
        len(keys) - MAX_LISTED_PARTITIONS,
    )
    return f"{names} and {omitted_count} more" if omitted_count > 0 else names


@dg.multi_asset_check(
    name=CHECK_NAME,
    specs=[
        dg.AssetCheckSpec(
            CHECK_NAME,
            asset=name,
            description="No partition is stale, missing or damaged, as `proofloom status` counts "
            "them. The job `update_all` builds those that are.",
        )
        for name in ASSETS
    ],
    can_subset=True,
)
def check_freshness(
    context: dg.AssetCheckExecutionContext, warehouse: WarehouseResource
) -> Iterator[dg.AssetCheckResult]:
    # Planning the whole graph in each such run would take quadratic time. The sensor
    # `registered_inputs` reports the result instead.
    if is_bulk_run(context.run):
        return
    with open_step(context.op_execution_context):
        results = evaluate_freshness(warehouse.open_home())
    yield from (results[key] for key in context.selected_asset_check_keys)
