"""Score fusion: a weighted sum of signals, with weights gated by the query type."""

import tomllib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from proofloom.search.calibration.parameters import Calibration
from proofloom.search.retrieval.query import ParsedQuery
from proofloom.search.retrieval.signals import Signals, SignalValues

WEIGHTS_PATH = Path(__file__).with_name("weights.toml")
#: One weight per gate, keyed by component and signal. `benchmarks/fit_fusion.py` writes the file.
WEIGHTS: dict[str, dict[str, list[float]]] = tomllib.loads(WEIGHTS_PATH.read_text(encoding="utf-8"))
#: Added in premise search, where the expected results are theorems.
PREMISE_WEIGHT_OFFSETS = {"is_type": -6.0, "is_definition": -6.0}


def compute_gates(query: ParsedQuery) -> list[float]:
    """Return the gate values: a constant, query length, concept score and presence of a formula."""
    return [1, query.length_score, query.concept_score, bool(query.shapes)]


class ScoreFusion:
    def __init__(
        self, components: Collection[str], premises: bool, calibration: Calibration
    ) -> None:
        tables = WEIGHTS | {"dense": calibration.dense_weights or WEIGHTS["dense"]}
        weights = {name: row for part in components for name, row in tables[part].items()}
        self._names = sorted(weights)
        self._weights = np.array([weights[name] for name in self._names])
        self._weights[:, 0] += [
            premises * PREMISE_WEIGHT_OFFSETS.get(name, 0) for name in self._names
        ]

    def compute_scores(self, query: ParsedQuery, signals: Signals) -> SignalValues:
        weights = self._weights @ compute_gates(query)
        return np.asarray(weights @ np.array([signals[name] for name in self._names]))
