"""The asset group `search`: taglines, embeddings, indexes, the bridge and their evaluations."""

import dagster as dg

from proofloom.assets.specs import define_stage_asset
from proofloom.assets.stages import AssetResults, run_stage
from proofloom.resources.stage_resources import EmbedderResource, LeanPoolResource, LLMResource
from proofloom.resources.warehouse import WarehouseResource


@define_stage_asset("formal_taglines")
def materialize_formal_taglines(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)


@define_stage_asset("formal_embeddings")
def materialize_formal_embeddings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, embedder: EmbedderResource
) -> AssetResults:
    yield from run_stage(context, warehouse, embedder)


@define_stage_asset("corpus_index")
def materialize_corpus_index(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("informal_taglines")
def materialize_informal_taglines(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)


@define_stage_asset("informal_embeddings")
def materialize_informal_embeddings(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, embedder: EmbedderResource
) -> AssetResults:
    yield from run_stage(context, warehouse, embedder)


@define_stage_asset("month_index")
def materialize_month_index(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("search_calibration")
def materialize_search_calibration(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, embedder: EmbedderResource
) -> AssetResults:
    yield from run_stage(context, warehouse, embedder)


@define_stage_asset("search_index")
def materialize_search_index(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("bridge_edges")
def materialize_bridge_edges(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)


@define_stage_asset("bridge_evaluation")
def materialize_bridge_evaluation(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("similar_statements")
def materialize_similar_statements(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("search_evaluation")
def materialize_search_evaluation(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, embedder: EmbedderResource
) -> AssetResults:
    yield from run_stage(context, warehouse, embedder)


@define_stage_asset("premise_retriever")
def materialize_premise_retriever(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource
) -> AssetResults:
    yield from run_stage(context, warehouse)


@define_stage_asset("formalizations")
def materialize_formalizations(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    llm: LLMResource,
    lean: LeanPoolResource,
    embedder: EmbedderResource,
) -> AssetResults:
    yield from run_stage(context, warehouse, llm, lean, embedder)
