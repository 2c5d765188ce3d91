"""Downloads arXiv's bulk tars from its requester-pays S3 bucket, with resumption and caching."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import boto3
import tenacity
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError, IncompleteReadError

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.storage import Storage
from proofloom.llm.ledger import S3_LEDGER_KEY, Ledger, SpendingCapError
from proofloom.papers.months import get_utc_date
from proofloom.papers.registry import PaperSource
from proofloom.papers.sources.ingestion import ingest_papers
from proofloom.papers.sources.limits import MB
from proofloom.papers.sources.locations import locate_papers
from proofloom.settings.papers import PapersSettings

logger = logging.getLogger(__name__)

BUCKET = "arxiv"
MANIFEST_KEY = "src/arXiv_src_manifest.xml"
MAX_ATTEMPTS = 5
#: Amazon's highest rates in us-east-1, for transfer to the internet and for a GET request.
DOLLARS_PER_BYTE = 0.09 / 1e9
DOLLARS_PER_REQUEST = 0.0004 / 1000
#: Reserved for the manifest, whose size is unknown until its response arrives.
MANIFEST_RESERVED_BYTES = 16 * MB


class BulkTar(NamedTuple):
    filename: str
    md5sum: str
    size: int
    yymm: str
    first_item: str
    last_item: str
    """`first_item` and `last_item` are ids without a slash, or empty if the manifest omits them."""

    def covers_id(self, arxiv_id: str) -> bool:
        """Return whether `arxiv_id` is within the tar's range of ids."""
        if not (self.first_item and self.last_item):
            return True
        items = [item.replace("/", "") for item in (self.first_item, arxiv_id, self.last_item)]
        # arXiv does not document whether `math-ph` sorts before `math` or after it.
        without_hyphens = [item.replace("-", "") for item in items]
        return items == sorted(items) or without_hyphens == sorted(without_hyphens)


def download_bulk_sources(
    storage: Storage, settings: PapersSettings, month: str, arxiv_ids: Sequence[str]
) -> Iterator[PaperSource]:
    """Yield all papers in the tars of `month` whose id range covers one of `arxiv_ids`.

    Only text files are stored. If the cost would exceed `settings.s3_spending_cap`, raise
    `SpendingCapError` before downloading any tar.
    """
    try:
        bucket = _ArxivBucket(storage, settings)
        tars = [
            tar
            for tar in bucket.load_manifest()
            if tar.yymm == month[2:4] + month[5:] and any(map(tar.covers_id, arxiv_ids))
        ]
        bucket.check_cap(tars, month)
        for tar in tars:
            yield from bucket.load_sources(tar)
    except (BotoCoreError, ClientError) as error:
        raise EnvironmentSetupError(
            f"s3://{BUCKET} cannot be read: {error}. "
            "It requires AWS credentials with requester-pays access."
        ) from error


