"""Deletes files that were superseded before the retention period."""

import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from proofloom.core.storage import StorageEntry
from proofloom.home import Home
from proofloom.pipeline.upkeep.caches import PRUNABLE_CACHES
from proofloom.pipeline.upkeep.indexes import iter_superseded_directories
from proofloom.warehouse import delta
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.tables import TABLES

logger = logging.getLogger(__name__)

#: The minimum age of a file that no commit references, since its writer may still be running.
MAX_WRITE_HOURS = 24


class PruneResult(NamedTuple):
    what: str
    files: int
    bytes: int


def prune_storage(
    home: Home, hours: int, caches: Iterable[str] = (), *, dry_run: bool = False
) -> Iterator[PruneResult]:
    """Delete files superseded over `hours` ago, and entries of `caches` older than that.

    Yield the totals of each category. With `dry_run`, delete nothing.
    """
    storage, cutoff = home.storage, datetime.now(UTC) - timedelta(hours=hours)

    def delete_keys(items: Iterable[tuple[str, list[StorageEntry]]]) -> Iterator[StorageEntry]:
        for key, files in items:
            if not dry_run:
                storage.delete(key)
            yield from files

    yield _sum_entries("table versions", _vacuum_tables(home, hours, dry_run))
    yield _sum_entries("indexes", delete_keys(iter_superseded_directories(storage, cutoff)))
    for name in dict.fromkeys(caches):
        expired = (entry for entry in PRUNABLE_CACHES[name](home) if entry.modified_at < cutoff)
        yield _sum_entries(name, delete_keys((entry.key, [entry]) for entry in expired))


def _sum_entries(category: str, entries: Iterable[StorageEntry]) -> PruneResult:
    sizes = [entry.size for entry in entries]
    return PruneResult(category, len(sizes), sum(sizes))


def _vacuum_tables(home: Home, hours: int, dry_run: bool) -> Iterator[StorageEntry]:
    storage = home.storage
    damaged_tables = {damage.table for damage in Catalog(home).find_damage()}
    for table in TABLES.values():
        # Files that a damaged log does not list may be the only copy of their rows.
        if table.name in damaged_tables:
            logger.warning(f"Skipping the damaged table {table.name}. See `proofloom status`.")
            continue
        if (delta_table := delta.open_if_intact(storage, table)) is None:
            continue
        table_key = delta.get_table_key(table)
        entries = {entry.key: entry for entry in storage.list_entries(table_key)}
        for retention_hours, full in ((hours, False), (max(hours, MAX_WRITE_HOURS), True)):
            for path in delta_table.vacuum(
                retention_hours, dry_run, enforce_retention_duration=False, full=full
            ):
                # The log still lists files that an earlier vacuum deleted.
                if entry := entries.pop(f"{table_key}/{path}", None):
                    yield entry
