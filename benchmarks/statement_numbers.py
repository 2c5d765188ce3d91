"""Compares the statement numbers of Proofloom and arxitex with those that pdflatex printed.

    python benchmarks/statement_numbers.py DIRECTORY [PYTHON_WITH_ARXITEX]

DIRECTORY has one document per subdirectory, and NUMBERS.tsv with `slug`, `label` and `number`.
arxitex is configured to drop invalid statements instead of whole papers, which favours it.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

from proofloom.papers.latex import read_document

ARXITEX_SCRIPT = """
import json, sys
from arxitex import Parser
parser = Parser(focus="statements", validation="statement")
numbers = {}
for path in sys.argv[1:]:
    try:
        statements = parser.parse(path=path).statements
        numbers[path] = {item.label: item.ref for item in statements if item.label}
    except Exception:
        numbers[path] = {}
print(json.dumps(numbers))
"""


def parse_directory(directory):
    paths = [path for path in directory.rglob("*") if path.is_file() and path.suffix != ".aux"]
    return read_document(
        {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    )


def print_accuracy(name, numbers, rows):
    correct_count = sum(numbers[row["slug"]].get(row["label"]) == row["number"] for row in rows)
    print(
        f"{name}: {correct_count} of {len(rows)} numbers correct ({correct_count / len(rows):.1%})"
    )


def main(directory, arxitex_python=None):
    root = Path(directory)
    with (root / "NUMBERS.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    documents = {
        path.name: parse_directory(path) for path in sorted(root.iterdir()) if path.is_dir()
    }
    statements = [statement for document in documents.values() for statement in document.statements]
    proof_count = sum(statement.proof is not None for statement in statements)
    print(f"{len(documents)} documents: {len(statements)} statements, {proof_count} with a proof")
    proofloom_numbers = {
        slug: {statement.label: statement.ref for statement in parsed.statements}
        for slug, parsed in documents.items()
    }
    print_accuracy("Proofloom", proofloom_numbers, rows)
    if arxitex_python:
        paths = sorted({str(root / row["slug"]) for row in rows})
        process = subprocess.run(
            [arxitex_python, "-c", ARXITEX_SCRIPT, *paths], capture_output=True, check=True
        )
        arxitex_numbers = json.loads(process.stdout.splitlines()[-1])
        print_accuracy(
            "arxitex", {Path(path).name: numbers for path, numbers in arxitex_numbers.items()}, rows
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
