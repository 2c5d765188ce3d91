"""Materialization through Dagster, shared by the `run` and `demo` commands."""

from functools import cache
from typing import TYPE_CHECKING

from proofloom.core.errors import ProofloomError
from proofloom.home import Home
from proofloom.pipeline.materialise import format_unfinished_steps, materialise
from proofloom.pipeline.planner import Batch
from proofloom.pipeline.selection import Selection

if TYPE_CHECKING:
    from proofloom.assets.launcher import InProcessLauncher


def materialize_through_dagster(home: Home, selection: Selection) -> list[Batch]:
    """Materialise `selection` through Dagster, and return the batches that were launched."""

    @cache
    def get_launcher() -> "InProcessLauncher":
        # Dagster takes seconds to import, and there may be nothing to do.
        from proofloom.assets.launcher import InProcessLauncher
        from proofloom.definitions import build_definitions
        from proofloom.resources.instance import open_instance

        return InProcessLauncher(home, build_definitions(home), open_instance(home))

    launched_batches = []

    def launch_batch(home: Home, batch: Batch) -> None:
        get_launcher().launch_batch(batch)
        launched_batches.append(batch)

    if unfinished := materialise(home, selection, launch_batch):
        raise ProofloomError(format_unfinished_steps(unfinished))
    return launched_batches
