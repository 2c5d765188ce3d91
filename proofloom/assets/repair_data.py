"""The asset group `repair_data`: proofs, their broken variants and the training examples."""

import dagster as dg

from proofloom.assets.specs import define_stage_asset
from proofloom.assets.stages import AssetResults, run_stage
from proofloom.resources.stage_resources import EmbedderResource, LeanPoolResource, LLMResource
from proofloom.resources.warehouse import WarehouseResource


@define_stage_asset("proofs")
def materialize_proofs(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("mutants")
def materialize_mutants(
    context: dg.AssetExecutionContext,
    warehouse: WarehouseResource,
    lean: LeanPoolResource,
    llm: LLMResource,
    embedder: EmbedderResource,
) -> AssetResults:
    yield from run_stage(context, warehouse, lean, llm, embedder)


@define_stage_asset("diagnostics")
def materialize_diagnostics(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("annotations")
def materialize_annotations(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)


@define_stage_asset("real_breakages")
def materialize_real_breakages(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("failed_attempts")
def materialize_failed_attempts(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("verified_repairs")
def materialize_verified_repairs(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, lean: LeanPoolResource
) -> AssetResults:
    yield from run_stage(context, warehouse, lean)


@define_stage_asset("repair_examples")
def materialize_repair_examples(
    context: dg.AssetExecutionContext, warehouse: WarehouseResource, llm: LLMResource
) -> AssetResults:
    yield from run_stage(context, warehouse, llm)
