"""Selects what an update builds: everything, except first downloads and first trainings."""

from typing import NamedTuple

from proofloom.core.errors import ProofloomError
from proofloom.home import Home
from proofloom.papers.months import needs_first_download
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, include_downstream, include_upstream
from proofloom.pipeline.stage import Stage
from proofloom.pipeline.stages import STAGE_BY_ASSET
from proofloom.pipeline.training_check import check_training_environment


class Update(NamedTuple):
    selection: Selection
    omissions: list[str]
    """A message for each part of the request that `selection` omits."""


def select_update(home: Home, stages: tuple[Stage, ...], *, download: bool, train: bool) -> Update:
    """Return the selection of `stages` and their upstream stages, over all corpora and months.

    A month that was never downloaded needs `download`, and a training run that has no checkpoint
    needs `train`. Stages that need a GPU that this machine lacks are omitted.
    """
    selected, months, omissions = include_upstream(stages), None, []
    papers, checkpoints = STAGE_BY_ASSET["papers"], STAGE_BY_ASSET["checkpoints"]
    plan = Plan(home, Selection(stages=()))
    all_months = [step.partition for step in plan.list_steps(papers)]
    new_months = [month for month in all_months if needs_first_download(home, month)]
    if new_months and papers in selected and not download:
        months = [month for month in all_months if month not in new_months]
        omissions.append(
            f"Skipped {', '.join(new_months)}: papers.download would fetch each whole month from "
            "arXiv. Set `download: true` to allow that."
        )
    run = plan.training_run
    is_new_run = run and run.key not in plan.catalog.get_built_partitions(checkpoints.name)
    if run and is_new_run and checkpoints in selected and not train:
        selected = _exclude_stages(selected, [checkpoints])
        omissions.append(
            f"Skipped training {run.key}, which is new. Set `train: true` to allow it."
        )
    try:
        check_training_environment(Plan(home, Selection(tuple(selected), months=months)))
    except ProofloomError as error:
        selected = _exclude_stages(selected, [s for s in selected if "torch" in s.resources])
        omissions.append(f"Skipped training and evaluation. {error}")
    return Update(Selection(tuple(selected), months=months), omissions)


def _exclude_stages(stages: list[Stage], excluded: list[Stage]) -> list[Stage]:
    dependents = include_downstream(excluded)
    return [stage for stage in stages if stage not in dependents]
