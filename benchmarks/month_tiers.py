"""Compare search over many months with search over the same statements in ten months.

    python -m benchmarks.month_tiers build SCRATCH DUMP... [--statements 1000000] [--months 400]
    python -m benchmarks.month_tiers query SCRATCH QUERIES.jsonl

`build` synthesises shards from the embedded entries of PROOFLOOM_HOME and the declarations in DUMP,
and merges them with the product's code. `query` runs under a limit of 1,024 file descriptors.
"""

import argparse
import multiprocessing
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from benchmarks.synthetic_shards import ShardGenerator, get_month, store_artefact
from proofloom.home import Home
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.search.calibration.parameters import REFERENCE_CALIBRATION
from proofloom.search.embedding.config import get_embedding_config
from proofloom.search.embedding.encoders import open_encoder
from proofloom.search.engine import Engine
from proofloom.search.evaluation import read_benchmark
from proofloom.search.index.dense import to_fixed_point
from proofloom.search.index.manifest import write_manifest
from proofloom.search.index.tiers import group_months, publish_tier
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.ranker import VECTOR_CANDIDATE_COUNT
from proofloom.warehouse.catalog import fetch_current_artefacts

QUERY_COUNT, WARM_PASS_COUNT = 300, 3
#: Later months repeat the texts of these, with new ids and vectors.
ANALYSED_MONTH_COUNT = 40


@contextmanager
def report_cpu_time(label: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{label}: {time.process_time() - start:.1f} s of CPU", flush=True)


def add_months(generator: ShardGenerator, home: Home, indices: range, row_count: int) -> None:
    templates = list(fetch_current_artefacts(home, "month_index").values())[:ANALYSED_MONTH_COUNT]
    for index in indices:
        template = None if index < ANALYSED_MONTH_COUNT else templates[index % ANALYSED_MONTH_COUNT]
        templates.append(generator.add_month(home, index, row_count, template))


def index_as_ten_months(many: Home, few: Home) -> None:
    """Give `few` the tiers that the rows of `many` would form if they were in ten equal months."""
    months = list(fetch_current_artefacts(many, "month_index").items())
    size, config = len(months) // 10, get_embedding_config(many.settings, many.storage)
    members = {get_month(n): months[n * size : (n + 1) * size] for n in range(10)}
    row_count = sum(
        len(s.entries) for s in Engine(many, formality="informal")._ranker.retriever.shards
    )
    corpora = fetch_current_artefacts(few, "corpus_index")
    keys = {name: few.storage.get_key(path) for name, path in corpora.items()}
    with tempfile.TemporaryDirectory() as name:
        for group in group_months(dict.fromkeys(members, row_count // 10)):
            shards = dict(item for month in group for item in members[month])
            keys[f"{group[0]}..{group[-1]}"] = publish_tier(
                few.storage, shards, config, few.settings.search.index_dimensions, Path(name)
            )
        write_manifest(Path(name, "index"), keys, [], REFERENCE_CALIBRATION)
        store_artefact(few, "search_index", "all", Path(name, "index"))


def build_homes(arguments: argparse.Namespace) -> None:
    generator, many = ShardGenerator(Home.open()), Home.open(arguments.scratch / "many")
    with report_cpu_time("The corpus"):
        generator.add_corpus(many, arguments.dumps)
    shutil.copytree(many.directory, arguments.scratch / "few", copy_function=os.link)
    with report_cpu_time("The months"):
        row_count = arguments.statements // arguments.months
        add_months(generator, many, range(arguments.months), row_count)
    with report_cpu_time(f"The tiers of {arguments.months} months"):
        for asset in ("search_calibration", "search_index"):
            build_partition(many, STAGE_BY_ASSET[asset], "all")
    with report_cpu_time("The tiers of 10 months"):
        index_as_ten_months(many, Home.open(arguments.scratch / "few"))


def measure_recall(engine: Engine, home: Home, queries: list[str]) -> float:
    """Return the share of the exact top ten by cosine that are among the dense candidates."""
    encoder = open_encoder(get_embedding_config(home.settings, home.storage))
    vectors = to_fixed_point(encoder.encode([parse_query(q).text for q in queries], "query"))
    shards = engine._shards.values()
    exact = np.hstack(
        [s.dense.scan_rows(vectors, 10, np.arange(len(s.entries)))[1] for s in shards]
    )
    scores = np.hstack(
        [s.dense.find_nearest_rows(vectors, VECTOR_CANDIDATE_COUNT)[1] for s in shards]
    )
    return float(np.mean(np.sort(scores)[:, -10:] >= np.sort(exact)[:, -10, None]))


def measure_search(directory: Path, queries: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
    home, process, timings = Home.open(directory), psutil.Process(), []
    engine = Engine(home)
    engine.warm_up()
    for query in queries * (1 + WARM_PASS_COUNT):
        start = time.process_time(), time.perf_counter()
        engine.search(query)
        timings.append((time.process_time() - start[0], time.perf_counter() - start[1]))
    medians, tails = 1000 * np.percentile(timings[len(queries) :], [50, 95], axis=0)
    passes = np.reshape(timings, (-1, len(queries), 2))[1:]
    fastest = 1000 * np.percentile(passes[..., 1].min(axis=0), [50, 95])
    memory, descriptor_count = process.memory_info(), process.num_fds()
    print(
        f"{directory.name}: {len(engine._shards)} shards, {descriptor_count} file descriptors, "
        f"{(memory.rss - memory.shared) / 1e6:.0f} MB private and {memory.shared / 1e6:.0f} MB "
        f"mapped; median and 95th percentile {medians[0]:.1f} and {tails[0]:.1f} ms of CPU, "
        f"{medians[1]:.1f} and {tails[1]:.1f} ms of wall time at load {os.getloadavg()[0]:.1f}, "
        f"{fastest[0]:.1f} and {fastest[1]:.1f} ms for each query's fastest pass; "
        f"{measure_recall(engine, home, queries):.3f} of the exact top ten"
    )


def query_homes(arguments: argparse.Namespace) -> None:
    queries = [row["query"] for row in read_benchmark(arguments.queries)][:QUERY_COUNT]
    for name in ("many", "few"):
        # A new process keeps each home's memory and file descriptors apart.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            pool.apply(measure_search, (arguments.scratch / name, queries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    build, query = commands.add_parser("build"), commands.add_parser("query")
    for command, function in ((build, build_homes), (query, query_homes)):
        command.add_argument("scratch", type=Path)
        command.set_defaults(function=function)
    build.add_argument("dumps", type=Path, nargs="+")
    build.add_argument("--statements", type=int, default=1_000_000)
    build.add_argument("--months", type=int, default=400)
    query.add_argument("queries", type=Path)
    arguments = parser.parse_args()
    arguments.function(arguments)


if __name__ == "__main__":
    main()
