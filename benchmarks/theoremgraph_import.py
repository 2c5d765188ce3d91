"""Measures `add theoremgraph` on synthetic tables with the public release's proportions.

    python -m benchmarks.theoremgraph_import STATEMENTS [--months N] [--run]

For each 1,000 statements, of which 200 have text and a slogan, there are 157 papers, 1,564 edges,
33 declarations and 957 formal edges. Rows are not sorted by key.  The baseline is one pass of
Python's `csv.reader` over the same files. `--run` then builds the newest month, with no embedder.
"""

import argparse
import csv
import os
import tempfile
import time
from pathlib import Path

from benchmarks.arxiv_month import measure_command
from proofloom.pipeline.theoremgraph.layout import CSV_LAYOUTS
from proofloom.warehouse import engine

MACROS = r"""
    CREATE MACRO id(kind, i) AS md5(kind || i::BIGINT)::UUID;
    CREATE MACRO prose(i, n) AS repeat(
        'Let $f_{{' || i || '}}\colon X \to Y$ be "' || md5(i::VARCHAR)[:9] || '", and' || chr(10)
        || md5((-i)::VARCHAR) || ' of genus $g$, ', n
    );
    CREATE MACRO open_text(i, n) AS if(i % 5 = 0, prose(i, n), NULL);
    CREATE MACRO yymm(i) AS strftime(DATE '2025-12-01' - to_months((i % {months})::INT), '%y%m');
"""
ROW_QUERIES = {
    "paper_arxiv": """id('p', i) paper_id, prose(i, 1) title, '[''A. Sample'']' authors,
        '[''math.AG'']' categories, yymm(i) || printf('.%05d', i // {months}) arxiv_id,
        prose(i, 12) abstract, prose(-i, 11) reference_ids FROM range({papers}) t(i)""",
    "statement_informal": """id('s', i) statement_id, id('p', i % {papers}) paper_id, 'lemma' kind,
        open_text(i, 4) body, open_text(2 * i, 8) proof, i // {papers} ordinal, i // {papers} "ref",
        'lem:' || i // {papers} "label", open_text(3 * i, 3) pre_context,
        open_text(4 * i, 3) post_context FROM range({statements}) t(i)""",
    "informal_dependency": """id('s', i % {statements}) src_id, 'proof' "location",
        id('s', (i + if(i % 9 = 0, i // 7, {papers} * (1 + i // {statements}))) % {statements})
        dep_id, '[''deterministic'']' methods FROM range({edges}) t(i)""",
    "slogan": """id('g', i) slogan_id, id('s', i) statement_id, 'minimal' prompt_name,
        'model' model_name, prose(i, 4) slogan FROM range(0, {statements}, 5) t(i)""",
    "statement_formal": """id('d', i) statement_id, 'theorem' kind, 'Name.of_' || i decl_name,
        'Lib.M' || i // 45 "module", open_text(i, 2) docstring FROM range({declarations}) t(i)""",
    "formal_dependency": """id('d', i % {declarations}) src_id, ['sig', 'proof'][1 + i % 2]
        edge_type, id('d', hash(i) % {declarations}) dep_id FROM range({declarations} * 29) t(i)""",
}


def write_csv_files(directory, statement_count, month_count):
    sizes = {
        "statements": statement_count,
        "months": month_count,
        "edges": statement_count * 1564 // 1000,
    }
    sizes |= {"papers": statement_count * 157 // 1000, "declarations": statement_count * 33 // 1000}
    with engine.connect_duckdb() as database:
        database.execute(MACROS.format(**sizes))
        for name, rows in ROW_QUERIES.items():
            relation = database.sql(f"SELECT {rows.format(**sizes)}")
            header = CSV_LAYOUTS[name].header.split()
            cells = (f'"{c}"' if c in relation.columns else f'NULL AS "{c}"' for c in header)
            relation.project(", ".join(cells)).write_csv(str(directory / f"{name}.csv"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("statements", type=int)
    parser.add_argument("--months", type=int, default=120, choices=range(1, 133), metavar="N")
    parser.add_argument("--run", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        write_csv_files(directory, options.statements, options.months)
        started_at, files = time.process_time(), list(directory.glob("*.csv"))
        for file in files:
            with file.open(newline="", encoding="utf-8") as text:
                sum(1 for _ in csv.reader(text))
        size = sum(file.stat().st_size for file in files)
        print(f"{size / 1e9:.2f} GB; csv.reader: {time.process_time() - started_at:.1f} s CPU")
        measure_command(["add", "theoremgraph", "public", directory], directory / "home")
        if options.run:
            os.environ["PROOFLOOM_SEARCH__REPRESENTATIONS"] = "[]"
            month = ("--from", "2025-12", "--to", "2025-12")
            measure_command(["run", "month_index", "cross_paper_edges", *month], directory / "home")


if __name__ == "__main__":
    main()
