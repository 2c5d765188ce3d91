"""A read-only index shard whose components are loaded lazily."""

import json
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.index.columns import to_numpy
from proofloom.search.index.dense import DenseIndex, RowIndices
from proofloom.search.index.lexical import LEXICAL_INDEX_NAMES, LexicalIndex
from proofloom.search.index.matrix import TermMatrix, locate_rows
from proofloom.search.index.postings import POSTINGS_DIRECTORY, PostingLists

METADATA_FILE, ENTRIES_FILE = "shard.json", "entries.arrow"
#: Increment when search can no longer read the terms of an older shard.
FORMAT_VERSION = 3


def write_metadata(
    directory: Path,
    formality: str,
    config: EmbeddingConfig | None,
    index_dimensions: int,
    **tier_fields: object,
) -> None:
    """Describe the shard in `directory`. `config` is None if it has no vectors."""
    metadata = {"formality": formality, "space": config, "dimensions": index_dimensions}
    content = metadata | tier_fields | {"format": FORMAT_VERSION}
    (directory / METADATA_FILE).write_text(json.dumps(content))


def write_entry_table(directory: Path, entries: pa.Table) -> None:
    with pa.ipc.new_file(str(directory / ENTRIES_FILE), entries.schema) as writer:
        writer.write(entries.combine_chunks())


class Segment(NamedTuple):
    """The rows of one month within a shard. Results cached by `digest` outlast merges."""

    shard: "IndexShard"
    rows: range
    digest: str
    """The content hash of the month's own shard."""


class IndexShard:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        metadata = json.loads((directory / METADATA_FILE).read_text())
        self.formality: str = metadata["formality"]
        self.embedding_config = EmbeddingConfig(*metadata["space"]) if metadata["space"] else None
        self.is_searchable: bool = metadata.get("format") == FORMAT_VERSION
        self.month_rows = {m: range(*bounds) for m, bounds in metadata.get("months", {}).items()}
        """The rows of each month, in chronological order. Empty unless the shard is a tier."""
        self._month_digests: dict[str, str] = metadata.get("digests", {})
        self._dimensions: int = metadata["dimensions"]

    def get_segments(self, name: str) -> dict[str, Segment]:
        """Return a tier's months in chronological order, or else the whole shard under `name`."""
        return {
            month: Segment(self, self.month_rows[month], digest)
            for month, digest in self._month_digests.items()
        } or {name: Segment(self, range(len(self.entries)), self.directory.name)}

    @cached_property
    def entries(self) -> pa.Table:
        """The entry table, grouped by source. `parents` contains row indices."""
        return pa.ipc.open_file(pa.memory_map(str(self.directory / ENTRIES_FILE))).read_all()

    @cached_property
    def columns(self) -> dict[str, pa.ChunkedArray]:
        """The columns of `entries` by name. The table would build a new wrapper on each access."""
        return dict(zip(self.entries.column_names, self.entries.columns, strict=True))

    @cached_property
    def sources(self) -> pa.DictionaryArray:
        """The dictionary-encoded `source` column, with codes in row order."""
        return self.entries["source"].combine_chunks().dictionary_encode()

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(self.entries["kind"].unique().to_pylist())

    @cached_property
    def source_codes(self) -> NDArray[np.int32]:
        return to_numpy(self.sources.indices)

    @cached_property
    def _uses(self) -> NDArray[np.int64]:
        return to_numpy(self.entries["uses"].chunk(0))

    @cached_property
    def _mentions(self) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        lists = self.entries["mentions"].chunk(0)
        return to_numpy(lists.offsets), to_numpy(lists.values)

    def list_mentions(self, rows: RowIndices) -> tuple[RowIndices, RowIndices]:
        """Return the index in `rows` and the mentioned row, for each mention by one of `rows`."""
        starts, mentioned = self._mentions
        positions, lengths = locate_rows(starts, rows)
        return np.arange(len(rows)).repeat(lengths), mentioned[positions].astype(np.intp)

    @cached_property
    def mean_source_uses(self) -> NDArray[np.float32]:
        """For each row, the mean use count of the entries of its module or paper."""
        sources = self.source_codes
        totals = np.bincount(sources, self._uses)
        return np.asarray((totals / np.bincount(sources))[sources], np.float32)

    def compute_specificity(self, rows: RowIndices) -> NDArray[np.float64]:
        """Return 1 for each of `rows` that nothing uses, down to 0 if every entry uses it."""
        uses = self._uses[rows]
        return np.asarray(np.maximum(1 - np.log1p(uses) / np.log1p(len(self.entries)), 0))

    @cached_property
    def lexical(self) -> dict[str, LexicalIndex]:
        return {part: LexicalIndex(self.directory / part) for part in LEXICAL_INDEX_NAMES}

    @cached_property
    def postings(self) -> dict[str, PostingLists]:
        """The posting lists by lexical index name. Only a tier has them."""
        directory = self.directory / POSTINGS_DIRECTORY
        names = LEXICAL_INDEX_NAMES if directory.exists() else ()
        return {name: PostingLists(directory / name) for name in names}

    @cached_property
    def matrix(self) -> TermMatrix:
        return TermMatrix(self.directory)

    @cached_property
    def dense(self) -> DenseIndex | None:
        """The dense index, or None for a shard without embeddings."""
        if not self.embedding_config:
            return None
        return DenseIndex(self.directory, self._dimensions)
