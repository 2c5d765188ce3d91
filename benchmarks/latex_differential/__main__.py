"""Compares statement numbers with those of pdflatex, which must be on the path.

    python -m benchmarks.latex_differential generated SEED COUNT CACHE_DIRECTORY
    python -m benchmarks.latex_differential documents CACHE_DIRECTORY FILE.tex...

`generated` draws random papers until COUNT of them compile without errors. `documents` takes
existing files, such as those in TeX Live's `doc` directory, and gives each statement a label.
The exit code is 1 if a wrong number is not marked uncertain.
"""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from pathlib import Path

from benchmarks.latex_differential.generator import generate_paper
from benchmarks.latex_differential.pdflatex import compile_paper
from proofloom.papers.latex import read_document
from proofloom.papers.latex.kinds import PROOF, infer_environment_kind
from proofloom.papers.latex.records import NotLatex

DECLARATION = re.compile(r"\\(?:\w*new\w*theorem\w*|declaretheorem)(?:\[[^]]*\])?\{(\w+)\}")
ENVIRONMENT_START = re.compile(r"(?m)^[ \t]*\\begin\{(\w+)\}(?:\[[^]\n]*\])*(?=[^[{]|$)")
WORKER_COUNT = 4
TEX_SUFFIXES = (".tex", ".sty", ".cls", ".clo", ".bib", ".bbl")


def compare_numbers(name, files, main, numbers, totals):
    """Add the outcome of each label that starts with `s:` to `totals`, and print the wrong ones."""
    try:
        statements = read_document(files, main).statements
    except NotLatex:
        statements = []
    by_label = {label: item for item in statements for label in item.labels if label[:2] == "s:"}
    expected = {label: number for label, number in numbers.items() if re.fullmatch(r"s:\d+", label)}
    totals["documents"] += 1
    for label in sorted(expected.keys() | by_label.keys()):
        statement = by_label.get(label)
        if statement and statement.ref is None and label in expected and name.endswith(".tex"):
            # The label of an unnumbered statement holds the number of something else.
            totals["without a number"] += 1
            continue
        is_correct = bool(statement) and label in expected and statement.ref == expected[label]
        outcome = "correct" if is_correct else "wrong" if statement else "missing"
        outcome += ", marked uncertain" * bool(statement and statement.ref_uncertainty)
        totals[outcome] += 1
        totals["numbers"] += 1
        if outcome in ("wrong", "missing"):
            actual = statement and statement.ref
            print(f"{name} {label}: expected {expected.get(label)!r}, got {actual!r} ({outcome})")


def compare_generated_papers(totals, seed, paper_count, cache_directory):
    def compile_generated_paper(index):
        files = {path: text.encode() for path, text in generate_paper(seed, index).items()}
        return f"{seed}/{index}", files, *compile_paper(files, "main.tex", cache_directory)

    indices = count()
    with ThreadPoolExecutor(WORKER_COUNT) as pool:
        while missing_count := int(paper_count) - totals["documents"]:
            batch = islice(indices, missing_count)
            for name, files, numbers, errors in pool.map(compile_generated_paper, batch):
                if errors:
                    totals["documents that pdflatex rejects"] += 1
                    print(f"{name}: {errors[0]}", file=sys.stderr)
                else:
                    compare_numbers(name, files, "main.tex", numbers, totals)


def insert_labels(source):
    """Return `source` with a label at the start of each statement that begins a line."""
    declared_names, indices = set(DECLARATION.findall(source)), count()

    def append_label(match):
        kind = infer_environment_kind(match[1])
        is_statement = kind != PROOF and (kind or match[1] in declared_names)
        return match[0] + (rf"\label{{s:{next(indices)}}}" if is_statement else "")

    return ENVIRONMENT_START.sub(append_label, source)


def compare_documents(totals, cache_directory, *paths):
    for path in map(Path, paths):
        siblings = (item for item in path.parent.iterdir() if item.suffix in TEX_SUFFIXES)
        files = {item.name: item.read_bytes() for item in siblings}
        files[path.name] = insert_labels(files[path.name].decode("latin-1")).encode("latin-1")
        numbers, errors = compile_paper(files, path.name, cache_directory)
        # A missing figure or font does not affect the numbers, unless it ends the run.
        if any("Emergency stop" in error or "Fatal" in error for error in errors):
            totals["documents that pdflatex rejects"] += 1
            print(f"{path}: {errors[0]}", file=sys.stderr)
        else:
            compare_numbers(f"{path.parent.name}/{path.name}", files, path.name, numbers, totals)


def main(mode, *arguments):
    totals = Counter()
    {"generated": compare_generated_papers, "documents": compare_documents}[mode](
        totals, *arguments
    )
    for name, value in sorted(totals.items()):
        print(f"{name}: {value}")
    correct_count = totals["correct"] + totals["correct, marked uncertain"]
    print(f"agreement: {correct_count / max(1, totals['numbers']):.2%}")
    return int(bool(totals["wrong"] or totals["missing"]))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
