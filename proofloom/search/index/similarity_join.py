"""An exact join of two sets of vectors on a minimum cosine.

A vector's sketch is its coordinates in a small orthonormal basis, and the norm of the remainder.
The dot product of two sketches is an upper bound on that of their vectors, so most pairs are
excluded at a fraction of the cost. Before that, one side is split into clusters, and each cluster
skips the rows that a hyperplane separates from it by more than the maximum distance of a pair. The
basis and the clusters affect the speed, and never the result.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from proofloom.search.embedding.encoders import Vectors
from proofloom.search.index.dense import CHUNK_SIZE, SCALE, DenseIndex, RowIndices, to_cosines

SKETCH_SIZE = 40
BASIS_SAMPLE_SIZE, POWER_ITERATION_COUNT = 2048, 3
#: The shape of one block of bounds, which fits in the CPU cache.
BLOCK_HEIGHT, BLOCK_WIDTH = 256, 2048
#: Exceeds the float32 rounding error of a bound.
BOUND_TOLERANCE = 0.005
CLUSTERING_ITERATION_COUNT = 3
#: Pairs are yielded once at least this many have been found.
MIN_BATCH_SIZE = 1 << 16

#: A row, a row of another index, and their cosine.
PAIR_DTYPE = np.dtype([("row", "<i4"), ("other", "<i4"), ("similarity", "<f4")])


def fit_basis(index: DenseIndex, rows: RowIndices) -> Vectors:
    """Return orthonormal columns that approximate the principal axes of a sample of `rows`."""
    sample = index.get_vectors(rows[:: len(rows) // BASIS_SAMPLE_SIZE + 1]).astype(float)
    basis = np.random.default_rng(0).normal(size=(sample.shape[1], SKETCH_SIZE - 1))
    for _ in range(POWER_ITERATION_COUNT):
        basis = np.linalg.qr(sample.T @ (sample @ basis))[0]
    return basis.astype(np.float32)


class SketchClusters:
    """A k-means partition of the non-empty `sketches`, with about sqrt(n) clusters.

    A point's score for a cluster is an affine function that is highest for the nearest centroid.
    """

    def __init__(self, sketches: Vectors) -> None:
        self._centroids = sketches[:: math.isqrt(len(sketches))]
        for _ in range(CLUSTERING_ITERATION_COUNT):
            labels = self._compute_scores(sketches).argmax(axis=1)
            order = labels.argsort(kind="stable")
            _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
            sums = np.add.reduceat(sketches[order], starts)
            self._centroids = (sums / sizes[:, None]).astype(np.float32)
        self._members, scores = np.split(order, starts[1:]), self._compute_scores(sketches)
        # At [i, j]: the most by which a member of cluster j scores higher for i than for j.
        self._margins = np.column_stack(
            [(scores[m] - scores[m, j, None]).max(axis=0) for j, m in enumerate(self._members)]
        )
        self._distances = np.linalg.norm(self._centroids[:, None] - self._centroids, axis=2)

    def _compute_scores(self, sketches: Vectors) -> Vectors:
        scores: Vectors = sketches @ self._centroids.T
        scores -= np.vecdot(self._centroids, self._centroids) / 2
        return scores

    def iter_blocks(
        self, others: Vectors, radius: float
    ) -> Iterator[tuple[RowIndices, RowIndices]]:
        """Yield blocks of members, each with the `others` that may be within `radius` of one."""
        scores = self._compute_scores(others)
        labels = scores.argmax(axis=1)
        # Within `radius`, the difference of two scores changes by at most their centroids' distance
        # times `radius`.
        limits = self._margins + radius * self._distances + BOUND_TOLERANCE
        is_near = scores + limits[labels] >= np.take_along_axis(scores, labels[:, None], 1)
        for members, is_near_cluster in zip(self._members, is_near.T.copy(), strict=True):
            near_indices = np.flatnonzero(is_near_cluster)
            for start in range(0, len(members), BLOCK_HEIGHT):
                yield members[start : start + BLOCK_HEIGHT], near_indices


class SketchedRows:
    def __init__(self, index: DenseIndex, rows: RowIndices, basis: Vectors) -> None:
        self.index, self.rows = index, rows
        self.sketches = np.empty((len(rows), basis.shape[1] + 1), np.float32)
        for start in range(0, len(rows), CHUNK_SIZE):
            vectors = index.get_vectors(rows[start : start + CHUNK_SIZE])
            coordinates = vectors @ basis
            remainders = np.vecdot(vectors, vectors) - np.vecdot(coordinates, coordinates)
            sketches = np.column_stack([coordinates, np.sqrt(remainders.clip(0))])
            self.sketches[start : start + CHUNK_SIZE] = sketches / SCALE

    @cached_property
    def clusters(self) -> SketchClusters:
        return SketchClusters(self.sketches)


def iter_similar_pairs(
    left: SketchedRows, right: SketchedRows, threshold: float
) -> Iterator[np.ndarray]:
    """Yield all pairs with a cosine of at least `threshold`, in non-empty arrays of `PAIR_DTYPE`.

    The pairs of one row of `left` are in the same array.
    """
    if not len(left.rows):
        return
    min_bound, blocks, pair_count = threshold - BOUND_TOLERANCE, [], 0
    radius = math.sqrt(2 - 2 * min_bound)
    for indices, near_indices in left.clusters.iter_blocks(right.sketches, radius):
        sketches = left.sketches[indices]
        for start in range(0, len(near_indices), BLOCK_WIDTH):
            other_indices = near_indices[start : start + BLOCK_WIDTH]
            bounds = sketches @ right.sketches.take(other_indices, axis=0).T
            if not len(offsets := np.flatnonzero(bounds.max(axis=1) >= min_bound)):
                continue
            other_offsets = np.flatnonzero(bounds[offsets].max(axis=0) >= min_bound)
            rows, other_rows = left.rows[indices[offsets]], right.rows[other_indices[other_offsets]]
            vectors, other_vectors = (
                left.index.get_vectors(rows),
                right.index.get_vectors(other_rows),
            )
            cosines = to_cosines(vectors @ other_vectors.T)
            first, second = np.nonzero(cosines >= threshold)
            if len(first):
                blocks.append(pairs := np.empty(len(first), PAIR_DTYPE))
                pairs["row"], pairs["other"] = rows[first], other_rows[second]
                pairs["similarity"] = cosines[first, second]
                pair_count += len(pairs)
        if pair_count >= MIN_BATCH_SIZE:
            yield np.concatenate(blocks)
            blocks, pair_count = [], 0
    if blocks:
        yield np.concatenate(blocks)
