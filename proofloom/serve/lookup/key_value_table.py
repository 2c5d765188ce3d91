"""A key-value table in immutable Arrow segment files, which every process memory-maps.

Each segment has an index with one entry for each run of equal keys. The table's index merges those,
so a look-up is one binary search for any number of segments.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofloom.core.files import write_atomically

BATCH_ROWS = 8192
#: With a billion keys, the probability of a collision at this hash size is below 1e-11.
HASH_BYTES = 12
# Big-endian, so that byte order sorts the entries by key and then by position.
INDEX_ENTRY = np.dtype(
    [("key", f"S{HASH_BYTES}"), *((n, ">u2") for n in ("file", "batch", "start", "rows"))]
)
INDEX_ENTRY_BYTES = np.dtype(f"S{INDEX_ENTRY.itemsize}")


def _hash_key(key: str) -> bytes:
    return blake2b(key.encode(errors="surrogatepass"), digest_size=HASH_BYTES).digest()


def write_segment(path: Path, rows: "pa.RecordBatchReader") -> None:
    """Atomically write `rows`, whose first column is the key, and their index to `path`."""
    entry_arrays = [np.empty(0, INDEX_ENTRY)]
    with write_atomically(path) as temporary_path:
        with pa.ipc.new_file(str(temporary_path), rows.schema.remove(0)) as writer:
            for batch_index, batch in enumerate(rows):
                writer.write(batch.remove_column(0))
                key_runs = pc.run_end_encode(batch.column(0))
                entries = np.zeros(len(key_runs.values), INDEX_ENTRY)
                entries["key"] = [_hash_key(key) for key in key_runs.values.to_pylist()]
                entries["batch"] = batch_index
                entries["rows"] = np.diff(key_runs.run_ends.to_numpy(), prepend=0)
                entries["start"] = key_runs.run_ends.to_numpy() - entries["rows"]
                entry_arrays.append(entries)
        np.save(path.with_suffix(".npy"), _merge_entries(entry_arrays))


def write_index(path: Path, segment_paths: Sequence[Path]) -> None:
    """Atomically write the merged index of `segment_paths` to `path`."""
    entry_arrays = [np.load(file.with_suffix(".npy")).view(INDEX_ENTRY) for file in segment_paths]
    for segment_index, entries in enumerate(entry_arrays):
        entries["file"] = segment_index
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.save(file, _merge_entries([np.empty(0, INDEX_ENTRY), *entry_arrays]))


def _merge_entries(entry_arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    merged = np.concatenate([entries.view(INDEX_ENTRY_BYTES) for entries in entry_arrays])
    # The stable sort exploits runs that are already sorted.
    merged.sort(kind="stable")
    return merged


class KeyValueTable:
    """A read-only view of segments and their index. It stays valid after the files are deleted."""

    def __init__(self, index_path: Path, segment_paths: Sequence[Path]) -> None:
        self._index = np.asarray(np.load(index_path, mmap_mode="r"))
        self._entries = self._index.view(INDEX_ENTRY)
        self._segments = [_map_segment(path) for path in segment_paths]

    def _iter_row_ranges(self, key: str) -> Iterator[tuple["pa.RecordBatch", int, int]]:
        """Yield the batch, start row and row count of each run of `key`."""
        key_hash = _hash_key(key)
        bounds = np.array(
            [key_hash, key_hash.ljust(INDEX_ENTRY.itemsize, b"\xff")], INDEX_ENTRY_BYTES
        )
        first, last = self._index.searchsorted(bounds)
        for _, segment_index, batch_index, start, row_count in self._entries[first:last].tolist():
            yield self._segments[segment_index][batch_index], start, row_count

    def get_rows(self, key: str) -> "pa.Table | None":
        """Return the rows of `key` in insertion order, or None if there are none."""
        slices = [
            batch.slice(start, row_count) for batch, start, row_count in self._iter_row_ranges(key)
        ]
        return pa.Table.from_batches(slices) if slices else None

    def get_record(self, key: str, column: str = "record") -> dict[str, Any] | None:
        """Return the JSON object in `column` of the first row of `key`, or None if absent."""
        for batch, start, _ in self._iter_row_ranges(key):
            record: dict[str, Any] = orjson.loads(batch[column][start].as_py())
            return record
        return None

    def get_all_rows(self) -> "pa.Table | None":
        batches = [batch for segment in self._segments for batch in segment]
        return pa.Table.from_batches(batches) if batches else None


def parse_records(
    table: "pa.Table | None", row_indices: Sequence[int] | None = None
) -> list[dict[str, Any]]:
    """Parse the JSON column `record` of `table` at `row_indices`, by default in every row."""
    if table is None:
        return []
    # `take` would first concatenate the column's chunks.
    column = table["record"]
    return [
        orjson.loads(column[index].as_py())
        for index in (range(len(table)) if row_indices is None else row_indices)
    ]


def _map_segment(path: Path) -> list["pa.RecordBatch"]:
    with pa.memory_map(str(path)) as source:
        reader = pa.ipc.open_file(source)
        return [reader.get_batch(index) for index in range(reader.num_record_batches)]
