"""The entry point for querying a home's views from Python."""

from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.warehouse.catalog import Catalog

if TYPE_CHECKING:
    from proofloom.warehouse.views import Warehouse


def open_warehouse(home: Home) -> "Warehouse":
    """Open the DuckDB views of `home`, as `proofloom sql` shows them. Close them after use."""
    return Catalog(home).open_views()
