"""Adapters that present declarations and statements to the search stages in one schema."""

from collections.abc import Callable
from dataclasses import dataclass

from proofloom.search.row import Formality, Row
from proofloom.search.taglines import Tagline, TaglineSubject
from proofloom.search.text import descriptions


@dataclass(frozen=True)
class EntryAdapter:
    formality: Formality
    subjects_sql: str
    """The query for the rows that `build_subject` takes."""
    subjects_with_context_sql: str
    """`subjects_sql` plus the context columns that only LLM prompts use."""
    build_subject: Callable[[Row], TaglineSubject]
    entries_sql: str
    """SQL for id, name, kind, source, line, text, prose, members, members_text and flags."""
    edges_sql: str
    """SQL for src_id, dep_id and `stated`: whether the dependency occurs in the statement."""
    sources_sql: str = "SELECT NULL::VARCHAR AS source WHERE false"
    """SQL for `source` and further columns that the index adds to each entry of that source."""


def _build_declaration_subject(row: Row) -> TaglineSubject:
    name, signature, docstring = row["name"], row["signature"] or "", row["docstring"] or ""
    if slogan := row.get("slogan"):
        fallback = Tagline(row["id"], slogan, "imported")
    elif docstring.strip():
        fallback = Tagline(
            row["id"], descriptions.build_docstring_tagline(name, docstring), "docstring"
        )
    else:
        fallback = Tagline(
            row["id"], descriptions.build_signature_tagline(name, signature), "signature"
        )
    return TaglineSubject(
        fallback,
        "Lean declaration",
        f"{docstring}\n{row['kind']} {name} {signature}".strip(),
        {"Its type and fields use": row.get("stated"), "Declared next to it": row.get("beside")},
        {"Its module": row["module"], "Its proof or value uses": row.get("used")},
        skips_llm=bool(slogan),
    )


def _build_statement_subject(row: Row) -> TaglineSubject:
    slogan = row.get("slogan")
    fallback_text = (
        slogan or descriptions.build_statement_tagline(row["note"], row["body"]) or row["kind"]
    )
    return TaglineSubject(
        Tagline(row["id"], fallback_text, "imported" if slogan else "statement"),
        row["kind"],
        f"({row['note']}) {row['body']}" if row["note"] else row["body"],
        {
            "The text before it": row.get("context_before"),
            "It depends on": row.get("dependencies"),
            "Its proof": row.get("proof"),
            "The text after it": row.get("context_after"),
        },
        {"The paper": row.get("abstract"), "The proofs of its dependencies": row.get("proofs")},
        skips_llm=bool(slogan or not row["body"]),
    )


_IS_STATED_SQL = "edge_type IN ('sig', 'extends', 'field')"

FORMAL = EntryAdapter(
    "formal",
    "SELECT id, name, kind, module, signature, docstring, slogan FROM declarations ORDER BY id",
    f"""
    WITH dependencies AS (
        SELECT DISTINCT src_id, {_IS_STATED_SQL} AS stated,
            concat_ws(' ', dep_name, left(signature, 300), '-- ' || left(docstring, 300)) AS shown
        FROM formal_references LEFT JOIN declarations ON name = dep_name AND module = dep_module
        WHERE mention IS NULL
    ), context AS (
        SELECT src_id AS id,
            string_agg(shown, chr(10) ORDER BY shown) FILTER (stated) AS stated,
            string_agg(shown, chr(10) ORDER BY shown) FILTER (NOT stated) AS used
        FROM dependencies GROUP BY src_id
    )
    SELECT *, concat_ws(
        chr(10), lag(name || ' ' || signature) OVER file, lead(name || ' ' || signature) OVER file
    ) AS beside
    FROM declarations LEFT JOIN context USING (id)
    WINDOW file AS (PARTITION BY module ORDER BY line, id) ORDER BY id
    """,
    _build_declaration_subject,
    """
    SELECT id, name, kind, coalesce(module, '') AS source, line, coalesce(signature, '') AS text,
        docstring AS prose, members, members_text,
        list_filter([
            if(is_private, 'private', NULL),
            if(is_protected, 'protected', NULL),
            if(is_deprecated, 'deprecated', NULL),
            if(is_tactic_object, 'tactic', NULL),
            if(uses_sorry, 'sorry', NULL)
        ], lambda flag: flag IS NOT NULL) AS flags
    FROM declarations
    """,
    f"SELECT src_id, dep_id, {_IS_STATED_SQL} AS stated FROM formal_edges",
)

#: A heading of several words, such as "Marriage theorem", names the statement as a note does.
_NAMED_HEADING_SQL = r"if(contains(rtrim(heading, '.\ '), ' '), rtrim(heading, '.\ '), NULL)"
#: The name under which a row of `statements` is shown.
STATEMENT_NAME_SQL = f"""
    concat_ws(
        ' ', coalesce({_NAMED_HEADING_SQL}, upper(kind[1]) || kind[2:]), ref, '(' || note || ')'
    )
"""

INFORMAL = EntryAdapter(
    "informal",
    "SELECT id, kind, note, body, slogan FROM statements ORDER BY id",
    """
    WITH context AS (
        SELECT src_id AS id,
            string_agg(body, chr(10) ORDER BY dep_id) AS dependencies,
            string_agg(proof, chr(10) ORDER BY dep_id) AS proofs
        FROM informal_edges JOIN statements ON id = dep_id GROUP BY src_id
    )
    SELECT statements.*, dependencies, proofs, concat_ws(chr(10), title, abstract) AS abstract
    FROM statements LEFT JOIN papers USING (paper_id) LEFT JOIN context USING (id) ORDER BY id
    """,
    _build_statement_subject,
    f"""
    SELECT id, {STATEMENT_NAME_SQL} AS name,
        kind, paper_id AS source, NULL::INTEGER AS line, body AS text,
        nullif(concat_ws(' ', {_NAMED_HEADING_SQL}, note), '') AS prose,
        NULL::VARCHAR[] AS members, NULL::VARCHAR AS members_text, []::VARCHAR[] AS flags,
        lower(ref) AS number, ref_uncertainty
    FROM statements
    """,
    "SELECT src_id, dep_id, list_contains(methods, 'deterministic') AS stated FROM informal_edges",
    """
    SELECT paper_id AS source,
        concat_ws(' ', paper_id, left(title, 300), array_to_string(authors[:50], ' ')) AS paper
    FROM papers
    """,
)
