"""Finds the stored copy of a paper, whether it was added, downloaded or imported."""

from functools import cache, cached_property, partial

from proofloom.core.storage import Storage
from proofloom.papers.imported import map_ids_to_imported_months
from proofloom.papers.month_sources import read_downloaded_sources
from proofloom.papers.months import get_eprint_key
from proofloom.papers.registry import PaperRegistry, PaperSource
from proofloom.papers.versions import LATEST


class StoredPapers:
    def __init__(self, storage: Storage, registry: PaperRegistry) -> None:
        self._storage, self._registry = storage, registry
        self._read_downloads = cache(partial(read_downloaded_sources, storage))

    @cached_property
    def imported_months(self) -> dict[str, str]:
        """The month of each imported paper whose id encodes none."""
        months_by_id = map_ids_to_imported_months(self._storage)
        return {paper_id: months[0] for paper_id, months in months_by_id.items()}

    def find_copy(self, paper_id: str) -> tuple[PaperSource | None, str]:
        """Return the registered or downloaded source of `paper_id`, and its version or ""."""
        registry = self._registry
        source, month = registry.find_source(paper_id), registry.get_month(paper_id)
        if (source and source.snapshot) or not month or paper_id in registry.removed_ids:
            return source, registry.versions.get(paper_id, "")
        download = self._read_downloads(month).get(paper_id)
        if not (download and download.snapshot):
            return source, ""
        # An e-print request names no version. A bulk tar's copy may be of any version.
        eprint = self._storage.read_json(get_eprint_key(paper_id)) or {}
        return download, LATEST if eprint.get("snapshot") == download.snapshot else ""
