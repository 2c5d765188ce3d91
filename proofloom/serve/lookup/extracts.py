"""The SQL queries that populate the lookup tables.

The first column of each query is the key. The columns `record` and `detail` contain JSON, and
those named `folded_…` are stored after `fold_filter_text`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from proofloom.search.adapters import STATEMENT_NAME_SQL
from proofloom.serve.parameters import EDGE_LABELS, FACETS
from proofloom.serve.responses import Example

#: The bit flags of a link's `types` column.
LABEL_BITS = {label: 1 << number for number, label in enumerate(EDGE_LABELS)}
WRITTEN_BIT, UNWRITTEN_BIT = 1 << 14, 1 << 15


class Extract(NamedTuple):
    source_tables: tuple[str, ...]
    """The warehouse tables that the queries read. Nothing is extracted while the first is empty."""
    queries: Mapping[str, str]
    setup_sql: str = ""
    """SQL that creates the temporary tables that the queries share."""
    is_partitioned: bool = True
    """Whether each corpus or month can be extracted independently."""


def _build_json_sql(*columns: str, **values: str) -> str:
    fields = {name: f'"{name}"' for name in columns} | values
    pairs = ", ".join(f"'{name}', {value}" for name, value in fields.items())
    return f"json_object({pairs})::VARCHAR"


def _build_node_sql(
    formality: str, name: str, body: str, paper_id: str, source: str, title: str
) -> str:
    return _build_json_sql(
        "kind",
        line="line" if formality == "formal" else "NULL",
        ref_uncertainty="NULL" if formality == "formal" else "ref_uncertainty",
        statement_id="id",
        name=name,
        formality=f"'{formality}'",
        body=f"coalesce({body}, '')",
        slogan="tagline",
        paper_id=paper_id,
        source=source,
        title=title,
    )


_MODULE = "corpus || ':' || coalesce(module, '')"
_FLAGS = ("is_private", "is_protected", "is_deprecated", "uses_sorry")
_FLAG_LIST = ", ".join(f"if({flag}, '{flag.partition('_')[2]}', NULL)" for flag in _FLAGS)
_FORMAL_DETAIL = _build_json_sql(
    "docstring",
    "module",
    members="coalesce(members, [])",
    flags=f"list_filter([{_FLAG_LIST}], lambda flag: flag IS NOT NULL)",
    slogan_method="method",
)
_FORMAL_NODE = _build_node_sql("formal", "name", "signature", _MODULE, "corpus", "module")
DECLARATIONS = Extract(
    ("declarations", "taglines"),
    {
        "nodes": f"""
            SELECT id, {_FORMAL_NODE} AS record, {_FORMAL_DETAIL} AS detail
            FROM declarations LEFT JOIN taglines USING (id)
        """,
        "names": """
            SELECT DISTINCT unnest(coalesce(members, []) || [name]) AS key, id,
                2 * (key != name)::INTEGER + coalesce(is_private, false)::INTEGER AS distance
            FROM declarations
        """,
        "contents": f"SELECT {_MODULE} AS key, id FROM declarations ORDER BY key, line, id",
        "counts": """
            SELECT 'formal', corpus AS source, kind, count(*) AS count
            FROM declarations GROUP BY corpus, kind
        """,
    },
)

_SOURCE = "if(arxiv_id IS NULL, 'local', 'arXiv')"
_YEAR = "try_cast(month[:4] AS INTEGER)"
_PAPER = _build_json_sql(
    "paper_id",
    "title",
    "abstract",
    "month",
    "license",
    formality="'informal'",
    source=_SOURCE,
    external_id="arxiv_id",
    url="if(regexp_matches(url, '^https?://'), url, NULL)",
    authors="coalesce(authors, [])",
    categories="coalesce(categories, [])",
    year=_YEAR,
)
_INFORMAL_DETAIL = _build_json_sql(
    "proof",
    "note",
    "label",
    "ref",
    "section",
    "targets",
    lean="nullif(lean, [])",
    slogan_method="method",
)
_INFORMAL_NODE = _build_node_sql(
    "informal", STATEMENT_NAME_SQL, "body", "paper_id", _SOURCE, "title"
)
STATEMENTS = Extract(
    ("papers", "statements", "taglines"),
    {
        "nodes": f"""
            SELECT id, {_INFORMAL_NODE} AS record, {_INFORMAL_DETAIL} AS detail
            FROM statements LEFT JOIN papers USING (paper_id) LEFT JOIN taglines USING (id)
        """,
        "papers": f"""
            SELECT paper_id AS key, paper_id, {_PAPER} AS record, {_SOURCE} AS source,
                coalesce(title, '') AS folded_title,
                coalesce(array_to_string(authors, '; '), '') AS folded_authors,
                lower(concat(' ', array_to_string(categories, ' '), ' ')) AS categories
            FROM papers ORDER BY paper_id
        """,
        "contents": "SELECT paper_id, id FROM statements ORDER BY paper_id, position, id",
        # The first statement of each run of statements under the same headings.
        "sections": """
            SELECT paper_id, id, section FROM statements
            QUALIFY len(section) > 0 AND section IS DISTINCT FROM
                lag(section) OVER (PARTITION BY paper_id ORDER BY position, id)
            ORDER BY paper_id, position, id
        """,
        "counts": f"""
            SELECT 'informal', {_SOURCE} AS source, kind, count(*) AS count
            FROM statements LEFT JOIN papers USING (paper_id) GROUP BY 2, kind
        """,
    },
)


def _build_label_bit_sql(label: str) -> str:
    cases = " ".join(f"WHEN '{name}' THEN {bit}" for name, bit in LABEL_BITS.items())
    return f"CASE {label} {cases} ELSE 0 END"


def _build_links_sql(edges: str, types: str) -> str:
    return f"""
        CREATE TABLE links AS
        SELECT src_id, dep_id, bit_or({types})::USMALLINT AS types
        FROM {edges} WHERE dep_id IS NOT NULL GROUP BY src_id, dep_id;
        CREATE TABLE users AS SELECT dep_id AS id, count(*) AS n FROM links GROUP BY dep_id
    """


# The first page lists the least used dependencies and the most used dependents, which are the most
# informative.
_ADJACENCY_QUERIES = {
    "src": f"""
        SELECT src_id, dep_id AS far, types FROM links JOIN users ON id = dep_id
        ORDER BY src_id, types & {WRITTEN_BIT} DESC, n, dep_id
    """,
    "dep": """
        SELECT dep_id, src_id AS far, types FROM links LEFT JOIN users ON id = src_id
        ORDER BY dep_id, n DESC NULLS LAST, src_id
    """,
}
FORMAL_LINKS = Extract(
    ("formal_references", "declarations"),
    _ADJACENCY_QUERIES,
    _build_links_sql(
        "formal_edges",
        f"({_build_label_bit_sql('edge_type')}) | "
        f"CASE WHEN written THEN {WRITTEN_BIT} WHEN NOT written THEN {UNWRITTEN_BIT} ELSE 0 END",
    ),
    is_partitioned=False,
)
INFORMAL_LINKS = Extract(
    ("informal_edges",),
    _ADJACENCY_QUERIES
    | {
        "cited": """
            SELECT DISTINCT src_id, dep_paper_id FROM informal_edges
            WHERE dep_id IS NULL AND dep_paper_id IS NOT NULL ORDER BY ALL
        """
    },
    _build_links_sql(
        "informal_edges",
        f"coalesce(list_bit_or(list_transform(methods, lambda m: {_build_label_bit_sql('m')})), 0)",
    ),
)

_EVIDENCE = "if(method = 'author', 'author', if(verdict IS NULL, 'guess', 'judge'))"
_MATCH = _build_json_sql(
    "declaration_id",
    "statement_id",
    "similarity",
    "verdict",
    "method",
    "judge",
    "reason",
    "confidence",
    evidence=_EVIDENCE,
)
_SIMILARITY_ORDER = "similarity DESC NULLS FIRST, declaration_id, statement_id"
BRIDGE = Extract(
    ("bridge_edges",),
    {
        "counterparts": f"""
            SELECT key, {_MATCH} AS record
            FROM bridge_edges, unnest([declaration_id, statement_id]) AS ends(key)
            ORDER BY key, list_position(['exact', 'inexact', NULL, 'wrong'], verdict),
                method != 'author', confidence DESC, {_SIMILARITY_ORDER}
        """,
        "bridge": f"""
            SELECT '', {_MATCH} AS record, coalesce(verdict, 'unjudged') AS verdict, similarity,
                {_EVIDENCE} AS evidence
            FROM bridge_edges ORDER BY {_SIMILARITY_ORDER}
        """,
    },
)

_SIMILAR_MATCH = _build_json_sql("far", "similarity", method="'embedding'")
SIMILAR = Extract(
    ("similar_statements",),
    {
        "similar": f"""
            SELECT key, {_SIMILAR_MATCH} AS record FROM (
                SELECT unnest([statement_id, other_id]) AS key,
                    unnest([other_id, statement_id]) AS far, similarity FROM similar_statements
            ) ORDER BY key, similarity DESC, far
        """
    },
)

_EXAMPLE = _build_json_sql(*sorted(Example.model_fields.keys() - {"statement_id"}))
EXAMPLES = Extract(
    ("repair_examples",),
    {
        "examples": f"""
            SELECT example_id, {_EXAMPLE} AS record, {", ".join(FACETS)},
                lower(concat_ws(chr(10), name, error, incorrect_proof)) AS searched
            FROM repair_examples ORDER BY example_id
        """
    },
)

EXTRACTS = (DECLARATIONS, STATEMENTS, FORMAL_LINKS, INFORMAL_LINKS, BRIDGE, SIMILAR, EXAMPLES)
LOOKUP_TABLES = tuple(dict.fromkeys(name for extract in EXTRACTS for name in extract.queries))
