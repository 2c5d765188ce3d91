"""Fit the fusion weights for the default embedder, and write them into the package.

    python -m benchmarks.fit_fusion WIKILEAN.jsonl PROJECT_DUMP SCRATCH_HOME [--spare QUERIES.jsonl]

PROOFLOOM_HOME has Mathlib's index. No benchmark's query is used. The weights come from:

- WikiLean's model-labelled concept names, and the model-written `queries.jsonl` and
  `statements.jsonl`, against Mathlib;
- the model-written `project_statements.jsonl`, and docstrings as queries for their own
  declarations, against the projects. Those are indexed in SCRATCH_HOME without these docstrings.

The model-written files are in `proofloom/search/calibration/queries`. The asset
`search_calibration` adapts these weights to any other embedder.

A docstring may quote a benchmark's query, so those of the answers in `--spare` are not used.
"""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from proofloom.corpora.graph.dump_files import read_dump_entries
from proofloom.corpora.graph.dumps import add_declarations
from proofloom.home import Home
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.search.calibration.cases import (
    DOCSTRING_GROUP,
    SIGNAL_NAMES,
    RankingCase,
    collect_cases,
    read_written_queries,
)
from proofloom.search.calibration.docstrings import extract_query
from proofloom.search.calibration.fitting import (
    SHIPPED_WEIGHTS,
    compute_ndcg,
    cross_validate,
    fit_weights,
)
from proofloom.search.calibration.parameters import REFERENCE_MODEL, is_reference_embedder
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.evaluation import read_benchmark
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import CandidateRetriever, FilteredShard
from proofloom.search.retrieval.fusion import WEIGHTS, WEIGHTS_PATH
from proofloom.search.retrieval.ranker import Ranker
from proofloom.warehouse.catalog import fetch_current_artefacts

#: No training set has misspelt names or deprecated answers, so those weights are frozen.
FREE_SIGNALS = set(SIGNAL_NAMES) - {*WEIGHTS["name"], "obscure"}
#: Each training set's share of the loss.
GROUP_SHARES = {
    "concepts": 0.2,
    "queries": 0.4,
    "statements": 0.2,
    "projects": 0.1,
    DOCSTRING_GROUP: 0.1,
}
DOCSTRING_COUNT, CONCEPT_COUNT = 600, 1200
WEIGHTS_HEADER = (
    "For any query, and more for a long one, one for a concept, and one with a formula."
)


def index_without_docstrings(home: Home, dump: Path, excluded_names: set[str]) -> list[dict]:
    """Index `dump` with a sample of its docstrings removed, and return those as queries."""
    rows = [entry.model_dump() for entry in read_dump_entries(dump)]
    candidates = [
        (row, query)
        for row in rows
        if row["name"] not in excluded_names and (query := extract_query(row["name"], row["doc"]))
    ]
    queries = []
    for row, query in random.Random(0).sample(candidates, DOCSTRING_COUNT):
        del row["doc"]
        queries.append({"query": query, "gold": [row["name"]]})
    (stripped_dump := home.directory / "bare.jsonl").write_text("\n".join(map(json.dumps, rows)))
    add_declarations(home.storage, "bare", [stripped_dump])
    materialise(home, Selection(stages_named(["corpus_index"])))
    return queries


def collect_home_cases(group: str, home: Home, queries: list[dict]) -> Iterator[RankingCase]:
    [shard] = map(IndexShard, fetch_current_artefacts(home, "corpus_index").values())
    assert shard.embedding_config and is_reference_embedder(shard.embedding_config), (
        f"the weights are for {REFERENCE_MODEL}"
    )
    ranker = Ranker(CandidateRetriever([FilteredShard(shard, (), ())]))
    return collect_cases(
        group, ranker, queries, CachedEmbedder(home.storage, shard.embedding_config, "query")
    )


def fit_free_weights(cases: Sequence[RankingCase], start: np.ndarray) -> np.ndarray:
    return fit_weights(cases, start, FREE_SIGNALS, prior=0.0, group_shares=GROUP_SHARES)


def print_cross_validation(cases: list[RankingCase], weights: np.ndarray) -> None:
    """Print each group's metrics, scoring each fold with weights fitted to the other."""
    all_ranks = cross_validate(cases, partial(fit_free_weights, start=weights))
    for group in GROUP_SHARES:
        ranks = all_ranks[[case.group == group for case in cases]]
        recalls = f"a candidate {np.isfinite(ranks).mean():.3f}, @10 {np.mean(ranks <= 10):.3f}"
        ndcg = compute_ndcg(ranks).mean()
        print(f"{group}: {len(ranks)} queries, {recalls}, nDCG@10 {ndcg:.3f}")


def write_weights(path: Path, header: str, components: dict, weights: np.ndarray) -> None:
    """Write a row of `weights` for each signal of `components`, in order."""
    rows, lines = iter(weights.tolist()), [f"# {header}"]
    for component, signals in components.items():
        lines += [f"\n[{component}]", *(f"{name} = {next(rows)}" for name in signals)]
    path.write_text("\n".join(lines) + "\n")


def collect_training_cases(
    wikilean: Path, dump: Path, scratch: Path, spare: list[Path]
) -> list[RankingCase]:
    mathlib, projects = Home.open(), Home.open(scratch)
    written = read_written_queries("project_statements")
    excluded_names = {
        n for rows in (written, *map(read_benchmark, spare)) for q in rows for n in q["gold"]
    }
    docstrings = index_without_docstrings(projects, dump, excluded_names)
    return [
        *collect_home_cases(
            "concepts", mathlib, random.Random(0).sample(read_benchmark(wikilean), CONCEPT_COUNT)
        ),
        *collect_home_cases("queries", mathlib, read_written_queries("queries")),
        *collect_home_cases("statements", mathlib, read_written_queries("statements")),
        *collect_home_cases("projects", projects, written),
        *collect_home_cases(DOCSTRING_GROUP, projects, docstrings),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wikilean", "dump", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--spare", type=Path, nargs="+", default=[])
    cases = collect_training_cases(**vars(parser.parse_args()))
    # The second round trains on the hard negatives that the first round's weights rank highly.
    weights = fit_free_weights(cases, fit_free_weights(cases, SHIPPED_WEIGHTS))
    print_cross_validation(cases, weights)
    write_weights(WEIGHTS_PATH, WEIGHTS_HEADER, WEIGHTS, weights)


if __name__ == "__main__":
    main()
