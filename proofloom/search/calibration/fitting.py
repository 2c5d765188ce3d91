"""Fitting of fusion weights to labelled cases, for the asset and `benchmarks/fit_fusion.py`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from proofloom.search.calibration.cases import SIGNAL_NAMES, RankingCase
from proofloom.search.retrieval.fusion import WEIGHTS

#: One row per name in `SIGNAL_NAMES`, and one column per gate.
Weights = NDArray[np.float64]

SHIPPED_WEIGHTS: Weights = np.array([row for table in WEIGHTS.values() for row in table.values()])
#: The L2 penalty of each gate's weights.
PENALTIES = (0.0005, 0.002, 0.002, 0.002)
#: The softmax of a case covers this many of its best candidates.
CANDIDATE_COUNT = 80


def fit_weights(
    cases: Sequence[RankingCase],
    start: Weights,
    free_signals: Collection[str],
    prior: Weights | float,
    group_shares: Mapping[str, float] | None = None,
    signal_names: Sequence[str] = SIGNAL_NAMES,
    penalties: Sequence[float] = PENALTIES,
) -> Weights:
    """Maximise the softmax probability of an answer, with an L2 penalty towards `prior`.

    Only the rows of `free_signals` change from `start`. `group_shares` gives each group's share of
    the loss; by default all cases count equally. `signal_names` are the columns of the cases'
    signals, and `penalties` has one value per gate.
    """
    cases, weights = [case for case in cases if case.is_answer.any()], start.copy()
    is_free = np.isin(signal_names, list(free_signals))
    group_sizes = Counter(case.group for case in cases)
    group_shares = group_shares or {group: size / len(cases) for group, size in group_sizes.items()}
    shares = np.array([group_shares[case.group] / group_sizes[case.group] for case in cases])
    gates = np.array([case.gates for case in cases])
    signals = np.zeros((len(cases), CANDIDATE_COUNT, len(signal_names)))
    is_present, is_answer = np.zeros((2, *signals.shape[:2]), bool)
    for index, case in enumerate(cases):
        order = np.lexsort((-case.signals @ (start @ case.gates), ~case.is_answer))
        top_rows = order[:CANDIDATE_COUNT]
        cells = index, slice(len(top_rows))
        signals[cells], is_answer[cells] = case.signals[top_rows], case.is_answer[top_rows]
        is_present[cells] = True

    def compute_loss(values: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        weights[is_free] = values.reshape(-1, len(penalties))
        scores = (signals @ (gates @ weights.T)[:, :, None])[:, :, 0]
        all_scores, answer_scores = (np.where(m, scores, -np.inf) for m in (is_present, is_answer))
        loss = shares @ (logsumexp(all_scores, axis=1) - logsumexp(answer_scores, axis=1))
        errors = softmax(all_scores, axis=1) - softmax(answer_scores, axis=1)
        gradient = ((errors * shares[:, None])[:, None] @ signals)[:, 0].T @ gates
        distance = (weights - prior)[is_free]
        penalty = (distance**2 * penalties).sum() / 2
        return loss + penalty, (gradient[is_free] + distance * penalties).ravel()

    result = minimize(compute_loss, start[is_free].ravel(), jac=True, method="L-BFGS-B", tol=1e-7)
    weights[is_free] = result.x.reshape(-1, len(penalties))
    return weights.round(2)


def cross_validate(
    cases: Sequence[RankingCase], fit: Callable[[Sequence[RankingCase]], Weights]
) -> NDArray[np.float64]:
    """Return the rank of each case's answer under the weights that `fit` gives the other fold."""
    weights = [fit([case for case in cases if case.fold != fold]) for fold in (0, 1)]
    return np.array([rank_answer(case, weights[case.fold]) for case in cases])


def rank_answer(case: RankingCase, weights: Weights) -> float:
    """Return the best answer's rank, from 1, or infinity if no answer is a candidate."""
    scores = case.signals @ (weights @ case.gates)
    return float(np.sum(scores >= scores[case.is_answer].max())) if case.is_answer.any() else np.inf


def compute_ndcg(ranks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the nDCG@10 of an answer at each of `ranks`."""
    return np.asarray((ranks <= 10) / np.log2(ranks + 1))