class _ArxivBucket:
    def __init__(self, storage: Storage, settings: PapersSettings) -> None:
        self._storage, self._settings = storage, settings
        self._client = boto3.Session().client(
            "s3",
            region_name="us-east-1",
            endpoint_url=self._settings.s3_url,
            config=Config(retries={"mode": "standard"}),
        )
        cap = settings.s3_spending_cap
        self._ledger = Ledger(storage, S3_LEDGER_KEY, cap, "papers.s3_spending_cap")

    def check_cap(self, tars: Sequence[BulkTar], month: str) -> None:
        """Raise `SpendingCapError` if the remaining bytes of `tars` would exceed the cap."""
        if sizes := [size for tar in tars if (size := self._count_remaining_bytes(tar))]:
            description = f"Downloading {len(sizes)} tars of {month} ({sum(sizes) / 1e9:.2f} GB)"
            self._ledger.check_cap(sum(map(_estimate_cost, sizes)), description)

    def _count_remaining_bytes(self, tar: BulkTar) -> int:
        if self._storage.exists(_get_sources_key(tar)):
            return 0
        path = self._get_local_path(tar)
        return max(0, tar.size - (path.stat().st_size if path.exists() else 0))

    def _get_local_path(self, tar: BulkTar) -> Path:
        return self._storage.get_local_path(f"papers/s3/{tar.md5sum}.tar")

    def _open_object(self, key: str, expected_bytes: int, **options: str) -> Any:
        """Charge the ledger for the whole object at `key`, and return its body stream.

        An interrupted transfer is not refunded, since Amazon may have sent more than was received.
        """
        account, reserved_dollars = f"s3://{BUCKET}", _estimate_cost(expected_bytes)
        self._ledger.reserve_dollars(account, reserved_dollars)
        try:
            reply = self._client.get_object(
                Bucket=BUCKET, Key=key, RequestPayer="requester", **options
            )
        except (BotoCoreError, ClientError):
            self._ledger.record_usage(
                account, calls=1, dollars=_estimate_cost(0) - reserved_dollars
            )
            raise
        correction = _estimate_cost(reply.get("ContentLength", expected_bytes)) - reserved_dollars
        self._ledger.record_usage(account, calls=1, dollars=min(0, correction))
        if correction > 0:
            try:
                self._ledger.reserve_dollars(account, correction)
            except SpendingCapError:
                reply["Body"].close()
                raise
        return reply["Body"]

    def load_manifest(self) -> list[BulkTar]:
        """Return the tars in the manifest, which is cached for the current UTC day."""
        key = "papers/s3/manifest.json"
        version = {"day": get_utc_date().isoformat(), "fields": list(BulkTar._fields)}
        cached_manifest = self._storage.read_json(key) or {}
        if not version.items() <= cached_manifest.items():
            cached_manifest = version | {
                "tars": _parse_manifest(
                    self._open_object(MANIFEST_KEY, MANIFEST_RESERVED_BYTES).read()
                )
            }
            self._storage.write_json(key, cached_manifest)
        return [BulkTar(*tar) for tar in cached_manifest["tars"]]

    def load_sources(self, tar: BulkTar) -> list[PaperSource]:
        key = _get_sources_key(tar)
        with self._storage.hold_lock(key):
            if (items := self._storage.read_json(key)) is None:
                path = self._get_local_path(tar)
                self._download_tar(tar, path)
                sources = ingest_papers(self._storage, locate_papers(path), self._settings.workers)
                items = [source._asdict() for source in sources]
                self._storage.write_json(key, items)
                path.unlink()
        return [PaperSource(**item) for item in items]

    def _download_tar(self, tar: BulkTar, path: Path) -> None:
        estimate = f"{tar.size / MB:.0f} MB, about ${_estimate_cost(tar.size):.2f}"
        logger.warning(f"Downloading {tar.filename} ({estimate}), billed to your AWS account")
        path.touch()
        self._resume_download(tar, path)
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if checksum.hexdigest() != tar.md5sum:
            path.unlink()
            self._storage.delete("papers/s3/manifest.json")
            raise EnvironmentSetupError(
                f"{tar.filename} does not match the manifest's checksum, and was discarded. "
                "Run again to retry the download."
            )

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type((HTTPClientError, IncompleteReadError)),
        stop=tenacity.stop_after_attempt(MAX_ATTEMPTS),
        reraise=True,
    )
    def _resume_download(self, tar: BulkTar, path: Path) -> None:
        if (offset := path.stat().st_size) < tar.size:
            body = self._open_object(tar.filename, tar.size - offset, Range=f"bytes={offset}-")
            with path.open("ab") as file:
                file.writelines(body.iter_chunks(MB))


def _get_sources_key(tar: BulkTar) -> str:
    return f"papers/s3/{tar.md5sum}.json"


def _estimate_cost(byte_count: int) -> float:
    """Return the US dollars for one request that transfers `byte_count` bytes."""
    return DOLLARS_PER_REQUEST + DOLLARS_PER_BYTE * byte_count


def _parse_manifest(manifest: bytes) -> list[BulkTar]:
    tars = []
    try:
        for entry in ElementTree.fromstring(manifest).iterfind("file"):
            fields = (entry.findtext(field, "").strip() for field in BulkTar._fields)
            name, md5sum, size, yymm, first_item, last_item = fields
            if not re.fullmatch("[0-9a-f]{32}", md5sum):
                raise ValueError(f"{name} has no checksum")
            tars.append(BulkTar(name, md5sum, int(size), yymm, first_item, last_item))
    except (ElementTree.ParseError, ValueError) as error:
        raise EnvironmentSetupError(
            f"s3://{BUCKET}/{MANIFEST_KEY} is not a valid manifest: {error}"
        ) from error
    return sorted(tars)
