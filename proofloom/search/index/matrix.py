"""A memory-mapped sparse matrix of entries by terms, whose values are field bit masks."""

import hashlib
import json
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proofloom.search.index.columns import map_array
from proofloom.search.index.dense import RowIndices
from proofloom.search.index.features import EntryFeatures
from proofloom.search.index.fields import FIELD_BITS, FieldTerms

MATRIX_DIRECTORY, SYNONYMS_FILE = "matrix", "synonyms.json"
#: A docstring term is a synonym of a name or conclusion term if they co-occur this often, with at
#: least this Dice coefficient. Only entries that have a term on one side alone are counted.
MIN_COOCCURRENCES, MIN_DICE_COEFFICIENT = 4, 0.15

Floats = NDArray[np.float32]


def compute_idf(document_frequency: Any, document_count: int) -> Any:
    """Return the BM25 inverse document frequency."""
    return np.log1p((document_count - document_frequency + 0.5) / (document_frequency + 0.5))


def hash_terms(terms: Iterable[str]) -> NDArray[np.uint64]:
    digests = (hashlib.blake2b(term.encode(), digest_size=8).digest() for term in terms)
    return np.frombuffer(b"".join(digests), "<u8")


def find_hashes(vocabulary: NDArray[np.uint64], term_hashes: NDArray[np.uint64]) -> RowIndices:
    """Return the index of each of `term_hashes` in the sorted `vocabulary`, or -1 if absent."""
    if not len(vocabulary):
        return np.full(len(term_hashes), -1)
    indices = np.minimum(vocabulary.searchsorted(term_hashes), len(vocabulary) - 1)
    return np.where(vocabulary[indices] == term_hashes, indices, -1)


class TermMatrixWriter:
    def __init__(self) -> None:
        self._term_ids: dict[str, int] = defaultdict(count().__next__)
        self._terms, self._masks = array("i"), array("H")
        self._starts, self._features = array("q", [0]), array("f")

    def add_entry(self, fields: FieldTerms, features: EntryFeatures) -> None:
        masks: dict[str, int] = {}
        for bit, terms in zip(FIELD_BITS.values(), fields, strict=True):
            for term in terms:
                masks[term] = masks.get(term, 0) | bit
        self._terms.extend(map(self._term_ids.__getitem__, masks))
        self._masks.extend(masks.values())
        self._starts.append(len(self._terms))
        self._features.extend(features)

    def write(self, directory: Path, learns_synonyms: bool) -> None:
        from scipy.sparse import csr_array

        terms, masks, starts = map(np.asarray, (self._terms, self._masks, self._starts))
        shape = (len(starts) - 1, len(self._term_ids))

        def build_indicator_matrix(is_selected: NDArray[np.bool_]) -> Any:
            offsets = np.concatenate([[0], np.cumsum(is_selected, dtype=np.int32)])
            ones = np.ones(offsets[-1], np.float32)
            return csr_array((ones, terms[is_selected], offsets[starts]), shape)

        document_frequencies = np.bincount(
            terms[masks != FIELD_BITS["meaning"]], minlength=shape[1]
        )
        vocabulary = hash_terms(self._term_ids)
        order = vocabulary.argsort()
        arrays = {
            "vocabulary": vocabulary[order],
            "holding": document_frequencies[order].astype(np.int32),
            "terms": order.argsort().astype(np.int32)[terms],
            "masks": masks,
            "starts": starts,
            "totals": _sum_idf_by_field(
                terms, masks, starts, compute_idf(document_frequencies, shape[0])
            ),
            "traits": np.asarray(self._features).reshape(-1, len(EntryFeatures._fields)),
        }
        synonyms = {}
        if learns_synonyms:
            formal_bits = FIELD_BITS["title"] | FIELD_BITS["namespace"] | FIELD_BITS["claim"]
            side_masks = masks & (formal_bits | FIELD_BITS["summary"])
            is_formal = (side_masks > 0) & (side_masks & FIELD_BITS["summary"] == 0)
            synonyms = _learn_synonyms(
                build_indicator_matrix(side_masks == FIELD_BITS["summary"]),
                build_indicator_matrix(is_formal),
                list(self._term_ids),
            )
        _save_matrix(directory, arrays, synonyms)


def concatenate_matrices(directory: Path, sources: Sequence[Path]) -> None:
    """Write the matrices of the shard directories `sources` as one, with no synonyms."""

    # Arrays are read and not mapped, since each mapping holds a file descriptor.
    def load_arrays(name: str) -> list[NDArray[Any]]:
        return [np.load(source / MATRIX_DIRECTORY / f"{name}.npy") for source in sources]

    vocabularies, starts, terms, masks = map(
        load_arrays, ("vocabulary", "starts", "terms", "masks")
    )
    vocabulary, term_ids = np.unique(np.concatenate(vocabularies), return_inverse=True)
    frequencies = np.bincount(term_ids, np.concatenate(load_arrays("holding"))).astype(np.int32)
    id_maps = np.split(
        term_ids.astype(np.int32), np.cumsum([*map(len, vocabularies[:-1])], dtype=int)
    )
    for source_terms, id_map in zip(terms, id_maps, strict=True):
        source_terms[:] = id_map[source_terms]
    lengths = np.concatenate([*map(np.diff, starts)])
    idf = compute_idf(frequencies, len(lengths))
    totals = [_sum_idf_by_field(*part, idf) for part in zip(terms, masks, starts, strict=True)]
    arrays = {
        "vocabulary": vocabulary,
        "holding": frequencies,
        "terms": np.concatenate(terms),
        "masks": np.concatenate(masks),
        "starts": np.concatenate([[0], lengths.cumsum()]),
        "totals": np.concatenate(totals),
        "traits": np.concatenate(load_arrays("traits")),
    }
    _save_matrix(directory, arrays, {})


