"""The asset group `formal_graph`: Lean declarations and the dependencies between them."""

import dagster as dg

from proofloom.assets.specs import define_stage_asset
from proofloom.assets.stages import AssetResults, run_stage
from proofloom.resources.stage_resources import LeanPoolResource
from proofloom.resources.warehouse import WarehouseResource


@define_stage_asset("declarations")
def materialize_declarations(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)
