"""The asset group `training`: checkpoints, their evaluations and their promotion."""

import dagster as dg

from proofloom.assets.specs import define_stage_asset
from proofloom.assets.stages import AssetResults, run_stage
from proofloom.resources.stage_resources import LeanPoolResource, LLMResource
from proofloom.resources.warehouse import WarehouseResource


@define_stage_asset("checkpoints")
def materialize_checkpoints(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, pipes: dg.PipesSubprocessClient
) -> AssetResults:
    yield from run_stage(context, warehouse, pipes=pipes)


@define_stage_asset("evaluations")
def materialize_evaluations(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("promotions")
def materialize_promotions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("other_evaluations")
def materialize_other_evaluations(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    lean: LeanPoolResource,
    llm: LLMResource,
) -> AssetResults:
    yield from run_stage(context, warehouse, lean, llm)


@define_stage_asset("explained_evaluations")
def materialize_explained_evaluations(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    llm: LLMResource,
    lean: LeanPoolResource,
) -> AssetResults:
    yield from run_stage(context, warehouse, llm, lean)


@define_stage_asset("search_evaluations")
def materialize_search_evaluations(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("gain_evaluations")
def materialize_gain_evaluations(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("edit_rules")
def materialize_edit_rules(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("rule_promotions")
def materialize_rule_promotions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("move_weights")
def materialize_move_weights(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("order_promotions")
def materialize_order_promotions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("retriever_promotions")
def materialize_retriever_promotions(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)
