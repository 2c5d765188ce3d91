"""The decorator that turns a function into the Dagster multi-asset of a stage."""

import warnings
from collections.abc import Callable

import dagster as dg

from proofloom.assets.code_references import build_code_references
from proofloom.assets.columns import build_table_metadata
from proofloom.assets.partitions import PARTITIONS_BY_SCOPE
from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.warehouse.asset_layouts import Scope

#: Two concurrent models would exceed a GPU's memory, and would be no faster on a CPU.
GPU_POOL = "gpu"
KIND_TAGS = {"lean": "lean", "llm": "llm", "embedder": "huggingface", "torch": "pytorch"}


def define_stage_asset(name: str) -> Callable[[Callable[..., object]], dg.AssetsDefinition]:
    """Return a decorator that defines the assets of the stage `name`, from its declaration.

    The assets have no code version, because the check `up_to_date` reports the planner's staleness.
    """
    stage = STAGE_BY_ASSET[name]

    def create_asset(function: Callable[..., object]) -> dg.AssetsDefinition:
        with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
            references = build_code_references(stage, function)
        return dg.multi_asset(
            name=stage.name,
            specs=[_build_asset_spec(stage, asset, references) for asset in stage.assets],
            check_specs=[
                dg.AssetCheckSpec(
                    check.name, asset=asset.name, description=check.description, blocking=True
                )
                for asset in stage.assets
                for check in asset.checks
            ],
            pool=GPU_POOL if "torch" in stage.resources else None,
        )(function)

    return create_asset


def _build_asset_spec(stage: Stage, asset: Asset, metadata: dict[str, object]) -> dg.AssetSpec:
    kinds = [KIND_TAGS[name] for name in stage.resources if name in KIND_TAGS]
    sources = [dg.AssetDep(stage.source.name)] if stage.source else []
    return dg.AssetSpec(
        asset.name,
        description=asset.description,
        group_name=stage.group,
        deps=[*sources, *(_build_dependency(stage, name) for name in stage.dependencies)],
        partitions_def=PARTITIONS_BY_SCOPE[stage.scope],
        kinds={*kinds[:2], "deltalake" if asset.table else "files"},
        metadata=build_table_metadata(asset) | metadata,
    )


def _build_dependency(stage: Stage, name: str) -> dg.AssetDep:
    # Dagster has no mapping between different partition definitions. The planner has the exact one.
    crosses_scopes = STAGE_BY_ASSET[name].scope not in (stage.scope, Scope.GLOBAL)
    return dg.AssetDep(name, partition_mapping=dg.AllPartitionMapping() if crosses_scopes else None)
