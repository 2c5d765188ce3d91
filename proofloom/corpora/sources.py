"""Content-addressed storage of Lean sources, and the earlier texts of each module."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from proofloom.core.hashing import digest_bytes
from proofloom.core.storage import Storage
from proofloom.corpora import git
from proofloom.lean_env.project import Module

SOURCES_PREFIX = "sources"


class EarlierText(NamedTuple):
    digest: str
    revision: str
    """The last registered revision or git commit that contained this text."""


#: Keyed by module name, newest first.
EarlierTexts = dict[str, list[EarlierText]]


def get_source_key(source_digest: str) -> str:
    return f"{SOURCES_PREFIX}/{source_digest}.lean"


def fetch_source_files(storage: Storage, source_digests: Iterable[str]) -> list[Path]:
    """Return the local paths of the sources with `source_digests`. They share one directory."""
    return storage.fetch_immutable_files(map(get_source_key, source_digests))


def fetch_source_file(storage: Storage, source_digest: str) -> Path:
    return fetch_source_files(storage, [source_digest])[0]


def store_source(storage: Storage, text: bytes) -> str:
    source_digest = digest_bytes(text)
    if not storage.exists(get_source_key(source_digest)):
        storage.write(get_source_key(source_digest), text)
    return source_digest


def store_texts_from_git(
    storage: Storage,
    directory: Path,
    modules: Iterable[Module],
    replaced: Iterable[git.FileVersion],
) -> EarlierTexts:
    module_by_path = {module.path: module.name for module in modules}
    versions = [v for v in replaced if v.path in module_by_path]
    texts_by_module: EarlierTexts = {}
    texts = git.read_blobs(directory, (version.blob for version in versions))
    for version, text in zip(versions, texts, strict=True):
        earlier = EarlierText(store_source(storage, text), version.commit)
        texts_by_module.setdefault(module_by_path[version.path], []).append(earlier)
    return texts_by_module


def read_earlier_texts(storage: Storage, shard: str) -> EarlierTexts:
    stored = storage.read_json(f"earlier/{shard}") or {}
    return {name: [EarlierText(*text) for text in texts] for name, texts in stored.items()}


def write_earlier_texts(
    storage: Storage, shards: Mapping[str, Sequence[Module]], *histories: EarlierTexts
) -> None:
    """Store each module's distinct texts from `histories`, except its current text.

    A text that occurs in several histories keeps the revision of its first occurrence.
    """
    for key, modules in shards.items():
        merged: EarlierTexts = {}
        for module in modules:
            distinct: dict[str, EarlierText] = {}
            for text in (text for texts in histories for text in texts.get(module.name, ())):
                if text.digest != module.digest:
                    distinct.setdefault(text.digest, text)
            if distinct:
                merged[module.name] = list(distinct.values())
        if merged and merged != read_earlier_texts(storage, key):
            storage.write_json(f"earlier/{key}", merged)
