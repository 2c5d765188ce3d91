"""Downloads paper sources from arXiv, one request per paper."""

import io
from collections.abc import Iterable, Iterator
from http import HTTPStatus

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.papers.arxiv.client import ArxivClient
from proofloom.papers.arxiv.ids import ArxivId
from proofloom.papers.months import get_eprint_key
from proofloom.papers.registry import PaperSource
from proofloom.papers.sources.archive import unpack_archive
from proofloom.papers.sources.limits import InvalidSourceError
from proofloom.papers.sources.snapshots import write_snapshot

#: This many consecutive failures indicate a blocked client, not missing papers.
MAX_CONSECUTIVE_FAILURES = 5


class SourceUnavailableError(InvalidInputError):
    """arXiv returned no source for the requested paper."""


def download_eprint(client: ArxivClient, arxiv_id: ArxivId) -> PaperSource:
    source = PaperSource(arxiv_id.id, arxiv_id.id)
    try:
        try:
            files = unpack_archive(io.BytesIO(_fetch_source_bytes(client, arxiv_id)))
        except InvalidSourceError as error:
            # A gzip checksum mismatch may be a transfer error, so retry once. arXiv has no hashes.
            if error.__cause__ is None:
                raise
            files = unpack_archive(io.BytesIO(_fetch_source_bytes(client, arxiv_id)))
    except InvalidSourceError as error:
        return source._replace(refusal=str(error))
    return source._replace(snapshot=write_snapshot(client.storage, files, None))


def _fetch_source_bytes(client: ArxivClient, arxiv_id: ArxivId) -> bytes:
    url = f"{client.eprint_url}/{arxiv_id.id}{arxiv_id.version}"
    status, body = client.get(url)
    if status != HTTPStatus.OK:
        raise SourceUnavailableError(
            f"arXiv gives no source for {arxiv_id.id}{arxiv_id.version}: HTTP {status}"
        )
    if body.lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
        raise SourceUnavailableError(
            f"arXiv sent a web page in place of the source of {arxiv_id.id}"
        )
    return body


def download_eprints(client: ArxivClient, arxiv_ids: Iterable[str]) -> Iterator[PaperSource]:
    """Yield the source of each of `arxiv_ids`.

    Cache each result so that a killed run can resume.
    """
    pending_failures: list[PaperSource] = []
    for arxiv_id in arxiv_ids:
        if cached_source := client.storage.read_json(get_eprint_key(arxiv_id)):
            yield PaperSource(**cached_source)
            continue
        try:
            source = download_eprint(client, ArxivId(arxiv_id))
        except SourceUnavailableError as error:
            source = PaperSource(arxiv_id, arxiv_id, refusal=str(error))
            pending_failures.append(source)
            if len(pending_failures) == MAX_CONSECUTIVE_FAILURES:
                raise EnvironmentSetupError(
                    f"{MAX_CONSECUTIVE_FAILURES} consecutive downloads failed. {error}"
                ) from error
        else:
            # This request succeeded, so the preceding failures were specific to their papers.
            for final_source in (*pending_failures, source):
                client.storage.write_json(
                    get_eprint_key(final_source.paper_id), final_source._asdict()
                )
            pending_failures.clear()
        yield source
