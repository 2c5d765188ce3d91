"""Per-paper tasks for the process pool, each of which converts one paper to rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from proofloom.core.storage import Storage
from proofloom.papers.citations.extraction import build_citation_rows
from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.edges.merge import build_edge_rows
from proofloom.papers.isolation import UnreadablePaperError, isolate_paper_errors, skip_on_error
from proofloom.papers.latex import read_document
from proofloom.papers.latex.records import Document
from proofloom.papers.registry import PaperSource
from proofloom.papers.rows import CitationRow, EdgeRow, StatementRow, build_statement_rows
from proofloom.papers.sources.locations import PaperLocation
from proofloom.papers.sources.snapshots import open_snapshot


@dataclass
class ParseResult:
    paper: dict[str, Any] | None = None
    statements: list[StatementRow] = field(default_factory=list)
    citations: list[CitationRow] = field(default_factory=list)
    edges: list[EdgeRow] = field(default_factory=list)
    rejects: list[tuple[str, str]] = field(default_factory=list)
    """`(item, reason)` pairs."""

    def add_reject(self, item: str, reason: str) -> None:
        self.rejects.append((item, reason))


def read_paper_metadata(storage: Storage, source: PaperSource) -> ParseResult:
    """Return the `papers` row of `source`.

    Parse its front matter only if it has no arXiv record.
    """
    if source.refusal or not source.snapshot:
        return ParseResult(rejects=[(source.paper_id, source.refusal or "it has no source")])
    row: dict[str, Any] = {"categories": [], **(source.record or {})}
    if not source.record:
        try:
            with isolate_paper_errors(), open_snapshot(storage, source.snapshot) as files:
                document = read_document(files, files.main, front_matter=True)
                row |= _get_front_matter(document)
        except UnreadablePaperError as error:
            return ParseResult(rejects=[(source.paper_id, str(error))])
        row["main_file"] = None if source.arxiv_id else document.main
    row["url"] = source.arxiv_id and f"https://arxiv.org/abs/{source.arxiv_id}"
    row |= {"paper_id": source.paper_id, "arxiv_id": source.arxiv_id, "snapshot": source.snapshot}
    return ParseResult(paper=row)


def parse_stored_paper(storage: Storage, paper: Mapping[str, str]) -> ParseResult:
    """Return the statements and citations of `paper`, a row of the `papers` table."""
    try:
        with isolate_paper_errors(), open_snapshot(storage, paper["snapshot"]) as files:
            return _parse_files(paper["paper_id"], files, files.main)
    except UnreadablePaperError as error:
        return ParseResult(rejects=[(paper["paper_id"], str(error))])


def extract_edges(statements: list[StatementRow]) -> ParseResult:
    result = ParseResult()
    _add_edges(result, statements[0]["paper_id"], statements)
    return result


def _add_edges(result: ParseResult, paper_id: str, statements: list[StatementRow]) -> None:
    reject = partial(result.add_reject, paper_id)
    with skip_on_error("edges", reject):
        result.edges = build_edge_rows(statements, reject)


def parse_paper(location: PaperLocation) -> ParseResult:
    """Return the metadata, statements, citations and edges of the paper at `location`.

    Uses neither the warehouse nor an LLM. The result's `paper` is None if parsing fails.
    """
    try:
        with isolate_paper_errors():
            result = _parse_files(location.name, *location.open())
            _add_edges(result, location.name, result.statements)
            return result
    except UnreadablePaperError as error:
        return ParseResult(rejects=[(location.name, str(error))])


def _parse_files(paper_id: str, files: Mapping[str, bytes], main: str | None) -> ParseResult:
    document = read_document(files, main)
    statements = build_statement_rows(paper_id, document.statements)
    result = ParseResult(
        paper={"paper_id": paper_id, **_get_front_matter(document)},
        statements=statements,
        rejects=[(f"{paper_id}: {dropped.item}", dropped.reason) for dropped in document.dropped],
    )
    reject = partial(result.add_reject, paper_id)
    with skip_on_error("citations", reject):
        result.citations = build_citation_rows(files, document, statements, reject)
    return result


def _get_front_matter(document: Document) -> dict[str, Any]:
    return {
        "title": to_plain_text(document.title or "") or None,
        "abstract": " ".join((document.abstract or "").split()) or None,
        "authors": [name for author in document.authors if (name := to_plain_text(author))],
    }
