"""Selects a goal's candidate premises, and computes the signals by which they are ranked.

The proofs of the theorems that resemble the goal, its neighbours, vote for the theorems they use.
A local premise has no votes, so votes also pass to similar statements and to equal base names.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from proofloom.search.premises.features import FEATURE_COUNT, FIELD_COUNT, Field
from proofloom.search.premises.library import Indices, Scores, compute_unit_vectors
from proofloom.search.premises.scope import Scope

NEIGHBOUR_COUNT = 256
NEAR_NEIGHBOUR_COUNT = 24
#: The number of most-voted theorems whose features describe the premise that the goal needs.
EXPANSION_COUNT = 32
#: The number of candidates that each source contributes.
VOTED_COUNT, SIMILAR_COUNT, MATCHING_COUNT, POPULAR_COUNT = 160, 100, 120, 100
LOCAL_COUNT, RECENT_COUNT = 100, 20
#: The fields of a goal that describe its target, and those that describe its context.
_TARGET_FIELDS = [Field.SYMBOLS, Field.PATHS, Field.SHAPES, Field.ROOT, Field.TYPES, Field.CLASSES]


class Candidates(NamedTuple):
    imported: Indices
    """Indices into the library."""
    local: Indices
    """Indices into the scope's local premises."""
    signals: dict[str, Scores]
    """Each signal's value for the imported candidates, then for the local ones. NaN is unknown."""

    def stack_signals(self) -> Scores:
        return np.array(list(self.signals.values()), np.float32).T

    def compute_base_scores(self) -> Scores:
        """Return log-odds that need no training. The ranker learns a correction to them."""
        signals = self.signals
        return 4 * signals["cosine"] + 2 * signals["vote_share"] + signals["left_coverage"] - 6


class _SparseVector(NamedTuple):
    indices: NDArray[np.int32]
    values: Scores


def select_largest(scores: Scores, count: int) -> Indices:
    """Return the indices of up to `count` positive `scores`, largest first."""
    # The `count`-th largest of a subsample is a lower bound, and is much faster to find.
    subsample = np.sort(scores[::16])
    lower_bound = subsample[-count] if len(subsample) >= count else 0
    indices = np.flatnonzero(scores >= lower_bound if lower_bound > 0 else scores > 0)
    if len(indices) > count:
        values = scores[indices]
        indices = indices[values >= np.partition(values, -count)[-count]]
    return indices[np.argsort(-scores[indices], kind="stable")[:count]]


def _sum_rows(matrix: csr_array, rows: NDArray[np.integer], weights: Scores) -> Scores:
    return np.asarray(weights @ matrix[rows], np.float32)


def _sum_by_key(keys: Indices, values: Scores, requested_keys: Indices) -> Scores:
    """Return, for each of `requested_keys`, the sum of the `values` that have that key."""
    _, groups = np.unique(np.concatenate([requested_keys, keys]), return_inverse=True)
    sums = np.bincount(groups[len(requested_keys) :], values, len(groups))
    return sums[groups[: len(requested_keys)]].astype(np.float32)


def _average_features(fields: csr_array, weights: Scores) -> _SparseVector:
    """Return each feature's weighted frequency among the statements of `fields`."""
    values = np.repeat(weights / max(weights.sum(), 1e-9), np.diff(fields.indptr[::FIELD_COUNT]))
    return _SparseVector(fields.indices, values)


def _get_goal_features(goal: csr_array, fields: list[Field]) -> _SparseVector:
    rows = [goal.indices[goal.indptr[field] : goal.indptr[field + 1]] for field in fields]
    indices = np.unique(np.concatenate(rows))
    return _SparseVector(indices, np.ones(len(indices), np.float32))


