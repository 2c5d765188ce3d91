"""Compare the server's lookup format with SQLite and LMDB, in CPU time and disk space.

    pip install lmdb
    python -m benchmarks.lookup_formats [--partitions 8] [--rows 50000] [--rounds 5]

Every store receives the same synthetic Arrow partitions: `nodes` (one JSON record for each key),
`edges` (adjacency lists of Zipf-distributed length) and `papers` (scanned by search filters).
SQLite and LMDB hold each adjacency list as one packed value, which is their fastest layout. No
store syncs to disk. The stores alternate within each round, and must return equal results.
"""

import argparse
import hashlib
import sqlite3
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import lmdb
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from proofloom.serve.lookup.key_value_table import (
    BATCH_ROWS,
    KeyValueTable,
    write_index,
    write_segment,
)

TABLE_NAMES = ("nodes", "edges", "papers")
EDGES_PER_NODE, NODES_PER_PAPER, PAGE_SIZE, LOOKUP_COUNT = 8, 25, 50, 2000
#: The length of an adjacency list, the number of its edges that have bit 0 set, and its first page.
NeighbourPage = tuple[int, int, list[str]]


class Partition(NamedTuple):
    number: int
    nodes: pa.Table
    edges: pa.Table
    papers: pa.Table


def generate_partition(number: int, row_count: int) -> Partition:
    generator = np.random.default_rng(number)
    papers = [f"{2301 + number}.{n:05}" for n in range(row_count // NODES_PER_PAPER + 1)]
    keys = [f"{papers[n // NODES_PER_PAPER]}@lemma:{n % NODES_PER_PAPER}" for n in range(row_count)]
    digests = [hashlib.md5(key.encode()).hexdigest() for key in keys]
    records = [
        orjson.dumps({"id": key, "body": digest * length}).decode()
        for key, digest, length in zip(
            keys, digests, generator.integers(4, 40, row_count).tolist(), strict=True
        )
    ]
    edge_count, key_array = EDGES_PER_NODE * row_count, pa.array(keys)
    weights = 1 / np.arange(1, row_count + 1)
    targets = np.sort(generator.choice(row_count, edge_count, p=weights / weights.sum()))
    edges = {
        "key": key_array.take(targets),
        "far": key_array.take(generator.integers(0, row_count, edge_count)),
        "types": generator.integers(1, 512, edge_count, dtype=np.uint16),
    }
    return Partition(
        number,
        pa.table({"key": key_array, "record": records}),
        pa.table(edges),
        pa.table({"key": papers, "paper_id": papers, "title": digests[: len(papers)]}),
    )


def iter_key_values(partition: Partition, table_name: str) -> Iterator[tuple[bytes, bytes]]:
    """Yield the entries of `table_name` for a key-value store, with adjacency lists packed."""
    table = getattr(partition, table_name).combine_chunks()
    if table_name != "edges":
        columns = (table.column(index).cast(pa.binary()).to_pylist() for index in (0, -1))
        yield from zip(*columns, strict=True)
        return
    key_runs, types = pc.run_end_encode(table["key"].chunk(0)), table["types"].to_numpy()
    _, offset_buffer, text_buffer = table["far"].chunk(0).buffers()
    offsets, text, start = np.frombuffer(offset_buffer, np.int32), memoryview(text_buffer), 0
    for key, end in zip(key_runs.values.to_pylist(), key_runs.run_ends.to_pylist(), strict=True):
        header = (end - start).to_bytes(4, "little")
        parts = (
            header,
            offsets[start : end + 1],
            types[start:end],
            text[offsets[start] : offsets[end]],
        )
        yield key.encode(), b"".join(parts)
        start = end


def unpack_neighbours(value: bytes | memoryview) -> NeighbourPage:
    count = int.from_bytes(value[:4], "little")
    offsets = np.frombuffer(value, np.int32, min(count, PAGE_SIZE) + 1, 4).tolist()
    types = np.frombuffer(value, np.uint16, count, 8 + 4 * count)
    base = 8 + 6 * count - offsets[0]
    page = [str(value[base + start : base + end], "utf-8") for start, end in pairwise(offsets)]
    return count, int(np.count_nonzero(types & 1)), page


class ArrowStore:
    def __init__(self, directory: Path) -> None:
        self._directory, self._version = directory, 0
        self._segments: dict[str, dict[int, Path]] = defaultdict(dict)
        self._tables: dict[str, KeyValueTable] = {}

    def replace_partitions(self, partitions: list[Partition]) -> None:
        self._version += 1
        for name in TABLE_NAMES:
            for partition in partitions:
                path = self._directory / f"{name}-{partition.number}-{self._version}.arrow"
                write_segment(path, getattr(partition, name).to_reader(BATCH_ROWS))
                if previous := self._segments[name].get(partition.number):
                    previous.unlink()
                    previous.with_suffix(".npy").unlink()
                self._segments[name][partition.number] = path
            index_path, paths = self._directory / f"{name}.npy", [*self._segments[name].values()]
            write_index(index_path, paths)
            self._tables[name] = KeyValueTable(index_path, paths)

    def get_record(self, key: str) -> object:
        return self._tables["nodes"].get_record(key)

    def get_neighbours(self, key: str) -> NeighbourPage:
        rows = self._tables["edges"].get_rows(key)
        matching_count = int(np.count_nonzero(rows["types"].to_numpy() & 1))
        return len(rows), matching_count, rows["far"][:PAGE_SIZE].to_pylist()

    def find_papers(self, text: str) -> list[str]:
        papers = self._tables["papers"].get_all_rows()
        matches = papers["paper_id"].filter(pc.match_substring(papers["title"], text))
        return sorted(matches.to_pylist())


class SqliteStore:
    """Rows are appended in partition order, so that a partition is one range of row ids."""

    def __init__(self, directory: Path) -> None:
        self._connection = sqlite3.connect(directory / "lookup.sqlite")
        for pragma in (
            "page_size=16384",
            "journal_mode=WAL",
            "synchronous=OFF",
            "cache_size=-262144",
        ):
            self._connection.execute(f"PRAGMA {pragma}")
        self._connection.execute(f"PRAGMA mmap_size={2**40}")
        for name in TABLE_NAMES:
            self._connection.execute(f"CREATE TABLE {name} (key BLOB, value BLOB)")

    def replace_partitions(self, partitions: list[Partition]) -> None:
        with self._connection as connection:
            for name in TABLE_NAMES:
                for partition in partitions:
                    first = partition.number << 32
                    delete = f"DELETE FROM {name} WHERE rowid BETWEEN ? AND ?"
                    connection.execute(delete, (first, first + 2**32 - 1))
                    entries = enumerate(iter_key_values(partition, name), first)
                    connection.executemany(
                        f"INSERT INTO {name} (rowid, key, value) VALUES (?, ?, ?)",
                        ((row_id, key, value) for row_id, (key, value) in entries),
                    )
                connection.execute(f"CREATE INDEX IF NOT EXISTS {name}_key ON {name} (key)")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def get_record(self, key: str) -> object:
        query = "SELECT value FROM nodes WHERE key = ?"
        return orjson.loads(self._connection.execute(query, (key.encode(),)).fetchone()[0])

    def get_neighbours(self, key: str) -> NeighbourPage:
        query = "SELECT value FROM edges WHERE key = ?"
        return unpack_neighbours(self._connection.execute(query, (key.encode(),)).fetchone()[0])

    def find_papers(self, text: str) -> list[str]:
        query = "SELECT key FROM papers WHERE instr(value, ?)"
        return sorted(key.decode() for (key,) in self._connection.execute(query, (text.encode(),)))


class LmdbStore:
    """Each partition's key list is stored too, so that its entries can be deleted."""

    def __init__(self, directory: Path) -> None:
        self._environment = lmdb.open(str(directory), map_size=2**36, max_dbs=4, sync=False)
        names = (*TABLE_NAMES, "keys")
        self._tables = {name: self._environment.open_db(name.encode()) for name in names}

    def replace_partitions(self, partitions: list[Partition]) -> None:
        with self._environment.begin(self._tables["keys"], write=True) as transaction:
            for name in TABLE_NAMES:
                for partition in partitions:
                    list_key = f"{name}/{partition.number}".encode()
                    for key in transaction.get(list_key, b"").splitlines():
                        transaction.delete(key, db=self._tables[name])
                    entries = list(iter_key_values(partition, name))
                    transaction.cursor(self._tables[name]).putmulti(entries)
                    transaction.put(list_key, b"\n".join(key for key, _ in entries))

    def get_record(self, key: str) -> object:
        with self._environment.begin(self._tables["nodes"], buffers=True) as transaction:
            return orjson.loads(transaction.get(key.encode()))

    def get_neighbours(self, key: str) -> NeighbourPage:
        with self._environment.begin(self._tables["edges"], buffers=True) as transaction:
            return unpack_neighbours(transaction.get(key.encode()))

    def find_papers(self, text: str) -> list[str]:
        encoded = text.encode()
        with self._environment.begin(self._tables["papers"]) as transaction:
            return [key.decode() for key, title in transaction.cursor() if encoded in title]


STORES = {"Arrow": ArrowStore, "SQLite": SqliteStore, "LMDB": LmdbStore}


def measure_calls(function: Callable[..., object], arguments: list[object]) -> tuple[float, list]:
    """Return the mean CPU seconds of `function` over `arguments`, and its results."""
    start = time.process_time()
    results = [function(argument) for argument in arguments]
    return (time.process_time() - start) / len(arguments), results


def sample_keys(partitions: list[Partition], table_name: str, seed: int) -> list[str]:
    keys = pc.unique(pa.concat_tables(getattr(p, table_name) for p in partitions)["key"])
    return keys.take(np.random.default_rng(seed).integers(0, len(keys), LOOKUP_COUNT)).to_pylist()


def measure_round(partitions: list[Partition], seed: int) -> Iterator[tuple[str, str, float]]:
    """Yield the metric, the store's name and the value, for newly built stores."""
    hubs = [partition.edges["key"][0].as_py() for partition in partitions]
    operations = [
        ("Build, s", 1, "replace_partitions", [partitions]),
        ("Record by key, µs", 1e6, "get_record", sample_keys(partitions, "nodes", seed)),
        ("Adjacency list, µs", 1e6, "get_neighbours", sample_keys(partitions, "edges", seed)),
        ("Hub's adjacency list, µs", 1e6, "get_neighbours", hubs * 10),
        ("Filter all papers, ms", 1e3, "find_papers", [f"{n:03x}" for n in range(256, 276)]),
        ("Replace one partition, s", 1, "replace_partitions", [[partitions[len(partitions) // 2]]]),
    ]
    names = np.roll(list(STORES), seed).tolist()
    with tempfile.TemporaryDirectory() as root:
        directories = {name: Path(tempfile.mkdtemp(dir=root)) for name in names}
        stores = {name: STORES[name](directories[name]) for name in names}
        for metric, scale, method, arguments in operations:
            outputs = []
            for name, store in stores.items():
                seconds, results = measure_calls(getattr(store, method), arguments)
                outputs.append(results)
                yield metric, name, scale * seconds
            assert all(output == outputs[0] for output in outputs), f"Results differ: {metric}"
        for name, directory in directories.items():
            size = sum(path.stat().st_size for path in directory.iterdir())
            yield "Size after the replacement, MB", name, size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partitions", type=int, default=8)
    parser.add_argument("--rows", type=int, default=50_000, help="Nodes in each partition")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    partitions = [generate_partition(n, arguments.rows) for n in range(arguments.partitions)]
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(arguments.rounds):
        for metric, name, value in measure_round(partitions, seed):
            samples[metric][name].append(value)
    print(f"| Median (range) | {' | '.join(STORES)} |")
    for metric, by_store in samples.items():
        columns = (by_store[name] for name in STORES)
        cells = (f"{median(v):.3g} ({min(v):.3g} to {max(v):.3g})" for v in columns)
        print(f"| {metric} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
