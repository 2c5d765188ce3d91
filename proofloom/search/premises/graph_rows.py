"""Reads theorems, the theorems that their proofs use, and module imports from the formal graph."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa

from proofloom.core.storage import Storage
from proofloom.corpora.manifest import read_manifest
from proofloom.corpora.sources import fetch_source_files
from proofloom.lean_env.import_syntax import MODULE_KEYWORD, is_exported_import, iter_imports
from proofloom.search.premises.modules import ModuleImports
from proofloom.warehouse.corpus_registry import find_revision

if TYPE_CHECKING:
    from proofloom.warehouse.views import Warehouse

# A dump has no lines, proofs or imports. A module in several corpora is taken from the first.
# A theorem that an attribute generates, as `ext` and `to_additive` do, has the attribute's lines,
# but is in scope only after the end of the enclosing declaration.
_THEOREMS_QUERY = """
    SELECT row_number() OVER (ORDER BY module, line, id) - 1 AS theorem_index, id, corpus, module,
        name, coalesce(signature, '') AS signature, line, last_line AS end_line, is_private,
        is_deprecated
    FROM (
        SELECT * FROM (
            SELECT *, max(end_line) OVER (PARTITION BY corpus, module ORDER BY line) AS last_line
            FROM declarations WHERE line IS NOT NULL
        )
        WHERE kind = 'theorem' QUALIFY corpus = min(corpus) OVER (PARTITION BY module)
    )
"""
_USES_QUERY = f"""
    WITH theorems AS ({_THEOREMS_QUERY})
    SELECT u.theorem_index AS "user", p.theorem_index AS premise,
        bool_or(r.written IS true) AS written
    FROM formal_references r
    JOIN theorems u ON u.id = r.src_id
    JOIN theorems p ON p.name = r.dep_name AND p.module = r.dep_module
    WHERE r.edge_type = 'proof' AND u.theorem_index <> p.theorem_index
    GROUP BY ALL ORDER BY ALL
"""


def read_theorems(warehouse: "Warehouse") -> pa.Table:
    """Return the theorems of the Lean corpora, by module and then in source order."""
    query = f"SELECT * EXCLUDE (theorem_index) FROM ({_THEOREMS_QUERY}) ORDER BY theorem_index"
    return warehouse.query_relation(query).to_arrow_table()


def read_uses(warehouse: "Warehouse") -> pa.Table:
    """Return each pair of a `user` and a `premise` in its proof, as rows of `read_theorems`.

    `written` is true if the source of the proof names the premise.
    """
    return warehouse.query_relation(_USES_QUERY).to_arrow_table()


def read_imports(storage: Storage, shard_keys: Iterable[str]) -> dict[str, ModuleImports]:
    """Return the direct imports of each module of `shard_keys`, from the first that has it."""
    modules = {
        module.name: module
        for key in sorted(shard_keys, reverse=True)
        if find_revision(storage, key).kind != "declarations"
        for module in read_manifest(storage, key).shards[key]
    }
    files = fetch_source_files(storage, (module.digest for module in modules.values()))
    return {
        module.name: _classify_imports(module.imports, file.read_bytes().decode(errors="replace"))
        for module, file in zip(modules.values(), files, strict=True)
    }


def _classify_imports(names: tuple[str, ...], text: str) -> ModuleImports:
    matches = list(iter_imports(text))
    # `names` may have `Init`, which is public and is not written in `text`.
    private_names = {match["module"] for match in matches}
    private_names -= {match["module"] for match in matches if is_exported_import(match)}
    is_module_file = bool(matches and MODULE_KEYWORD.match(matches[0].string))
    return ModuleImports(names, [n for n in names if n not in private_names], is_module_file)
