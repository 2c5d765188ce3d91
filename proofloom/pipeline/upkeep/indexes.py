"""Finds superseded indexes. Artefact directories are immutable, so each rebuild adds one."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from proofloom.core.storage import Storage, StorageEntry
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.search.bridge.match_cache import MATCHES_PREFIX
from proofloom.search.index.manifest import MANIFEST_FILE
from proofloom.search.index.shard import METADATA_FILE
from proofloom.search.index.tiers import TIERS_PREFIX
from proofloom.warehouse.materialization_records import list_build_times, read_record

#: `search_index` is first, since the shards that it lists are retained. Weights are never pruned.
INDEX_ASSETS = ("search_index", "corpus_index", "month_index")
#: The key of a directory, and its files.
Directory = tuple[str, list[StorageEntry]]


def iter_superseded_directories(storage: Storage, cutoff: datetime) -> Iterator[Directory]:
    """Yield the indexes superseded before `cutoff`, with their tiers and matches.

    Each is yielded while its partition's lock is held, so no run can be building it.
    """
    referenced_keys: set[str] = set()
    for asset in INDEX_ASSETS:
        for partition, built_at in list_build_times(storage, asset).items():
            with storage.hold_lock(f"{STAGE_BY_ASSET[asset].name}/{partition}"):
                directories = _group_by_directory(storage, f"artefacts/{asset}/{partition}", 1)
                record = read_record(storage, asset, partition)
                expired_keys = [
                    key for key, files in directories.items() if _get_last_modified(files) < cutoff
                ]
                if built_at >= cutoff:
                    # The newest of these was still current at `cutoff`.
                    expired_keys = sorted(
                        expired_keys, key=lambda key: _get_last_modified(directories[key])
                    )[:-1]
                for key, files in directories.items():
                    if (
                        key in expired_keys
                        and key not in referenced_keys
                        and record
                        and not record.is_corrupt
                        and key != record.artefact
                    ):
                        yield key, files
                    elif asset == "search_index" and (
                        shards := storage.read_json(f"{key}/{MANIFEST_FILE}")
                    ):
                        referenced_keys.update(shards["shards"].values())
                if asset == "search_index":
                    yield from _iter_unreferenced_directories(storage, referenced_keys, cutoff)


def _iter_unreferenced_directories(
    storage: Storage, shard_keys: set[str], cutoff: datetime
) -> Iterator[Directory]:
    """Yield the tiers and cached matches from before `cutoff` of shards not in `shard_keys`."""
    digests = {key.rpartition("/")[2] for key in shard_keys}
    corpus_digests, month_digests = set(), set(digests)
    for key in shard_keys:
        metadata = storage.read_json(f"{key}/{METADATA_FILE}") or {}
        month_digests.update(metadata.get("digests", {}).values())
        if metadata.get("formality") == "formal":
            corpus_digests.add(key.rpartition("/")[2])
    allowed_parts = {TIERS_PREFIX: [digests], MATCHES_PREFIX: [corpus_digests, month_digests]}
    for prefix, allowed in allowed_parts.items():
        for key, files in _group_by_directory(storage, prefix, len(allowed)).items():
            is_referenced = all(map(set.__contains__, allowed, key.split("/")[1:]))
            if not is_referenced and _get_last_modified(files) < cutoff:
                yield key, files


def _group_by_directory(storage: Storage, prefix: str, depth: int) -> dict[str, list[StorageEntry]]:
    """Return the files under `prefix`, by their ancestor that is `depth` levels below it."""
    entries_by_directory, part_count = defaultdict(list), len(prefix.split("/")) + depth
    for entry in storage.list_entries(prefix):
        entries_by_directory["/".join(entry.key.split("/")[:part_count])].append(entry)
    return entries_by_directory


def _get_last_modified(files: list[StorageEntry]) -> datetime:
    return max(entry.modified_at for entry in files)
