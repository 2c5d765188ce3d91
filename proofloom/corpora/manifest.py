"""The manifest of a corpus revision: its origin, its toolchain and the modules of each shard."""

from functools import cached_property, lru_cache
from typing import Literal

from pydantic import BaseModel, ValidationError

from proofloom.core.errors import DamagedDataError, InvalidInputError
from proofloom.core.storage import Storage
from proofloom.lean_env.project import Module
from proofloom.warehouse.corpus_registry import find_revision


class Origin(BaseModel):
    """The location of a project's sources."""

    kind: Literal["core", "folder", "git"]
    location: str = ""
    commit: str = ""


class Manifest(BaseModel):
    origin: Origin
    """For a dataset, the origin of the library that it is checked against."""
    prefixes: tuple[str, ...] = ()
    toolchain: str
    shards: dict[str, list[Module]]
    unimportable_rows: list[Module] = []
    """A dataset's rows that import a module that the library lacks. A rebase may restore them."""

    @cached_property
    def modules(self) -> dict[str, Module]:
        return {module.name: module for shard in self.shards.values() for module in shard}


def read_manifest(storage: Storage, key: str) -> Manifest:
    """Return the manifest of the revision `key`, or of the newest revision with the shard `key`."""
    revision = find_revision(storage, key)
    stored = storage.read(f"manifests/{revision.key}")
    if revision.kind in ("declarations", "examples"):
        raise InvalidInputError(f"The corpus {revision.corpus} has no Lean sources")
    try:
        return _parse_manifest(stored or b"")
    except ValidationError as error:
        raise DamagedDataError(
            f"manifests/{revision.key} is missing or corrupt in {storage.url}. Restore it from a "
            f"backup, or add the same sources again as {revision.corpus}."
        ) from error


@lru_cache(maxsize=4)
def _parse_manifest(data: bytes) -> Manifest:
    return Manifest.model_validate_json(data)


def write_manifest(storage: Storage, revision_key: str, manifest: Manifest) -> None:
    key, data = f"manifests/{revision_key}", manifest.model_dump_json().encode()
    if storage.read(key) != data:
        storage.write(key, data)
