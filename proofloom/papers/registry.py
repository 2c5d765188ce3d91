"""The registry of added papers, grouped by month.

Each month's listing is stored under its digest, and one index maps months to digests. Moving a
paper between months is therefore one atomic write, and a fingerprint reads only the index.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from proofloom.core.hashing import digest_bytes, digest_values
from proofloom.core.storage import Storage
from proofloom.papers.arxiv.ids import get_arxiv_month, parse_arxiv_id

INDEX_KEY = "papers/index.json"


class PaperSource(NamedTuple):
    """A paper's snapshot digest, or the reason why it has none. The field names are stored."""

    paper_id: str
    arxiv_id: str | None
    snapshot: str | None = None
    refusal: str | None = None
    in_bulk: bool = False
    """Whether it came from a bulk tar or monthly download, so the category filter applies."""
    record: dict[str, Any] | None = None
    """The arXiv metadata that was downloaded with the paper."""


class PaperRegistry:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        index = storage.read_json(INDEX_KEY) or {}
        self.listing_digests: dict[str, str] = index.get("months", {})
        """The digest of each month's listing."""
        self._month_overrides: dict[str, str] = index.get("placed", {})
        """The month of each paper whose id encodes no month or a different one."""
        self._origins: dict[str, str] = index.get("origins", {})
        """The paper id for each local path."""
        self.versions: dict[str, str] = index.get("versions", {})
        """The arXiv version by paper id, where known."""
        self.removed_ids: set[str] = set(index.get("removed", ()))
        """The ids of removed papers, which downloads and imports must skip."""
        self._former_months: dict[str, list[str]] = index.get("former_months", {})
        """The months that each paper has left, whose partitions may still have its rows."""
        self._listings: dict[str, dict[str, PaperSource]] = {}

    def get_listing(self, month: str) -> dict[str, PaperSource]:
        if month not in self._listings:
            listing_digest = self.listing_digests.get(month)
            items = (
                self._storage.read_json(f"papers/listings/{listing_digest}")
                if listing_digest
                else []
            )
            self._listings[month] = {item["paper_id"]: PaperSource(**item) for item in items}
        return self._listings[month]

    def list_excluded_ids(self, month: str) -> list[str]:
        """Return the arXiv ids of `month` that were removed or registered under another month."""
        moved_ids = (
            paper_id
            for paper_id, assigned_month in self._month_overrides.items()
            if assigned_month != month
        )
        return sorted(
            paper_id
            for paper_id in {*moved_ids, *self.removed_ids}
            if _get_default_month(paper_id) == month
        )

    def get_month(self, paper_id: str) -> str | None:
        return self._month_overrides.get(paper_id) or _get_default_month(paper_id)

    def add_former_month(self, paper_id: str, month: str) -> None:
        self._former_months[paper_id] = sorted({*self._former_months.get(paper_id, ()), month})

    def get_former_months(self) -> dict[str, set[str]]:
        """Return the months that may have rows of each moved paper, by paper id."""
        former_months = {paper_id: set(months) for paper_id, months in self._former_months.items()}
        for paper_id in self._month_overrides:
            # A download or an import lists a paper under the month of its arXiv id.
            if default_month := _get_default_month(paper_id):
                former_months.setdefault(paper_id, set()).add(default_month)
        return former_months

    def find_source(self, paper_id: str) -> PaperSource | None:
        month = self.get_month(paper_id)
        return self.get_listing(month).get(paper_id) if month else None

    def find_id_by_origin(self, path: str) -> str | None:
        """Return the id of the paper that was added from `path`."""
        return self._origins.get(path)

    def assign_id(self, source: PaperSource, origins: list[str]) -> str:
        """Return the id of the local paper `source`, and record it for the paths in `origins`.

        A path keeps its id. A different paper whose name is already in use gets a suffix. Identical
        copies share an id until one of them changes.
        """
        paper_id = next((self._origins[path] for path in origins if path in self._origins), None)
        stored_source = self.find_source(paper_id or source.paper_id)
        is_different = bool(stored_source and stored_source.snapshot not in (None, source.snapshot))
        if paper_id is None and not is_different:
            paper_id = source.paper_id
            if stored_source:
                # A refused path, or one that this paper was moved from, must not replace it later.
                paths = self._list_origins(paper_id)
                self._drop_origins(
                    origin
                    for origin in paths
                    if not (stored_source.snapshot and Path(origin).exists())
                )
        elif paper_id is None:
            paper_id = self._create_unused_id(source.paper_id, origins[0])
        elif is_different and source.snapshot:
            paths = self._list_origins(paper_id)
            copy_paths = _select_paths_of_copy(paths, origins)
            if len(copy_paths) < len(paths):
                paper_id = self._create_unused_id(source.paper_id, origins[0])
                self._origins |= dict.fromkeys(copy_paths, paper_id)
        self._origins |= dict.fromkeys(origins, paper_id)
        return paper_id

    def _create_unused_id(self, name: str, path: str) -> str:
        digests = (
            digest_values(path, attempt) if attempt else digest_values(path) for attempt in count()
        )
        return next(
            paper_id
            for suffix in digests
            if not self.find_source(paper_id := f"{name}-{suffix[:6]}")
        )

    def _list_origins(self, paper_id: str) -> list[str]:
        return [path for path, other_id in self._origins.items() if other_id == paper_id]

    def _drop_origins(self, paths: Iterable[str]) -> None:
        for path in paths:
            del self._origins[path]

    def remove_paper(self, paper_id: str) -> None:
        """Unregister `paper_id`, and exclude it from downloads and imports until re-added."""
        self._remove_from_listing(paper_id, new_month=None)
        self._drop_origins(self._list_origins(paper_id))
        self.versions.pop(paper_id, None)
        self.removed_ids.add(paper_id)

    def _remove_from_listing(self, paper_id: str, new_month: str | None) -> None:
        month = self.get_month(paper_id)
        if month and self.get_listing(month).pop(paper_id, None) and month != new_month:
            self.add_former_month(paper_id, month)
        self._month_overrides.pop(paper_id, None)

    def put_source(self, source: PaperSource, month: str) -> None:
        self._remove_from_listing(source.paper_id, month)
        self.removed_ids.discard(source.paper_id)
        if month != _get_default_month(source.paper_id):
            self._month_overrides[source.paper_id] = month
        self.get_listing(month)[source.paper_id] = source

    def save(self) -> None:
        for month, listing in self._listings.items():
            self.listing_digests.pop(month, None)
            if listing:
                data = json.dumps(
                    [listing[paper_id]._asdict() for paper_id in sorted(listing)]
                ).encode()
                self.listing_digests[month] = digest_bytes(data)
                self._storage.write(f"papers/listings/{self.listing_digests[month]}", data)
        index = {
            "months": self.listing_digests,
            "placed": self._month_overrides,
            "origins": self._origins,
            "versions": self.versions,
            "removed": sorted(self.removed_ids),
            "former_months": self._former_months,
        }
        self._storage.write_json(INDEX_KEY, index)


def _select_paths_of_copy(paths: list[str], origins: list[str]) -> list[str]:
    """Return the `paths` that belong to the copy at `origins`: its directory and files."""
    roots = {
        *origins,
        *(ancestor for ancestor in paths if PurePath(origins[0]).is_relative_to(ancestor)),
    }
    return [path for path in paths if any(map(PurePath(path).is_relative_to, roots))]


def _get_default_month(paper_id: str) -> str | None:
    arxiv_id = parse_arxiv_id(paper_id)
    return arxiv_id and get_arxiv_month(arxiv_id.id)


@contextmanager
def edit_paper_registry(storage: Storage) -> Iterator[PaperRegistry]:
    """Lock and yield the registry in `storage`, and save it if the block succeeds."""
    with storage.hold_lock(INDEX_KEY):
        registry = PaperRegistry(storage)
        yield registry
        registry.save()
