"""A cache of rows derived from one or two months each, for incremental whole-graph stages."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage

CACHE_PREFIX = "cache/months"
#: The tail is merged into the base when it has more than this many months per month of the base.
MAX_TAIL_RATIO = 0.125
_VERSIONS_FIELD, _BASE_FIELD = b"versions", b"base"

#: Given the new months and the cached ones, yields the rows that involve at least one new month.
RowSource = Callable[[list[str], list[str]], Iterable[pa.RecordBatch | pa.Table]]


@dataclass(frozen=True)
class MonthCache:
    """A Parquet file in storage, whose footer lists the version of each month that it covers.

    Rows of added months go to a second file, the tail, so that an update rewrites few rows. The
    tail's footer names the base that it extends, and it is ignored beside any other.

    A row must be a function of the months that its `month_columns` name. The cached rows are then
    the same for every order in which months are added, changed or removed.
    """

    name: str
    schema: pa.Schema
    month_columns: Sequence[str]
    checkpoint_interval: int = 1 << 20
    """The number of new months after which the file is stored, so that a killed run resumes."""

    def update_rows(
        self,
        storage: Storage,
        versions: Mapping[str, object],
        compute_rows: RowSource,
        scratch_directory: Path,
    ) -> list[Path]:
        """Make the cache cover exactly the months of `versions`, and return its local files.

        The caller must hold its stage's lock.
        """
        base_key, tail_key = (f"{CACHE_PREFIX}/{self.name}{x}.parquet" for x in ("", ".tail"))
        digests = {month: digest_values(version) for month, version in versions.items()}
        while True:
            base = _read_footer(storage, base_key, _VERSIONS_FIELD)
            keys, stored = [base_key], base
            if base and _read_footer(storage, tail_key, _BASE_FIELD) == base:
                keys.append(tail_key)
                stored = _read_footer(storage, tail_key, _VERSIONS_FIELD)
            if stored == digests:
                return list(map(storage.fetch, keys))
            cached = sorted(month for month, _ in digests.items() & (stored or {}).items())
            new = sorted(digests.keys() - set(cached))[: self.checkpoint_interval]
            covered = {month: digests[month] for month in (*cached, *new)}
            footer, key = {_VERSIONS_FIELD: json.dumps(covered)}, base_key
            if base and _extends_base(covered, base):
                footer[_BASE_FIELD], key, keys = json.dumps(base), tail_key, keys[1:]
            file = scratch_directory / f"{self.name}.parquet"
            with pq.ParquetWriter(
                file, self.schema.with_metadata(footer), use_dictionary=list(self.month_columns)
            ) as writer:
                for source_key in keys if cached else ():
                    for rows in self._iter_current_rows(storage.fetch(source_key), cached):
                        writer.write(rows)
                for rows in compute_rows(new, cached) if new else ():
                    writer.write(rows.cast(self.schema))
            storage.write(key, file)
            if key == base_key:
                storage.delete(tail_key)

    def iter_rows(
        self, files: Iterable[Path], months: Collection[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """Yield the rows of the cache's `files`, or only those that involve one of `months`."""
        for file in files:
            with pq.ParquetFile(file) as reader:
                covered = json.loads(reader.schema_arrow.metadata[_VERSIONS_FIELD])
                if months is None:
                    yield from reader.iter_batches()
                elif selected := sorted(covered.keys() & months):
                    for rows in reader.iter_batches():
                        masks = (pc.is_in(rows[c], pa.array(selected)) for c in self.month_columns)
                        yield rows.filter(reduce(pc.or_, masks))

    def _iter_current_rows(self, file: Path, months: list[str]) -> Iterable[pa.RecordBatch]:
        with pq.ParquetFile(file) as reader:
            for rows in reader.iter_batches():
                for column in self.month_columns:
                    is_current = pc.is_in(rows[column], pa.array(months))
                    rows = rows.filter(is_current) if is_current.false_count else rows
                yield rows


def _extends_base(digests: dict[str, str], base: dict[str, str]) -> bool:
    """Return whether `digests` has all the months of `base`, and few enough others for a tail."""
    return base.items() <= digests.items() and len(digests) <= len(base) * (1 + MAX_TAIL_RATIO)


def _read_footer(storage: Storage, key: str, field: bytes) -> dict[str, str] | None:
    """Return the version digests by month in `field` of the file `key`, or None if unreadable."""
    if storage.exists(key):
        with suppress(pa.ArrowInvalid):
            return dict(json.loads(pq.read_schema(storage.fetch(key)).metadata[field]))
    return None
