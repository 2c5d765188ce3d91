"""Reads the Kaggle snapshot of arXiv's metadata, converted once from JSON Lines to Parquet."""

import gzip
import json
import logging
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.papers.arxiv.ids import parse_arxiv_id
from proofloom.papers.arxiv.records import MetadataRecord, build_record, read_records, write_records
from proofloom.papers.months import get_file_version

logger = logging.getLogger(__name__)

BATCH_SIZE = 10_000


def read_kaggle_records(storage: Storage, path: Path, month: str) -> dict[str, MetadataRecord]:
    """Return the records of `month` in the snapshot at `path`, by arXiv id."""
    key = f"papers/kaggle/{digest_values(str(path), get_file_version(path))}.parquet"
    with storage.hold_lock("papers/kaggle"):
        if not storage.exists(key):
            logger.info(f"Converting {path} to Parquet; the result is cached")
            with tempfile.TemporaryDirectory(prefix="proofloom-") as temporary_directory:
                parquet_path, records = Path(temporary_directory, "records"), _iter_records(path)
                write_records(parquet_path, iter(lambda: list(islice(records, BATCH_SIZE)), []))
                storage.delete("papers/kaggle")
                storage.write(key, parquet_path)
        return read_records([storage.fetch(key)], month)


def _iter_records(path: Path) -> Iterator[MetadataRecord]:
    item = None
    for line_number, line in enumerate(_iter_lines(path), 1):
        if not line.strip():
            continue
        try:
            item = json.loads(line)
            if not (arxiv_id := parse_arxiv_id(item["id"])):
                raise ValueError(f"{item['id']!r} is not an arXiv id")
            authors = [(name[0], name[1]) for name in item.get("authors_parsed") or ()]
            title, abstract, license = map(item.get, ("title", "abstract", "license"))
            yield build_record(arxiv_id.id, title, abstract, authors, item["categories"], license)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InvalidInputError(
                f"{path}, line {line_number}, is not arXiv metadata: {error!r}"
            ) from error
    if item is None:
        raise InvalidInputError(f"{path} is empty")


def _iter_lines(path: Path) -> Iterator[bytes]:
    try:
        with ExitStack() as stack:
            if path.suffix.lower() == ".zip":
                archive = stack.enter_context(zipfile.ZipFile(path))
                largest_member = max(archive.infolist(), key=lambda info: info.file_size)
                yield from stack.enter_context(archive.open(largest_member))
            elif path.suffix.lower() == ".gz":
                yield from stack.enter_context(gzip.open(path))
            else:
                yield from stack.enter_context(path.open("rb"))
    except (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile) as error:
        raise InvalidInputError(f"{path} cannot be read: {error}") from error