def find_candidates(scope: Scope, goal: csr_array) -> Candidates:
    """Return the candidates in `scope` for `goal`, the field matrix of one statement."""
    library, columns = scope.library, scope.library.columns
    vector = compute_unit_vectors(goal, library.idf)
    cosines = _sum_rows(library.postings, vector.indices, vector.data)
    evidence_cosines = cosines * scope.evidence
    neighbours = select_largest(evidence_cosines * library.has_written_uses, NEIGHBOUR_COUNT)
    near = neighbours[:NEAR_NEIGHBOUR_COUNT]
    similar = select_largest(evidence_cosines, NEAR_NEIGHBOUR_COUNT)
    votes = _sum_rows(library.written, neighbours, cosines[neighbours] ** 2)
    near_votes = _sum_rows(library.written, near, cosines[near] ** 4)
    implicit_votes = _sum_rows(library.implicit, near, cosines[near] ** 2)
    vote_shares = votes / max(votes.max(initial=0), 1e-9)
    vote_shares += near_votes / max(near_votes.max(initial=0), 1e-9)
    voted = np.flatnonzero(votes > 0)

    context = _get_goal_features(goal, [*_TARGET_FIELDS, Field.HYPOTHESES])
    matches = _sum_rows(library.left_postings, context.indices, context.values)
    sources = (
        (vote_shares, VOTED_COUNT),
        (cosines, SIMILAR_COUNT),
        (matches * matches * (cosines + 0.1), MATCHING_COUNT),
        ((matches * matches + 0.01) * np.sqrt(scope.user_counts), POPULAR_COUNT),
    )
    imported = np.unique(
        np.concatenate(
            [select_largest(scores * scope.imported, count) for scores, count in sources]
        )
    )
    local_cosines = _multiply_rows(
        scope.local_vectors, [_SparseVector(vector.indices, vector.data)]
    )[:, 0]
    local_count = len(local_cosines)
    recent = np.arange(max(local_count - RECENT_COUNT, 0), local_count)
    local = np.union1d(select_largest(local_cosines, LOCAL_COUNT), recent)

    def pad_imported(values: NDArray[np.floating], default: float = np.nan) -> Scores:
        return np.concatenate([values, np.full(len(local), default)], dtype=np.float32)

    def pad_local(values: NDArray[np.floating]) -> Scores:
        return np.concatenate([np.full(len(imported), np.nan), values], dtype=np.float32)

    user_counts = scope.user_counts[imported]
    user_cosines = library.users[imported] @ evidence_cosines
    modules, base_names = columns["module_index"], columns["base_name_hash"]
    candidate_names = np.concatenate([base_names[imported], scope.local_base_name_hashes[local]])
    candidate_cosines = np.concatenate([cosines[imported], local_cosines[local]])
    signals = {
        "cosine": candidate_cosines,
        "relative_cosine": candidate_cosines / max(candidate_cosines.max(initial=0), 1e-9),
        "cosine_rank": _compute_ranks(candidate_cosines),
        "local_cosine_rank": pad_local(_compute_ranks(local_cosines[local])),
        "local_distance": pad_local((local_count - local) * (1.0 if scope.is_ordered else np.nan)),
        "votes": pad_imported(votes[imported]),
        "near_votes": pad_imported(near_votes[imported]),
        "implicit_votes": pad_imported(implicit_votes[imported]),
        "vote_share": pad_imported(vote_shares[imported], 0),
        "vote_rank": pad_imported(_compute_ranks(vote_shares[imported])),
        "user_count": pad_imported(user_counts),
        "mean_user_cosine": pad_imported(user_cosines / (user_counts + 1)),
        "votes_per_user": pad_imported(votes[imported] / (user_counts + 1)),
        "module_votes": pad_imported(
            _sum_by_key(modules[voted], vote_shares[voted], modules[imported])
        ),
        "module_similarity": pad_imported(
            _sum_by_key(modules[neighbours], cosines[neighbours] ** 2, modules[imported])
        ),
        "base_name_votes": _sum_by_key(base_names[voted], vote_shares[voted], candidate_names),
        "base_name_similarity": _sum_by_key(base_names[similar], cosines[similar], candidate_names),
    }
    goal_signals = {
        "local_count": local_count,
        "best_neighbour_cosine": cosines[near].max(initial=0),
        "best_local_cosine": local_cosines.max(initial=0),
        "target_size": goal.indptr[Field.PATHS + 1],
        "hypothesis_size": np.diff(goal.indptr)[Field.HYPOTHESES],
    }
    for name, value in goal_signals.items():
        signals[name] = np.full(len(candidate_cosines), value, np.float32)

    most_voted = select_largest(vote_shares, EXPANSION_COUNT)
    queries = {
        "target": _get_goal_features(goal, _TARGET_FIELDS),
        "context": context,
        "hypothesis": _get_goal_features(goal, [Field.HYPOTHESES]),
        "voted": _average_features(library.get_fields(most_voted), vote_shares[most_voted]),
        "similar": _average_features(library.get_fields(similar), cosines[similar] ** 4),
    }
    local_rows = (local[:, None] * FIELD_COUNT + np.arange(FIELD_COUNT)).ravel()
    fields = vstack([library.get_fields(imported), scope.local_fields[local_rows]], format="csr")
    signals |= _compute_overlap_signals(fields, goal, queries, library.idf)
    return Candidates(imported, local, signals)


