"""Papers imported from TheoremGraph's tables, which have statements and edges but no source.

Each month of an import is a directory of Parquet files, stored under its digest. A registered or
downloaded paper overrides an imported one with the same id.
"""

import glob
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from proofloom.core.hashing import digest_directory
from proofloom.core.storage import Storage
from proofloom.papers.registry import PaperRegistry, edit_paper_registry

if TYPE_CHECKING:
    from proofloom.warehouse.views import Warehouse

INDEX_KEY = "papers/imported.json"
STORAGE_PREFIX = "papers/imported"

Row = dict[str, Any]


class ImportedMonth(NamedTuple):
    digest: str
    non_arxiv_ids: list[str]
    """The paper ids that do not encode a month."""


def store_month(storage: Storage, directory: Path, non_arxiv_ids: list[str]) -> ImportedMonth:
    month = ImportedMonth(digest_directory(directory), non_arxiv_ids)
    storage.write_directory(f"{STORAGE_PREFIX}/{month.digest}", directory)
    return month


def register_import(storage: Storage, name: str, months: Mapping[str, ImportedMonth]) -> None:
    with edit_paper_registry(storage) as registry:
        for month, stored_month in (storage.read_json(INDEX_KEY) or {}).get(name, {}).items():
            kept_ids = months[month].non_arxiv_ids if month in months else ()
            for paper_id in set(ImportedMonth(*stored_month).non_arxiv_ids).difference(kept_ids):
                registry.add_former_month(paper_id, month)
    storage.update_json(INDEX_KEY, lambda index: (index or {}) | {name: months})


def read_imports(storage: Storage) -> list[dict[str, ImportedMonth]]:
    """Return the months of each import, sorted by import name, which is the order of precedence."""
    index = storage.read_json(INDEX_KEY) or {}
    return [
        {key: ImportedMonth(*month) for key, month in index[name].items()} for name in sorted(index)
    ]


def map_ids_to_imported_months(storage: Storage) -> dict[str, list[str]]:
    """Return the months of each imported paper whose id encodes none, in order of precedence."""
    months_by_id = defaultdict(list)
    for months in read_imports(storage):
        for month, imported_month in months.items():
            for paper_id in imported_month.non_arxiv_ids:
                months_by_id[paper_id].append(month)
    return months_by_id


def list_month_imports(
    storage: Storage, registry: PaperRegistry, month: str
) -> list[tuple[str, list[str]]]:
    """Return, for each import that covers `month`, its digest and the paper ids to exclude.

    An id is excluded if it was removed, or belongs to an earlier import or another month.
    """
    month_imports = []
    earlier_ids: set[str] = set()
    for months in read_imports(storage):
        if imported_month := months.get(month):
            excluded_ids = [
                paper_id
                for paper_id in imported_month.non_arxiv_ids
                if paper_id in earlier_ids
                or paper_id in registry.removed_ids
                or registry.get_month(paper_id) not in (None, month)
            ]
            month_imports.append(
                (imported_month.digest, [*excluded_ids, *registry.list_excluded_ids(month)])
            )
        earlier_ids.update(
            paper_id for other_month in months.values() for paper_id in other_month.non_arxiv_ids
        )
    return month_imports


def iter_imported_papers(
    storage: Storage, month: str, parsed_ids: Container[str], reject: Callable[[str, str], None]
) -> Iterator[Row]:
    """Yield the imported `papers` rows of `month`. Reject duplicates and ids in `parsed_ids`."""
    seen_ids: set[str] = set()
    registry = PaperRegistry(storage)
    for import_digest, excluded_ids in list_month_imports(storage, registry, month):
        seen_ids.update(excluded_ids)
        for row in _iter_rows(storage, import_digest, "papers"):
            if row["paper_id"] in registry.removed_ids:
                continue
            if row["paper_id"] in parsed_ids or row["paper_id"] in seen_ids:
                reject(row["paper_id"], "its imported copy gives way to another paper with this id")
            else:
                seen_ids.add(row["paper_id"])
                yield row | {"imported_from": import_digest}


def iter_imported_statements(storage: Storage, warehouse: "Warehouse") -> Iterator[Row]:
    for import_digest, paper_ids in _group_papers_by_import(warehouse, "papers").items():
        for row in _iter_rows(storage, import_digest, "statements"):
            if row["paper_id"] in paper_ids:
                yield row | {"imported_from": import_digest}


def iter_imported_edges(storage: Storage, warehouse: "Warehouse") -> Iterator[Row]:
    """Yield the imported edges whose endpoints are in the same paper."""
    for import_digest, paper_ids in _group_papers_by_import(warehouse, "statements").items():
        yield from (
            row
            for row in _iter_rows(storage, import_digest, "edges")
            if row.pop("paper_id") in paper_ids
        )


def iter_imported_citations(storage: Storage, warehouse: "Warehouse") -> Iterator[Row]:
    """Yield the imported cross-paper edges whose target paper is in `warehouse`.

    `dep_id` is null if the target statement is missing.
    """
    digest_query = "SELECT DISTINCT imported_from FROM papers WHERE imported_from IS NOT NULL"
    import_digests = [
        import_digest for (import_digest,) in warehouse.execute(digest_query).fetchall()
    ]
    paths = list(
        map(
            str,
            storage.fetch_immutable_files(
                _get_table_key(import_digest, "cited") for import_digest in import_digests
            ),
        )
    )
    query = """
        SELECT src_id, dep.id AS dep_id, dep_paper_id, methods, rules
        FROM read_parquet($1, filename = true, hive_partitioning = false) AS e
        JOIN (SELECT unnest($2) AS filename, unnest($3) AS imported_from) USING (filename)
        SEMI JOIN papers USING (paper_id, imported_from)
        LEFT JOIN statements AS dep ON dep.id = e.dep_id
        WHERE dep_paper_id IN (SELECT paper_id FROM papers)
        QUALIFY row_number() OVER (
            PARTITION BY src_id, dep_paper_id, dep.id ORDER BY methods, rules
        ) = 1
    """
    if paths:
        yield from warehouse.rows(query, list(map(glob.escape, paths)), paths, import_digests)


def _group_papers_by_import(warehouse: "Warehouse", view: str) -> dict[str, set[str]]:
    query = f"SELECT DISTINCT imported_from, paper_id FROM {view} WHERE imported_from IS NOT NULL"
    paper_ids = defaultdict(set)
    for import_digest, paper_id in warehouse.execute(f"{query} ORDER BY imported_from").fetchall():
        paper_ids[import_digest].add(paper_id)
    return paper_ids


def _get_table_key(import_digest: str, table_name: str) -> str:
    return f"{STORAGE_PREFIX}/{import_digest}/{table_name}.parquet"


def _iter_rows(storage: Storage, import_digest: str, table_name: str) -> Iterator[Row]:
    import pyarrow.parquet as pq

    for batch in pq.ParquetFile(
        storage.fetch(_get_table_key(import_digest, table_name))
    ).iter_batches(4096):
        yield from batch.to_pylist()
