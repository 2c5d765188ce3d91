"""Harvests arXiv metadata through OAI-PMH.

The protocol filters only by modification date. No record predates its paper, so a harvest from the
start of a month covers that month and all later ones, and is cached for them.
"""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path
from xml.etree import ElementTree

from proofloom.core.errors import EnvironmentSetupError
from proofloom.papers.arxiv.client import ArxivClient
from proofloom.papers.arxiv.ids import parse_arxiv_id
from proofloom.papers.arxiv.records import MetadataRecord, build_record, read_records, write_records
from proofloom.papers.months import get_completion_date, get_first_day, get_utc_date

logger = logging.getLogger(__name__)

#: Every other archive is in the group `physics`.
_GROUPS = ("cs", "econ", "eess", "math", "q-bio", "q-fin", "stat")
#: The server rejects earlier dates, and gives all older records this datestamp.
EARLIEST_DATESTAMP = "2005-09-16"


class _TokenExpiredError(EnvironmentSetupError):
    pass


@dataclass
class _HarvestProgress:
    since: str | None = None
    through: str | None = None
    """The stored pages contain every record modified between `since` and this date."""
    pages: int = 0
    span: list[str | None] | None = None
    """The date range of an unfinished `ListRecords` request."""
    token: str | None = None


def fetch_record(client: ArxivClient, arxiv_id: str) -> MetadataRecord | None:
    query = {"identifier": f"oai:arXiv.org:{arxiv_id}", "metadataPrefix": "arXiv"}
    return next(_iter_records(_send_request(client, {"verb": "GetRecord", **query})), None)


def harvest_records(client: ArxivClient, month: str) -> dict[str, MetadataRecord]:
    """Return the records of `month` in the configured categories. Fetch only uncached pages."""
    set_specs = sorted({get_set_spec(category) for category in client.settings.categories}) or [""]
    with client.storage.hold_lock("papers/oai"):
        pages = [
            page
            for set_spec in set_specs
            for page in _SetHarvester(client, set_spec).fetch_pages(month)
        ]
    return read_records(pages, month)


def get_set_spec(category: str) -> str:
    archive, _, subject = category.partition(".")
    if archive in _GROUPS:
        return f"{archive}:{archive}:{subject}" if subject else archive
    return f"physics:{archive}:{subject}" if subject else f"physics:{archive}"


class _SetHarvester:
    def __init__(self, client: ArxivClient, set_spec: str) -> None:
        self._client, self._set_spec, self._storage = client, set_spec, client.storage
        self._prefix = f"papers/oai/{(set_spec or 'all').replace(':', '.')}"
        self._progress = _HarvestProgress(
            **self._storage.read_json(f"{self._prefix}/progress.json") or {}
        )

    def fetch_pages(self, month: str) -> list[Path]:
        """Extend the harvest to cover `month`, and return the local paths of all its pages."""
        progress = self._progress
        # An id is assigned on announcement, a few days after the record is created.
        since = max(EARLIEST_DATESTAMP, (get_first_day(month) - timedelta(days=7)).isoformat())
        if (
            progress.through
            and progress.through < min(get_utc_date(), get_completion_date(month)).isoformat()
        ):
            progress.through = self._harvest_range(progress.through, None)
        if progress.since is None or since < progress.since:
            harvest_date = self._harvest_range(since, progress.since)
            progress.since, progress.through = since, progress.through or harvest_date
        self._save_progress()
        return [self._storage.fetch(self._get_page_key(index)) for index in range(progress.pages)]

    def _harvest_range(self, since: str, until: str | None) -> str:
        """Store all pages from `since` to `until`, and return the last date covered."""
        progress, start_date = self._progress, get_utc_date()
        if progress.span != [since, until]:
            progress.span, progress.token = [since, until], None
        try:
            self._download_pages(since, until)
        except _TokenExpiredError:
            progress.token = None
            self._download_pages(since, until)
        progress.span = None
        return start_date.isoformat()

    def _download_pages(self, since: str, until: str | None) -> None:
        progress = self._progress
        initial_query = {
            "metadataPrefix": "arXiv",
            "set": self._set_spec,
            "from": since,
            "until": until,
        }
        while True:
            query = {"resumptionToken": progress.token} if progress.token else initial_query
            parameters = {name: value for name, value in query.items() if value}
            reply = _send_request(self._client, {"verb": "ListRecords", **parameters})
            if records := list(_iter_records(reply)):
                with tempfile.TemporaryDirectory(prefix="proofloom-") as temporary_directory:
                    write_records(Path(temporary_directory, "page"), [records])
                    self._storage.write(
                        self._get_page_key(progress.pages), Path(temporary_directory, "page")
                    )
                progress.pages += 1
                logger.info(f"Harvested page {progress.pages} of arXiv's metadata")
            progress.token = reply.findtext(".//{*}resumptionToken", "").strip() or None
            self._save_progress()
            if not progress.token:
                return

    def _get_page_key(self, index: int) -> str:
        return f"{self._prefix}/{index}.parquet"

    def _save_progress(self) -> None:
        self._storage.write_json(f"{self._prefix}/progress.json", asdict(self._progress))


def _send_request(client: ArxivClient, query: dict[str, str]) -> ElementTree.Element:
    url = client.settings.oai_url
    status, body = client.get(url, query)
    try:
        reply = ElementTree.fromstring(body)
    except ElementTree.ParseError as error:
        raise EnvironmentSetupError(
            f"{url} returned invalid XML (HTTP {status}): {error}"
        ) from error
    error_element = reply.find("{*}error")
    if error_element is None:
        if status != HTTPStatus.OK or not reply.tag.endswith("OAI-PMH"):
            raise EnvironmentSetupError(f"{url} returned no OAI-PMH response (HTTP {status})")
    elif (code := error_element.get("code")) not in ("noRecordsMatch", "idDoesNotExist"):
        error_type = _TokenExpiredError if code == "badResumptionToken" else EnvironmentSetupError
        raise error_type(f"{url} returned the error {code}: {error_element.text}")
    return reply


def _iter_records(reply: ElementTree.Element) -> Iterator[MetadataRecord]:
    for item in reply.iterfind(".//{*}metadata/{*}arXiv"):
        if arxiv_id := parse_arxiv_id(item.findtext("{*}id", "")):
            authors = item.iterfind("{*}authors/{*}author")
            yield build_record(
                arxiv_id.id,
                item.findtext("{*}title"),
                item.findtext("{*}abstract"),
                [(name.findtext("{*}keyname"), name.findtext("{*}forenames")) for name in authors],
                item.findtext("{*}categories"),
                item.findtext("{*}license"),
            )