def _compute_ranks(scores: Scores) -> Scores:
    return np.searchsorted(np.sort(-scores), -scores).astype(np.float32)


def _multiply_rows(matrix: csr_array, vectors: list[_SparseVector]) -> Scores:
    """Return the product of each row of `matrix` with each of `vectors`, which may repeat indices.

    The features are renumbered, because dense vectors of `FEATURE_COUNT` values are slow to fill.
    """
    features = np.unique(np.concatenate([vector.indices for vector in vectors]))
    positions = np.zeros(FEATURE_COUNT, np.uint16 if len(features) < 2**16 else np.int32)
    positions[features] = np.arange(1, len(features) + 1)
    size = len(features) + 1
    dense = np.array(
        [np.bincount(positions[v.indices], v.values, size) for v in vectors], np.float32
    )
    compact = csr_array(
        (matrix.data, positions[matrix.indices].astype(np.int32), matrix.indptr),
        shape=(matrix.shape[0], size),
    )
    return np.asarray(compact @ dense.T)


def _compute_overlap_signals(
    fields: csr_array, goal: csr_array, queries: dict[str, _SparseVector], idf: Scores
) -> dict[str, Scores]:
    """Return how much of each field of the candidates in `fields` each of `queries` covers."""
    weighted = csr_array((idf[fields.indices], fields.indices, fields.indptr), shape=fields.shape)
    products = _multiply_rows(weighted, list(queries.values()))
    overlaps = dict(zip(queries, products.reshape(-1, FIELD_COUNT, len(queries)).T, strict=True))
    totals = weighted.sum(axis=1).reshape(-1, FIELD_COUNT).T
    divisors = totals + 1e-3
    signals = {}
    for field in Field:
        name = field.name.lower()
        signals[f"{name}_weight"] = totals[field]
        for query in ("voted", "similar"):
            signals[f"{name}_{query}"] = overlaps[query][field] / divisors[field]
        if field is not Field.NAME:
            signals[f"{name}_overlap"] = overlaps["target"][field]
            signals[f"{name}_coverage"] = overlaps["context"][field] / divisors[field]
            signals[f"{name}_missing"] = totals[field] - overlaps["context"][field]
    for field in (Field.SYMBOLS, Field.PATHS, Field.LEFT, Field.HYPOTHESES):
        signals[f"{field.name.lower()}_in_hypotheses"] = (
            overlaps["hypothesis"][field] / divisors[field]
        )
    for field in (Field.SYMBOLS, Field.PATHS, Field.ROOT, Field.TYPES):
        goal_total = idf[_get_goal_features(goal, [field]).indices].sum() + 1e-3
        signals[f"{field.name.lower()}_of_goal"] = overlaps["target"][field] / goal_total
    return signals
