"""Imports the declarations of all Lean repositories as one corpus, with a package per repository.

The release splits one Mathlib module across several repositories, one per Lean version, and has
edges between all of them.
"""

import re
from typing import Any

import duckdb

from proofloom.core.garbage_collection import disable_garbage_collection
from proofloom.core.storage import Storage
from proofloom.corpora.graph.dump_files import DumpEntry
from proofloom.corpora.graph.dumps import (
    MODULES_PER_SHARD,
    build_declaration_row,
    register_dump,
    store_dump_shard,
)
from proofloom.corpora.graph.module_graph import LINK_COLUMNS, ModuleGraph
from proofloom.corpora.sharding import split_into_shards
from proofloom.lean_env.project import Module
from proofloom.warehouse.corpus_registry import Revision

_CREATE_NODES = """
    CREATE TABLE given AS
        SELECT statement_id AS key, decl_name AS name, coalesce(module, 'Unknown') AS module,
            repo_slug AS project, body AS signature, docstring AS doc,
            if(try_cast(is_instance AS BOOLEAN), 'instance', coalesce(kind, 'definition')) AS kind,
            dense_rank() OVER (ORDER BY coalesce(module, 'Unknown'), decl_name) - 1 AS n
        FROM statement_formal LEFT JOIN (
            SELECT paper_id, min(repo_slug) AS repo_slug FROM paper_lean_repo GROUP BY paper_id
        ) USING (paper_id)
        WHERE decl_name IS NOT NULL;
    CREATE TABLE formal_slogans AS
        SELECT n, key, prompt_name, slogan FROM given JOIN usable_slogans ON statement_id = key;
    -- Among duplicates, a row with a signature is selected, and its own slogan is preferred.
    CREATE TABLE nodes AS
        WITH kept AS (
            FROM given QUALIFY row_number() OVER (
                PARTITION BY n ORDER BY signature IS NULL, project DESC, key
            ) = 1
        ), described AS (
            SELECT kept.*, slogan FROM kept LEFT JOIN formal_slogans AS s USING (n)
            QUALIFY row_number() OVER (
                PARTITION BY n ORDER BY s.key <> kept.key, prompt_name, slogan
            ) = 1
        )
        SELECT *, count(*) OVER (PARTITION BY name) > 1 AS repeated FROM described ORDER BY n;
    CREATE TABLE link_kinds (link INTEGER, edge_type VARCHAR, role VARCHAR);
"""
_CREATE_LINKS = """
    CREATE TABLE links AS
    WITH pairs AS (
        SELECT src.n AS src, dep.n AS dep, lower(edge_type) AS edge_type, bit_or(
            CASE lower(position) WHEN 'hyp' THEN 1 WHEN 'conclusion' THEN 2 ELSE 0 END
        ) AS places
        FROM formal_dependency
        JOIN given AS src ON src.key = src_id JOIN given AS dep ON dep.key = dep_id
        WHERE src.n <> dep.n GROUP BY ALL
    )
    SELECT src, dep, link FROM pairs JOIN link_kinds AS k ON k.edge_type = pairs.edge_type
        AND k.role IS NOT DISTINCT FROM
            if(pairs.edge_type = 'sig', ['hypothesis', 'conclusion', 'both'][places], NULL)
    ORDER BY src
"""
_SHARD_TARGETS_QUERY = """
    SELECT project, module, name FROM nodes
    WHERE n IN (SELECT dep FROM links WHERE src BETWEEN $1 AND $2) ORDER BY n
"""
_SHARD_LINKS_QUERY = """
    SELECT src - $1, link, list_sort(list(target)) FROM (
        SELECT *, dense_rank() OVER (ORDER BY dep) - 1 AS target
        FROM links WHERE src BETWEEN $1 AND $2
    ) GROUP BY src, link ORDER BY src, link
"""
_PRIVATE_PREFIX = re.compile(r"^_private\..*?\.0\.")
_NAME_SUFFIX = re.compile(r"(\.\{[^}]*\})?(\s+|$)")


@disable_garbage_collection()
def import_declarations(
    database: duckdb.DuckDBPyConnection, storage: Storage, corpus: str
) -> Revision | None:
    """Register the loaded declarations as `corpus`.

    Return its revision, or None if there are none.
    """
    database.execute(_CREATE_NODES)
    kinds = [(n, *columns[:2]) for n, columns in enumerate(LINK_COLUMNS) if columns[2] is None]
    database.executemany("INSERT INTO link_kinds VALUES (?, ?, ?)", kinds)
    database.execute(_CREATE_LINKS)
    ranges_query = "SELECT module, min(n), max(n) FROM nodes GROUP BY module ORDER BY module"
    spans = {module: span for module, *span in database.execute(ranges_query).fetchall()}
    keys = []
    for shard in split_into_shards([Module(name, "") for name in spans], MODULES_PER_SHARD):
        span = spans[shard[0].name][0], spans[shard[-1].name][1]
        nodes_query = "SELECT * EXCLUDE (key) FROM nodes WHERE n BETWEEN ? AND ? ORDER BY n"
        rows = database.sql(nodes_query, params=span).to_arrow_table().to_pylist()
        graph = ModuleGraph(
            declarations=list(map(_build_declaration, rows)),
            targets=database.execute(_SHARD_TARGETS_QUERY, span).fetchall(),
            links=database.execute(_SHARD_LINKS_QUERY, span).fetchall(),
            guesses=[],
        )
        repeated = sorted({row["name"] for row in rows if row["repeated"]})
        keys.append(store_dump_shard(storage, corpus, shard[0], graph, [], repeated))
    return register_dump(storage, corpus, keys) if keys else None


def _build_declaration(row: dict[str, Any]) -> dict[str, Any]:
    entry = DumpEntry.model_construct(**row)
    entry.signature = strip_declaration_name(entry.signature or "", entry.name)
    return build_declaration_row(entry) | {"slogan": row["slogan"]}


def strip_declaration_name(signature: str, name: str) -> str:
    """Return `signature` without a leading `name` and its universe parameters, as in `f.{u} : T`.

    Lean may print a private name without its prefix.
    """
    for spelling in (name, _PRIVATE_PREFIX.sub("", name)):
        if signature.startswith(spelling) and (
            separator := _NAME_SUFFIX.match(signature, len(spelling))
        ):
            return signature[separator.end() :]
    return signature
