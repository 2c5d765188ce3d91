"""arXiv metadata records, stored as Parquet files and read by month."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from proofloom.papers.arxiv.ids import get_arxiv_month

MetadataRecord = dict[str, Any]

SCHEMA = pa.schema(
    {
        "arxiv_id": pa.string(),
        "month": pa.string(),
        "title": pa.string(),
        "abstract": pa.string(),
        "authors": pa.list_(pa.string()),
        "categories": pa.list_(pa.string()),
        "license": pa.string(),
    }
)


def build_record(
    arxiv_id: str,
    title: str | None,
    abstract: str | None,
    authors: Iterable[tuple[str | None, str | None]],
    categories: str | None,
    license: str | None,
) -> MetadataRecord:
    """Return a normalised metadata record. `authors` contains (family name, given names) pairs."""
    return {
        "arxiv_id": arxiv_id,
        "month": get_arxiv_month(arxiv_id),
        "title": " ".join((title or "").split()) or None,
        "abstract": " ".join((abstract or "").split()) or None,
        "authors": [f"{given or ''} {family or ''}".strip() for family, given in authors],
        "categories": (categories or "").split(),
        "license": license or None,
    }


def write_records(path: Path, batches: Iterable[list[MetadataRecord]]) -> None:
    with pq.ParquetWriter(path, SCHEMA, compression="zstd") as writer:
        for batch in batches:
            writer.write(pa.Table.from_pylist(batch, SCHEMA))


def read_records(paths: Iterable[Path], month: str) -> dict[str, MetadataRecord]:
    """Return the records of `month` by arXiv id. Later `paths` override earlier ones."""
    tables = (pq.read_table(path, filters=[("month", "=", month)]) for path in paths)
    return {record["arxiv_id"]: record for table in tables for record in table.to_pylist()}


def is_in_categories(record: MetadataRecord, categories: Sequence[str]) -> bool:
    """Return whether `record` is listed or cross-listed in `categories`, or that list is empty."""
    return not categories or any(
        category in categories or category.partition(".")[0] in categories
        for category in record["categories"]
    )
