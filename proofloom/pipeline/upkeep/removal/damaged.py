"""Removal of damaged partitions that can be neither rebuilt nor restored."""

from proofloom.home import Home
from proofloom.pipeline.planner import Step
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.upkeep.removal.plan import RemovalItem, RemovalPlan, delete_records
from proofloom.warehouse.catalog import Catalog


def plan_damage_removal(home: Home) -> RemovalPlan:
    """Return a plan to mark each damaged step as missing, so that views omit its rows."""
    causes = {
        Step(STAGE_BY_ASSET[damage.asset], damage.partition): damage.cause
        for damage in Catalog(home).find_damage()
    }
    items = [
        RemovalItem("partition", f"{asset.name}/{partition}", cause)
        for (stage, partition), cause in causes.items()
        for asset in stage.assets
    ]
    return RemovalPlan(items, [], lambda: delete_records(home.storage, causes))
