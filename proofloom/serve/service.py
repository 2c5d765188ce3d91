"""The thread-safe query interface behind the HTTP API, the web page and the MCP tools."""

from typing import Self

import tenacity

from proofloom.core.errors import ProofloomError
from proofloom.home import Home
from proofloom.papers.arxiv.ids import normalize_paper_id
from proofloom.search.engine import Engine
from proofloom.serve import listings
from proofloom.serve.errors import IndexUnavailableError
from proofloom.serve.lookup.snapshot import Snapshot, read_lookup_manifest
from proofloom.serve.neighbours import get_neighbourhood
from proofloom.serve.nodes import build_statement, find_node
from proofloom.serve.parameters import (
    BridgeParameters,
    ExampleParameters,
    PaperListParameters,
    PaperParameters,
    SearchParameters,
    TraversalParameters,
)
from proofloom.serve.responses import (
    Contents,
    Example,
    Examples,
    Hits,
    Matches,
    Neighbourhood,
    Papers,
    Sources,
    Statement,
)
from proofloom.serve.searcher import Searcher

NO_INDEX_MESSAGE = "There is no search index yet. `proofloom run search` builds it."


class ServiceState:
    """All the data that a request reads, so that one assignment replaces it atomically."""

    def __init__(self, snapshot: Snapshot, engine: Engine | None) -> None:
        self.snapshot = snapshot
        self.searcher = Searcher(snapshot, engine) if engine else None
        self.sources = listings.summarize_sources(snapshot, engine is not None)
        self.facets = listings.count_example_facets(snapshot)


class GraphService:
    """Runs queries on one snapshot of the lookup tables, until `refresh` is called."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._engine: Engine | None = None
        self._index_version: str | None = None
        self._index_error = NO_INDEX_MESSAGE
        self._state = ServiceState(self._open_snapshot(), None)
        try:
            self.refresh()
        except ProofloomError as error:
            self._index_error = str(error)

    @classmethod
    def open(cls, home: Home) -> Self:
        """Update the lookup tables of `home`, and return a service on them."""
        from proofloom.serve.lookup.update import update_lookup_tables

        update_lookup_tables(home)
        return cls(home)

    # A concurrent update may delete the files after the manifest is read.
    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(FileNotFoundError),
        stop=tenacity.stop_after_attempt(3),
        reraise=True,
    )
    def _open_snapshot(self) -> Snapshot:
        return Snapshot(self._home, read_lookup_manifest(self._home))

    def refresh(self) -> None:
        """Switch to the latest lookup tables and search index, without blocking requests."""
        if read_lookup_manifest(self._home) != self._state.snapshot.manifest:
            self._state = ServiceState(self._open_snapshot(), self._engine)
        manifest = self._state.snapshot.manifest
        if manifest.index != self._index_version:
            self._engine = self._open_engine() if manifest.index else None
            self._index_version = manifest.index
            self._state = ServiceState(self._state.snapshot, self._engine)

    def _open_engine(self) -> Engine:
        engine = Engine(self._home, previous=self._engine)
        engine.warm_up()
        return engine

    def search(self, parameters: SearchParameters) -> Hits:
        if not (searcher := self._state.searcher):
            raise IndexUnavailableError(self._index_error)
        return searcher.search(parameters)

    def get_neighbourhood(self, id_or_name: str, traversal: TraversalParameters) -> Neighbourhood:
        return get_neighbourhood(self._state.snapshot, id_or_name, traversal)

    def get_statement(self, id_or_name: str) -> Statement:
        """Return the statement `id_or_name` without its neighbours."""
        snapshot = self._state.snapshot
        return build_statement(snapshot, find_node(snapshot, id_or_name))

    def get_paper(self, paper_id: str, page: PaperParameters) -> Contents:
        return listings.get_paper_contents(self._state.snapshot, normalize_paper_id(paper_id), page)

    def list_papers(self, page: PaperListParameters) -> Papers:
        return listings.list_papers(self._state.snapshot, page)

    def list_sections(self, paper_id: str) -> list[listings.SectionEntry]:
        return listings.list_sections(self._state.snapshot, paper_id)

    def find_statement_index(self, paper_id: str, statement_id: str) -> int | None:
        return listings.find_statement_index(self._state.snapshot, paper_id, statement_id)

    def list_bridge_matches(self, page: BridgeParameters) -> Matches:
        return listings.list_bridge_matches(self._state.snapshot, page)

    def get_sources(self) -> Sources:
        return self._state.sources

    def list_examples(self, page: ExampleParameters) -> Examples:
        state = self._state
        return listings.list_examples(state.snapshot, page, state.facets)

    def get_example(self, example_id: str) -> Example:
        return listings.get_example(self._state.snapshot, example_id)
