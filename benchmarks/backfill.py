"""Time and peak memory of a backfill of small months, from the UI through to the bridge.

    python -m benchmarks.backfill [--months 12 400]

Each month has one paper, so this measures orchestration overhead. The baseline is the first size
through `proofloom run`, which executes the same stages in one process.
"""

import argparse
import json
import os
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import dagster as dg
import psutil

from benchmarks.overall.builds import run_cli
from benchmarks.overall.timing import measure_cost
from harness.ui import is_backfill_complete, launch_backfill, start_ui
from proofloom.corpora.graph.dumps import add_declarations
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.months import list_months_between
from proofloom.resources.instance import open_instance
from proofloom.sensors.months import TARGET_ASSETS

PAPER = r"""\documentclass{article}\newtheorem{lemma}{Lemma}\begin{document}
\begin{lemma}\label{finite} The month MONTH has finitely many days. \end{lemma}
\begin{lemma} The month MONTH has a last day. \end{lemma}
\begin{proof} Take the maximum in Lemma~\ref{finite}. \end{proof}
\end{document}
"""
DECLARATION = {"name": "Days.finite", "kind": "theorem", "module": "Days", "signature": ": True"}


def get_descendant_megabytes() -> float:
    """Return the proportional set size of all descendant processes."""
    total = 0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            total += child.memory_full_info().pss
    return total / 1e6


def create_home(directory: Path, months: list[str]) -> Home:
    os.environ["PROOFLOOM_HOME"] = str(directory / "home")
    home = Home.open()
    for month in months:
        (paper := directory / f"paper-{month}.tex").write_text(PAPER.replace("MONTH", month))
        add_papers(home, [paper], month)
    (dump := directory / "dump.jsonl").write_text(json.dumps(DECLARATION))
    add_declarations(home.storage, "days", [dump])
    return home


def measure_command(home: Home, months: list[str]) -> dict[str, float]:
    return measure_cost(partial(run_cli, home, "run", *TARGET_ASSETS))._asdict()


def measure_backfill(home: Home, months: list[str]) -> dict[str, float]:
    memory_samples = []
    with open_instance(home) as instance, start_ui() as address:

        def wait_until_complete() -> None:
            while not is_backfill_complete(home, instance):
                assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE]))
                memory_samples.append(get_descendant_megabytes())
                time.sleep(2)

        launch_backfill(address, months)
        return measure_cost(wait_until_complete)._asdict() | {"megabytes": max(memory_samples)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, nargs="+", default=[12, 400])
    sizes = parser.parse_args().months
    arms = [("command", measure_command, sizes[0]), *(("ui", measure_backfill, n) for n in sizes)]
    for interface, measure, month_count in arms:
        months = (list_months_between(None, "2025-12") or [])[-month_count:]
        with tempfile.TemporaryDirectory() as directory:
            figures = measure(create_home(Path(directory), months), months)
        rounded = {name: round(value) for name, value in figures.items()}
        print(json.dumps({"interface": interface, "months": len(months)} | rounded), flush=True)


if __name__ == "__main__":
    main()
