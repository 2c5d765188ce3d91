"""Writes the graph in TheoremGraph's released layout."""

import json
from pathlib import Path

from proofloom.core.errors import ProofloomError
from proofloom.pipeline.theoremgraph.layout import CSV_LAYOUTS
from proofloom.warehouse.delta import quote_literal
from proofloom.warehouse.views import Warehouse

CARD_FILE_NAME = "README.md"
EXPORT_FILE_NAMES = (*(f"{name}.csv" for name in CSV_LAYOUTS), CARD_FILE_NAME)

_MACROS = r"""
    CREATE OR REPLACE MACRO uuid_of(kind, id) AS md5(kind || ' ' || id)::UUID;
    CREATE OR REPLACE MACRO python_list(items) AS '[' || coalesce(array_to_string(list_transform(
        items, lambda item: '''' || regexp_replace(item, '([\\''])', '\\\1', 'g') || ''''
    ), ', '), '') || ']';
    -- The space stops a spreadsheet from evaluating the cell. LaTeX and `add` both ignore it.
    CREATE OR REPLACE MACRO cell(value) AS nullif(
        if(left(value::VARCHAR, 1) IN ('=', '+', '-', '@'), ' ' || value, value::VARCHAR), ''
    );
"""

_PAPER_COLUMNS = """
    SELECT uuid_of('paper', paper_id) AS paper_id, coalesce(title, paper_id) AS title,
        python_list(authors) AS authors, url, python_list(categories) AS categories,
        month || '-01 00:00:00+00:00' AS updated_at, papers.paper_id AS repo_slug,
        arxiv_id, license, abstract,
"""

#: Columns that a query omits are exported as empty.
_QUERIES = {
    "paper_arxiv": f"""
        {_PAPER_COLUMNS} 'paper' AS kind, 'arXiv' AS source
        FROM papers WHERE arxiv_id IS NOT NULL ORDER BY papers.paper_id
    """,
    "paper_lean_community": f"""
        {_PAPER_COLUMNS} if(
            papers.paper_id IN (SELECT paper_id FROM statements WHERE len(lean) > 0),
            'blueprint', 'paper'
        ) AS kind
        FROM papers WHERE arxiv_id IS NULL ORDER BY papers.paper_id
    """,
    "paper_lean_repo": """
        SELECT DISTINCT uuid_of('corpus', corpus) AS paper_id, 'lean_repo' AS kind,
            'Lean Repo' AS source, corpus AS title, '[]' AS authors, '[]' AS categories,
            corpus AS repo_slug
        FROM declarations ORDER BY corpus
    """,
    "statement_informal": """
        SELECT uuid_of('statement', id) AS statement_id, uuid_of('paper', paper_id) AS paper_id,
            'informal' AS formality, kind, body, proof, position AS ordinal, ref, label,
            array_to_string(lean, ', ') AS lean, note, context_before AS pre_context,
            context_after AS post_context
        FROM statements ORDER BY statements.paper_id, position
    """,
    "statement_formal": """
        SELECT uuid_of('statement', id) AS statement_id, uuid_of('corpus', corpus) AS paper_id,
            'formal' AS formality, kind, name || ' ' || nullif(signature, '') AS body,
            replace(module, '.', '/') || '.lean' AS file_path, name AS decl_name, module, docstring,
            if(kind = 'instance', 'True', 'False') AS is_instance
        FROM declarations ORDER BY id
    """,
    "informal_dependency": """
        SELECT uuid_of('statement', src_id) AS src_id, uuid_of('statement', dep_id) AS dep_id,
            nullif(dep_paper_id, paper_id) AS cite_key, uuid_of('paper', cite_key) AS cite_id,
            python_list(list_transform(methods, lambda method: if(
                method = 'notation' AND list_contains(rules, 'llm_notation'), 'llm', method
            ))) AS methods
        FROM informal_edges AS e JOIN statements ON id = src_id
        ORDER BY e.src_id, dep_paper_id, e.dep_id
    """,
    "formal_dependency": """
        SELECT uuid_of('statement', src_id) AS src_id, uuid_of('statement', dep_id) AS dep_id,
            edge_type, position
        FROM formal_edges AS e LEFT JOIN (
            VALUES ('hypothesis', 'hyp'), ('both', 'hyp'),
                ('conclusion', 'conclusion'), ('both', 'conclusion')
        ) AS positions(role, position) USING (role)
        WHERE edge_type != 'origin'
        ORDER BY e.src_id, e.dep_id, edge_type, position
    """,
    "slogan": """
        SELECT uuid_of('slogan', id) AS slogan_id, uuid_of('statement', id) AS statement_id,
            coalesce('stage-' || stage, method) AS prompt_name,
            CASE WHEN starts_with(method, 'llm:') THEN method[5:]
                WHEN method = 'imported' THEN method END AS model_name,
            tagline AS slogan, 'False' AS insufficient_context
        FROM taglines ORDER BY id
    """,
    "ref_uncertainty": """
        SELECT uuid_of('statement', id) AS statement_id, ref_uncertainty
        FROM statements WHERE ref_uncertainty IS NOT NULL ORDER BY paper_id, position
    """,
}


def write_theoremgraph(warehouse: Warehouse, directory: Path) -> dict[str, int]:
    """Write the CSV files and dataset card to `directory`, and return each file's row count."""
    first_row_query = "SELECT id FROM statements UNION ALL SELECT id FROM declarations LIMIT 1"
    if not warehouse.execute(first_row_query).fetchall():
        raise ProofloomError("There is no graph yet. `proofloom run search` builds it.")
    warehouse.execute(_MACROS).close()
    directory.mkdir()
    row_counts = {}
    for name, query in _QUERIES.items():
        query_columns = warehouse.query_relation(query).columns
        cells = ", ".join(
            f'{f"cell(t.{column})" if column in query_columns else "NULL"} AS "{column}"'
            for column in CSV_LAYOUTS[name].header.split()
        )
        target = quote_literal(str(directory / f"{name}.csv"))
        cursor = warehouse.execute(f"COPY (SELECT {cells} FROM ({query}) AS t) TO {target}")
        row_counts[f"{name}.csv"] = cursor.fetchall()[0][0]
    configs = [
        {"config_name": n, "data_files": f"{n}.csv"} for n in CSV_LAYOUTS if row_counts[f"{n}.csv"]
    ]
    (directory / CARD_FILE_NAME).write_text(
        f"---\nconfigs: {json.dumps(configs)}\n---\n\n"
        "# A graph of mathematical statements\n\n"
        "Made by Proofloom, in the layout of TheoremGraph (arXiv 2606.25363). Each text keeps the "
        "licence of its source. A slogan with no `model_name` was made without a model.\n",
        encoding="utf-8",
    )
    return row_counts
