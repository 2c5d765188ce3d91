"""Fit the reranker's kind model and weights, and write them into the package.

    python -m benchmarks.fit_reranker WIKILEAN.jsonl PROJECT_DUMP SCRATCH_HOME DUMP... \\
        --spare QUERIES.jsonl...

PROOFLOOM_HOME has the index of the Mathlib dump DUMP. Run this after `fit_fusion` and
`fit_term_model`. The training queries are those of `fit_fusion`, and the model-written
`paraphrases.jsonl`. The kind model also reads Mathlib's docstrings.
No concept name or docstring query shares an answer with a benchmark in `--spare`.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from benchmarks.fit_fusion import index_without_docstrings, write_weights
from benchmarks.fit_term_model import read_docstrings
from proofloom.home import Home
from proofloom.search.calibration.cases import (
    DOCSTRING_GROUP,
    RankingCase,
    get_fold,
    read_written_queries,
    select_comparable,
)
from proofloom.search.calibration.fitting import (
    compute_ndcg,
    cross_validate,
    fit_weights,
    rank_answer,
)
from proofloom.search.evaluation import read_benchmark
from proofloom.search.index.features import EntryFeatures
from proofloom.search.index.matrix import find_hashes, hash_terms
from proofloom.search.index.shard import IndexShard
from proofloom.search.reranking.kind_model import (
    KIND_CLASSES,
    KIND_MODEL_PATH,
    KindModel,
    extract_kind_features,
    get_kind_classes,
)
from proofloom.search.reranking.reranker import WEIGHTS, WEIGHTS_PATH, compute_gates
from proofloom.search.retrieval.candidates import CandidateRetriever, FilteredShard
from proofloom.search.retrieval.query import parse_query
from proofloom.search.retrieval.ranker import Ranker
from proofloom.warehouse.catalog import fetch_current_artefacts

CONCEPT_COUNT = 1500
#: Each training set's share of the loss.
GROUP_SHARES = {
    "concepts": 0.22,
    "queries": 0.18,
    "paraphrases": 0.27,
    "statements": 0.08,
    "projects": 0.1,
    DOCSTRING_GROUP: 0.15,
}
#: The number of docstrings for each of `KIND_CLASSES`.
DOCSTRING_COUNTS = (8000, 3000, 4000, 4000)
#: The kind model's sample weights, L2 penalty and minimum feature frequency.
DOCSTRING_WEIGHT, QUERY_WEIGHT, KIND_PENALTY, MIN_FEATURE_COUNT = 0.5, 4, 0.67, 6
#: The L2 penalty of each gate's weights.
PENALTIES = (0.0003, 0.005, 0.005, 0.005, 0.003)
SIGNAL_NAMES = [name for signals in WEIGHTS.values() for name in signals]
#: The last column of a case is the first stage's score, whose weight stays 1.
INITIAL_WEIGHTS = np.zeros((len(SIGNAL_NAMES) + 1, len(PENALTIES)))
INITIAL_WEIGHTS[-1, 0] = 1
WEIGHTS_HEADER = "For any query, and more for a long one, a concept, a formula and a short one."


def fit_kind_model(examples: Sequence[tuple[str, int, float]]) -> KindModel:
    """Fit a multinomial logistic regression to `examples` of a text, its class and its weight."""
    texts, classes, sample_weights = map(np.array, zip(*examples, strict=True))
    features = [extract_kind_features(text) for text in texts]
    counts = Counter(feature for row in features for feature in row)
    vocabulary = np.sort(hash_terms(f for f, n in counts.items() if n >= MIN_FEATURE_COUNT))
    columns = find_hashes(vocabulary, hash_terms(f for row in features for f in row))
    rows = np.repeat(np.arange(len(texts)), [*map(len, features)])[columns >= 0]
    matrix = csr_array((np.bincount(rows)[rows] ** -0.5, (rows, columns[columns >= 0])))
    targets = np.eye(len(KIND_CLASSES))[classes]

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = np.split(values.reshape(-1, len(KIND_CLASSES)), [-1])
        logs = log_softmax(matrix @ weights + intercepts, axis=1)
        errors = (np.exp(logs) - targets) * sample_weights[:, None]
        loss = KIND_PENALTY * (weights**2).sum() / 2 - sample_weights @ (logs * targets).sum(axis=1)
        return loss, np.append(matrix.T @ errors + KIND_PENALTY * weights, errors.sum(axis=0))

    start = np.zeros((len(vocabulary) + 1) * len(KIND_CLASSES))
    result = minimize(compute_loss, start, jac=True, method="L-BFGS-B", tol=1e-4)
    values = result.x.reshape(-1, len(KIND_CLASSES))
    return KindModel(vocabulary, values[:-1].astype(np.float16), values[-1].astype(np.float32))


def fit_kind_models(
    shard: IndexShard, docstrings: dict[str, str], queries: list[dict]
) -> dict[int | None, KindModel]:
    """Return a model without each fold of `queries`, and under None a model with all of them."""
    features = dict(zip(EntryFeatures._fields, shard.matrix.features.T, strict=True))
    classes = dict(zip(shard.entries["name"].to_pylist(), get_kind_classes(features), strict=True))
    names = random.Random(0).sample(list(docstrings), len(docstrings))
    examples = [
        # Queries have no final full stop and no emphasis.
        (docstrings[name].strip().rstrip(".").replace("*", ""), kind_class, DOCSTRING_WEIGHT)
        for kind_class, count in enumerate(DOCSTRING_COUNTS)
        for name in [name for name in names if classes[name] == kind_class][:count]
    ]
    return {
        fold: fit_kind_model(
            examples
            + [
                (row["query"], classes[row["gold"][0]], QUERY_WEIGHT)
                for row in queries
                if get_fold(row) != fold and row["gold"][0] in classes
            ]
        )
        for fold in (0, 1, None)
    }


def collect_cases(
    ranker: Ranker, queries: list[dict], kind_models: dict[int | None, KindModel]
) -> Iterator[RankingCase]:
    """Yield a case per query, with kind probabilities from a model that has not seen it."""
    names = ranker.retriever.shards[0].entries["name"]
    for row in queries:
        query = parse_query(row["query"])
        if scored := ranker.score_candidates(query, 10, adds_proposals=True):
            indices = ranker.reranker.select_declarations(scored)
            is_kept = select_comparable(row["group"], scored.signals)[indices]
            probabilities = kind_models[get_fold(row)].predict_probabilities(row["query"])
            signals = ranker.reranker.compute_signals(scored, indices, probabilities)
            columns = [*(signals[name] for name in SIGNAL_NAMES), scored.scores[indices]]
            yield RankingCase(
                row["group"],
                get_fold(row),
                compute_gates(scored.query, probabilities),
                np.array(columns, np.float32).T[is_kept],
                np.isin(names.take(scored.candidates[indices]).to_pylist(), row["gold"])[is_kept],
            )


def fit_corrections(cases: Sequence[RankingCase]) -> np.ndarray:
    columns = [*SIGNAL_NAMES, "fixed_score"]
    return fit_weights(cases, INITIAL_WEIGHTS, SIGNAL_NAMES, 0.0, GROUP_SHARES, columns, PENALTIES)


def write_corrections(cases: Sequence[RankingCase]) -> None:
    """Print each group's cross-validated metrics, and write the weights fitted to all `cases`."""
    stages = {
        "first stage": np.array([rank_answer(case, INITIAL_WEIGHTS) for case in cases]),
        "reranked": cross_validate(cases, fit_corrections),
    }
    for group in GROUP_SHARES:
        for stage, all_ranks in stages.items():
            ranks = all_ranks[[case.group == group for case in cases]]
            scores = f"{np.mean(ranks <= 10):.3f} / {compute_ndcg(ranks).mean():.3f}"
            print(f"{group}, {len(ranks)} queries, {stage}: {scores}")
    write_weights(WEIGHTS_PATH, WEIGHTS_HEADER, WEIGHTS, fit_corrections(cases)[:-1])


