"""Resolves citations to cross-paper edges, incrementally and in any order of ingestion.

Whether a citation matches a paper depends on those two alone. Matches are therefore cached by pair
of months, and an update compares only the changed months with the rest.
"""

import glob
from collections.abc import Iterator, Mapping
from pathlib import Path

import duckdb
import pyarrow as pa

from proofloom.core.hashing import digest_values
from proofloom.core.storage import Storage
from proofloom.papers.edges.rules import EXTRACTOR_BY_RULE
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.month_cache import MonthCache
from proofloom.warehouse.views import Warehouse

BATCH_SIZE = 1 << 17
#: A rough ratio. It selects the side of a join that is held in memory, and changes no result.
CITATIONS_PER_PAPER = 5

_QUERIES = {
    file.stem: file.read_text(encoding="utf-8")
    for file in Path(__file__).with_name("cross_paper_sql").glob("*.sql")
}
_TITLES = MonthCache(
    "titles",
    pa.schema(
        {"month": pa.string(), "is_cited": pa.bool_(), "title": pa.string()}
        | {"length": pa.int32(), "signature": pa.uint64()}
        | {f"word{rank}": pa.uint32() for rank in range(1, 6)}
    ),
    ("month",),
)
_MATCHES = MonthCache(
    "citation_matches",
    pa.schema(
        dict.fromkeys(
            ("month", "dep_month", "src_id", "rule", "dep_paper_id", "dep_id"), pa.string()
        )
        | {"citation": pa.uint64(), "score": pa.float64()}
    ),
    ("month", "dep_month"),
)


class CitationResolver:
    """Resolves the `citations` view against the `papers` and `statements` views.

    Construction updates the cached matches. A month's value in `month_versions` must change
    whenever its rows in those views do.
    """

    def __init__(
        self,
        storage: Storage,
        warehouse: Warehouse,
        month_versions: Mapping[str, object],
        scratch_directory: Path,
    ) -> None:
        self._warehouse, self._scratch_directory = warehouse, scratch_directory
        # The cached rows contain values of DuckDB's `hash`, which may differ between its releases.
        code_version = digest_values(_QUERIES, EXTRACTOR_BY_RULE, duckdb.__version__)
        self.versions = {month: (value, code_version) for month, value in month_versions.items()}
        """The values that the edges depend on, by month."""
        warehouse.create_macros(_QUERIES["macros"])
        self._title_files = _TITLES.update_rows(
            storage, self.versions, self._compute_titles, scratch_directory
        )
        files = _MATCHES.update_rows(
            storage, self.versions, self._compute_matches, scratch_directory
        )
        self._matches_sql = _format_parquet_scan(files)

    def query_edges(self) -> pa.RecordBatchReader:
        """Return all `informal_edges` rows."""
        query = _format_edges_query(self._matches_sql)
        return self._warehouse.query_partitions(query, {}).to_arrow_reader(BATCH_SIZE)

    def query_added_edges(self, added_months: list[str]) -> pa.RecordBatchReader | None:
        """Return the rows that `added_months` add, or None if they also change or remove a row."""
        query = _QUERIES["changes"].format(
            matches=self._matches_sql,
            added_months=_format_list(added_months),
            edges_before=_format_edges_query("(FROM affected_matches WHERE NOT is_new)"),
            edges_after=_format_edges_query("affected_matches"),
        )
        changes = self._warehouse.query_partitions(query, {})
        if changes.filter("is_removed").limit(1).fetchall():
            return None
        return changes.to_arrow_reader(BATCH_SIZE)

    def _compute_titles(self, new: list[str], cached: list[str]) -> pa.RecordBatchReader:
        views = {"papers": new, "citations": new}
        titles = self._warehouse.query_partitions(_QUERIES["titles"], views)
        return titles.to_arrow_reader(BATCH_SIZE)

    def _compute_matches(self, new: list[str], cached: list[str]) -> Iterator[pa.RecordBatch]:
        yield from self._match_months(new, [*new, *cached])
        if cached:
            yield from self._match_months(cached, new)

    def _match_months(self, citing: list[str], cited: list[str]) -> Iterator[pa.RecordBatch]:
        """Yield the matches from `citing` to `cited` months, reading only those with candidates."""
        query = _QUERIES["candidates"].format(
            titles=_format_parquet_scan(self._title_files),
            citing_months=_format_list(citing),
            cited_months=_format_list(cited),
            has_few_citations=CITATIONS_PER_PAPER * len(citing) < len(cited),
        )
        candidates = self._warehouse.query_partitions(query, {})
        [(citing, cited)] = candidates.aggregate(
            "list(DISTINCT month), list(DISTINCT dep_month)"
        ).fetchall()
        if citing:
            candidates.to_parquet(str(file := self._scratch_directory / "candidates.parquet"))
            query = _QUERIES["matches"].format(candidates=_format_parquet_scan([file]))
            views = {"citations": citing, "papers": cited, "statements": cited}
            yield from self._warehouse.query_partitions(query, views).to_arrow_reader(BATCH_SIZE)


def _format_edges_query(matches_sql: str) -> str:
    return _QUERIES["edges"].format(
        matches=matches_sql,
        rules=_format_list(list(EXTRACTOR_BY_RULE)),
        extractors=_format_list(list(EXTRACTOR_BY_RULE.values())),
    )


def _format_list(values: list[str]) -> str:
    return ", ".join(map(quote_literal, values))


def _format_parquet_scan(files: list[Path]) -> str:
    patterns = _format_list([glob.escape(str(file)) for file in files])
    return f"read_parquet([{patterns}], hive_partitioning = false)"
