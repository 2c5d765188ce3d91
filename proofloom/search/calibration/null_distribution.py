"""The distribution of cosines between random pairs of texts, nearly all of which are unrelated."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import to_cosines
from proofloom.search.index.shard import IndexShard

SAMPLE_SIZE = 1000
#: The reference model's 1% false-edge threshold lies 4.2 to 4.8 standard deviations above its mean.
THRESHOLD_Z_SCORE = 4.5
#: Identical texts must pass the threshold, however wide the distribution is.
MAX_THRESHOLD = 0.99


class NullDistribution(NamedTuple):
    mean: float
    standard_deviation: float

    def compute_threshold(self) -> float:
        """Return the cosine above which a pair is unlikely to be unrelated."""
        return round(min(self.mean + THRESHOLD_Z_SCORE * self.standard_deviation, MAX_THRESHOLD), 3)


#: Measured with the reference model: model-written queries against Mathlib and other projects.
REFERENCE_QUERY_DISTRIBUTION = NullDistribution(0.11, 0.10)


def estimate_distribution(left: Vectors, right: Vectors) -> NullDistribution:
    """Return the distribution of all pairwise cosines of two sets of fixed-point vectors."""
    values = to_cosines(left @ right.T).astype(np.float64)
    return NullDistribution(float(values.mean()), max(float(values.std()), 1e-3))


def sample_vectors(shards: Sequence[IndexShard]) -> Vectors:
    """Return about `SAMPLE_SIZE` fixed-point vectors, from evenly spaced rows of `shards`."""
    stride = math.ceil(sum(len(shard.entries) for shard in shards) / SAMPLE_SIZE)
    samples = [shard.dense.get_vectors(slice(0, None, stride)) for shard in shards if shard.dense]
    vectors = np.concatenate(samples) if samples else np.empty((0, 0), np.float32)
    # A statement without a body has a zero vector.
    return np.asarray(vectors[vectors.any(axis=1)])
