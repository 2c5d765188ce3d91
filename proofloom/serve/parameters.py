"""Request parameters and their limits. Names follow TheoremGraph's API where it has one."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from proofloom.search.retrieval.query import MAX_QUERY_LENGTH
from proofloom.serve.responses import Evidence

EdgeLabel = Literal[
    "extends",
    "field",
    "sig",
    "proof",
    "def",
    "docref",
    "deterministic",
    "heuristic",
    "notation",
    "origin",
]
EDGE_LABELS: tuple[str, ...] = get_args(EdgeLabel)
FACETS = ("kind", "split", "corpus", "error_class")
MAX_RESULTS, MAX_DEPTH, MAX_LINKS = 100, 5, 500

QueryText = Annotated[
    str,
    Field(min_length=1, max_length=MAX_QUERY_LENGTH, description="Prose, LaTeX, Lean or a name"),
]
FilterValue = Annotated[str, StringConstraints(min_length=1, max_length=200)]
FilterValues = Annotated[list[FilterValue], Field(max_length=50)]
Year = Annotated[int, Field(ge=1000, le=9999)]
Offset = Annotated[int, Field(ge=0, le=10**9)]
ResultLimit = Annotated[int, Field(ge=1, le=MAX_RESULTS)]
Depth = Annotated[int, Field(ge=1, le=MAX_DEPTH)]
LinkLimit = Annotated[int, Field(ge=1, le=MAX_LINKS)]
FormalityFilter = Literal["both", "formal", "informal"]


class RequestParameters(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class SearchParameters(RequestParameters):
    # An unknown filter is rejected, since a client would assume that it had been applied.
    model_config = ConfigDict(extra="forbid")

    query: QueryText
    n_results: ResultLimit = 10
    formality: FormalityFilter = "both"
    """Only Lean declarations, or only the statements of papers."""
    sources: FilterValues = []
    """Corpora by name, `arXiv`, and `local` for other papers."""
    types: FilterValues = []
    """Kinds, such as `theorem` or `definition`."""
    authors: FilterValues = []
    """Only papers with an author whose name contains one of these, ignoring case and accents."""
    categories: FilterValues = []
    """Only papers in one of these arXiv categories (`math.NT`) or archives (`math`)."""
    paper_filter: FilterValue | None = None
    """Only papers whose id starts with, or whose title contains, a comma-separated value."""
    year_min: Year | None = None
    """Declarations have no year, and are not filtered."""
    year_max: Year | None = None
    premises: bool = False
    """Search for the lemmas that would prove the query."""
    mode: Literal["full", "minimal"] = "full"
    """Accepted for TheoremGraph's clients. Responses are always full."""
    min_citations: int = Field(default=0, ge=0, le=0)
    """Citations are not counted, so only 0 is accepted."""
    citation_weight: float = Field(default=0, ge=0, le=0)
    """Citations are not counted, so only 0 is accepted."""


class TraversalParameters(RequestParameters):
    direction: Literal["src", "dep", "both"] = "src"
    """`src` for the statement's dependencies, `dep` for its dependents."""
    edge_types: list[EdgeLabel] = Field(default=[], max_length=50)
    """Only formal edges of these types, and informal edges by these methods."""
    written: bool = False
    """Exclude the `proof` and `def` edges that a tactic found and the author did not write."""
    depth: Depth = 1
    limit: LinkLimit = 50
    """The maximum number of links to follow in each direction, nearest first."""
    offset: Offset = 0
    """The number of first-hop links to skip."""


class PaperParameters(RequestParameters):
    limit: int = Field(default=200, ge=1, le=1000)
    offset: Offset = 0


class ExternalPaperParameters(PaperParameters):
    external_id: FilterValue
    """An arXiv id."""


class PaperListParameters(RequestParameters):
    q: str = Field(default="", max_length=200)
    """A case-insensitive substring of the title, the id or an author's name."""
    limit: ResultLimit = 50
    offset: Offset = 0


class BridgeParameters(RequestParameters):
    verdict: list[Literal["exact", "inexact", "wrong", "unjudged"]] = Field(
        default=[], max_length=50
    )
    evidence: list[Evidence] = Field(default=[], max_length=50)
    min_similarity: float | None = Field(default=None, ge=-1, le=1)
    limit: ResultLimit = 20
    offset: Offset = 0


class ExampleParameters(RequestParameters):
    kind: FilterValues = []
    split: FilterValues = []
    corpus: FilterValues = []
    error_class: FilterValues = []
    q: str = Field(default="", max_length=200)
    """A case-insensitive substring of the theorem's name, the error or the failing proof."""
    limit: ResultLimit = 20
    offset: Offset = 0
