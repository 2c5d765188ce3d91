"""The catalog of materialised partitions, and the selection of those that the views include."""

from collections.abc import Container
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from proofloom.home import Home
from proofloom.warehouse import corpus_registry
from proofloom.warehouse.asset_layouts import ASSET_LAYOUTS, Scope
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.integrity import Damage, IntegrityChecker
from proofloom.warehouse.materialization_records import create_record_reader, list_built_partitions
from proofloom.warehouse.partition_ref import PartitionRef
from proofloom.warehouse.schema import TRAINING_RUN, Table
from proofloom.warehouse.tables import REJECTS, TABLES
from proofloom.warehouse.training_runs import TrainingRun, list_training_runs

if TYPE_CHECKING:
    from proofloom.warehouse.views import Warehouse


class Catalog:
    """A lazily loaded, cached index of a home's partitions.

    Create a new one to see later writes.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.get_built_partitions = cache(
            lambda asset: frozenset(list_built_partitions(home.storage, asset))
        )
        self.get_record = create_record_reader(home.storage)
        self.integrity = IntegrityChecker(home.storage, self.get_record)

    @cached_property
    def corpora(self) -> dict[str, list[Revision]]:
        return corpus_registry.read_corpora(self.home.storage)

    @cached_property
    def revisions(self) -> dict[str, Revision]:
        """Revisions by revision key and by shard key.

        A shared shard maps to its newest revision.
        """
        return {
            key: revision
            for history in self.corpora.values()
            for revision in history
            for key in (revision.key, *revision.shards)
        }

    @cached_property
    def training_runs(self) -> dict[str, TrainingRun]:
        return {run.key: run for run in list_training_runs(self.home.storage)}

    def list_current_partitions(self, asset: str) -> list[PartitionRef]:
        """Return the partitions of `asset` that its current view includes.

        For each corpus, these belong to the newest revision for which `asset` is complete or, if
        there is none, to the newest revision that has any.
        """
        scope = ASSET_LAYOUTS[asset].scope
        if scope in (Scope.SHARD, Scope.REVISION):
            return [
                ref
                for history in self.corpora.values()
                for ref in self._select_newest_partitions(asset, history)
            ]
        table = ASSET_LAYOUTS[asset].table
        if scope is Scope.TRAINING and not (table and TRAINING_RUN in TABLES[table].columns):
            return self.list_all_partitions(asset)[-1:]
        return self.list_all_partitions(asset)

    def list_all_partitions(self, asset: str) -> list[PartitionRef]:
        """Return the built partitions of `asset` in all revisions and training runs."""
        scope, built_keys = ASSET_LAYOUTS[asset].scope, self.get_built_partitions(asset)
        if scope in (Scope.SHARD, Scope.REVISION):
            revisions = (revision for history in self.corpora.values() for revision in history)
            return [
                ref
                for revision in revisions
                for ref in get_partition_refs(asset, revision)
                if ref.partition in built_keys
            ]
        if scope is Scope.TRAINING:
            return [
                PartitionRef(asset, k, training_run=k)
                for k in self.training_runs
                if k in built_keys
            ]
        return [PartitionRef(asset, key) for key in sorted(built_keys)]

    def _select_newest_partitions(self, asset: str, history: list[Revision]) -> list[PartitionRef]:
        partial_refs: list[PartitionRef] = []
        for revision in reversed(history):
            expected_refs = get_partition_refs(asset, revision)
            built_refs = [
                ref for ref in expected_refs if ref.partition in self.get_built_partitions(asset)
            ]
            if built_refs == expected_refs:
                return built_refs
            partial_refs = partial_refs or built_refs
        return partial_refs

    def open_views(self) -> "Warehouse":
        """Open DuckDB views over the current partitions, with earlier ones under `history`."""
        # Planning and search need the catalog, and must not wait for DuckDB and Delta to load.
        from proofloom.warehouse.views import Warehouse

        return Warehouse(
            self.home.storage,
            list_current=lambda table: [
                p
                for asset in get_writing_assets(table)
                for p in self.list_current_partitions(asset)
            ],
            list_history=lambda table: [
                p for asset in get_writing_assets(table) for p in self.list_all_partitions(asset)
            ],
            load_snapshot=self.integrity.load_verified_snapshot,
        )

    def find_damage(self) -> list[Damage]:
        """Return the damage in all partitions that a current or `history` view includes."""
        keys = dict.fromkeys(
            ref[:2] for asset in ASSET_LAYOUTS for ref in self.list_all_partitions(asset)
        )
        return self.integrity.find_damage(keys)

    def fetch_artefacts(self, refs: list[PartitionRef]) -> dict[str, Path]:
        """Verify the artefact directories of `refs`, and return their local paths by partition."""
        self.integrity.verify_artefacts(refs)
        records = {ref.partition: self.get_record(ref.asset, ref.partition) for ref in refs}
        fetch = self.home.storage.fetch
        return {
            key: fetch(record.artefact)
            for key, record in records.items()
            if record and record.artefact
        }


def get_partition_keys(asset: str, revision: Revision) -> tuple[str, ...]:
    """Return the keys of the partitions of a shard or revision `asset` in `revision`."""
    layout = ASSET_LAYOUTS[asset]
    if revision.kind not in layout.corpus_kinds:
        return ()
    return revision.shards if layout.scope is Scope.SHARD else (revision.key,)


def get_partition_refs(asset: str, revision: Revision) -> list[PartitionRef]:
    keys = get_partition_keys(asset, revision)
    return [PartitionRef(asset, key, revision.corpus, revision.revision) for key in keys]


def get_writing_assets(table: Table) -> list[str]:
    """Return the names of the assets that write rows to `table`."""
    if table is REJECTS:
        return [asset for asset, layout in ASSET_LAYOUTS.items() if layout.stage == asset]
    return [asset for asset, layout in ASSET_LAYOUTS.items() if layout.table == table.name]


def verify_artefacts(home: Home, asset: str, partitions: Container[str] | None = None) -> None:
    """Raise `DamagedDataError` if a current artefact of `asset` (among `partitions`) is damaged."""
    catalog = Catalog(home)
    refs = catalog.list_current_partitions(asset)
    catalog.integrity.verify_artefacts(
        [ref for ref in refs if partitions is None or ref.partition in partitions]
    )


def fetch_current_artefacts(home: Home, asset: str) -> dict[str, Path]:
    """Return the local artefact directory of each current partition of `asset`, by partition."""
    catalog = Catalog(home)
    return catalog.fetch_artefacts(catalog.list_current_partitions(asset))
