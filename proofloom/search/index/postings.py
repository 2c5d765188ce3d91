"""A tier's BM25 posting lists, with the score of each posting computed in advance.

They give tantivy's scores. A query adds whole lists with NumPy, which over a large tier is several
times faster than tantivy's search for the top hundreds of rows.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofloom.search.index.columns import map_array, to_numpy
from proofloom.search.index.dense import Mask, RowIndices
from proofloom.search.index.fields import CONCEPT_KINDS
from proofloom.search.index.lexical import LEXICAL_INDEX_NAMES, TERMS_COLUMN
from proofloom.search.index.matrix import Floats, find_hashes, hash_terms

POSTINGS_DIRECTORY = "postings"
#: tantivy's BM25 parameters.
BM25_K1, BM25_B = 1.2, 0.75
#: tantivy rounds a document's length down to this offset plus a number with 4 significant bits.
EXACT_LENGTH_COUNT, LENGTH_PRECISION_BITS = 24, 4
#: Scores are split into this many groups, whose maxima bound the score of the last hit.
SCORE_GROUP_COUNT = 2048
TOKENIZER_BATCH_SIZE = 32_768


def write_postings(directory: Path, entries: pa.Table, vocabulary: NDArray[np.uint64]) -> None:
    """Write the lists of each of `LEXICAL_INDEX_NAMES`, by index in the sorted `vocabulary`."""
    from scipy.sparse import vstack

    is_concept = pc.is_in(entries["kind"], pa.array(sorted(CONCEPT_KINDS))).to_numpy()
    for name, is_selected in zip(LEXICAL_INDEX_NAMES, (~is_concept, is_concept), strict=True):
        documents = entries[TERMS_COLUMN].filter(is_selected)
        blocks, length_blocks = zip(*_iter_term_counts(documents, vocabulary), strict=True)
        counts, lengths = vstack(blocks, "csr").tocsc(), np.concatenate(length_blocks)
        relative_lengths = _round_lengths(lengths) * len(lengths) / max(lengths.sum(), 1)
        norms = (BM25_K1 * (1 - BM25_B + BM25_B * relative_lengths)).astype(np.float32)
        arrays = {
            "rows": np.flatnonzero(is_selected).astype(np.int32),
            "starts": counts.indptr,
            "documents": counts.indices.astype(np.int32),
            "scores": (1 + BM25_K1) * counts.data / (counts.data + norms[counts.indices]),
        }
        (output_directory := directory / POSTINGS_DIRECTORY / name).mkdir(parents=True)
        for array_name, values in arrays.items():
            np.save(output_directory / f"{array_name}.npy", values)


def _iter_term_counts(
    documents: pa.ChunkedArray, vocabulary: NDArray[np.uint64]
) -> Iterator[tuple[Any, RowIndices]]:
    """Yield a sparse matrix of term counts, and the lengths, for at least one batch."""
    from scipy.sparse import csr_array

    for start in range(0, max(len(documents), 1), TOKENIZER_BATCH_SIZE):
        batch = documents.slice(start, TOKENIZER_BATCH_SIZE).combine_chunks()
        token_lists = pc.ascii_split_whitespace(batch)
        tokens, rows = token_lists.values.dictionary_encode(), token_lists.value_parent_indices()
        terms, codes, rows = tokens.dictionary.to_pylist(), to_numpy(tokens.indices), to_numpy(rows)
        lengths = np.bincount(rows[np.array(list(map(bool, terms)), bool)[codes]], None, len(batch))
        term_ids = find_hashes(vocabulary, hash_terms(terms)).astype(np.int32)[codes]
        is_known = term_ids >= 0
        coordinates = rows[is_known].astype(np.int32), term_ids[is_known]
        ones = np.ones(len(coordinates[0]), np.float32)
        yield csr_array((ones, coordinates), (len(batch), len(vocabulary))), lengths


def _round_lengths(lengths: RowIndices) -> RowIndices:
    excess = (lengths - EXACT_LENGTH_COUNT).clip(0)
    dropped_bits = (np.frexp(excess)[1] - LENGTH_PRECISION_BITS).clip(0)
    return np.asarray(lengths - excess % (1 << dropped_bits))


class PostingLists:
    """The lists in `directory`. A document is an index into the ascending `rows`."""

    def __init__(self, directory: Path) -> None:
        # Small arrays are read and not mapped, since each mapping holds a file descriptor.
        self._rows, self._starts = (np.load(directory / f"{n}.npy") for n in ("rows", "starts"))
        self._documents = map_array(directory / "documents.npy")
        self._scores = map_array(directory / "scores.npy")

    def search_terms(
        self, term_ids: RowIndices, weights: Iterable[float], count: int, row_mask: Mask | None
    ) -> tuple[RowIndices, Floats]:
        """Return the top `count` rows in `row_mask` and their BM25 scores. Ties keep the first.

        `weights` are the IDF values of `term_ids`, in which -1 marks an absent term.
        """
        document_count = len(self._rows)
        scores = np.zeros(document_count + -document_count % SCORE_GROUP_COUNT, np.float32)
        starts, ends = self._starts[term_ids].tolist(), self._starts[term_ids + 1].tolist()
        for start, end, weight in zip(starts, ends, weights, strict=True):
            if start < end:
                np.add.at(scores, self._documents[start:end], weight * self._scores[start:end])
        if row_mask is not None:
            scores[:document_count] *= row_mask[self._rows]
        maxima = scores.reshape(-1, SCORE_GROUP_COUNT).max(axis=0, initial=0)
        cutoff = np.partition(maxima, -count)[-count] if count <= len(maxima) else 0
        documents = np.flatnonzero(scores >= cutoff if cutoff else scores)
        documents = documents[np.argsort(-scores[documents], kind="stable")[:count]]
        return self._rows[documents].astype(np.intp), scores[documents]
