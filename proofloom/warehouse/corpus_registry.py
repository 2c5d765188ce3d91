"""The registry of corpora. A corpus is a list of revisions, and a revision is a list of shards.

A shard's key hashes every input of its content. Revisions therefore share unchanged shards, which
are computed and stored once.
"""

import re
from typing import Literal

from pydantic import BaseModel

from proofloom.core.errors import InvalidInputError
from proofloom.core.storage import Storage

CorpusKind = Literal["core", "lake", "dataset", "attempts", "declarations", "examples"]


class Revision(BaseModel):
    corpus: str
    revision: str
    kind: CorpusKind
    shards: tuple[str, ...]
    """Partition keys, each starting with the corpus's name and a dot."""
    index: str | None = None
    """For a dataset or attempts, the key of the library revision that checks its rows."""

    @property
    def key(self) -> str:
        return f"{self.corpus}.{self.revision}"


def validate_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", name):
        raise InvalidInputError(
            f"A name is 1 to 64 letters, digits, '_' or '-', which {name!r} is not"
        )


def get_corpus_name(key: str) -> str:
    """Return the name of the corpus that the shard key or revision key `key` belongs to."""
    return key.partition(".")[0]


def list_revisions(storage: Storage, corpus: str) -> list[Revision]:
    """Return the revisions of `corpus`, oldest first, or [] if it is not registered."""
    return [Revision(**item) for item in storage.read_json(f"corpora/{corpus}") or []]


def read_corpora(storage: Storage) -> dict[str, list[Revision]]:
    return {name: list_revisions(storage, name) for name in storage.list_relative_keys("corpora")}


def find_revision(storage: Storage, key: str) -> Revision:
    """Return the revision `key`, or the newest revision that contains the shard `key`."""
    for revision in reversed(list_revisions(storage, get_corpus_name(key))):
        if key == revision.key or key in revision.shards:
            return revision
    raise InvalidInputError(f"No registered corpus has the partition {key}")


def register_revision(storage: Storage, revision: Revision) -> None:
    """Make `revision` the newest revision of its corpus."""
    validate_name(revision.corpus)
    entry = revision.model_dump()
    storage.update_json(
        f"corpora/{revision.corpus}",
        lambda stored: [*(r for r in stored or [] if r["revision"] != revision.revision), entry],
    )


def unregister_corpus(storage: Storage, corpus: str) -> None:
    """Delete the revisions of `corpus`, and the inputs that are stored under their keys."""
    history = list_revisions(storage, corpus)
    storage.delete(f"corpora/{corpus}")
    for revision in history:
        # Only earlier releases wrote `imports/`.
        for prefix in ("imports", "manifests", "examples"):
            storage.delete(f"{prefix}/{revision.key}")
    for shard in {shard for revision in history for shard in revision.shards}:
        for prefix in ("earlier", "unread", "graph/dumps"):
            storage.delete(f"{prefix}/{shard}")
