"""Collects the registered and downloaded papers of one month, with their metadata."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.papers.arxiv.ids import get_arxiv_month
from proofloom.papers.arxiv.records import MetadataRecord, is_in_categories
from proofloom.papers.months import get_downloads_key
from proofloom.papers.registry import PaperRegistry, PaperSource
from proofloom.settings.papers import PapersSettings

logger = logging.getLogger(__name__)


@dataclass
class MonthSources:
    sources: list[PaperSource] = field(default_factory=list)
    """Sorted by paper id, each with its metadata record if one exists."""
    filtered_count: int = 0
    """The number of bulk-tar papers that `papers.categories` excluded."""


def collect_month_sources(
    storage: Storage, settings: PapersSettings, metadata_path: Path | None, month: str
) -> MonthSources:
    """Return the sources of `month`, and download the missing ones if `settings.download` is on.

    `metadata_path` is the resolved `settings.metadata_file`.
    """
    registry = PaperRegistry(storage)
    sources = dict(registry.get_listing(month))
    # A refused copy must not hide a readable download.
    readable_ids = (paper_id for paper_id, source in sources.items() if source.snapshot)
    registered_ids = {*readable_ids, *registry.list_excluded_ids(month)}
    # Keep earlier downloads when `papers.download` is disabled or changed.
    downloaded_sources = read_downloaded_sources(storage, month).values()
    sources |= {
        source.paper_id: source
        for source in downloaded_sources
        if source.paper_id not in registered_ids
    }
    available_ids = registered_ids | {
        source.paper_id for source in downloaded_sources if source.snapshot
    }
    months = {get_arxiv_month(source.arxiv_id) for source in sources.values() if source.arxiv_id}
    if settings.download != "off":
        months.add(month)
    records = _load_records(storage, settings, metadata_path, months)
    selected_ids = {
        arxiv_id
        for arxiv_id, record in records.items()
        if is_in_categories(record, settings.categories)
    }
    missing_ids = sorted(
        arxiv_id for arxiv_id in selected_ids - available_ids if get_arxiv_month(arxiv_id) == month
    )
    sources |= {
        source.paper_id: source
        for source in _download_sources(storage, settings, month, missing_ids)
        if source.paper_id not in available_ids
    }

    is_filtered = bool(
        settings.categories and (settings.is_harvest_enabled or settings.metadata_file)
    )
    result = MonthSources()
    for paper_id, source in sorted(sources.items()):
        if is_filtered and source.in_bulk and source.arxiv_id and paper_id not in selected_ids:
            # A harvest covers only the selected categories; the Kaggle snapshot covers all.
            if settings.is_harvest_enabled or paper_id in records:
                result.filtered_count += 1
                continue
            source = source._replace(refusal="the metadata snapshot does not list it")
        result.sources.append(source._replace(record=records.get(paper_id, source.record)))
    if settings.download != "off":
        retained_sources = (
            source._replace(in_bulk=True)
            for source in result.sources
            if source.paper_id not in registered_ids
        )
        storage.write_json(
            get_downloads_key(month), [source._asdict() for source in retained_sources]
        )
    return result


def read_downloaded_sources(storage: Storage, month: str) -> dict[str, PaperSource]:
    """Return the sources that monthly downloads have stored for `month`, by paper id."""
    items = storage.read_json(get_downloads_key(month)) or ()
    return {item["paper_id"]: PaperSource(**item) for item in items}


def _load_records(
    storage: Storage, settings: PapersSettings, metadata_path: Path | None, months: set[str]
) -> dict[str, MetadataRecord]:
    records: dict[str, MetadataRecord] = {}
    for month in sorted(months):
        if settings.is_harvest_enabled:
            from proofloom.papers.arxiv.client import ArxivClient
            from proofloom.papers.arxiv.oai import harvest_records

            with ArxivClient(storage, settings) as client:
                records |= harvest_records(client, month)
        elif metadata_path:
            from proofloom.papers.arxiv.kaggle import read_kaggle_records

            records |= read_kaggle_records(storage, metadata_path, month)
    return records


def _download_sources(
    storage: Storage, settings: PapersSettings, month: str, missing_ids: list[str]
) -> Iterable[PaperSource]:
    if settings.download == "s3" and missing_ids:
        from proofloom.papers.arxiv.s3 import download_bulk_sources

        sources_by_id = {
            source.paper_id: source
            for source in download_bulk_sources(storage, settings, month, missing_ids)
        }
        yield from sources_by_id.values()
        for arxiv_id in missing_ids:
            if arxiv_id not in sources_by_id:
                yield PaperSource(
                    arxiv_id, arxiv_id, refusal="the month's bulk tars do not hold it"
                )
    elif settings.download == "eprints" and missing_ids:
        from proofloom.papers.arxiv.client import ArxivClient
        from proofloom.papers.arxiv.eprints import download_eprints

        logger.info(
            f"{month}: downloading the sources of {len(missing_ids):,} papers, one at a time"
        )
        with ArxivClient(storage, settings) as client:
            downloads = download_eprints(client, missing_ids)
            yield from track_progress(downloads, "Downloading papers", len(missing_ids))
