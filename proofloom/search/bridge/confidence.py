"""The probability that a candidate pair is the one that a blueprint's author would link.

Two logistic models are applied to each paper. The first scores a pair alone. The second adds what
the first found for the paper's other statements, since counterparts cluster in a few modules and
depend on one another as their statements do.
"""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from proofloom.search.bridge.candidates import PAIR_FEATURES, CandidateTable
from proofloom.search.index.columns import take_rows
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import SHARD_STRIDE, group_by_shard

Features = dict[str, NDArray[Any]]
Weights = Mapping[str, float]

WEIGHTS_PATH = Path(__file__).with_name("weights.toml")
#: The tables `pair` and `context`. `benchmarks/fit_bridge.py` writes the file.
WEIGHTS: dict[str, dict[str, float]] = tomllib.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
#: The weight of another statement's match halves at this distance, in statements.
NEIGHBOURHOOD_SIZE = 4
#: The support for a project that one pseudo-count gives. It smooths short papers.
PRIOR_PROJECT_SUPPORT = 0.5


def compute_logits(features: Features, weights: Weights) -> NDArray[Any]:
    return np.asarray(sum(weight * features[name] for name, weight in weights.items()))


def get_pair_features(table: CandidateTable, floor: float) -> Features:
    """Return the features of `table`, with cosines measured from the embedder's `floor`."""
    features = {name: table[name].astype(float) for name in PAIR_FEATURES}
    features["similarity"] = ((features["similarity"] - floor) / (1 - floor)).clip(min=-1.5)
    return features | {"bias": np.ones(len(table))}


class PaperContext:
    """The candidate pairs `table` of one paper in `shard`, and their relations to one another.

    `positions` is the index in the paper of each pair's statement. `paper_size` counts the
    statements with no candidates too.
    """

    def __init__(
        self,
        table: CandidateTable,
        positions: NDArray[Any],
        paper_size: int,
        shard: IndexShard,
        corpora: Sequence[IndexShard],
    ) -> None:
        rows, first_pairs, self._statements = np.unique(
            table["row"], return_index=True, return_inverse=True
        )
        candidates, self._declarations = np.unique(table["candidate"], return_inverse=True)
        modules, mentions = [], []
        for shard_index, corpus_rows in group_by_shard(candidates):
            entries, base = corpora[shard_index].entries, shard_index * SHARD_STRIDE
            modules += take_rows(entries["source"], corpus_rows).to_pylist()
            lists = take_rows(entries["mentions"], corpus_rows).to_pylist()
            mentions += [[base + row for row in mentioned] for mentioned in lists]
        self._modules, self._projects = (
            np.unique(names, return_inverse=True)[1][self._declarations]
            for names in (modules, [module.partition(".")[0] for module in modules])
        )
        self._paper_size = max(paper_size, len(rows))
        self._formal_graph = _build_adjacency(candidates, mentions)
        parents = take_rows(shard.entries["parents"], rows).to_pylist()
        self._informal_graph = _build_adjacency(rows, parents)
        distances = np.abs(positions[first_pairs, None] - positions[first_pairs])
        self._proximity = np.where(distances > 0, 0.5 ** (distances / NEIGHBOURHOOD_SIZE), 0)

    def compute_features(self, pair_features: Features, weights: Weights) -> Features:
        """Return `pair_features` and the context features, given the first model's `weights`."""
        logits = compute_logits(pair_features, weights)
        probabilities, statements = expit(logits), self._statements
        statement_count = len(self._proximity)

        def sum_by_statement(groups: NDArray[Any]) -> csr_array:
            return csr_array((probabilities, (statements, groups)))

        def compute_support(relation: Any, groups: NDArray[Any]) -> NDArray[Any]:
            """Return the probability that the related statements assign to each pair's group."""
            return np.asarray((relation @ sum_by_statement(groups))[statements, groups])

        others = 1 - np.eye(statement_count)
        project_support = compute_support(others, self._projects)
        nearby_support = compute_support(self._proximity, self._modules)
        shared_dependencies = self._informal_graph @ sum_by_statement(self._declarations)
        graph_support = (shared_dependencies @ self._formal_graph.T).toarray()
        dependents = self._informal_graph.T @ sum_by_statement(self._declarations)
        graph_support += (dependents @ self._formal_graph).toarray()
        adjacency = (self._informal_graph + self._informal_graph.T).toarray()
        best_label_ratios = np.zeros(statement_count)
        np.maximum.at(best_label_ratios, statements, pair_features["label_ratio"])
        return pair_features | {
            "pair_logit": logits / 4,
            "rival_declaration": _find_best_rival(probabilities, statements),
            "rival_statement": _find_best_rival(probabilities, self._declarations),
            "is_best_declaration": probabilities > _find_best_rival(probabilities, statements),
            "is_best_statement": probabilities
            > _find_best_rival(probabilities, self._declarations),
            "project_support": np.sqrt(
                (project_support + PRIOR_PROJECT_SUPPORT) / self._paper_size
            ),
            # A label that differs from the name counts against a pair if other labels match names.
            "label_mismatch": best_label_ratios.mean() * (1 - pair_features["label_ratio"]),
            "nearby_module_support": np.sqrt(nearby_support.clip(max=4)) / 2,
            "adjacent_module_support": np.sqrt(
                compute_support(adjacency, self._modules).clip(max=1)
            ),
            "graph_support": np.sqrt(graph_support[statements, self._declarations].clip(max=1)),
        }


def compute_confidences(context: PaperContext, pair_features: Features) -> NDArray[Any]:
    features = context.compute_features(pair_features, WEIGHTS["pair"])
    return np.asarray(expit(compute_logits(features, WEIGHTS["context"])))


def _build_adjacency(nodes: NDArray[Any], targets: Sequence[Sequence[int]]) -> csr_array:
    """Return the matrix of the edges from each of `nodes` to those of its `targets` among them."""
    indices = {node: index for index, node in enumerate(nodes.tolist())}
    edges = [(n, indices[t]) for n, row in enumerate(targets) for t in row if t in indices]
    coordinates = np.array(edges, np.intp).reshape(-1, 2).T
    return csr_array((np.ones(len(edges)), tuple(coordinates)), shape=(len(nodes), len(nodes)))


def _find_best_rival(values: NDArray[Any], groups: NDArray[Any]) -> NDArray[Any]:
    """Return, for each of `values`, the highest other value of its group, or 0."""
    order = np.lexsort((-values, groups))
    is_best = np.zeros(len(values), bool)
    is_best[order[np.unique(groups[order], return_index=True)[1]]] = True
    best, second = np.zeros((2, groups.max() + 1))
    best[groups[is_best]] = values[is_best]
    np.maximum.at(second, groups[~is_best], values[~is_best])
    return np.asarray(np.where(is_best, second[groups], best[groups]))
