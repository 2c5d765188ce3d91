"""Load the lemma scope of an example's proof, or of a user's proof, from the warehouse."""

from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.shards import find_visible_modules, get_proof_table
from proofloom.home import Home
from proofloom.ml.lemmas.index import Lemma, LemmaIndex, LemmaScope, Mask
from proofloom.ml.lemmas.premises import rank_premise_names
from proofloom.ml.lemmas.ranking import CONTEXT_CHARACTERS, attach_candidate_lemmas
from proofloom.ml.problem import Problem
from proofloom.warehouse.catalog import Catalog
from proofloom.warehouse.corpus_registry import find_revision, get_corpus_name

if TYPE_CHECKING:
    from proofloom.search.premises.retriever import PremiseRetriever

Example = dict[str, Any]

# A twin starts inside its origin's attribute, so the column sorts it after the origin.
_THEOREMS_QUERY = """
    SELECT name, coalesce(signature, '') AS signature, is_protected, is_private, module, line
    FROM history.declarations
    WHERE corpus = ? AND revision = ? AND kind = 'theorem' AND NOT is_deprecated
    ORDER BY module, line, col, name
"""
_PUBLIC_THEOREMS_QUERY = """
    SELECT DISTINCT name, coalesce(signature, '') AS signature, is_protected FROM declarations
    WHERE kind = 'theorem' AND NOT is_deprecated AND NOT is_private ORDER BY ALL
"""
_PROOFS_QUERY = """
    SELECT DISTINCT module, start_byte, proof_id, text FROM history.{table}
    WHERE "partition" = ? ORDER BY ALL
"""


class _LibraryIndex:
    def __init__(self, rows: list[dict[str, Any]]) -> None:
        self.lemma_index = LemmaIndex(
            Lemma(r["name"], r["signature"], r["is_protected"]) for r in rows
        )
        self._public_mask = np.array([not row["is_private"] for row in rows], bool)
        self._indices_by_module: dict[str, dict[str, int]] = defaultdict(dict)
        for index, row in enumerate(rows):
            self._indices_by_module[row["module"]][row["name"]] = index
        self._get_import_mask = cache(self._compute_import_mask)

    def _compute_import_mask(self, modules: frozenset[str]) -> NDArray[np.uint8]:
        mask = np.zeros_like(self._public_mask)
        mask[
            [index for module in modules for index in self._indices_by_module[module].values()]
        ] = True
        return np.packbits(mask & self._public_mask)

    def compute_visibility_mask(self, imported: frozenset[str], module: str, name: str) -> Mask:
        """Return the mask of the theorems in `imported`, and those before `name` in `module`."""
        mask = np.unpackbits(self._get_import_mask(imported), count=len(self._public_mask)).astype(
            bool
        )
        if name in (module_indices := self._indices_by_module[module]):
            mask[min(module_indices.values()) : module_indices[name]] = True
        return mask


