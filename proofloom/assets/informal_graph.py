"""The asset group `informal_graph`: papers, their statements and the dependencies between those."""

import dagster as dg

from proofloom.assets.specs import define_stage_asset
from proofloom.assets.stages import AssetResults, run_stage
from proofloom.resources.stage_resources import ArxivResource, LLMResource
from proofloom.resources.warehouse import WarehouseResource


@define_stage_asset("papers")
def materialize_papers(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, arxiv: ArxivResource
) -> AssetResults:
    yield from run_stage(context, warehouse, arxiv)


@define_stage_asset("statements")
def materialize_statements(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("informal_edges")
def materialize_informal_edges(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)


@define_stage_asset("cross_paper_edges")
def materialize_cross_paper_edges(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("edge_quality")
def materialize_edge_quality(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)
