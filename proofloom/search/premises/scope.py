"""The theorems that a proof can use at one position in a file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from proofloom.search.premises.features import Features, build_field_matrix, extract_features
from proofloom.search.premises.library import (
    Indices,
    Mask,
    PremiseLibrary,
    Scores,
    compute_unit_vectors,
    hash_base_names,
)
from proofloom.search.premises.statements import parse_signature


class LocalPremise(NamedTuple):
    """A theorem of the goal's own file or project. It need not be indexed."""

    name: str
    signature: str
    """Its binders and type, as in `(n : Nat) : n = n`, or its type alone."""
    id: str | None = None
    module: str | None = None


@dataclass(frozen=True)
class Scope:
    library: PremiseLibrary
    imported: Mask
    """The theorems of `library` that can be offered."""
    evidence: Mask
    """The theorems of `library` whose statements and proofs may inform the ranking."""
    user_counts: Scores
    """By theorem, the number of proofs in `evidence` that name it."""
    local_premises: Sequence[LocalPremise]
    local_fields: csr_array
    is_ordered: bool
    """Whether `local_premises` are in source order, so that the last is nearest to the goal."""

    @cached_property
    def local_vectors(self) -> csr_array:
        return compute_unit_vectors(self.local_fields, self.library.idf)

    @cached_property
    def local_base_name_hashes(self) -> Indices:
        return hash_base_names(premise.name for premise in self.local_premises)


@lru_cache(maxsize=8192)
def _extract_premise_features(name: str, signature: str) -> Features:
    return extract_features(parse_signature(signature), name)


def get_public_mask(library: PremiseLibrary) -> Mask:
    """Return the mask of the theorems that can be offered outside their own module."""
    return np.asarray(~(library.columns["is_private"] | library.columns["is_deprecated"]))


def create_scope(
    library: PremiseLibrary,
    imported: Mask,
    local_premises: Sequence[tuple[str, str]],
    is_ordered: bool,
) -> Scope:
    """Return the scope of the public theorems in `imported`, and of `local_premises`.

    A local premise replaces the indexed theorem of the same name.
    """
    premises = [LocalPremise(*item) for item in dict(local_premises).items()]
    imported = imported & get_public_mask(library)
    if premises:
        names = pa.array([premise.name.encode(errors="replace") for premise in premises])
        imported &= ~pc.is_in(library.theorems["name"], names.cast(pa.string())).to_numpy()
    fields = build_field_matrix(_extract_premise_features(p.name, p.signature) for p in premises)
    user_counts = np.diff(library.users.indptr).astype(np.float32)
    return Scope(
        library, imported, np.ones_like(imported), user_counts, premises, fields, is_ordered
    )


def find_earlier_theorems(library: PremiseLibrary, module_index: int, line: int) -> Indices:
    """Return the theorems of a module that end before `line`, without the deprecated ones."""
    columns = library.columns
    indices = np.arange(*np.searchsorted(columns["module_index"], [module_index, module_index + 1]))
    is_earlier: Mask = (columns["end_line"][indices] < line) & ~columns["is_deprecated"][indices]
    return indices[is_earlier]


def create_module_scope(library: PremiseLibrary, module: str) -> Scope:
    """Return the scope after the imports of the indexed `module`, as if the module were new.

    Neither it nor a module that imports it is evidence.
    """
    modules, theorem_modules = library.modules, library.columns["module_index"]
    header = modules.imports[module]
    imported = modules.find_visible_modules(header.names, header.is_module_file)[theorem_modules]
    evidence = ~modules.find_dependent_modules(module)[theorem_modules]
    return replace(
        create_scope(library, imported, (), is_ordered=True),
        evidence=evidence,
        user_counts=library.users @ evidence.astype(np.float32),
    )


def add_indexed_premises(scope: Scope, theorem_indices: Indices) -> Scope:
    """Return `scope` with the indexed theorems `theorem_indices` as its local premises."""
    rows = scope.library.theorems.select(LocalPremise._fields).take(theorem_indices)
    premises = list(map(LocalPremise, *rows.to_pydict().values()))
    fields = scope.library.get_fields(theorem_indices)
    return replace(scope, local_premises=premises, local_fields=fields)
