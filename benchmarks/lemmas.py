"""Measure the recall of the candidate lemmas on a home's `repair_examples`.

python -m benchmarks.lemmas [--fit EXAMPLES] [--split val] [--examples 1000] [--retriever]

With `--retriever`, `--fit` fits only the weights of the premise retriever's features.
"""

import argparse
import json
import time
from collections.abc import Iterable

import numpy as np
from scipy.optimize import minimize

from proofloom.home import Home
from proofloom.ml.formats import edit
from proofloom.ml.lemmas import ranking
from proofloom.ml.lemmas.scopes import Example, ScopeLoader
from proofloom.ml.problem import Problem
from proofloom.pipeline.catalog import open_warehouse


def sample_examples(home: Home, split: str, count: int) -> list[Example]:
    # Descending order keeps this sample apart from those of training and evaluation.
    query = """
        FROM repair_examples WHERE split = ? AND shard IS NOT NULL ORDER BY example_id DESC LIMIT ?
    """
    with open_warehouse(home) as warehouse:
        return list(warehouse.rows(query, split, count))


def fit_weights(
    scope_loader: ScopeLoader, examples: Iterable[Example], uses_retriever: bool
) -> dict[str, float]:
    """Fit a softmax regression over each example's substitutions, with "none" at a score of 0.

    It fits the retriever's weights if `uses_retriever`, and else the others. The rest stay fixed.
    """
    blocks, correct_rows = [], []
    for example in examples:
        substitutions = list(
            ranking.iter_substitutions(
                Problem.from_example(example), scope_loader.get_example_scope(example)
            )
        )
        incorrect_name = (example["incorrect_name"] or "").rpartition(".")[2]
        hits = [
            index
            for index, item in enumerate(substitutions)
            if item.lemma.name == example["correct_name"]
            and item.reference.spelling.endswith(incorrect_name)
        ]
        if substitutions and (hits or example["kind"] != "theorem"):
            names = [*substitutions[0].reference_features, *substitutions[0].lemma_features]
            rows = [
                [*item.reference_features.values(), *item.lemma_features.values()]
                for item in substitutions
            ]
            blocks.append(np.array(rows, np.float32))
            correct_rows += [blocks[-1][index] for index in hits[:1]]
    features, target = np.vstack(blocks), np.sum(correct_rows, 0)
    sizes = np.array([len(block) for block in blocks])

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.minimum(features @ weights.astype(np.float32), 50))
        totals = 1 + np.add.reduceat(odds, sizes.cumsum() - sizes)
        value = np.log(totals).sum(dtype=float) - target @ weights + 0.1 * weights @ weights
        return value, (odds / totals.repeat(sizes)) @ features - target + 0.2 * weights

    bounds = [
        (None, None) if ("premise" in name) == uses_retriever else (ranking.WEIGHTS[name],) * 2
        for name in names
    ]
    fitted_weights = minimize(
        compute_loss_and_gradient, np.zeros(len(names)), jac=True, method="L-BFGS-B", bounds=bounds
    ).x
    return dict(zip(names, fitted_weights.round(2).tolist(), strict=True))


def measure_recall(
    scope_loader: ScopeLoader, examples: list[Example], count: int = 3
) -> dict[str, float]:
    """Return the recall of the first candidate lemma and of the top `count`, with the CPU time.

    A candidate is correct if substituting it reproduces the original proof exactly.
    """
    start = time.process_time()
    annotated = list(scope_loader.attach_lemmas(examples, count))
    seconds = time.process_time() - start
    hits = [
        [
            edit.parse_reply(Problem.from_example(example), f"- {c.old}\n+ {c.new}")
            == example["correct_proof"]
            for c in example["lemmas"]
        ]
        for example in annotated
        if example["kind"] == "theorem"
    ]
    return {
        "theorem_swaps": len(hits),
        "first": round(sum(any(row[:1]) for row in hits) / len(hits), 3),
        "offered": round(sum(map(any, hits)) / len(hits), 3),
        "cpu_ms_each": round(1000 * seconds / len(examples), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fit", type=int, help="Write new weights, from this many of train")
    parser.add_argument("--split", default="val")
    parser.add_argument("--examples", type=int, default=1000)
    parser.add_argument("--retriever", action="store_true", help="Use the home's premise retriever")
    arguments = parser.parse_args()
    home = Home.open()
    scope_loader = ScopeLoader(home, arguments.retriever)
    if arguments.fit:
        examples = sample_examples(home, "train", arguments.fit)
        weights = fit_weights(scope_loader, examples, arguments.retriever)
        ranking.WEIGHTS.update(weights)
        ranking.WEIGHTS_FILE.write_text(f"{json.dumps(weights, indent=2)}\n")
    print(
        json.dumps(
            measure_recall(scope_loader, sample_examples(home, arguments.split, arguments.examples))
        )
    )


if __name__ == "__main__":
    main()
