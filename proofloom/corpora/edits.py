"""Detects edits to the files of registered corpora, without starting Lean or Lake."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from proofloom.core.hashing import digest_file
from proofloom.core.storage import Storage
from proofloom.warehouse.corpus_registry import Revision


class CorpusEdits(NamedTuple):
    corpus: str
    digests: dict[str, str | None]
    """The current digest of each edited module, or None if its file cannot be read."""
    shards: list[str]
    """The shards that contain an edited module, or a module that imports one transitively."""


def find_corpus_edits(storage: Storage, revisions: Iterable[Revision]) -> list[CorpusEdits]:
    """Return the edits of each of `revisions` that is a local directory with changed modules."""
    edits = (_compare_files(storage, revision) for revision in revisions if revision.kind == "lake")
    return list(filter(None, edits))


def _compare_files(storage: Storage, revision: Revision) -> CorpusEdits | None:
    from proofloom.corpora.manifest import read_manifest

    manifest = read_manifest(storage, revision.key)
    root = Path(manifest.origin.location)
    if manifest.origin.kind != "folder" or not root.is_dir():
        return None
    digests = {
        name: digest
        for name, module in manifest.modules.items()
        if (digest := _digest_if_readable(root / module.path)) != module.digest
    }
    if not digests:
        return None
    importers: dict[str, list[str]] = {}
    for module in manifest.modules.values():
        for name in module.imports:
            importers.setdefault(name, []).append(module.name)
    affected, pending = set(digests), list(digests)
    while pending:
        new_names = set(importers.get(pending.pop(), ())) - affected
        affected |= new_names
        pending += new_names
    shards = [
        key
        for key, modules in manifest.shards.items()
        if any(module.name in affected for module in modules)
    ]
    return CorpusEdits(revision.corpus, digests, shards)


def _digest_if_readable(file: Path) -> str | None:
    try:
        return digest_file(file)
    except OSError:
        return None
