"""Incremental update of the lookup tables from the warehouse."""

import logging
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock
from pydantic import ValidationError

from proofloom.core.files import write_atomically
from proofloom.core.hashing import digest_file, digest_values
from proofloom.home import Home
from proofloom.pipeline.stage import GLOBAL_PARTITION
from proofloom.serve.lookup import filter_text, key_value_table
from proofloom.serve.lookup.extracts import EXTRACTS, LOOKUP_TABLES, Extract
from proofloom.serve.lookup.snapshot import (
    MANIFEST_FILE_NAME,
    LookupManifest,
    get_lookup_directory,
    read_lookup_manifest,
)
from proofloom.warehouse.catalog import Catalog, get_writing_assets
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.schema import Table
from proofloom.warehouse.tables import TABLES
from proofloom.warehouse.views import Warehouse

logger = logging.getLogger(__name__)

FORMAT_VERSION = [digest_file(Path(m.__file__ or "")) for m in (key_value_table, filter_text)]


class ExtractPartition(NamedTuple):
    extract: Extract
    partitions: dict[str, list[PartitionRef]]
    """The warehouse partitions to read, by table name."""
    version: str

    def get_segment_name(self, table_name: str) -> str:
        return f"{table_name}-{self.version}.arrow"

    def get_partitions(self, table: Table) -> list[PartitionRef]:
        return self.partitions.get(table.name, [])


def update_lookup_tables(home: Home) -> None:
    """Extract the changed partitions of `home`, and publish a new manifest.

    This is safe with concurrent writers, readers and updates. A killed update loses only the
    partition that it was extracting.
    """
    directory = get_lookup_directory(home)
    directory.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        catalog = Catalog(home)
        parts = [
            part for extract in EXTRACTS for part in _iter_extract_partitions(catalog, extract)
        ]
        index_record = catalog.get_record("search_index", GLOBAL_PARTITION)
        declaration_partitions = (
            p for part in parts for p in part.get_partitions(TABLES["declarations"])
        )
        manifest = LookupManifest(
            tables={
                name: [p.get_segment_name(name) for p in parts if name in p.extract.queries]
                for name in LOOKUP_TABLES
            },
            corpora={
                p.corpus: p.revision for p in declaration_partitions if p.corpus and p.revision
            },
            index=index_record.version if index_record else None,
        )
        _extract_missing_segments(catalog, parts, directory)
        _publish_manifest(home, manifest, directory)


class WarehouseWatcher:
    """Runs an update only when the storage listing changes, which avoids reading every record."""

    def __init__(self, home: Home) -> None:
        self._home = home
        tables = {table for extract in EXTRACTS for table in extract.source_tables}
        self._assets = {
            "search_index",
            *(a for name in tables for a in get_writing_assets(TABLES[name])),
        }
        self._recent_states: deque[object] = deque(maxlen=2)

    def poll(self) -> None:
        storage = self._home.storage
        state = (
            {e for e in storage.list_entries("receipts") if e.key.split("/")[1] in self._assets},
            set(storage.list_entries("corpora")),
            storage.read("training_runs"),
            (get_lookup_directory(self._home) / MANIFEST_FILE_NAME).exists(),
        )
        # Update twice for each state, because an object store's timestamps cannot distinguish two
        # writes in one second.
        if self._recent_states.count(state) < 2:
            update_lookup_tables(self._home)
            self._recent_states.append(state)


def _iter_extract_partitions(catalog: Catalog, extract: Extract) -> Iterator[ExtractPartition]:
    """Yield the independently extractable partitions of `extract`, with their versions."""
    groups: dict[object, dict[str, list[PartitionRef]]] = defaultdict(lambda: defaultdict(list))
    for table in extract.source_tables:
        for asset in get_writing_assets(TABLES[table]):
            for p in catalog.list_current_partitions(asset):
                groups[extract.is_partitioned and (p.corpus or (p.partition,))][table].append(p)
    for partitions_by_table in groups.values():
        if extract.source_tables[0] in partitions_by_table:
            all_partitions = [
                p for table_partitions in partitions_by_table.values() for p in table_partitions
            ]
            records = [catalog.get_record(p.asset, p.partition) for p in all_partitions]
            # While a partition is being replaced, its rows may be newer than its recorded version.
            versions = [record and (record.version, record.inputs is None) for record in records]
            yield ExtractPartition(
                extract,
                partitions_by_table,
                digest_values(FORMAT_VERSION, extract, all_partitions, versions),
            )


def _extract_missing_segments(
    catalog: Catalog, parts: list[ExtractPartition], directory: Path
) -> None:
    missing = [
        p
        for p in parts
        if not all((directory / p.get_segment_name(s)).exists() for s in p.extract.queries)
    ]
    if missing:
        logger.info(f"Extracting {len(missing)} of {len(parts)} lookup partitions")
    storage, load_snapshot = catalog.home.storage, catalog.integrity.load_verified_snapshot
    for part in missing:
        with Warehouse(
            storage, part.get_partitions, part.get_partitions, load_snapshot=load_snapshot
        ) as warehouse:
            if part.extract.setup_sql:
                warehouse.execute(part.extract.setup_sql)
            for name, query in part.extract.queries.items():
                rows = warehouse.query_relation(query).to_arrow_reader(key_value_table.BATCH_ROWS)
                key_value_table.write_segment(
                    directory / part.get_segment_name(name), filter_text.fold_columns(rows)
                )


def _publish_manifest(home: Home, manifest: LookupManifest, directory: Path) -> None:
    """Write the missing indexes, replace the manifest file, and delete unreferenced files."""
    referenced_stems = {Path(MANIFEST_FILE_NAME).stem}
    for name in manifest.tables:
        index_path, segment_paths = manifest.get_paths(directory, name)
        if not index_path.exists():
            key_value_table.write_index(index_path, segment_paths)
        referenced_stems.update(path.stem for path in (index_path, *segment_paths))
    with suppress(FileNotFoundError, ValidationError):
        if read_lookup_manifest(home) == manifest:
            return
    with write_atomically(directory / MANIFEST_FILE_NAME) as temporary_path:
        temporary_path.write_text(manifest.model_dump_json())
    for path in directory.iterdir():
        if path.stem not in referenced_stems:
            path.unlink()