class ScopeLoader:
    """Loads lemma scopes, reading each corpus and shard on first use and caching it.

    With `uses_retriever`, the scopes rank premises with the retriever of `home`, if it has one and
    `repair.use_retriever` is not `never`. An example's scope has the theorems of its own library,
    and those that it imports from the libraries among `revision_keys`.
    """

    def __init__(
        self, home: Home, uses_retriever: bool = False, revision_keys: Sequence[str] = ()
    ) -> None:
        self.home = home
        self._revision_keys = revision_keys
        self._uses_retriever = uses_retriever and home.settings.repair.use_retriever != "never"
        self._get_library = cache(self._read_library)
        self._get_shard = cache(self._read_shard)

    def attach_lemmas(self, examples: Iterable[Example], count: int) -> Iterator[Example]:
        """Yield `examples` with at most `count` candidate lemmas in the column `lemmas`.

        An imported example has no scope, and is yielded unchanged.
        """
        for example in examples:
            if count and example["shard"]:
                lemmas = attach_candidate_lemmas(
                    Problem.from_example(example), self.get_example_scope(example), count
                ).lemmas
                yield example | {"lemmas": lemmas}
            else:
                yield example

    def get_example_scope(self, example: Example) -> LemmaScope:
        library, imports, texts = self._get_shard(example["shard"])
        module, name = example["module"], example["name"]
        text, proof_start = texts[example["proof_id"]]
        visible = library.compute_visibility_mask(imports[module], module, name)
        preceding_text = text[max(proof_start - CONTEXT_CHARACTERS, 0) : proof_start]
        return self._create_scope(library.lemma_index, name, preceding_text, visible)

    def get_global_scope(self, name: str) -> LemmaScope:
        """Return a scope with every public theorem of the home except `name`.

        It serves a theorem outside every corpus, whose imports are unknown.
        """
        visible = np.array([lemma.name != name for lemma in self._public_index.lemmas], bool)
        return self._create_scope(self._public_index, name, "", visible)

    def _create_scope(
        self, index: LemmaIndex, name: str, preceding_text: str, visible: Mask
    ) -> LemmaScope:
        retriever = self._retriever
        rank_premises = partial(rank_premise_names, retriever, name) if retriever else None
        return LemmaScope(index, name.rpartition(".")[0], preceding_text, visible, rank_premises)

    @cached_property
    def _retriever(self) -> "PremiseRetriever | None":
        if not self._uses_retriever:
            return None
        from proofloom.search.premises.retriever import load_retriever

        return load_retriever(self.home)

    @cached_property
    def _public_index(self) -> LemmaIndex:
        with Catalog(self.home).open_views() as warehouse:
            return LemmaIndex(
                Lemma(*row.values()) for row in warehouse.rows(_PUBLIC_THEOREMS_QUERY)
            )

    def _read_library(self, *keys: str) -> _LibraryIndex:
        """Return the index of the revisions `keys`. A module comes from the first that has it."""
        rows: list[dict[str, Any]] = []
        with Catalog(self.home).open_views() as warehouse:
            for key in keys:
                modules = {row["module"] for row in rows}
                parameters = get_corpus_name(key), key.partition(".")[2]
                theorems = warehouse.rows(_THEOREMS_QUERY, *parameters)
                rows += [row for row in theorems if row["module"] not in modules]
        return _LibraryIndex(rows)

    def _resolve_imports(
        self, shard: str, library_key: str
    ) -> tuple[list[str], dict[str, frozenset[str]]]:
        """Return the other libraries that `shard` imports from, and each module's imports."""
        storage = self.home.storage
        modules_by_key = {
            key: read_manifest(storage, key).modules
            for key in self._revision_keys
            if get_corpus_name(key) != get_corpus_name(library_key)
            and find_revision(storage, key).kind in ("core", "lake")
        }
        imports = find_visible_modules(storage, shard, ChainMap(*modules_by_key.values()))
        imported = set().union(*imports.values()) - set(read_manifest(storage, library_key).modules)
        return [key for key, names in modules_by_key.items() if imported & names.keys()], imports

    def _read_shard(
        self, shard: str
    ) -> tuple[_LibraryIndex, dict[str, frozenset[str]], dict[str, tuple[str, int]]]:
        """Return the library index, each module's imports, and each proof's position in `shard`.

        A position is the concatenated proofs of the module, and the proof's offset in that text.
        """
        revision = find_revision(self.home.storage, shard)
        modules: dict[str, dict[str, str]] = defaultdict(dict)
        with Catalog(self.home).open_views() as warehouse:
            for row in warehouse.rows(_PROOFS_QUERY.format(table=get_proof_table(revision)), shard):
                modules[row["module"]][row["proof_id"]] = f"{row['text']}\n\n"
        texts = {}
        for proofs in modules.values():
            module_text, start = "".join(proofs.values()), 0
            for proof_id, text in proofs.items():
                texts[proof_id], start = (module_text, start), start + len(text)
        library_key = revision.index or revision.key
        dependency_keys, imports = self._resolve_imports(shard, library_key)
        return self._get_library(library_key, *dependency_keys), imports, texts
