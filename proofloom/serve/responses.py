"""Response models. Names follow TheoremGraph's API where it has one, and JSON omits None."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Formality = Literal["formal", "informal"]

Evidence = Literal["author", "judge", "guess"]


class ResponseModel(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Node(ResponseModel):
    """A Lean declaration, or a statement in a paper."""

    statement_id: str
    name: str
    kind: str
    formality: Formality
    body: str
    """The signature without the name, or LaTeX."""
    slogan: str | None = None
    """The tagline."""
    paper_id: str
    """The id of its paper, or `corpus:Module`."""
    source: str
    """The corpus name, `arXiv` or `local`."""
    title: str | None = None
    """The paper's title, or the module."""
    ref_uncertainty: str | None = None
    """Why the number in a statement's `name` may differ from the printed one."""


class Paper(ResponseModel):
    """A paper, or a Lean module."""

    paper_id: str
    formality: Formality
    title: str | None = None
    source: str
    external_id: str | None = None
    """The arXiv id."""
    url: str | None = None
    authors: list[str] = []
    categories: list[str] = []
    abstract: str | None = None
    month: str | None = None
    year: int | None = None
    license: str | None = None


class LabelTarget(ResponseModel):
    """An equation, list item or section that a statement labels or references."""

    label: str
    kind: str
    """`equation`, `item` or `section`."""
    number: str | None = None
    latex: str | None = None
    """The equation or the item's text, if it is outside the citing statement."""
    statement_id: str | None = None
    """The statement that contains it, in its body or its proof."""


class Statement(Node):
    url: str | None = None
    """The URL of the source line, the public documentation, or the paper on arXiv."""
    paper: Paper
    slogan_method: str | None = None
    """`llm:MODEL`, or the field that a model-free tagline was derived from."""
    proof: str | None = None
    note: str | None = None
    label: str | None = None
    ref: str | None = None
    section: list[str] | None = None
    """The headings that enclose it, outermost first."""
    targets: list[LabelTarget] | None = None
    lean: list[str] | None = None
    """The declarations that its blueprint names, whether or not they are loaded."""
    docstring: str | None = None
    module: str | None = None
    line: int | None = None
    members: list[str] = []
    flags: list[str] = []
    """Any of `private`, `protected`, `deprecated` and `sorry`."""


class Hit(Node):
    score: float
    """The ranking score. It is not comparable across queries."""
    similarity: float | None = None
    """The cosine similarity to the query, if the index has embeddings."""
    url: str | None = None
    external_id: str | None = None
    authors: list[str] = []
    categories: list[str] = []
    year: int | None = None


class Hits(ResponseModel):
    results: list[Hit]


class Neighbour(Node):
    depth: int


class Edge(ResponseModel):
    """An edge that states that `src_id` depends on `dep_id`."""

    src_id: str
    dep_id: str
    edge_type: str | None = None
    """The type of a formal edge."""
    written: bool | None = None
    """For a `proof` or `def` edge, whether the source text names the dependency."""
    methods: list[str] | None = None
    """The extraction methods of an informal edge."""

    @property
    def labels(self) -> list[str]:
        return [self.edge_type] if self.edge_type else self.methods or []


class Page(ResponseModel):
    total: int
    next_offset: int | None = None
    """The offset of the next page. It is absent on the last page."""


class Hop(Page):
    """The first hop in one direction."""

    by_type: dict[str, int]
    """The neighbour count for each edge type or method, before filtering."""
    truncated: bool
    """Whether `limit` truncated the traversal, at any depth."""


class Match(ResponseModel):
    similarity: float | None = None
    verdict: str | None = None
    """`exact`, `inexact` or `wrong`; absent when unjudged."""
    method: str
    """`author` or `embedding`."""
    evidence: Evidence | None = None
    """For a bridge edge: an author's tag, a judge's verdict, or only a guess."""
    confidence: float | None = None
    """The estimated probability that an author would link the two."""
    judge: str | None = None
    reason: str | None = None


class Counterpart(Node, Match):
    url: str | None = None


class Neighbourhood(ResponseModel):
    root: Statement
    nodes: list[Neighbour]
    """The root, and then its neighbours, nearest first."""
    edges: list[Edge]
    uses: Hop | None = None
    used_by: Hop | None = None
    counterparts: list[Counterpart]
    """The statements that bridge edges link to the root, best first."""
    similar: list[Counterpart]
    """Near-duplicate statements in other papers."""
    cited_papers: list[Paper]
    """The papers that the root cites without naming a statement."""


class Contents(Page):
    paper: Paper
    statements: list[Node]
    dependencies: list[Edge]
    """The outgoing edges of the statements on this page."""


class Papers(Page):
    papers: list[tuple[Paper, int]]
    """Each paper, with its statement count."""


class Pair(Match):
    declaration: Node
    statement: Node


class Matches(Page):
    matches: list[Pair]


class Corpus(ResponseModel):
    name: str
    revision: str
    kind: str
    declarations: int


class Sources(ResponseModel):
    corpora: list[Corpus]
    papers: int
    statements: int
    bridge_edges: int
    repair_examples: int
    kinds: dict[Formality, dict[str, int]]
    searchable: bool


class Example(ResponseModel):
    example_id: str
    kind: str
    split: str
    corpus: str
    error_class: str | None = None
    name: str | None = None
    module: str | None = None
    statement_id: str | None = None
    """The id of the example's theorem, if the graph contains it."""
    correct_proof: str
    incorrect_proof: str
    error: str
    line: int | None = None
    col: int | None = None
    line_at_error: str | None = None
    state_at_error: str | None = None
    explanation: str
    fix_suggestion: str
    correct_name: str | None = None
    incorrect_name: str | None = None


class Examples(Page):
    facets: dict[str, dict[str, int]]
    """The example count for each value of each filter, before filtering."""
    filtered_facets: dict[str, dict[str, int]]
    """The same counts among the examples that pass all the other filters."""
    examples: list[Example]


class Problem(ResponseModel):
    detail: str


def get_next_offset(total: int, offset: int, limit: int) -> int | None:
    return offset + limit if offset + limit < total else None
