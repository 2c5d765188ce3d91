"""Tables of the papers stages."""

from proofloom.warehouse.schema import Column, Table

_IMPORTED_FROM_COLUMN = Column(
    "imported_from", "VARCHAR", "The hash of the import that contains it; null if not imported"
)

PAPERS = Table(
    "papers",
    "Papers from arXiv, added from files, or imported from TheoremGraph's tables.",
    (
        Column("paper_id", "VARCHAR", "The arXiv id without a version, or a local paper's name"),
        Column("month", "VARCHAR", "YYYY-MM"),
        Column("title", "VARCHAR", "From arXiv's metadata, or else from the source"),
        Column("arxiv_id", "VARCHAR", "Null for a paper that is not known to be on arXiv"),
        Column("abstract", "VARCHAR", "From arXiv's metadata, or else from the source"),
        Column("authors", "VARCHAR[]", "Each as given names and then family name"),
        Column("categories", "VARCHAR[]", "arXiv's, the primary one first; empty without metadata"),
        Column("license", "VARCHAR", "The address of the licence, from arXiv's metadata"),
        Column("url", "VARCHAR", "The paper's page on arXiv"),
        Column("main_file", "VARCHAR", "The main file of a paper that is not on arXiv"),
        Column("snapshot", "VARCHAR", "The hash that its source is stored under; null if imported"),
        _IMPORTED_FROM_COLUMN,
    ),
    sort_key="paper_id",
)

STATEMENTS = Table(
    "statements",
    "Theorems, lemmas, definitions and the like, with the author's macros expanded.",
    (
        Column("id", "VARCHAR", "`PAPER_ID@LABEL`; with no label, the kind and a hash of the body"),
        Column("paper_id", "VARCHAR", "Its paper"),
        Column("position", "INTEGER", "Its index among the paper's statements, from 0"),
        Column("kind", "VARCHAR", "`theorem`, `lemma`, `definition` and so on"),
        Column("heading", "VARCHAR", "The kind as printed: `Théorème`, `Main Theorem`"),
        Column("ref", "VARCHAR", "The printed number; null for an unnumbered statement"),
        Column("ref_uncertainty", "VARCHAR", "Why `ref` may be wrong; null if no reason is known"),
        Column("label", "VARCHAR", "Its own `\\label`"),
        Column("note", "VARCHAR", "The name or attribution in its heading"),
        Column("body", "VARCHAR", "The statement, in LaTeX; empty if an import withholds it"),
        Column("proof", "VARCHAR", "Its proof, wherever it is in the paper"),
        Column("context_before", "VARCHAR", "The prose that leads up to it"),
        Column("context_after", "VARCHAR", "The prose that follows it"),
        Column("labels", "VARCHAR[]", "Its own label, and those of its equations and items"),
        Column("proof_labels", "VARCHAR[]", "The labels in its proof"),
        Column("lean", "VARCHAR[]", "The declarations that a blueprint's `\\lean` names"),
        Column("uses", "VARCHAR[]", "The labels that a blueprint's `\\uses` names"),
        Column("slogan", "VARCHAR", "The tagline that it was imported with"),
        _IMPORTED_FROM_COLUMN,
        Column("section", "VARCHAR[]", "The headings that enclose it, outermost first, in LaTeX"),
        Column(
            "targets",
            "STRUCT(label VARCHAR, kind VARCHAR, number VARCHAR, latex VARCHAR, "
            "statement_id VARCHAR)[]",
            "The equations, list items and sections that it labels or references",
        ),
    ),
    # Rows are written in order of paper and position, so no month is sorted in memory.
    lineage={
        "id paper_id": "papers.paper_id",
        "slogan imported_from": "papers.imported_from",
        "id position kind heading ref ref_uncertainty label note body proof": "papers.snapshot",
        "context_before context_after labels proof_labels lean uses": "papers.snapshot",
        "section targets": "papers.snapshot",
    },
)

INFORMAL_EDGES = Table(
    "informal_edges",
    "What each statement depends on, within its paper and in others.",
    (
        Column("src_id", "VARCHAR", "The statement that depends"),
        Column("dep_id", "VARCHAR", "The statement depended on; null for a paper cited as a whole"),
        Column("dep_paper_id", "VARCHAR", "The paper depended on"),
        Column("methods", "VARCHAR[]", "Any of `deterministic`, `heuristic` and `notation`"),
        Column("rules", "VARCHAR[]", "The rules of those extractors that proposed it"),
    ),
    sort_key="src_id, dep_paper_id, dep_id",
    lineage={
        "src_id dep_id": "statements.id",
        "dep_paper_id": "statements.paper_id papers.paper_id",
        "dep_id methods rules": (
            "statements.body statements.proof statements.labels statements.uses"
        ),
        "dep_id": "citations.locator_ref citations.label statements.ref statements.ref_uncertainty",
        "dep_paper_id methods rules": "citations.arxiv_id citations.title papers.title",
    },
)

CITATIONS = Table(
    "citations",
    "What statements cite, as their own paper gives it. `informal_edges` has those that resolve.",
    (
        Column("src_id", "VARCHAR", "The citing statement"),
        Column("paper_id", "VARCHAR", "Its paper"),
        Column("rule", "VARCHAR", "`citation`, `prose_citation` or `external_reference`"),
        Column("key", "VARCHAR", "The bibliography key, or the name of an `\\externaldocument`"),
        Column("locator_kind", "VARCHAR", "`theorem` in `\\cite[Thm 2.1]{key}`"),
        Column("locator_ref", "VARCHAR", "`2.1` there"),
        Column("label", "VARCHAR", "The label referred to in an external document"),
        Column("arxiv_id", "VARCHAR", "The arXiv id in the bibliography entry"),
        Column("title", "VARCHAR", "The title in the entry"),
        Column("entry", "VARCHAR", "The entry as text; null if the bibliography lacks the key"),
    ),
    lineage={
        "src_id paper_id": "papers.paper_id",
        "src_id rule key locator_kind locator_ref label arxiv_id title entry": "papers.snapshot",
    },
)

EDGE_QUALITY = Table(
    "edge_quality",
    "The precision and recall of each edge extractor.",
    (
        Column("reference", "VARCHAR", "`blueprint` (the authors' `\\uses`) or `judge` (an LLM)"),
        Column("extractor", "VARCHAR", "`deterministic`, `heuristic`, `notation` or `all`"),
        Column("proposed", "BIGINT", "The edges compared or judged"),
        Column("correct", "BIGINT", "Those that the reference confirms"),
        Column("expected", "BIGINT", "The edges that the blueprints give"),
        Column("precision", "DOUBLE", "`correct / proposed`"),
        Column("recall", "DOUBLE", "`correct / expected`; null for a judge"),
        Column("f1", "DOUBLE", "Their harmonic mean"),
        Column("judge", "VARCHAR", "The judging model"),
    ),
    sort_key="reference, extractor",
    lineage={
        "extractor proposed": "informal_edges.methods",
        "correct precision recall f1": "informal_edges.dep_id statements.uses statements.body",
        "expected": "statements.uses",
    },
)

TABLES: tuple[Table, ...] = (PAPERS, STATEMENTS, INFORMAL_EDGES, CITATIONS, EDGE_QUALITY)
