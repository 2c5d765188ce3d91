"""Column schema and column lineage metadata, derived from an asset's table declaration."""

import dagster as dg

from proofloom.lineage.columns import get_column_lineage
from proofloom.pipeline.stage import Asset
from proofloom.warehouse.tables import TABLES


def build_table_metadata(asset: Asset) -> dict[str, object]:
    """Return the Dagster table metadata of `asset`, or an empty dict if it has no table."""
    if not asset.table:
        return {}
    lineage = get_column_lineage(asset)
    columns = [
        dg.TableColumn(column.name, column.type, _describe_column(column.description, sources))
        for column, sources in zip(TABLES[asset.table].columns, lineage.values(), strict=True)
    ]
    dependencies = {
        name: [dg.TableColumnDep(*source) for source in sources]
        for name, sources in lineage.items()
        if sources
    }
    return {
        "dagster/table_name": asset.table,
        "dagster/column_schema": dg.TableSchema(columns),
        "dagster/column_lineage": dg.TableColumnLineage(dependencies),
    }


def _describe_column(description: str, sources: list[tuple[str, str]]) -> str:
    """Return `description` followed by a Markdown link to each (asset, column) in `sources`."""
    # Only Dagster+ renders column lineage. The open-source UI renders links in descriptions.
    links = ", ".join(f"[`{asset}.{column}`](/assets/{asset})" for asset, column in sources)
    return f"{description}. From {links}" if links else description
