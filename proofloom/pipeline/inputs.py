"""Resolves the upstream partitions of a stage's partition, and computes its input fingerprint."""

from collections.abc import Mapping

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.home import Home
from proofloom.pipeline.stage import Stage
from proofloom.warehouse.asset_layouts import ASSET_LAYOUTS, Scope
from proofloom.warehouse.catalog import Catalog, get_partition_keys, get_partition_refs
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.partition_ref import PartitionRef


class InputResolver:
    """Resolves inputs in `catalog`. `stage_by_asset` must cover every upstream asset."""

    def __init__(self, catalog: Catalog, stage_by_asset: Mapping[str, Stage]) -> None:
        self._stage_by_asset = stage_by_asset
        self.catalog = catalog

    def get_home(self, stage: Stage, partition: str) -> Home:
        """Return the home, with the settings under which `partition` of `stage` is built."""
        if stage.scope is Scope.TRAINING:
            return self.catalog.training_runs[partition].apply_settings(self.catalog.home)
        return self.catalog.home

    def resolve_dependencies(self, stage: Stage, partition: str) -> dict[str, list[PartitionRef]]:
        """Return the partitions that `partition` of `stage` reads, by upstream asset."""
        return {
            asset: self._resolve_dependency(stage, partition, asset) for asset in stage.dependencies
        }

    def list_upstream_partitions(self, stage: Stage, partition: str) -> list[PartitionRef]:
        refs_by_asset = self.resolve_dependencies(stage, partition)
        return [ref for refs in refs_by_asset.values() for ref in refs]

    def _resolve_dependency(self, stage: Stage, partition: str, asset: str) -> list[PartitionRef]:
        """Return the partitions of `asset` that `partition` of `stage` reads."""
        scope, upstream_scope = stage.scope, ASSET_LAYOUTS[asset].scope
        if scope is Scope.GLOBAL:
            return self.catalog.list_current_partitions(asset)
        if scope is upstream_scope is Scope.MONTH:
            return [PartitionRef(asset, partition)]
        if scope is upstream_scope is Scope.TRAINING:
            return [PartitionRef(asset, partition, training_run=partition)]
        if scope is Scope.TRAINING:
            run = self.catalog.training_runs[partition]
            revisions = [self._get_revision(key) for key in run.revisions]
            # A dataset has no declarations: its candidate lemmas are those of its library.
            revisions += [
                self._get_revision(revision.index)
                for revision in revisions
                if revision.index and asset == "declarations"
            ]
            refs = (ref for revision in revisions for ref in get_partition_refs(asset, revision))
            return list(dict.fromkeys(refs))
        revision = self._get_revision(partition)
        if scope is upstream_scope:
            ref = PartitionRef(asset, partition, revision.corpus, revision.revision)
            return [ref] if partition in get_partition_keys(asset, revision) else []
        return get_partition_refs(asset, revision)

    def _get_revision(self, key: str) -> Revision:
        if key not in self.catalog.revisions:
            raise InvalidInputError(f"No registered corpus has the partition {key}")
        return self.catalog.revisions[key]

    def compute_fingerprint(self, stage: Stage, partition: str) -> str:
        """Return a hash of the code version, settings and upstream data versions of `partition`."""
        versions = [
            (ref.asset, ref.partition, self._get_data_version(ref.asset, ref.partition))
            for ref in self.list_upstream_partitions(stage, partition)
        ]
        stage_inputs = stage.fingerprint(self.get_home(stage, partition), partition)
        return digest_values(stage.version, stage_inputs, versions)

    def _get_data_version(self, asset: str, partition: str) -> str:
        record = self.catalog.get_record(asset, partition)
        return record.version if record else ""

    def is_fresh(self, stage: Stage, partition: str) -> bool:
        records = [self.catalog.get_record(asset.name, partition) for asset in stage.assets]
        fingerprints = {record and record.inputs for record in records}
        return None not in fingerprints and fingerprints == {
            self.compute_fingerprint(stage, partition)
        }

    def is_reusable(self, stage: Stage, partition: str) -> bool:
        """Return whether the partition is fresh and undamaged."""
        keys = [(asset.name, partition) for asset in stage.assets]
        return self.is_fresh(stage, partition) and not self.catalog.integrity.find_damage(keys)
