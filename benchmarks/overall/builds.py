"""Registers inputs and builds assets, in a new home for each interface."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from dagster_graphql import DagsterGraphQLClient

from benchmarks.overall.inputs import BenchmarkInputs
from harness.ui import start_ui
from proofloom.assets.jobs import JOB_NAMES, build_planned_run_tags
from proofloom.assets.synchronization import sync_instance
from proofloom.corpora.add import add_lean
from proofloom.corpora.graph.dumps import add_declarations
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.planner import Batch, Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.resources.instance import open_instance
from proofloom.warehouse.asset_layouts import Scope
from proofloom.warehouse.training_runs import register_training_run

MONTH = "2024-01"
#: In dependency order, so that each timing excludes its upstream assets.
BUILDS = {
    "formal graph": ("formal_edges",),
    "papers": ("informal_edges", "cross_paper_edges"),
    "search index": ("search",),
    "bridge": ("bridge_edges",),
    "repair data": ("repair_examples",),
    "training": ("checkpoints",),
    "evaluation": ("evaluations",),
}
Action = Callable[[], object]


def run_cli(home: Home, *arguments: object, expected_exit_code: int = 0) -> None:
    result = subprocess.run(
        [sys.executable, "-m", "proofloom", *map(str, arguments)],
        env=os.environ | {"PROOFLOOM_HOME": str(home.directory)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == expected_exit_code, result.stderr


def get_registration_actions(home: Home, inputs: BenchmarkInputs) -> dict[str, dict[str, Action]]:
    dump, prefixes = inputs / "dump.jsonl", [f"--modules={name}" for name in inputs.modules]
    return {
        "add lean": {
            "python": partial(add_lean, home, "core", "core", inputs.modules),
            "command": partial(run_cli, home, "add", "lean", "core", "core", *prefixes),
        },
        "add declarations": {
            "python": partial(add_declarations, home.storage, "dump", [dump]),
            "command": partial(run_cli, home, "add", "declarations", "dump", dump),
        },
        "add papers": {
            "python": partial(add_papers, home, inputs.papers, MONTH),
            "command": partial(run_cli, home, "add", "papers", *inputs.papers, "--month", MONTH),
        },
    }


@contextmanager
def open_materializer(home: Home, interface: str) -> Iterator[Callable[[tuple[str, ...]], object]]:
    """Yield a function that materialises assets through `interface`."""

    def materialize_in_process(assets: tuple[str, ...]) -> None:
        assert not materialise(home, Selection(stages_named(assets)))

    if interface == "python":
        yield materialize_in_process
    elif interface == "command":
        yield lambda assets: run_cli(home, "run", *assets)
    else:
        os.environ["PROOFLOOM_HOME"] = str(home.directory)
        with start_ui() as address:
            yield partial(_materialize_through_ui, home, int(address.rpartition(":")[2]))


def _materialize_through_ui(home: Home, port: int, assets: tuple[str, ...]) -> None:
    """Submit each run as the UI's Materialize button does, and wait for the daemon to finish it."""
    client, selection = DagsterGraphQLClient("127.0.0.1", port), Selection(stages_named(assets))

    def submit_run(batch: Batch) -> str:
        partition = {} if batch.scope is Scope.GLOBAL else {"dagster/partition": batch.partition}
        return client.submit_job_execution(
            JOB_NAMES[batch.scope],
            tags=build_planned_run_tags(home, batch) | partition,
            asset_selection=batch.assets,
        )

    with open_instance(home) as instance:
        while batches := (plan := Plan(home, selection)).get_ready_batches():
            if plan.training_run and any(batch.scope is Scope.TRAINING for batch in batches):
                register_training_run(home.storage, plan.training_run)
                sync_instance(home, instance)
            for run_id in [submit_run(batch) for batch in batches]:
                while not (run := instance.get_run_by_id(run_id)).is_finished:
                    time.sleep(0.2)
                assert run.is_success, run
