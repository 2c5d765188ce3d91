"""Classifies backfills by whether the user chose their partitions."""

from proofloom.assets.partitions import MONTHS
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.resources.dagster_internals.backfills import Backfill
from proofloom.warehouse.asset_layouts import Scope


def has_implicit_partitions(backfill: Backfill) -> bool:
    """Return whether `backfill` spans several partition types.

    The UI lets the user choose partitions of one type at most, and targets all of the others.
    """
    scopes = {_get_scope(asset) for asset in backfill.partition_counts}
    return len(scopes - {Scope.GLOBAL}) > 1


def is_materialize_all(backfill: Backfill) -> bool:
    """Return whether `backfill` targets every arXiv month without the user having chosen any."""
    # A month may have begun since the backfill was created.
    min_count = MONTHS.get_num_partitions() - 1
    return has_implicit_partitions(backfill) and any(
        _get_scope(asset) is Scope.MONTH and count >= min_count
        for asset, count in backfill.partition_counts.items()
    )


def _get_scope(asset: str) -> Scope:
    # A deployment may add its own assets to the code location.
    return STAGE_BY_ASSET[asset].scope if asset in STAGE_BY_ASSET else Scope.GLOBAL
