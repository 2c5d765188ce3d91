"""Search requests, with TheoremGraph's filters translated into engine filters."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, reduce
from operator import and_, or_

import pyarrow as pa
import pyarrow.compute as pc

from proofloom.core.errors import InvalidInputError
from proofloom.papers.arxiv.ids import normalize_paper_id
from proofloom.search.engine import Engine
from proofloom.serve.lookup.filter_text import fold_filter_text
from proofloom.serve.lookup.snapshot import Snapshot
from proofloom.serve.nodes import get_node_url
from proofloom.serve.parameters import SearchParameters
from proofloom.serve.responses import Hit, Hits

PAPER_SOURCES = {"arxiv": "arXiv", "local": "local"}
_PAPER_FIELDS = {"url", "external_id", "authors", "categories", "year"}
# One thread runs Python while the other runs native code. More would only contend for the GIL and
# delay the look-ups by id.
_SEARCH_EXECUTOR = ThreadPoolExecutor(2)


class Searcher:
    def __init__(self, snapshot: Snapshot, engine: Engine) -> None:
        self._snapshot, self._engine = snapshot, engine
        self._get_filtered_engine = lru_cache(maxsize=16)(self._build_filtered_engine)

    def search(self, parameters: SearchParameters) -> Hits:
        return _SEARCH_EXECUTOR.submit(self._run_search, parameters).result()

    def _run_search(self, parameters: SearchParameters) -> Hits:
        filters = parameters.model_copy(update={"query": "-", "n_results": 1}).model_dump_json()
        engine = self._get_filtered_engine(filters)
        results = engine.search(parameters.query, parameters.n_results) if engine else []
        hits = []
        for result in results:
            # The search index may contain a node that the graph no longer has.
            if node := self._snapshot["nodes"].get_record(result.id):
                if node["formality"] == "informal":
                    paper = self._snapshot["papers"].get_record(node["paper_id"]) or {}
                    node |= {key: paper[key] for key in _PAPER_FIELDS if key in paper}
                else:
                    node["url"] = get_node_url(self._snapshot, node)
                hits.append(Hit(**node, score=result.score, similarity=result.similarity))
        return Hits(results=hits)

    def _build_filtered_engine(self, filters_json: str) -> Engine | None:
        """Return the engine restricted by `filters_json`, or None if no node can match."""
        filters = SearchParameters.model_validate_json(filters_json)
        known_corpora = self._snapshot.manifest.corpora
        corpora = [name for name in filters.sources if name in known_corpora]
        paper_sources = {
            PAPER_SOURCES.get(name.lower()) for name in filters.sources if name not in known_corpora
        }
        if None in paper_sources:
            raise InvalidInputError(
                "Unknown value in `sources`. Valid values: "
                f"{', '.join([*known_corpora, *PAPER_SOURCES.values()])}"
            )
        has_paper_filter = filters.authors or filters.categories or filters.paper_filter
        include_formal = (
            filters.formality != "informal"
            and not has_paper_filter
            and (corpora or not paper_sources)
        )
        include_informal = filters.formality != "formal" and (paper_sources or not corpora)
        if not (include_formal or include_informal):
            return None
        return self._engine.with_filters(
            formality=None
            if include_formal and include_informal
            else "formal"
            if include_formal
            else "informal",
            corpora=corpora,
            kinds=filters.types,
            papers=self._select_paper_ids(filters, set(filter(None, paper_sources)))
            if include_informal
            else None,
            months=(f"{filters.year_min or 1000}-01", f"{filters.year_max or 9999}-12"),
            premises=filters.premises,
        )

    def _select_paper_ids(
        self, filters: SearchParameters, paper_sources: set[str]
    ) -> "pa.Array | None":
        """Return the ids of the papers that match `filters`, or None if no filter applies."""
        terms = [part.strip() for part in (filters.paper_filter or "").split(",") if part.strip()]
        clauses = [
            [pc.field("source") == source for source in paper_sources],
            [_build_substring_predicate("folded_authors", author) for author in filters.authors],
            # An archive, such as `math`, matches all of its categories.
            [
                pc.match_substring(pc.field("categories"), f" {name.strip().lower()}{end}")
                for name in filters.categories
                for end in " ."
            ],
            [
                _build_substring_predicate("folded_title", term)
                | pc.starts_with(pc.field("paper_id"), normalize_paper_id(term), ignore_case=True)
                for term in terms
            ],
        ]
        if not any(clauses):
            return None
        if not (papers := self._snapshot["papers"].get_all_rows()):
            return pa.array([], pa.string())
        predicate = reduce(
            and_, (reduce(or_, alternatives) for alternatives in clauses if alternatives)
        )
        return papers.drop_columns("record").filter(predicate)["paper_id"].combine_chunks()


def _build_substring_predicate(column: str, text: str) -> "pc.Expression":
    """Return a predicate that the folded `column` contains `text`, ignoring case and accents."""
    return pc.match_substring(pc.field(column), fold_filter_text(text))
