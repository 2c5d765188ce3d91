"""Tables of the search stages."""

from proofloom.warehouse.schema import Column, Table

_ID_COLUMN = Column("id", "VARCHAR", "A declaration's or a statement's id")

TAGLINES = Table(
    "taglines",
    "What each declaration and statement says, in plain words.",
    (
        _ID_COLUMN,
        Column("tagline", "VARCHAR", "One to four sentences"),
        Column(
            "method",
            "VARCHAR",
            "`llm:MODEL`, `imported`, or what it was made from: `docstring`, `signature` or "
            "`statement`",
        ),
        Column(
            "stage", "INTEGER", "The prompt of the chain that gave it, 1 to 4; null with no LLM"
        ),
    ),
    sort_key="id",
    lineage={
        "id": "declarations.id statements.id",
        "tagline": (
            "declarations.name declarations.signature declarations.docstring "
            "formal_references.dep_name statements.note statements.body informal_edges.dep_id "
            "papers.abstract statements.slogan"
        ),
    },
)

EMBEDDINGS = Table(
    "embeddings",
    "A vector for each declaration's name and signature, and for each tagline that says more.",
    (
        _ID_COLUMN,
        Column("representation", "VARCHAR", "`tagline` or `signature`"),
        Column("model", "VARCHAR", "The embedder"),
        Column(
            "space",
            "VARCHAR",
            "A hash of the model, its precision, token limit and instructions, and of "
            "its commit after `proofloom model update`",
        ),
        Column("vector", "FLOAT[]", "Of length 1, and comparable only within one `space`"),
    ),
    lineage={
        "id": "taglines.id",
        "vector": "taglines.tagline declarations.name declarations.signature",
    },
)

SEARCH_CALIBRATION = Table(
    "search_calibration",
    "The parameters of search and the bridge that depend on the embedder, and their sources.",
    (
        Column(
            "parameter",
            "VARCHAR",
            "`cosine_scale`, `cosine_offset`, `dense_weights` or `bridge_floor`",
        ),
        Column("value", "VARCHAR", "In JSON; `null` selects the shipped weights"),
        Column(
            "method",
            "VARCHAR",
            "`fitted` to this home, `shipped` with Proofloom, or a `fallback` for too little data",
        ),
        Column("detail", "VARCHAR", "The data that it came from, and any held-out scores"),
        Column("space", "VARCHAR", "The `space` of the embeddings that it applies to"),
    ),
    sort_key="parameter",
    lineage={"value": "embeddings.vector declarations.docstring statements.body statements.lean"},
)

BRIDGE_EDGES = Table(
    "bridge_edges",
    "Lean declarations, and the statements of papers that an author or a model links them to.",
    (
        Column("declaration_id", "VARCHAR", "The declaration"),
        Column("statement_id", "VARCHAR", "The statement"),
        Column("similarity", "DOUBLE", "The cosine of their vectors; null without embeddings"),
        Column("method", "VARCHAR", "`author` for a blueprint's `\\lean` tag, or `embedding`"),
        Column("verdict", "VARCHAR", "`exact`, `inexact` or `wrong`; null when unjudged"),
        Column("judge", "VARCHAR", "The model that gave the verdict"),
        Column("reason", "VARCHAR", "Its reason"),
        Column("declaration_context", "VARCHAR[]", "The declarations that its type and fields use"),
        Column("statement_context", "VARCHAR[]", "The statements of its paper that it refers to"),
        Column(
            "confidence",
            "DOUBLE",
            "The estimated probability that an author would link them; null for an author's link",
        ),
    ),
    sort_key="declaration_id, statement_id",
    lineage={
        "declaration_id": "declarations.id",
        "statement_id": "statements.id",
        "similarity": "embeddings.vector",
        "method": "statements.lean",
        "confidence": "embeddings.vector declarations.signature statements.body",
        "verdict reason": "declarations.signature statements.body taglines.tagline",
        "declaration_context": "formal_references.dep_name",
        "statement_context": "informal_edges.dep_id",
    },
)

SIMILAR_STATEMENTS = Table(
    "similar_statements",
    "Statements of different papers that are nearly the same. Each pair has one row.",
    (
        Column("statement_id", "VARCHAR", "The later by month, and then by `paper_id`"),
        Column("other_id", "VARCHAR", "The earlier"),
        Column("similarity", "DOUBLE", "The cosine of their vectors"),
    ),
    sort_key="statement_id, other_id",
    lineage={"statement_id other_id": "statements.id", "similarity": "embeddings.vector"},
)

TABLES: tuple[Table, ...] = (
    TAGLINES,
    EMBEDDINGS,
    SEARCH_CALIBRATION,
    BRIDGE_EDGES,
    SIMILAR_STATEMENTS,
)