def open_ranker(home: Home) -> Ranker:
    [shard] = map(IndexShard, fetch_current_artefacts(home, "corpus_index").values())
    return Ranker(CandidateRetriever([FilteredShard(shard, (), ())]))


def collect_project_cases(
    home: Home, dump: Path, excluded_names: set[str], kind_models: dict[int | None, KindModel]
) -> Iterator[RankingCase]:
    """Yield cases on a corpus that the term model has not seen, which is indexed in `home`."""
    written = [row | {"group": "projects"} for row in read_written_queries("project_statements")]
    excluded_names = excluded_names | {name for row in written for name in row["gold"]}
    docstrings = index_without_docstrings(home, dump, excluded_names)
    queries = written + [row | {"group": DOCSTRING_GROUP} for row in docstrings]
    return collect_cases(open_ranker(home), queries, kind_models)


def read_training_queries(wikilean: Path, excluded_names: set[str]) -> list[dict]:
    concepts = [row for row in read_benchmark(wikilean) if excluded_names.isdisjoint(row["gold"])]
    groups = {name: read_written_queries(name) for name in ("queries", "paraphrases", "statements")}
    groups["concepts"] = random.Random(0).sample(concepts, CONCEPT_COUNT)
    return [row | {"group": group} for group, rows in groups.items() for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("wikilean", "project_dump", "scratch"):
        parser.add_argument(name, type=Path)
    parser.add_argument("dumps", type=Path, nargs="+")
    parser.add_argument("--spare", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    excluded_names = {n for f in arguments.spare for q in read_benchmark(f) for n in q["gold"]}
    ranker, docstrings = open_ranker(Home.open()), read_docstrings(arguments.dumps)
    queries = read_training_queries(arguments.wikilean, excluded_names)
    kind_models = fit_kind_models(ranker.retriever.shards[0], docstrings, queries)
    np.savez_compressed(KIND_MODEL_PATH, **kind_models[None]._asdict())
    project_cases = collect_project_cases(
        Home.open(arguments.scratch), arguments.project_dump, excluded_names, kind_models
    )
    write_corrections([*collect_cases(ranker, queries, kind_models), *project_cases])


if __name__ == "__main__":
    main()
