"""Builds a paper's unresolved citation rows, with the fields that cross-paper resolution needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from proofloom.papers.citations.bibliography import read_entries
from proofloom.papers.citations.commands import find_citations
from proofloom.papers.edges.references import find_references, map_labels_to_positions
from proofloom.papers.isolation import skip_on_error
from proofloom.papers.latex.records import Document, ExternalDocument
from proofloom.papers.rows import CitationRow, StatementRow, get_full_text
from proofloom.papers.sources.locations import GENERIC_NAMES

#: A citation with a locator applies to a statement that starts within this many characters.
CONTEXT_WINDOW_LENGTH = 300


class _Mention(NamedTuple):
    rule: str
    key: str
    kind: str | None = None
    ref: str | None = None
    label: str | None = None


def build_citation_rows(
    files: Mapping[str, bytes],
    document: Document,
    statements: Sequence[StatementRow],
    reject: Callable[[str], object],
) -> list[CitationRow]:
    """Return the citations in `statements`.

    If the bibliography cannot be read, `reject` receives the reason, and the rows have no entries.
    """
    local_labels = map_labels_to_positions(statements) if document.externals else {}
    mentions = [
        (statement, mention)
        for statement in statements
        for mention in dict.fromkeys(_iter_mentions(statement, document.externals, local_labels))
    ]
    keys = {mention.key for _, mention in mentions if not mention.label}
    entries = {}
    with skip_on_error("bibliography entries", reject):
        entries = read_entries(files, document.bibliography, keys, reject)
    rows: list[CitationRow] = []
    for statement, mention in mentions:
        entry = None if mention.label else entries.get(mention.key.lower())
        rows.append(
            {
                "src_id": statement["id"],
                "paper_id": statement["paper_id"],
                "rule": mention.rule,
                "key": mention.key,
                "locator_kind": mention.kind,
                "locator_ref": mention.ref,
                "label": mention.label,
                "arxiv_id": entry and entry.arxiv_id,
                "title": entry and entry.title,
                "entry": entry and entry.text,
            }
        )
    return rows


def _iter_mentions(
    statement: StatementRow, externals: list[ExternalDocument], local_labels: Mapping[str, int]
) -> Iterator[_Mention]:
    text = get_full_text(statement)
    for citation in find_citations(text):
        yield from (_Mention("citation", citation.key, *locator) for locator in citation.locators)
        if not citation.locators:
            yield _Mention("citation", citation.key)
    for citation in find_citations(statement["context_before"][-CONTEXT_WINDOW_LENGTH:]):
        yield from (
            _Mention("prose_citation", citation.key, *locator) for locator in citation.locators
        )
    for label, *_ in find_references(text) if externals else ():
        matching_externals = [
            external for external in externals if label.startswith(external.prefix)
        ]
        prefix_length = max((len(external.prefix) for external in matching_externals), default=0)
        for external in matching_externals if label not in local_labels else ():
            name = PurePosixPath(external.name).name.removesuffix(".tex")
            if len(external.prefix) == prefix_length and name.lower() not in GENERIC_NAMES:
                yield _Mention("external_reference", name, label=label[prefix_length:])
