"""The lineage tree, in which each node's children are its sources."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from proofloom.core.storage import Storage
from proofloom.corpora.manifest import read_manifest
from proofloom.warehouse.corpus_registry import Revision
from proofloom.warehouse.views import Warehouse


@dataclass
class LineageNode:
    type: str
    id: str
    attributes: dict[str, Any] = field(default_factory=dict)
    sources: list["LineageNode"] = field(default_factory=list)

    def iter_preorder(self, depth: int = 0) -> Iterator[tuple[int, "LineageNode"]]:
        yield depth, self
        for source in self.sources:
            yield from source.iter_preorder(depth + 1)

    @property
    def non_empty_attributes(self) -> dict[str, Any]:
        return {
            name: value for name, value in self.attributes.items() if value not in (None, "", [])
        }


def query_first_row(warehouse: Warehouse, query: str, *parameters: object) -> dict[str, Any]:
    """Return the first row of `query`, or an empty dictionary if there is none.

    A referenced row can be missing after an upstream asset is rebuilt.
    """
    return next(iter(list(warehouse.rows(f"{query} LIMIT 1", *parameters))), {})


def trace_revision(storage: Storage, revision: Revision) -> LineageNode:
    attributes: dict[str, Any] = {"kind": revision.kind, "checked_against": revision.index}
    if revision.kind in ("core", "lake"):
        manifest = read_manifest(storage, revision.key)
        origin = manifest.origin
        attributes |= {
            "source": origin.location,
            "commit": origin.commit,
            "lean": manifest.toolchain,
        }
    return LineageNode("revision", revision.key, attributes)
