"""The registered inputs that the first stages read: Lean corpora and papers."""

import re
from functools import cache
from typing import TYPE_CHECKING

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.papers.imported import list_month_imports
from proofloom.papers.registry import PaperRegistry
from proofloom.pipeline.stage import Source, SourceDetails
from proofloom.warehouse.corpus_registry import Revision

if TYPE_CHECKING:
    from proofloom.warehouse.catalog import Catalog


def _describe_shards(catalog: "Catalog", shards: list[str]) -> SourceDetails:
    describe = cache(lambda key: _describe_revision(catalog.home.storage, catalog.revisions[key]))
    return {shard: describe(catalog.revisions[shard].key) for shard in shards}


def _describe_revision(storage: Storage, revision: Revision) -> dict[str, str]:
    from proofloom.corpora.manifest import read_manifest

    details = {"corpus": revision.corpus, "revision": revision.revision, "kind": revision.kind}
    if revision.kind != "declarations":
        manifest = read_manifest(storage, revision.key)
        details["commit"] = manifest.origin.commit
        # A git URL may contain a token.
        details["location"] = re.sub(r"://[^/]*@", "://", manifest.origin.location)
        details["lean_version"] = manifest.toolchain
    return {name: value for name, value in details.items() if value}


def _describe_months(catalog: "Catalog", months: list[str]) -> SourceDetails:
    storage = catalog.home.storage
    registry = PaperRegistry(storage)
    return {
        month: {
            "version": digest_values(
                registry.listing_digests.get(month), *list_month_imports(storage, registry, month)
            )
        }
        for month in months
    }


LEAN_SOURCES = Source(
    "lean_sources",
    "The registered Lean libraries, proof datasets and declaration dumps, with the revision, "
    "commit and toolchain of each shard.",
    _describe_shards,
)
PAPER_SOURCES = Source(
    "paper_sources",
    "The LaTeX sources and TheoremGraph imports that are registered for a month, and arXiv.",
    _describe_months,
)
