"""The indexed theorems: their features, the theorems that their proofs use, and their modules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import feather
from scipy.sparse import csr_array, diags_array

from proofloom.search.premises.features import (
    FEATURE_COUNT,
    FIELD_COUNT,
    Field,
    build_field_matrix,
    extract_features,
    hash_text,
)
from proofloom.search.premises.modules import ModuleGraph, ModuleImports
from proofloom.search.premises.statements import parse_signature

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]

#: The weight of each field in the vector by which statements are compared.
SIMILARITY_WEIGHTS = {
    Field.SYMBOLS: 1.0,
    Field.PATHS: 0.7,
    Field.SHAPES: 0.4,
    Field.ROOT: 0.4,
    Field.HYPOTHESES: 0.4,
    Field.TYPES: 0.7,
    Field.CLASSES: 0.7,
}
_MATRICES = ("fields", "postings", "left_postings", "written", "implicit", "users")
_MATRIX_ARRAYS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class PremiseLibrary:
    """Theorem `i` is row `i` of `theorems`, in which each module is a run in source order."""

    theorems: pa.Table
    """Has the columns of `read_theorems`, and `base_name_hash` and `module_index`."""
    modules: ModuleGraph
    idf: Scores
    fields: csr_array
    """See `build_field_matrix`."""
    postings: csr_array
    """By feature, its weight in the unit vector of each theorem."""
    left_postings: csr_array
    """By feature, its share of the left side of each theorem."""
    written: csr_array
    """By theorem, the theorems that the source of its proof names."""
    implicit: csr_array
    """By theorem, the other theorems in its proof term, which tactics found."""
    users: csr_array
    """The transpose of `written`."""

    @classmethod
    def build(
        cls, theorems: pa.Table, uses: pa.Table, imports: Mapping[str, ModuleImports]
    ) -> Self:
        """Index the results of `read_theorems` and `read_uses`, with `imports` by module."""
        names, signatures = theorems["name"].to_pylist(), theorems["signature"].to_pylist()
        fields = build_field_matrix(
            extract_features(parse_signature(signature), name)
            for name, signature in zip(names, signatures, strict=True)
        )
        modules = ModuleGraph(imports)
        all_fields = _combine_fields(fields, dict.fromkeys(Field, 1.0))
        frequencies = np.bincount(all_fields.indices, minlength=FEATURE_COUNT)
        idf = np.log((len(names) + 2) / (frequencies + 1)).astype(np.float32)
        left_sides = _combine_fields(fields, {Field.LEFT: 1.0, Field.TYPES: 0.5}, idf)
        # The added constant ranks a specific left side above one that matches any goal.
        left_sides = diags_array(1 / (left_sides.sum(axis=1) + 5)) @ left_sides
        pairs = np.column_stack([uses["user"].to_numpy(), uses["premise"].to_numpy()])
        is_written = uses["written"].to_numpy()
        written = _build_adjacency(pairs[is_written], len(names))
        module_column = [modules.indices[module] for module in theorems["module"].to_pylist()]
        return cls(
            theorems.append_column("base_name_hash", [hash_base_names(names)])
            .append_column("module_index", [np.array(module_column, np.intp)])
            .combine_chunks(),
            modules,
            idf,
            fields,
            postings=compute_unit_vectors(fields, idf).T.tocsr(),
            left_postings=left_sides.T.tocsr(),
            written=written,
            implicit=_build_adjacency(pairs[~is_written], len(names)),
            users=written.T.tocsr(),
        )

    def save(self, directory: Path) -> None:
        # With several chunks, every `take` would concatenate them.
        feather.write_feather(
            self.theorems, directory / "theorems.arrow", "uncompressed", chunksize=2**31 - 1
        )
        shapes = {name: getattr(self, name).shape for name in _MATRICES}
        index = {"imports": self.modules.imports, "shapes": shapes}
        (directory / "library.json").write_bytes(orjson.dumps(index, default=tuple))
        np.save(directory / "idf.npy", self.idf)
        for name in _MATRICES:
            for part in _MATRIX_ARRAYS:
                np.save(directory / f"{name}.{part}.npy", getattr(getattr(self, name), part))

    @classmethod
    def load(cls, directory: Path) -> Self:
        def map_array(name: str) -> NDArray[Any]:
            return np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r"))

        index = orjson.loads((directory / "library.json").read_bytes())
        matrices = {
            name: csr_array(
                tuple(map_array(f"{name}.{part}") for part in _MATRIX_ARRAYS),
                shape=tuple(index["shapes"][name]),
            )
            for name in _MATRICES
        }
        theorems = feather.read_table(directory / "theorems.arrow", memory_map=True)
        return cls(theorems, ModuleGraph(index["imports"]), map_array("idf"), **matrices)

    @cached_property
    def columns(self) -> dict[str, NDArray[Any]]:
        """The numeric and Boolean columns of `theorems`."""
        return {
            field.name: self.theorems[field.name].to_numpy()
            for field in self.theorems.schema
            if pa.types.is_primitive(field.type)
        }

    @cached_property
    def has_written_uses(self) -> Mask:
        return np.asarray(np.diff(self.written.indptr) > 0)

    def get_fields(self, theorem_indices: Indices) -> csr_array:
        rows = theorem_indices[:, None] * FIELD_COUNT + np.arange(FIELD_COUNT)
        return self.fields[rows.ravel()]


def hash_base_names(names: Iterable[str]) -> Indices:
    return np.array([hash_text(name.rpartition(".")[2]) for name in names], np.intp)


def compute_unit_vectors(fields: csr_array, idf: Scores) -> csr_array:
    """Return one row for each statement of `fields`. The product of two rows is their cosine."""
    vectors = _combine_fields(fields, SIMILARITY_WEIGHTS, idf)
    norms = np.sqrt(vectors.power(2).sum(axis=1))
    vectors.data /= np.repeat(norms, np.diff(vectors.indptr))
    return vectors


def _combine_fields(
    fields: csr_array, weights: Mapping[Field, float], idf: Scores | None = None
) -> csr_array:
    """Return the sum of each statement's rows in `fields`, scaled by `weights` and by `idf`."""
    row_weights = np.array([weights.get(field, 0) for field in Field], np.float32)
    row_lengths = np.diff(fields.indptr)
    values = np.repeat(np.tile(row_weights, len(row_lengths) // FIELD_COUNT), row_lengths)
    offsets = fields.indptr[::FIELD_COUNT].copy()
    combined = csr_array(
        (values if idf is None else values * idf[fields.indices], fields.indices.copy(), offsets),
        shape=(len(offsets) - 1, FEATURE_COUNT),
    )
    combined.eliminate_zeros()
    combined.sum_duplicates()
    return combined


def _build_adjacency(pairs: Indices, size: int) -> csr_array:
    rows, columns = pairs.T.astype(np.int32)
    return csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=(size, size))
