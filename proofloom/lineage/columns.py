"""Restricts a table's declared column lineage to the dependencies of one asset."""

from collections.abc import Iterator

from proofloom.pipeline.stage import Asset
from proofloom.pipeline.stages import ASSETS, STAGE_BY_ASSET
from proofloom.warehouse.tables import TABLES


def get_column_lineage(asset: Asset) -> dict[str, list[tuple[str, str]]]:
    """Return, for each column of `asset`, the (asset, column) pairs that it is computed from."""
    if not asset.table:
        return {}
    table, upstream = TABLES[asset.table], list(dict.fromkeys(_iter_upstream_table_assets(asset)))
    return {
        column.name: [
            (dependency.name, name)
            for source, name in table.get_source_columns(column.name)
            for dependency in upstream
            if dependency.table == source
        ]
        for column in table.columns
    }


def _iter_upstream_table_assets(asset: Asset) -> Iterator[Asset]:
    for dependency in (ASSETS[name] for name in STAGE_BY_ASSET[asset.name].dependencies):
        # An index has no columns, so its own dependencies are used instead.
        yield from [dependency] if dependency.table else _iter_upstream_table_assets(dependency)
