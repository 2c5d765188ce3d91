"""Stores papers as snapshots, and records the reason for each one that cannot be read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from proofloom.core.storage import Storage
from proofloom.papers.citations.extraction import build_citation_rows
from proofloom.papers.isolation import UnreadablePaperError, isolate_paper_errors
from proofloom.papers.latex import read_document
from proofloom.papers.pool import map_in_processes
from proofloom.papers.registry import PaperSource
from proofloom.papers.rows import build_statement_rows
from proofloom.papers.sources.directory import PaperDirectory
from proofloom.papers.sources.limits import TEX_SUFFIXES, InvalidSourceError, get_suffix
from proofloom.papers.sources.locations import PaperLocation
from proofloom.papers.sources.snapshots import write_snapshot


def ingest_papers(
    storage: Storage, locations: Sequence[PaperLocation], worker_count: int
) -> Iterator[PaperSource]:
    return map_in_processes(partial(_ingest_paper, storage), locations, worker_count)


def _ingest_paper(storage: Storage, location: PaperLocation) -> PaperSource:
    source = PaperSource(location.name, location.arxiv_id, in_bulk=location.member_span is not None)
    try:
        with isolate_paper_errors():
            files, main = location.open()
            if isinstance(files, PaperDirectory):
                files, main = _select_paper_files(files, main)
    except UnreadablePaperError as error:
        return source._replace(refusal=str(error))
    return source._replace(snapshot=write_snapshot(storage, files, main))


def _select_paper_files(
    directory: PaperDirectory, main: str | None
) -> tuple[dict[str, bytes], str]:
    """Return the files that parsing reads from `directory`, and the path of the main file.

    If `main` is None, the whole directory is the paper, so all its TeX files are included.
    """
    document = read_document(directory, main)
    names = [] if main else [name for name in directory if get_suffix(name) in TEX_SUFFIXES]
    # The `.bib` files come last, so that they cannot use up the size limit.
    for name in names:
        if get_suffix(name) != ".bib":
            directory.get(name)
    # This only loads the bibliography's files. The `statements` stage reports any fault in them.
    with suppress(UnreadablePaperError), isolate_paper_errors():
        statements = build_statement_rows("", document.statements)
        build_citation_rows(directory, document, statements, reject=lambda _: None)
    for name in names:
        with suppress(InvalidSourceError):
            directory.get(name)
    return dict(directory.loaded_files), document.main
