"""Fit the bridge's confidence model to blueprints' `\\lean` tags, and cross-validate it.

    python -m benchmarks.fit_bridge [--write] [--exclude PAPER...]

PROOFLOOM_HOME has the indexed blueprints and one corpus with their projects' declarations. Each
blueprint is used three times: as written, without its labels (which often repeat the Lean names),
and without its project (as a paper with no counterparts). Each row of the report comes from a model
fitted to the other blueprints. `--write` stores the model fitted to all but `--exclude`.
"""

import argparse
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from proofloom.home import Home
from proofloom.pipeline.catalog import open_warehouse
from proofloom.search.bridge.candidates import get_cached_candidates, rank_candidates
from proofloom.search.bridge.confidence import (
    WEIGHTS_PATH,
    PaperContext,
    compute_logits,
    get_pair_features,
)
from proofloom.search.index.manifest import IndexManifest
from proofloom.search.index.shard import IndexShard, Segment
from proofloom.search.retrieval.candidates import CandidateRetriever, FilteredShard
from proofloom.search.retrieval.ranker import Ranker
from proofloom.settings.search import SearchSettings
from proofloom.warehouse.catalog import fetch_current_artefacts

#: Statements of each blueprint that are ranked without its project.
NEGATIVE_STATEMENT_COUNT = 100
LABELLED, UNLABELLED, NEGATIVE = "as written", "without labels", "without its project"


class Case(NamedTuple):
    paper: str
    variant: str
    context: PaperContext
    features: dict
    rows: np.ndarray
    labels: np.ndarray
    tagged_count: int
    """The statements with a tag that names an indexed declaration."""


def load_cases(home: Home) -> list[Case]:
    [directory] = fetch_current_artefacts(home, "search_index").values()
    manifest = IndexManifest(home.storage, directory)
    shard, corpus = sorted(manifest.shards.values(), key=lambda shard: shard.formality)[::-1]
    month = Segment(shard, range(len(shard.entries)), shard.directory.name)
    with open_warehouse(home) as warehouse:
        stored = {r["id"]: r for r in warehouse.rows("SELECT id, position, lean FROM statements")}
    statements = [stored[key] for key in shard.entries["id"].to_pylist()]
    names, modules = (corpus.entries[column].to_pylist() for column in ("name", "source"))
    root_by_name = {
        name: module.partition(".")[0] for name, module in zip(names, modules, strict=True)
    }
    papers, cases = np.array(shard.entries["source"].to_pylist()), []

    unlabelled_shard = IndexShard(shard.directory)
    unlabelled_shard.entries = shard.entries.set_column(0, "id", [[""] * len(papers)])

    def create_ranker(sources: set[str]) -> Ranker:
        retriever = CandidateRetriever([FilteredShard(corpus, (), sources)])
        return Ranker(retriever, calibration=manifest.calibration)

    for paper in np.unique(papers):
        rows = np.flatnonzero(papers == paper)
        tags = [[tag for tag in statements[row]["lean"] if tag in root_by_name] for row in rows]
        [(root, _)] = Counter(root_by_name[tag] for row in tags for tag in row).most_common(1)
        other_modules = {module for module in modules if module.partition(".")[0] != root}
        first_rows = sorted(rows, key=lambda row: statements[row]["position"])
        negative_rows = np.sort(first_rows[:NEGATIVE_STATEMENT_COUNT])
        tables = {
            LABELLED: get_cached_candidates(home.storage, create_ranker(set()), month, rows),
            UNLABELLED: rank_candidates(create_ranker(set()), unlabelled_shard, rows),
            NEGATIVE: rank_candidates(create_ranker(other_modules), shard, negative_rows),
        }
        for variant, table in tables.items():
            positions = np.array([statements[row]["position"] for row in table["row"]])
            pairs = zip(table["row"], table["candidate"], strict=True)
            labels = [names[candidate] in statements[row]["lean"] for row, candidate in pairs]
            context = PaperContext(table, positions, len(set(table["row"])), shard, [corpus])
            features = get_pair_features(table, manifest.calibration.bridge_floor)
            cases.append(
                Case(
                    paper,
                    variant,
                    context,
                    features,
                    table["row"],
                    np.array(labels),
                    sum(map(bool, tags)),
                )
            )
    return cases


def fit_weights(features: list[dict], cases: list[Case]) -> dict[str, float]:
    names = list(features[0])
    matrix = np.vstack([np.column_stack([columns[name] for name in names]) for columns in features])
    model = LogisticRegression(fit_intercept=False, max_iter=1000)
    model.fit(matrix, np.concatenate([case.labels for case in cases]))
    return dict(zip(names, model.coef_[0].round(2).tolist(), strict=True))


def fit_models(cases: list[Case]) -> dict[str, dict[str, float]]:
    pair = fit_weights([case.features for case in cases], cases)
    features = [case.context.compute_features(case.features, pair) for case in cases]
    return {"pair": pair, "context": fit_weights(features, cases)}


def report_held_out_scores(cases: list[Case]) -> None:
    outcomes = defaultdict(list)
    for paper in sorted({case.paper for case in cases}):
        models = fit_models([case for case in cases if case.paper != paper])
        for case in (case for case in cases if case.paper == paper):
            features = case.context.compute_features(case.features, models["pair"])
            outcomes[case.variant].append(
                (case, expit(compute_logits(features, models["context"])))
            )
    threshold = SearchSettings().bridge_confidence
    for variant, results in outcomes.items():
        print(f"\n{variant}: edges, precision, tagged statements, recall")
        totals = np.zeros(4)
        for case, confidences in results:
            order = np.argsort(-confidences, kind="stable")
            best_pairs = order[np.unique(case.rows[order], return_index=True)[1]]
            is_edge = np.isin(np.arange(len(order)), best_pairs) & (confidences >= threshold)
            is_correct = is_edge & case.labels
            reached_count = len(set(case.rows[is_correct]))
            counts = is_edge.sum(), is_correct.sum(), case.tagged_count, reached_count
            print_scores(case.paper, *counts)
            totals += counts
        print_scores("all", *totals)
        bins = (np.concatenate([confidences for _, confidences in results]) * 5).astype(int)
        labels = np.concatenate([case.labels for case, _ in results])
        shares = (f"{labels[bins == index].mean():.2f}" for index in np.unique(bins))
        print("Share correct, by fifths of confidence:", *shares)


def print_scores(name, edge_count, correct_count, tagged_count, reached_count) -> None:
    precision, recall = correct_count / max(edge_count, 1), reached_count / tagged_count
    print(f"{name:22} {edge_count:4.0f} {precision:.3f} {tagged_count:4.0f} {recall:.3f}")


def write_weights(models: dict[str, dict[str, float]]) -> None:
    tables = (
        "\n".join([f"[{table}]", *(f"{name} = {weight}" for name, weight in weights.items())])
        for table, weights in models.items()
    )
    WEIGHTS_PATH.write_text("\n\n".join(tables) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    parser.add_argument("--exclude", nargs="*", default=[])
    arguments = parser.parse_args()
    cases = [case for case in load_cases(Home.open()) if case.paper not in arguments.exclude]
    report_held_out_scores(cases)
    if arguments.write:
        write_weights(fit_models(cases))


if __name__ == "__main__":
    main()
