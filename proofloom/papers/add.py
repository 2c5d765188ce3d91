"""Registers papers from local files, bulk tars and arXiv ids."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.core.progress import track_progress
from proofloom.core.storage import Storage
from proofloom.home import Home
from proofloom.papers.arxiv.ids import ArxivId, parse_arxiv_id
from proofloom.papers.isolation import UnreadablePaperError, isolate_paper_errors
from proofloom.papers.latex.files import PaperFiles
from proofloom.papers.latex.main_file import list_other_documents
from proofloom.papers.months import get_current_month, validate_month
from proofloom.papers.registry import PaperRegistry, PaperSource, edit_paper_registry
from proofloom.papers.sources.discovery import list_skipped_directories
from proofloom.papers.sources.ingestion import ingest_papers
from proofloom.papers.sources.locations import PaperLocation, locate_papers
from proofloom.papers.sources.snapshots import open_snapshot
from proofloom.papers.stored_papers import StoredPapers
from proofloom.papers.versions import LATEST, find_version_conflict
from proofloom.settings.papers import PapersSettings

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RegistrationResult:
    """The outcome of `add_papers` for one paper, or for one argument that yielded no paper."""

    path: str
    status: Literal["added", "replaced", "moved", "unchanged", "refused", "failed"]
    """`refused`: the paper has no usable source. `failed`: the path or id yielded no paper."""
    paper_id: str | None = None
    month: str | None = None
    reason: str | None = None
    warnings: tuple[str, ...] = ()
    """Warnings about an accepted paper."""


class _IngestedPaper(NamedTuple):
    path: str
    source: PaperSource
    version: str
    collection: Path | None = None


def add_papers(
    home: Home, paths: Iterable[Path | str], month: str | None = None
) -> list[RegistrationResult]:
    """Snapshot and register each path or arXiv id in `paths`, and return one result per paper.

    An invalid item does not affect the others. If `month` is None, a registered paper keeps its
    month, and a new one gets the month of its arXiv id or else the current month.
    """
    if month is not None:
        validate_month(month)
    locations: list[PaperLocation] = []
    arxiv_ids: list[ArxivId] = []
    failures = []
    for path in map(str, paths):
        try:
            if not os.path.lexists(path) and (parsed_id := parse_arxiv_id(path)):
                arxiv_ids.append(parsed_id)
            else:
                path_locations = locate_papers(path)
                locations += path_locations
                _warn_about_skipped_directories(path_locations)
        except InvalidInputError as error:
            failures.append(RegistrationResult(path, "failed", reason=str(error)))

    storage, settings = home.storage, home.settings.papers
    source_iterator = ingest_papers(storage, locations, settings.workers)
    sources = list(track_progress(source_iterator, "Reading papers", len(locations)))
    papers = [
        _IngestedPaper(str(location.path), source, location.version, location.collection)
        for location, source in zip(locations, sources, strict=True)
    ]
    for arxiv_id in arxiv_ids:
        try:
            source = _download_paper(storage, settings, arxiv_id)
            papers.append(_IngestedPaper(arxiv_id.id, source, arxiv_id.version or LATEST))
        except ProofloomError as error:
            failures.append(RegistrationResult(arxiv_id.id, "failed", reason=str(error)))
    with edit_paper_registry(storage) as registry:
        stored_papers = StoredPapers(storage, registry)
        results = [
            _register_paper(storage, registry, stored_papers, paper, month) for paper in papers
        ]
    return [
        *(_add_warnings(storage, registry, *pair) for pair in zip(papers, results, strict=True)),
        *failures,
    ]


def _warn_about_skipped_directories(locations: list[PaperLocation]) -> None:
    if collection := locations[0].collection:
        paths = [location.path for location in locations]
        for directory in list_skipped_directories(collection, paths):
            logger.warning(f"Skipped {directory}: no LaTeX document was found in it")


def _download_paper(storage: Storage, settings: PapersSettings, arxiv_id: ArxivId) -> PaperSource:
    from proofloom.papers.arxiv.client import ArxivClient
    from proofloom.papers.arxiv.eprints import download_eprint
    from proofloom.papers.arxiv.oai import fetch_record

    with ArxivClient(storage, settings) as client:
        source = download_eprint(client, arxiv_id)
        # Metadata is optional: the title and abstract can be parsed from the source.
        with suppress(ProofloomError):
            source = source._replace(record=fetch_record(client, arxiv_id.id))
    return source


def _register_paper(
    storage: Storage,
    registry: PaperRegistry,
    stored_papers: StoredPapers,
    paper: _IngestedPaper,
    month: str | None,
) -> RegistrationResult:
    path, source, warnings = paper.path, paper.source, []
    if source.arxiv_id is None:
        previous_id = registry.find_id_by_origin(path)
        origins = list(_iter_origins(storage, paper))
        source = source._replace(paper_id=registry.assign_id(source, origins))
        if previous_id and previous_id != source.paper_id:
            month = month or registry.get_month(previous_id)
            warnings.append(f"it now differs from its copy {previous_id}, which is kept")
    paper_id = source.paper_id
    stored_source, stored_version = stored_papers.find_copy(paper_id)
    stored_month = registry.get_month(paper_id)
    if source.refusal:
        # Registering it in another month would exclude a downloaded or imported copy.
        month = stored_month or stored_papers.imported_months.get(paper_id) or month
    month = month or stored_month or get_current_month()
    try:
        validate_month(month)
    except InvalidInputError as error:
        return RegistrationResult(path, "failed", paper_id, reason=f"{paper_id}: {error}")
    if stored_source and stored_source.snapshot and source.refusal:
        return RegistrationResult(
            path, "refused", paper_id, stored_month, f"{source.refusal}; the old copy stays"
        )
    conflict = find_version_conflict(paper_id, stored_version, paper.version, source.in_bulk)
    is_changed = stored_source is None or stored_source.snapshot != source.snapshot
    if conflict and is_changed:
        return RegistrationResult(path, "refused", paper_id, stored_month, conflict)
    if (
        is_changed
        and stored_source
        and stored_source.snapshot
        and bool(stored_version) != bool(paper.version)
    ):
        unknown_version = "a copy of unknown version"
        warnings.append(
            f"{paper.version or unknown_version} replaced {stored_version or unknown_version}"
        )
    if is_changed:
        registry.versions.pop(paper_id, None)
    elif stored_version:
        registry.versions[paper_id] = stored_version
    if paper.version and source.snapshot and not conflict:
        registry.versions[paper_id] = paper.version
    if stored_source:
        source = source._replace(
            in_bulk=source.in_bulk and stored_source.in_bulk,
            record=source.record or stored_source.record,
        )
    registry.put_source(source, month)
    if source.refusal:
        return RegistrationResult(path, "refused", paper_id, month, source.refusal)
    if stored_source is None or stored_source.refusal:
        return RegistrationResult(path, "added", paper_id, month, warnings=tuple(warnings))
    if is_changed:
        return RegistrationResult(path, "replaced", paper_id, month, warnings=tuple(warnings))
    return RegistrationResult(
        path, "unchanged" if month == stored_month else "moved", paper_id, month
    )


def _add_warnings(
    storage: Storage, registry: PaperRegistry, paper: _IngestedPaper, result: RegistrationResult
) -> RegistrationResult:
    """Return `result` with warnings about documents that were skipped or are registered twice."""
    source, warnings = paper.source, list(result.warnings)
    if result.reason or not source.snapshot or source.in_bulk:
        return result
    with (
        suppress(UnreadablePaperError),
        isolate_paper_errors(),
        open_snapshot(storage, source.snapshot) as snapshot,
    ):
        if skipped_paths := list_other_documents(PaperFiles(snapshot), snapshot.main):
            warnings.append(
                f"these separate documents were not read: {', '.join(skipped_paths)}. "
                "To add one as a paper, pass its own path"
            )
    if paper.collection and (previous_id := registry.find_id_by_origin(str(paper.collection))):
        warnings.append(
            f"{paper.collection} was added before as the single paper {previous_id}. "
            f"If that duplicates this one, run `proofloom remove paper {previous_id}`"
        )
    return replace(result, warnings=tuple(warnings))


def _iter_origins(storage: Storage, paper: _IngestedPaper) -> Iterator[str]:
    """Yield the paths that identify `paper`: its own and, for a directory, its main file's."""
    path, source = paper.path, paper.source
    yield f"{path}/{source.paper_id}" if source.in_bulk else path
    if source.snapshot and Path(path).is_dir():
        with open_snapshot(storage, source.snapshot) as snapshot:
            main_file = Path(path, str(snapshot.main))
            # If the paper reads shared files, its snapshot is rooted at the collection.
            if paper.collection and not main_file.exists():
                main_file = paper.collection / str(snapshot.main)
            yield str(main_file)
