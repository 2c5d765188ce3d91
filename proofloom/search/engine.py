"""Search over a home's declarations and statements."""

from collections.abc import Collection
from copy import copy
from typing import NamedTuple, Self

import pyarrow as pa

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.home import Home
from proofloom.search.blas_threads import SINGLE_THREADED_BLAS
from proofloom.search.index.manifest import IndexManifest, read_shard_keys
from proofloom.search.index.shard import IndexShard
from proofloom.search.retrieval.candidates import CandidateRetriever
from proofloom.search.retrieval.filters import SearchFilters, filter_shards
from proofloom.search.retrieval.query import validate_query
from proofloom.search.retrieval.ranker import RankedEntry, Ranker
from proofloom.warehouse.catalog import fetch_current_artefacts, verify_artefacts

MAX_LIMIT = 1000


class SearchResult(NamedTuple):
    id: str
    name: str
    """A declaration's full name, or a statement's heading."""
    score: float
    """The fusion score. It is comparable only between results of the same query."""
    kind: str
    formality: str
    source: str
    """The module name or paper id."""
    text: str
    """The signature or statement body."""
    tagline: str
    similarity: float | None
    """The cosine with the query, or None without embeddings."""
    ref_uncertainty: str | None = None
    """Why the number in a statement's `name` may differ from the printed one."""


class Engine:
    """A thread-safe search engine over the current index. Reuse one instance for many queries.

    `corpora` restricts results to those corpora, excluding papers. `premises` ranks lemmas that
    could prove the query instead of restatements of it. `without` disables components: `dense`,
    `lexical`, `name`, `graph` or `kind`. Shards that `previous` has open are reused.
    """

    def __init__(
        self,
        home: Home,
        *,
        corpora: Collection[str] = (),
        formality: str | None = None,
        kinds: Collection[str] = (),
        premises: bool = False,
        without: Collection[str] = (),
        previous: "Engine | None" = None,
    ) -> None:
        if corpora and formality == "informal":
            raise InvalidInputError("A corpus filter cannot be combined with formality='informal'")
        index_directory = next(iter(fetch_current_artefacts(home, "search_index").values()), None)
        if index_directory is None:
            raise ProofloomError("There is no search index yet. `proofloom run search` builds it.")
        shard_names = read_shard_keys(index_directory)
        verify_artefacts(home, "corpus_index")
        verify_artefacts(home, "month_index", shard_names)
        manifest = IndexManifest(home.storage, index_directory)
        open_shards = (
            {shard.directory: shard for shard in previous._shards.values()} if previous else {}
        )
        self._shards: dict[str, IndexShard] = {
            key: open_shards.get(shard.directory, shard) for key, shard in manifest.shards.items()
        }
        if not all(shard.is_searchable for shard in self._shards.values()):
            raise ProofloomError(
                "An earlier release built this search index. `proofloom run search` rebuilds it."
            )
        self.excluded_partitions = manifest.excluded_partitions
        """The revisions and months that are skipped because another embedder built them."""
        self._calibration, self._without = manifest.calibration, without
        formality = "formal" if corpora else formality
        self._apply_filters(SearchFilters(formality, corpora, kinds, None, None, premises))

    def with_filters(
        self,
        *,
        formality: str | None = None,
        corpora: Collection[str] = (),
        kinds: Collection[str] = (),
        papers: "Collection[str] | pa.Array | None" = None,
        months: tuple[str, str] | None = None,
        premises: bool = False,
    ) -> Self:
        """Return an engine that shares this one's open shards, with the filters replaced.

        Here `corpora` filters only declarations. `papers` (ids) and `months` (an inclusive range)
        filter only statements.
        """
        engine = copy(self)
        engine._apply_filters(SearchFilters(formality, corpora, kinds, papers, months, premises))
        return engine

    def warm_up(self) -> None:
        """Preload the encoder and the index structures, so that the first search is fast."""
        for shard in self._ranker.retriever.shards:
            _ = shard.sources
        self.search("warm")

    def search(self, query: str, limit: int = 10) -> list[SearchResult]:
        """Return the best `limit` results for `query`, in descending order of score."""
        if not 1 <= limit <= MAX_LIMIT:
            raise InvalidInputError(f"limit must be between 1 and {MAX_LIMIT}, got {limit}")
        query = validate_query(query)
        with SINGLE_THREADED_BLAS:
            entries = self._ranker.rank_entries(query, limit, [*self._shards.values()])
        return [self._build_result(ranked) for ranked in entries]

    def _apply_filters(self, filters: SearchFilters) -> None:
        retriever = CandidateRetriever(list(filter_shards(self._shards, filters)))
        self._ranker = Ranker(retriever, filters.premises, self._without, self._calibration)

    def _build_result(self, ranked: RankedEntry) -> SearchResult:
        shard = self._ranker.retriever.shards[ranked.shard_index]
        columns = ("id", "name", "kind", "source", "text", "tagline", "ref_uncertainty")
        # A corpus has no `ref_uncertainty`.
        entry = {c: shard.columns[c][ranked.row].as_py() for c in columns if c in shard.columns}
        return SearchResult(
            **entry, score=ranked.score, formality=shard.formality, similarity=ranked.similarity
        )
