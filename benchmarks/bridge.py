"""Score the bridge on author-written pairs, at several thresholds and at the calibrated one.

    python -m benchmarks.bridge PAIRS.jsonl

PROOFLOOM_HOME contains the indexed declarations. Each line of PAIRS has a LaTeX statement in
`query`, its `title`, and the declarations that its author tagged in `gold`.

In real use most declarations have no counterpart. To simulate those, each declaration is also
matched against only the statements of other values of `project`.
"""

import argparse
from pathlib import Path

import numpy as np

from proofloom.home import Home
from proofloom.search.embedding.cache import CachedEmbedder
from proofloom.search.evaluation import read_benchmark
from proofloom.search.index.dense import to_cosines, to_fixed_point
from proofloom.search.index.manifest import IndexManifest
from proofloom.search.index.shard import IndexShard
from proofloom.search.text.descriptions import build_statement_tagline
from proofloom.warehouse.catalog import fetch_current_artefacts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    pairs, home = read_benchmark(parser.parse_args().pairs), Home.open()
    [shard] = map(IndexShard, fetch_current_artefacts(home, "corpus_index").values())
    assert shard.dense and shard.embedding_config, "the corpus has no embeddings"
    taglines = [build_statement_tagline(pair.get("title"), pair["query"]) for pair in pairs]
    statements = to_fixed_point(
        CachedEmbedder(home.storage, shard.embedding_config).embed_texts(taglines)
    )
    rows_by_name = {name: row for row, name in enumerate(shard.entries["name"].to_pylist())}
    names = sorted(rows_by_name.keys() & {name for pair in pairs for name in pair["gold"]})
    scores = to_cosines(
        shard.dense.get_vectors(np.array([rows_by_name[n] for n in names])) @ statements.T
    )
    gold = np.array([[name in pair["gold"] for pair in pairs] for name in names])
    projects = np.array([pair["project"] for pair in pairs])
    is_other_project = projects[gold.argmax(axis=1), None] != projects
    ranks = (scores > scores.max(axis=1, where=gold, initial=-1)[:, None]).sum(axis=1)
    model = shard.embedding_config.model
    print(f"{len(names)} declarations against {len(pairs)} statements, by {model}")
    print(f"Hit@1 {np.mean(ranks < 1):.3f}  Hit@10 {np.mean(ranks < 10):.3f}")
    best_scores, best_negative_scores = (
        scores.max(axis=1),
        scores.max(axis=1, where=is_other_project, initial=-1),
    )
    print(
        "threshold  correct edge recall  edges that are the author's  edges without a counterpart"
    )
    [index_directory] = fetch_current_artefacts(home, "search_index").values()
    calibrated_threshold = IndexManifest(home.storage, index_directory).calibration.bridge_floor
    for threshold in sorted({*np.arange(0.4, 0.96, 0.05).round(2), calibrated_threshold}):
        if (has_edge := best_scores >= threshold).any():
            shares = (
                has_edge[ranks == 0].mean(),
                np.mean(ranks[has_edge] == 0),
                np.mean(best_negative_scores >= threshold),
            )
            label = "(calibrated)" if threshold == calibrated_threshold else ""
            print(f"{threshold:.3f}", *(f"{share:22.3f}" for share in shares), label)


if __name__ == "__main__":
    main()
