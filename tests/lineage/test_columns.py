import pytest

from proofloom.assets.columns import build_table_metadata
from proofloom.lineage.columns import get_column_lineage
from proofloom.pipeline.stages import ASSETS
from proofloom.warehouse.tables import TABLES


def get_column_names(table):
    return {column.name for column in table.columns}


@pytest.mark.parametrize("table", [t for t in TABLES.values() if t.lineage], ids=lambda t: t.name)
def test_declared_lineage_references_existing_upstream_columns(table):
    assert set(" ".join(table.lineage).split()) <= get_column_names(table)
    writers = [get_column_lineage(asset) for asset in ASSETS.values() if asset.table == table.name]
    for column in get_column_names(table):
        sources = {
            (ASSETS[asset].table, name) for lineage in writers for asset, name in lineage[column]
        }
        assert sources == set(table.get_source_columns(column))
        assert all(name in get_column_names(TABLES[source]) for source, name in sources)


def test_assets_sharing_a_table_have_separate_lineage():
    assert get_column_lineage(ASSETS["formal_taglines"])["id"] == [("declarations", "id")]
    assert get_column_lineage(ASSETS["informal_taglines"])["id"] == [("statements", "id")]


def test_column_metadata_lists_sources_upstream_of_an_index():
    metadata = build_table_metadata(ASSETS["bridge_edges"])
    sources = metadata["dagster/column_lineage"].deps_by_column["similarity"]
    source_names = [
        f"{source.asset_key.to_user_string()}.{source.column_name}" for source in sources
    ]
    assert source_names == ["formal_embeddings.vector", "informal_embeddings.vector"]
    [column] = [c for c in metadata["dagster/column_schema"].columns if c.name == "similarity"]
    assert column.type == "DOUBLE"
    assert all(name in column.description for name in source_names)
