"""The manifest of the search index: the shards that a search reads, and their calibration."""

import json
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from proofloom.core.storage import Storage
from proofloom.search.calibration.parameters import REFERENCE_CALIBRATION, Calibration
from proofloom.search.embedding.config import resolve_commit
from proofloom.search.index.shard import IndexShard, Segment

MANIFEST_FILE = "shards.json"


class IndexManifest:
    def __init__(self, storage: Storage, directory: Path) -> None:
        content = json.loads((directory / MANIFEST_FILE).read_text())
        self.shards = {
            name: IndexShard(storage.fetch(key)) for name, key in content["shards"].items()
        }
        """The shards, keyed by corpus revision, by month, or by a tier's `FIRST..LAST` months."""
        resolve = cache(partial(resolve_commit, storage))
        for shard in self.shards.values():
            shard.embedding_config = shard.embedding_config and resolve(shard.embedding_config)
        self.excluded_partitions: list[str] = content["left_out"]
        """The partitions that were embedded with another configuration."""
        self.calibration = Calibration(**content.get("calibration", {}))

    def get_months(self) -> dict[str, Segment]:
        """Return the rows of each month, in chronological order."""
        return {
            month: segment
            for name, shard in self.shards.items()
            if shard.formality == "informal"
            for month, segment in shard.get_segments(name).items()
        }


def read_shard_keys(directory: Path) -> dict[str, str]:
    """Return the storage key of each shard of the manifest in `directory`, by name."""
    return dict(json.loads((directory / MANIFEST_FILE).read_text())["shards"])


def write_manifest(
    directory: Path,
    shard_keys: Mapping[str, str],
    excluded_partitions: list[str],
    calibration: Calibration,
) -> None:
    """Create `directory` with a manifest of `shard_keys`, the storage key of each named shard."""
    directory.mkdir()
    manifest: dict[str, object] = {
        "shards": dict(sorted(shard_keys.items())),
        "left_out": excluded_partitions,
    }
    # Omitting the default keeps a stored index's content hash, so its dependents stay fresh.
    if calibration != REFERENCE_CALIBRATION:
        manifest["calibration"] = calibration._asdict()
    (directory / MANIFEST_FILE).write_text(json.dumps(manifest))
