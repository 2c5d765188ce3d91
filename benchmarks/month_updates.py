"""Measures the cost of adding month 41 and month 401, and of updating all that depends on it.

    python -m benchmarks.month_updates SCRATCH DUMP... [--month-size 2500] [--stride 50]

The stored months have the shards of `benchmarks.month_tiers` and the tables of
`benchmarks.cross_paper`. The corpus is every `stride`th declaration. The added month is LaTeX, and
goes through every stage. The homes are kept in SCRATCH, and each run updates a copy.
"""

import argparse
import multiprocessing
import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa

from benchmarks import cross_paper
from benchmarks.month_tiers import add_months
from benchmarks.synthetic_shards import STATEMENTS_PER_PAPER, ShardGenerator, get_month
from benchmarks.synthetic_tables import store_partitions
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.inputs import InputResolver
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.planner import Batch, Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.search.bridge import similar
from proofloom.warehouse import engine
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.materialization_records import (
    MaterializationRecord,
    read_record,
    write_record,
)

STORED_MONTH_COUNTS = (40, 400)
ASSETS = ["cross_paper_edges", "edge_quality", "similar_statements", "bridge_edges"]
SELECTION = Selection(stages_named([*ASSETS, "bridge_evaluation"]))
#: The rate at which the join links the synthetic vectors.
LINKS_PER_STATEMENT_PAIR = 1.4e-6
#: Over `numbered`, with a row per statement. No stage reads the stored months' taglines or vectors,
#: so those tables only get a file for each month.
QUERIES = {
    "informal_edges": """
        SELECT "partition", i || '@a' AS src_id, i || '@b' AS dep_id, i AS dep_paper_id,
            ['deterministic'] AS methods, ['reference'] AS rules
        FROM numbered
    """,
    "informal_taglines": 'SELECT DISTINCT "partition", "partition" AS id FROM numbered',
    "informal_embeddings": 'SELECT DISTINCT "partition", "partition" AS id FROM numbered',
}


def mark_partitions_fresh(home: Home) -> None:
    """Record the synthetic months and corpus as up to date, with empty partitions where needed."""
    steps = list(Plan(home, SELECTION).states)
    for stage in dict.fromkeys(step.stage for step in steps):
        resolver = InputResolver(Catalog(home), STAGE_BY_ASSET)
        for step in (s for s in steps if s.stage is stage and stage.scope is not Scope.GLOBAL):
            for asset in stage.assets:
                record = read_record(home.storage, asset.name, step.partition)
                record = record or MaterializationRecord("", "", 0, None, {})
                record = record._replace(inputs=resolver.compute_fingerprint(*step))
                write_record(home.storage, asset.name, step.partition, record)


def invent_links(months, threshold, new_names, cached_names) -> Iterator[pa.Table]:
    """Replace the join of the stored months, whose cost is quadratic, by as many arbitrary rows."""
    for name in new_names:
        size = len(months[name].rows)
        others = [other for other in (*cached_names, *new_names) if other <= name]
        others *= round(LINKS_PER_STATEMENT_PAIR * size**2)
        ids = [[f"{name}@{side}{n}" for n in range(len(others))] for side in "ab"]
        columns = [[name] * len(others), others, *ids, [threshold] * len(others)]
        yield pa.table(columns, schema=similar._CACHE.schema)


def build_home(generator: ShardGenerator, home: Home, count: int, options: argparse.Namespace):
    generator.add_corpus(home, options.dumps, options.stride)
    stored_count = len(Catalog(home).get_built_partitions("month_index"))
    add_months(generator, home, range(stored_count, count), options.month_size)
    cross_paper.add_months(
        home, range(count), -(-options.month_size // cross_paper.STATEMENT_COUNT)
    )
    with engine.connect_duckdb() as connection:
        cross_paper.number_rows(connection, range(count), options.month_size)
        for asset, query in QUERIES.items():
            store_partitions(home, asset, connection.sql(query))
    mark_partitions_fresh(home)
    with patch.object(similar, "_compare_months", invent_links):
        assert not materialise(home, SELECTION)


def write_papers(generator: ShardGenerator, home: Home, directory: Path, size: int) -> list[Path]:
    """Write `size` statements as LaTeX papers. Each statement cites a paper of `home`."""
    with open_warehouse(home) as warehouse:
        query = "SELECT title FROM papers ORDER BY hash(title) LIMIT ?"
        titles = [title for (title,) in warehouse.execute(query, size).fetchall()]
    directory.mkdir()
    texts = generator.list_texts(size)
    for start in range(0, size, STATEMENTS_PER_PAPER):
        indices = range(start, min(start + STATEMENTS_PER_PAPER, size))
        lemmas = "\n".join(
            rf"\begin{{lemma}}\label{{l{n}}}{texts[n]}\end{{lemma}}"
            rf"\begin{{proof}}By Lemma~\ref{{l{n - 1}}} and \cite[Lemma 1]{{k{n}}}.\end{{proof}}"
            for n in indices
        )
        entries = "\n".join(
            rf"\bibitem{{k{n}}} A. Sample, \emph{{{titles[n % len(titles)]}}}, 2020."
            for n in indices
        )
        (directory / f"paper{start}.tex").write_text(
            rf"\documentclass{{article}}\newtheorem{{lemma}}{{Lemma}}\title{{Paper {start}}}"
            rf"\begin{{document}}{lemmas}\begin{{thebibliography}}{{9}}{entries}"
            r"\end{thebibliography}\end{document}"
        )
    return sorted(directory.iterdir())


def measure_update(directory: Path, papers: list[Path], index: int) -> Counter[str]:
    """Add `papers` as month number `index`, and return the CPU seconds by stage."""
    # One worker keeps the parser in this process, whose clock is read.
    os.environ["PROOFLOOM_PAPERS__WORKERS"] = "1"
    home, seconds, start = Home.open(directory), Counter(), time.process_time()

    def launch_batch(home: Home, batch: Batch) -> None:
        for stage, partition in batch.steps:
            stage_start = time.process_time()
            build_partition(home, stage, partition, reuse=True)
            seconds[stage.name] += time.process_time() - stage_start

    add_papers(home, papers, get_month(index))
    assert not materialise(home, SELECTION, launch_batch)
    total = time.process_time() - start
    seconds.update({"adding and planning": total - seconds.total(), "total": total})
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("dumps", type=Path, nargs="+")
    parser.add_argument("--month-size", type=int, default=2500)
    parser.add_argument("--stride", type=int, default=50)
    options, generator, results = parser.parse_args(), ShardGenerator(Home.open()), []
    for count in STORED_MONTH_COUNTS:
        home, papers = Home.open(options.scratch / str(count)), options.scratch / f"papers{count}"
        if not papers.exists():
            build_home(generator, home, count, options)
            write_papers(generator, home, papers, options.month_size)
        shutil.rmtree(copy := options.scratch / "copy", ignore_errors=True)
        shutil.copytree(home.directory, copy, copy_function=os.link)
        # A new process pays for the same imports each time.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            results.append(pool.apply(measure_update, (copy, sorted(papers.iterdir()), count)))
    print("CPU seconds for months", " and ".join(str(n + 1) for n in STORED_MONTH_COUNTS))
    for name in results[0]:
        print(f"{name:24}", *(f"{seconds[name]:7.2f}" for seconds in results))


if __name__ == "__main__":
    main()