def _sum_idf_by_field(
    terms: NDArray[Any], masks: NDArray[Any], starts: NDArray[Any], idf: NDArray[Any]
) -> Floats:
    from scipy.sparse import csr_array

    matrix = csr_array((np.empty(len(terms)), terms, starts), (len(starts) - 1, len(idf)))
    totals = np.empty((len(starts) - 1, len(FIELD_BITS)), np.float32)
    for column, bit in enumerate(FIELD_BITS.values()):
        matrix.data[:] = masks & bit > 0
        totals[:, column] = matrix @ idf
    return totals


def _save_matrix(
    directory: Path, arrays: dict[str, NDArray[Any]], synonyms: dict[str, list[str]]
) -> None:
    (directory / MATRIX_DIRECTORY).mkdir()
    for name, values in arrays.items():
        np.save(directory / MATRIX_DIRECTORY / f"{name}.npy", values)
    (directory / SYNONYMS_FILE).write_text(json.dumps(synonyms))


def _learn_synonyms(
    summary_matrix: Any, formal_matrix: Any, terms: list[str]
) -> dict[str, list[str]]:
    """Map each docstring term to at most two co-occurring terms of names and conclusions."""
    documented = np.flatnonzero(summary_matrix.sum(axis=1))
    summary_matrix, formal_matrix = summary_matrix[documented], formal_matrix[documented]
    cooccurrences = (summary_matrix.T @ formal_matrix).tocoo()
    dice = (
        2
        * cooccurrences.data
        / (
            summary_matrix.sum(axis=0)[cooccurrences.row]
            + formal_matrix.sum(axis=0)[cooccurrences.col]
        )
    )
    is_synonym = (cooccurrences.data >= MIN_COOCCURRENCES) & (dice >= MIN_DICE_COEFFICIENT)
    synonyms = defaultdict(list)
    for _, word, term in sorted(
        zip(
            -dice[is_synonym],
            cooccurrences.row[is_synonym],
            cooccurrences.col[is_synonym],
            strict=True,
        )
    ):
        synonyms[terms[word]].append(terms[term])
    return {word: candidates[:2] for word, candidates in synonyms.items()}


def locate_rows(starts: NDArray[Any], rows: RowIndices) -> tuple[RowIndices, RowIndices]:
    """Return the positions of the values of `rows` in a CSR matrix, and each row's length."""
    first_positions = starts[rows]
    lengths = starts[rows + 1] - first_positions
    offsets = (first_positions - lengths.cumsum() + lengths).repeat(lengths)
    return offsets + np.arange(len(offsets)), lengths


class TermMatrix:
    def __init__(self, directory: Path) -> None:
        def load_array(name: str) -> NDArray[Any]:
            return map_array(directory / MATRIX_DIRECTORY / f"{name}.npy")

        self.vocabulary, self._document_frequencies = (
            load_array("vocabulary"),
            load_array("holding"),
        )
        self._terms, self._masks, self._starts = (
            load_array("terms"),
            load_array("masks"),
            load_array("starts"),
        )
        self.idf_totals: Floats = load_array("totals")
        """For each row and field, the sum of its terms' IDF values in this shard."""
        self.features: Floats = load_array("traits")
        self.synonyms: dict[str, list[str]] = json.loads((directory / SYNONYMS_FILE).read_text())

    def look_up_terms(self, term_hashes: NDArray[np.uint64]) -> tuple[RowIndices, RowIndices]:
        """Return the id (-1 if absent) and the document frequency of each of `term_hashes`."""
        term_ids = find_hashes(self.vocabulary, term_hashes)
        frequencies = np.zeros(len(term_ids), np.intp)
        frequencies[term_ids >= 0] = self._document_frequencies[term_ids[term_ids >= 0]]
        return term_ids, frequencies

    def list_terms(
        self, rows: RowIndices
    ) -> tuple[RowIndices, NDArray[np.uint64], NDArray[np.uint16]]:
        """Return the index in `rows`, the hash and the field bit mask of each term of `rows`."""
        positions, lengths = locate_rows(self._starts, rows)
        row_indices = np.repeat(np.arange(len(rows)), lengths)
        hashes = self.vocabulary.take(self._terms.take(positions))
        return row_indices, hashes, self._masks.take(positions)

    def get_field_masks(self, rows: RowIndices, term_ids: RowIndices) -> NDArray[np.uint16]:
        """Return the field bit mask for each pair of `rows` and `term_ids`."""
        positions, lengths = locate_rows(self._starts, rows)
        terms = self._terms.take(positions)
        # A lookup table on the low 16 bits excludes most terms before the exact comparison.
        prefilter = np.zeros(1 << 16, bool)
        prefilter[term_ids.astype(np.uint16)] = True
        cells = prefilter.take(terms.astype(np.uint16)).nonzero()[0]
        is_match = terms.take(cells)[:, None] == term_ids.astype(np.int32)
        # `nonzero` is several times faster on one axis than on two.
        matches, columns = np.unravel_index(np.flatnonzero(is_match), is_match.shape)
        cells = cells.take(matches)
        masks = np.zeros((len(rows), len(term_ids)), np.uint16)
        masks[lengths.cumsum().searchsorted(cells, "right"), columns] = self._masks.take(
            positions.take(cells)
        )
        return masks
