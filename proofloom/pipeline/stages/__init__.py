"""The asset graph, declared without Dagster.

Every command imports these modules, so stage bodies defer their expensive imports.
"""

from proofloom.pipeline.stage import Asset, Stage
from proofloom.pipeline.stages import (
    attempts,
    breakages,
    fixing,
    formalize,
    graph,
    papers,
    premises,
    proofs,
    repair,
    search,
    search_parts,
    training,
)

STAGES: tuple[Stage, ...] = tuple(
    stage
    for area in (
        graph,
        papers,
        search,
        premises,
        formalize,
        proofs,
        breakages,
        attempts,
        repair,
        search_parts,
        training,
        fixing,
    )
    for stage in area.STAGES
)
ASSETS: dict[str, Asset] = {asset.name: asset for stage in STAGES for asset in stage.assets}
STAGE_BY_ASSET: dict[str, Stage] = {asset.name: stage for stage in STAGES for asset in stage.assets}
