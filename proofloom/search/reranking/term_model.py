"""A model of index terms, trained on pairs of a description and its declaration.

Its term vectors serve a dual encoder, which sums them, and a late-interaction model, which compares
each word of a query with each word of an entry. Both read the term matrix at query time, so the
model is independent of the embedder and adds nothing to the index.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proofloom.search.embedding.encoders import Vectors, normalize_vectors
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.fields import FIELD_BITS
from proofloom.search.index.matrix import Floats, TermMatrix, find_hashes, hash_terms
from proofloom.search.retrieval.query import ParsedQuery

#: `benchmarks/fit_term_model.py` writes the file.
TERM_MODEL_PATH = Path(__file__).with_name("term_model.npz")
#: The fields that late interaction reads. The others contain phrases, symbols or inherited terms.
WORD_FIELDS = ("title", "namespace", "summary", "claim", "given", "setting", "notes", "place")
WORD_FIELD_MASK = sum(FIELD_BITS[name] for name in WORD_FIELDS)
#: The fields that the dual encoder reads.
MODEL_FIELD_MASK = WORD_FIELD_MASK | FIELD_BITS["name_phrases"] | FIELD_BITS["claim_symbols"]
#: The same without the docstring.
FORMAL_FIELD_MASK = MODEL_FIELD_MASK & ~FIELD_BITS["summary"]
#: Late interaction reads this many leading words of a query.
MAX_QUERY_WORDS = 128
#: Added to a field's term count before length normalisation.
LENGTH_SMOOTHING = 2
#: For each field bit mask, an indicator of each field of `FIELD_BITS`.
FIELD_INDICATORS = np.asarray(
    np.arange(1 << len(FIELD_BITS))[:, None] & [*FIELD_BITS.values()] > 0, np.float32
)


class EntryTerms(NamedTuple):
    """The terms of several entries, as the cells of a sparse matrix in row-major order."""

    row_count: int
    term_hashes: NDArray[np.uint64]
    """The sorted, distinct terms, one per column."""
    rows: RowIndices
    columns: RowIndices
    masks: NDArray[np.uint16]
    """The bit mask of the fields that contain each cell's term."""

    @classmethod
    def from_cells(
        cls, row_count: int, rows: RowIndices, hashes: NDArray[np.uint64], masks: NDArray[np.uint16]
    ) -> "EntryTerms":
        term_hashes, columns = np.unique(hashes, return_inverse=True)
        return cls(row_count, term_hashes, rows, columns, masks)

    def select_fields(self, field_mask: int) -> "EntryTerms":
        """Return the cells that are in a field of `field_mask`, without their other fields."""
        cells = np.flatnonzero(masks := self.masks & np.uint16(field_mask))
        is_used = np.bincount(self.columns[cells], minlength=len(self.term_hashes)) > 0
        hashes, columns = self.term_hashes[is_used], (is_used.cumsum() - 1)[self.columns[cells]]
        return EntryTerms(self.row_count, hashes, self.rows[cells], columns, masks[cells])

    def compute_offsets(self) -> RowIndices:
        """Return the index of each row's first cell, followed by the number of cells."""
        return self.rows.searchsorted(np.arange(self.row_count + 1))

    def sum_rows(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return the sum of each row of the matrix that has one of `values` in each cell."""
        return np.bincount(self.rows, values, self.row_count)

    def build_matrix(self, values: NDArray[Any]) -> Any:
        """Return the sparse matrix that has one of `values` in each cell."""
        from scipy.sparse import csr_array

        shape = self.row_count, len(self.term_hashes)
        return csr_array((values, self.columns, self.compute_offsets()), shape)


class TermModel(NamedTuple):
    """The last row of each per-term table is for unknown terms, whose id is -1."""

    vocabulary: NDArray[np.uint64]
    """The sorted hashes of the terms."""
    query_vectors: NDArray[np.int8]
    entry_vectors: NDArray[np.int8]
    field_weights: Floats
    """The weight of each of `FIELD_BITS` in an entry's vector."""
    word_parameters: NDArray[np.float16]
    """Each term's weight and saturation in a query, the same in an entry, and its cost there."""
    match_weights: Floats
    """The weight of each of `FIELD_BITS` in each of the three scores of `match_words`."""
    length_exponents: Floats
    """The exponent of the field length that divides each of `match_weights`."""
    kernel: Floats
    """The slope and the offset of the sigmoid of two words' cosine, and the bonus of equality."""

    def encode_query(self, query: ParsedQuery) -> Vectors:
        """Return the unit vector of `query`, or zeros if none of its terms is known."""
        term_ids = find_hashes(self.vocabulary, hash_terms(list_query_terms(query)))
        return normalize_vectors(self.query_vectors[term_ids].sum(axis=0))

    def encode_entries(self, terms: EntryTerms, *field_masks: int) -> list[Vectors]:
        """Return, for each of `field_masks`, the entries' unit vectors from those fields."""
        term_ids = find_hashes(self.vocabulary, terms.term_hashes)
        vectors = self.entry_vectors.take(term_ids, axis=0).astype(np.float32)
        indicators = (FIELD_INDICATORS.take(terms.masks & mask, axis=0) for mask in field_masks)
        matrices = (terms.build_matrix(fields @ self.field_weights) for fields in indicators)
        return [normalize_vectors(matrix @ vectors) for matrix in matrices]

    def match_words(self, query: ParsedQuery, terms: EntryTerms) -> Floats:
        """Return three scores for each entry, on axis 1.

        They are the coverage of the words of `query` by the entry, the coverage of the entry's
        words by `query`, and the cost of the entry's words. Related words match in part.
        """
        terms = terms.select_fields(WORD_FIELD_MASK)
        query_hashes = hash_terms(query.terms[:MAX_QUERY_WORDS])
        query_ids = find_hashes(self.vocabulary, query_hashes)
        entry_ids = find_hashes(self.vocabulary, terms.term_hashes)
        cosines = (
            normalize_vectors(self.entry_vectors.take(entry_ids, axis=0))
            @ normalize_vectors(self.query_vectors[query_ids]).T
        )
        slope, offset, equality_bonus = self.kernel
        similarities = 1 / (1 + np.exp(-slope * cosines - offset))
        similarities += equality_bonus * (terms.term_hashes[:, None] == query_hashes)

        fields = FIELD_INDICATORS.take(terms.masks, axis=0)
        totals = np.concatenate([FIELD_INDICATORS[:1], fields]).cumsum(axis=0)
        lengths = np.diff(totals[terms.compute_offsets()], axis=0)
        divisors = (lengths[:, None] + LENGTH_SMOOTHING) ** self.length_exponents
        weights = np.einsum(
            "csf,cf->sc", (self.match_weights / divisors).take(terms.rows, 0), fields
        )

        query_norm = max(len(query_ids), 1) ** 0.5
        query_weights, query_saturations = self.word_parameters[query_ids, :2].T.astype("f")
        entry_weights, entry_saturations, costs = self.word_parameters[entry_ids, 2:].T.astype("f")
        query_matches = np.log1p(
            query_saturations * (terms.build_matrix(weights[0]) @ similarities)
        )
        entry_matches = np.log1p(entry_saturations * similarities.sum(axis=1) / query_norm)
        scores = (
            query_matches @ query_weights / query_norm,
            terms.sum_rows(weights[1] * (entry_weights * entry_matches)[terms.columns]),
            terms.sum_rows(weights[2] * costs[terms.columns]),
        )
        return np.column_stack(scores)


def read_entry_terms(matrix: TermMatrix, rows: RowIndices) -> EntryTerms:
    """Return the terms of `rows`, without those that are only in fields that the model ignores."""
    row_indices, hashes, masks = matrix.list_terms(rows)
    cells = np.flatnonzero(masks & MODEL_FIELD_MASK)
    return EntryTerms.from_cells(len(rows), row_indices[cells], hashes[cells], masks[cells])


def list_query_terms(query: ParsedQuery) -> list[str]:
    return [*query.terms, *query.phrases, *query.symbols]


@cache
def load_term_model() -> TermModel:
    with np.load(TERM_MODEL_PATH) as arrays:
        return TermModel(**arrays)
