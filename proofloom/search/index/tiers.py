"""Tiers: index shards that merge consecutive months, so that a search opens few shards.

The grouping is a function of the months' row counts, and not of the order in which they arrived.
"""

import logging
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.search.embedding.config import EmbeddingConfig
from proofloom.search.index.build import BATCH_SIZE
from proofloom.search.index.dense import concatenate_vectors, index_vectors
from proofloom.search.index.lexical import TERMS_COLUMN, LexicalWriter
from proofloom.search.index.matrix import TermMatrix, concatenate_matrices
from proofloom.search.index.neighbours import write_inverted_file
from proofloom.search.index.postings import write_postings
from proofloom.search.index.shard import IndexShard, write_entry_table, write_metadata
from proofloom.warehouse.integrity import compare_sizes

logger = logging.getLogger(__name__)

TIERS_PREFIX = "tiers"
#: The file sizes of a tier, by key. It is written last, so it marks the tier as complete.
SIZES_FILE = "sizes.json"
#: Bounds the rebuild that a change to one month causes.
MAX_TIER_ROWS = 500_000
#: A block within these limits is merged even if a backfill may still extend it.
MAX_OPEN_TIER_ROWS, MAX_OPEN_TIER_MONTHS = 5000, 32
#: Up to this many rows, an exact scan answers a query about as fast as an inverted file.
MAX_UNINDEXED_ROWS = 5000
#: Increment when the files of a tier change, so that `search_index` merges its months again.
TIER_VERSION = 2
#: Blocks are aligned to arXiv's first month, August 1991.
_FIRST_MONTH_NUMBER = 1991 * 12 + 8
_ROOT_BLOCK_SIZE = 1024


def group_months(row_counts: Mapping[str, int]) -> list[list[str]]:
    """Partition the months of `row_counts` into aligned blocks of 2**k months, chronologically.

    A large block is merged only once the months span it. A backfill in either direction therefore
    indexes each row a logarithmic number of times.
    """
    offsets = {
        month: int(month[:4]) * 12 + int(month[5:]) - _FIRST_MONTH_NUMBER
        for month in sorted(row_counts)
    }
    first, last = min(offsets.values(), default=0), max(offsets.values(), default=0)

    def split_into_blocks(months: list[str], size: int) -> Iterator[list[str]]:
        for block_index, group in groupby(months, lambda month: offsets[month] // size):
            block = list(group)
            is_spanned = first <= block_index * size and (block_index + 1) * size - 1 <= last
            row_count = sum(row_counts[month] for month in block)
            is_small = row_count <= MAX_OPEN_TIER_ROWS and len(block) <= MAX_OPEN_TIER_MONTHS
            if len(block) == 1 or is_small or (is_spanned and row_count <= MAX_TIER_ROWS):
                yield block
            else:
                yield from split_into_blocks(block, size // 2)

    return list(split_into_blocks(list(offsets), _ROOT_BLOCK_SIZE))


def is_mergeable(shard: IndexShard) -> bool:
    """Return whether `shard` is a month with the columns that a tier is built from."""
    return TERMS_COLUMN in shard.entries.column_names


def publish_tier(
    storage: Storage,
    months: Mapping[str, Path],
    config: EmbeddingConfig,
    dimensions: int,
    scratch_directory: Path,
) -> str:
    """Merge the shards of `months` unless `storage` has their tier intact, and return its key."""
    # Shard directories are content-addressed.
    digests = {month: path.name for month, path in months.items()}
    digest = digest_values(digests, config.key, dimensions, TIER_VERSION)
    key = f"{TIERS_PREFIX}/{digest}"
    expected_sizes = storage.read_json(f"{key}/{SIZES_FILE}")
    if expected_sizes is None or compare_sizes(expected_sizes, storage.list_sizes(key)):
        logger.info(f"Merging the index shards of {min(months)} to {max(months)}")
        storage.delete(key)
        directory = scratch_directory / digest
        _merge_shards(months, config, dimensions, directory)
        storage.write_directory(key, directory)
        storage.write_json(f"{key}/{SIZES_FILE}", storage.list_sizes(key))
        shutil.rmtree(directory)
    return key


def _merge_shards(
    months: Mapping[str, Path], config: EmbeddingConfig, dimensions: int, directory: Path
) -> None:
    """Concatenate the shards of `months` in the new `directory`, without analysing text again."""
    directory.mkdir()
    tables, row_ranges, vector_sources, row_count = [], {}, {}, 0
    for month, path in months.items():
        shard = IndexShard(path)
        entries = shard.entries
        for column in ("parents", "mentions"):
            lists = entries[column].combine_chunks()
            shifted = pc.add(lists.values, pa.scalar(row_count, pa.int32()))
            entries = entries.drop_columns(column).append_column(
                column, pa.ListArray.from_arrays(lists.offsets, shifted)
            )
        tables.append(entries)
        if shard.embedding_config:
            vector_sources[row_count] = path
        row_ranges[month] = (row_count, row_count := row_count + len(entries))
    # A month that an earlier release indexed may lack a column.
    entries = pa.concat_tables(tables, promote_options="default")
    concatenate_vectors(directory, row_count, vector_sources)
    is_indexed = vector_sources and row_count > MAX_UNINDEXED_ROWS
    # faiss releases the GIL, so the dense and lexical indexes are built in parallel.
    with ThreadPoolExecutor(1) as pool:
        dimensions_future = pool.submit(
            lambda: index_vectors(directory, dimensions, write_inverted_file) if is_indexed else 0
        )
        lexical = LexicalWriter(directory, "informal")
        documents = entries.select([TERMS_COLUMN, "kind", "source", "number"])
        for batch in documents.to_batches(BATCH_SIZE):
            lexical.add_entries(batch.to_pylist())
        lexical.close()
        concatenate_matrices(directory, list(months.values()))
        write_postings(directory, entries, TermMatrix(directory).vocabulary)
        write_entry_table(directory, entries.drop_columns(TERMS_COLUMN))
        write_metadata(
            directory,
            "informal",
            config if vector_sources else None,
            dimensions_future.result(),
            months=row_ranges,
            digests={month: path.name for month, path in months.items()},
        )
