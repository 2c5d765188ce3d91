"""Resolves a checkpoint, example or bridge edge by name, and returns its lineage."""

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.home import Home
from proofloom.lineage.bridge import trace_bridge_edges
from proofloom.lineage.nodes import LineageNode
from proofloom.lineage.repair import trace_checkpoint, trace_example
from proofloom.ml.checkpoints import find_checkpoint, get_default_checkpoint, list_checkpoints
from proofloom.pipeline.catalog import open_warehouse
from proofloom.warehouse.catalog import Catalog

#: The alias of the checkpoint that `fix` uses.
DEFAULT_CHECKPOINT_NAME = "default"
#: A shorter id prefix would be ambiguous with a declaration name.
MIN_ID_PREFIX_LENGTH = 6


def trace(home: Home, name: str, other_end: str | None = None) -> list[LineageNode]:
    """Return the lineage trees of `name`: a checkpoint, an example id or a bridge edge endpoint.

    With `other_end`, return only the bridge edges between the two endpoints.
    """
    names = [value.strip() for value in (name, other_end) if value is not None]
    if not all(names):
        raise InvalidInputError("The name is empty")
    name, catalog = names[0], Catalog(home)
    with open_warehouse(home) as warehouse:
        if other_end is None:
            if _is_checkpoint_name(home, name):
                return [trace_checkpoint(catalog, warehouse, find_checkpoint(home.storage, name))]
            if name == DEFAULT_CHECKPOINT_NAME and (
                default := get_default_checkpoint(home.storage)
            ):
                return [trace_checkpoint(catalog, warehouse, default)]
            if example := trace_example(catalog, warehouse, name.lower()):
                return [example]
        if edges := list(trace_bridge_edges(catalog, warehouse, names)):
            return edges
    if other_end is not None:
        raise ProofloomError(f"No bridge edge joins {' and '.join(names)}")
    raise ProofloomError(f"{name} matches no checkpoint, example or bridge edge endpoint")


def _is_checkpoint_name(home: Home, name: str) -> bool:
    return any(
        name == checkpoint.name
        or (len(name) >= MIN_ID_PREFIX_LENGTH and checkpoint.checkpoint_id.startswith(name.lower()))
        for checkpoint in list_checkpoints(home.storage)
    )
