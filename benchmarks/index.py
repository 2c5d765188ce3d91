"""Compare a vector index with an exact scan: recall@10, CPU time and memory.

    python -m benchmarks.index QUERIES.jsonl SHARDS [--rows 100000] [--index hnsw|ivf]

Builds SHARDS shards, one per simulated month, and measures the first alone and then all. Vectors
come from the `embeddings` of PROOFLOOM_HOME, in a seeded order. Further vectors are synthetic: a
real one mixed with one of a nearby id and a random one.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow.compute as pc

from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.embedding.encoders import open_encoder
from proofloom.search.evaluation import read_benchmark
from proofloom.search.index.dense import (
    CHUNK_SIZE,
    DenseIndex,
    index_vectors,
    to_cosines,
    to_fixed_point,
    write_vectors,
)
from proofloom.search.index.neighbours import write_graph, write_inverted_file
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.ranker import VECTOR_CANDIDATE_COUNT

QUERY_COUNT = 300
INDEX_WRITERS = {"hnsw": write_graph, "ivf": write_inverted_file}


def load_real_vectors(home: Home) -> np.ndarray:
    with open_warehouse(home) as warehouse:
        query = "SELECT vector FROM embeddings ORDER BY id, representation"
        column = warehouse.query_relation(query).to_arrow_table()["vector"]
    return pc.list_flatten(column).to_numpy().reshape(len(column), -1)


def sample_vectors(
    real: np.ndarray, indices: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    rows, size = np.random.default_rng(0).permutation(len(real))[indices % len(real)], len(indices)
    nearby_rows = (rows + generator.integers(1, 50, size)) % len(real)
    mixed = 0.8 * real[nearby_rows] + 0.4 * real[generator.integers(len(real), size=size)]
    return real[rows] + mixed * (indices >= len(real))[:, None]


def measure_shards(directories: list[Path], dimensions: int, queries: np.ndarray) -> str:
    before = psutil.Process().memory_info()
    shards = [DenseIndex(directory, dimensions) for directory in directories]
    for shard in shards:
        shard.find_nearest_rows(queries[:1], VECTOR_CANDIDATE_COUNT)
    after = psutil.Process().memory_info()
    start = time.process_time()
    scores = [
        [shard.find_nearest_rows(q[None], VECTOR_CANDIDATE_COUNT)[1][0] for shard in shards]
        for q in queries
    ]
    query_milliseconds = 1000 * (time.process_time() - start) / len(queries)
    exact = [
        np.sort(queries @ shard.get_vectors(slice(None)).T)[:, -10:].copy() for shard in shards
    ]
    tenth_best = to_cosines(np.sort(np.hstack(exact))[:, -10])
    top_scores = np.sort(np.reshape(scores, (len(queries), -1)))[:, -10:]
    memory = (after.rss - after.shared - before.rss + before.shared) / 1e6
    disk = (
        sum(file.stat().st_size for directory in directories for file in directory.iterdir()) / 1e6
    )
    return (
        f"{np.mean(top_scores >= tenth_best[:, None]):.3f} of the exact top ten, "
        f"{query_milliseconds:.1f} ms of CPU "
        f"a query, {memory:.0f} MB of memory, {disk:.0f} MB on disk"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", type=Path)
    parser.add_argument("shards", type=int)
    parser.add_argument("--index", choices=INDEX_WRITERS, default="hnsw")
    parser.add_argument("--rows", type=int, default=100_000)
    arguments, home = parser.parse_args(), Home.open()
    texts = [parse_query(line["query"]).text for line in read_benchmark(arguments.queries)]
    queries = to_fixed_point(
        open_encoder(get_embedding_config(home.settings, home.storage)).encode(
            texts[:QUERY_COUNT], "query"
        )
    )
    real, row_count, build_seconds = load_real_vectors(home), arguments.rows, 0.0
    with tempfile.TemporaryDirectory() as name:
        directories = [Path(name, str(shard_index)) for shard_index in range(arguments.shards)]
        for shard_index, directory in enumerate(directories):
            directory.mkdir()
            total = (shard_index + 1) * row_count
            vectors = sample_vectors(
                real, np.arange(total - row_count, total), np.random.default_rng(shard_index)
            )
            chunks = np.split(np.arange(row_count), range(CHUNK_SIZE, row_count, CHUNK_SIZE))
            start = time.process_time()
            parts = ((chunk, vectors[chunk]) for chunk in chunks)
            write_vectors(directory, row_count, parts)
            dimensions = index_vectors(
                directory, home.settings.search.index_dimensions, INDEX_WRITERS[arguments.index]
            )
            build_seconds += time.process_time() - start
            if directory in (directories[0], directories[-1]):
                label = f"{total:,} vectors ({min(total, len(real)):,} real)"
                result = measure_shards(directories[: shard_index + 1], dimensions, queries)
                print(
                    f"{label}, built in {build_seconds:.0f} s: {result}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
