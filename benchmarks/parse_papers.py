"""Compares parsing speed (statements, bibliography and edges) with arxitex's default mode.

    python benchmarks/parse_papers.py DIRECTORY PYTHON_WITH_ARXITEX

DIRECTORY has one document per subdirectory. Each parser runs on one core and is timed in CPU
seconds, including child processes and excluding imports. Sizes are those of the `.tex` files.
"""

import json
import subprocess
import sys
from pathlib import Path

TIMING_SCRIPT = """
import json, os, sys
{setup}
results = []
for path in sys.argv[1:]:
    start_time = sum(os.times()[:4])
    try:
        statements = len({parse}.statements)
    except Exception:
        statements = 0
    results.append((sum(os.times()[:4]) - start_time, statements))
print(json.dumps(results))
"""
PROOFLOOM_SCRIPT = TIMING_SCRIPT.format(
    setup="from proofloom.papers.parsing import parse_paper\n"
    "from proofloom.papers.sources.locations import locate_papers",
    parse="parse_paper(locate_papers(path)[0])",
)
ARXITEX_SCRIPT = TIMING_SCRIPT.format(
    setup="from arxitex import Parser", parse="Parser().parse(path=path)"
)


def run_timing_script(python, script, documents):
    process = subprocess.run([python, "-c", script, *documents], capture_output=True, check=True)
    return json.loads(process.stdout.splitlines()[-1])


def main(directory, arxitex_python):
    documents = sorted(path for path in Path(directory).iterdir() if path.is_dir())
    sizes = [sum(file.stat().st_size for file in path.rglob("*.tex")) / 1e6 for path in documents]
    proofloom_results, arxitex_results = (
        run_timing_script(sys.executable, PROOFLOOM_SCRIPT, documents),
        run_timing_script(arxitex_python, ARXITEX_SCRIPT, documents),
    )
    groups = {
        "all documents": range(len(documents)),
        "those that arxitex accepts": [
            i for i, (_, statement_count) in enumerate(arxitex_results) if statement_count
        ],
        "those under 0.1 MB": [i for i, size in enumerate(sizes) if size < 0.1],
    }
    for name, indices in groups.items():
        size = sum(sizes[i] for i in indices)
        proofloom_seconds, arxitex_seconds = (
            sum(results[i][0] for i in indices) for results in (proofloom_results, arxitex_results)
        )
        print(
            f"{name} ({len(indices)}, {size:.1f} MB): "
            f"Proofloom {size / proofloom_seconds:.2f} MB/s, "
            f"arxitex {size / arxitex_seconds:.2f} MB/s, "
            f"{arxitex_seconds / proofloom_seconds:.1f} times as fast"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
