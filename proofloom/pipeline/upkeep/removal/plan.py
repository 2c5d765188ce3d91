"""A planned removal, and the deletion of stored partitions that several kinds of removal share."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from proofloom.core.storage import Storage
from proofloom.pipeline.planner import Step
from proofloom.pipeline.selection import include_downstream
from proofloom.pipeline.stage import Stage
from proofloom.warehouse import delta
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.integrity import get_asset_tables
from proofloom.warehouse.materialization_records import delete_record


class RemovalItem(NamedTuple):
    kind: str
    name: str
    detail: str


@dataclass(frozen=True)
class RemovalPlan:
    items: list[RemovalItem]
    notes: list[str]
    """Other effects, and what the user should run afterwards."""
    execute: Callable[[], None]


def describe_steps(catalog: Catalog, steps: Iterable[Step]) -> list[RemovalItem]:
    """Return an item for each asset of `steps`, with its partition and row counts."""
    row_counts = defaultdict(list)
    for stage, partition in steps:
        for asset in stage.assets:
            if record := catalog.get_record(asset.name, partition):
                row_counts[asset].append(record.rows)
    return [
        RemovalItem(
            "asset",
            asset.name,
            f"partitions: {len(counts):,}" + (f", rows: {sum(counts):,}" if asset.table else ""),
        )
        for asset, counts in row_counts.items()
    ]


def describe_next_run(catalog: Catalog, changed: Iterable[Stage], *scopes: Scope) -> list[str]:
    """Return a note that lists the built stages of `scopes` that are downstream of `changed`."""
    stages = (stage for stage in include_downstream(changed) if stage.scope in scopes)
    names = " ".join(stage.name for stage in stages if catalog.get_built_partitions(stage.name))
    return [f"Derived rows remain until `proofloom run {names}`."] if names else []


def delete_records(storage: Storage, steps: Iterable[Step]) -> None:
    """Delete the materialisation records of `steps`, which excludes them from every view."""
    for stage, partition in steps:
        with storage.hold_lock(f"{stage.name}/{partition}"):
            for asset in stage.assets:
                delete_record(storage, asset.name, partition)


def delete_stored_data(storage: Storage, steps: Iterable[Step]) -> None:
    """Delete the rows and artefacts of `steps`. Their records must already be deleted."""
    partitions_by_stage = defaultdict(list)
    for stage, partition in steps:
        partitions_by_stage[stage].append(partition)
    for stage, partitions in partitions_by_stage.items():
        for asset in stage.assets:
            for table in get_asset_tables(asset.name):
                delta.delete_partitions(storage, table, asset.name, partitions)
            for partition in partitions:
                storage.delete(f"artefacts/{asset.name}/{partition}")
