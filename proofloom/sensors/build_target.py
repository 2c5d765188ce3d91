"""A selection of assets that a sensor builds over successive ticks."""

import math
from datetime import UTC, datetime
from time import time
from typing import Any

import dagster as dg
from pydantic import BaseModel, ConfigDict, Field

from proofloom.assets.freshness import format_partitions
from proofloom.home import Home
from proofloom.pipeline.planner import Plan
from proofloom.pipeline.selection import Selection, stages_named
from proofloom.resources.stage_resources import apply_run_overrides
from proofloom.sensors.attempts import PARTITION_TAG
from proofloom.sensors.run_requests import get_active_partitions, plan_run_requests

#: The delay before planning again while the target waits for other runs or for a GPU.
REPLAN_INTERVAL_SECONDS = 30
IN_PROGRESS_MESSAGE = "Runs are in progress."


class BuildTarget(BaseModel):
    """The assets to build, and the scheduling state.

    The field names are stored in sensor cursors.
    """

    model_config = ConfigDict(ser_json_inf_nan="constants")

    assets: list[str]
    corpora: list[str] = []
    months: list[str] | None = []
    """None selects every month that has papers."""
    run_config: dict[str, Any] = {}
    min_storage_id: int = Field(default=0, exclude_if=lambda value: not value)
    """The storage id of the run that requested it. Earlier failures and cancels do not count."""
    reached: bool = False
    failed: list[str] = []
    """The failed partitions that block the target, once everything else is built."""
    training_error: str = ""
    """The reason why this machine cannot train, once everything else is built."""
    planned_at: float = 0
    rests_until: float = 0
    """The Unix time before which the target is not planned again, unless a retry succeeds."""

    def create_plan(self, instance: dg.DagsterInstance, home: Home) -> Plan:
        """Return the plan of this target in `home`, with the overrides in `run_config` applied."""
        selection = Selection(stages_named(self.assets), tuple(self.corpora), self.months)
        return Plan(apply_run_overrides(instance, home, self.run_config), selection)

    def request_next_runs(self, instance: dg.DagsterInstance, home: Home) -> list[dg.RunRequest]:
        """Return the runs to launch now, and update the state.

        Call it again when they have ended.
        """
        if self.reached or (time() < self.rests_until and not self._has_successful_retry(instance)):
            return []
        self.planned_at = time()
        active_partitions = get_active_partitions(instance)
        plan = self.create_plan(instance, home)
        result = plan_run_requests(
            instance, plan, active_partitions, self.run_config, self.min_storage_id
        )
        self.reached, self.failed, self.rests_until = not plan.unfinished_steps, [], 0
        self.training_error = ""
        if result.is_waiting:
            self.rests_until = 0 if result.requests else time() + REPLAN_INTERVAL_SECONDS
        elif not (result.requests or self.reached):
            self.failed = list(result.retry_times)
            self.rests_until = min(result.retry_times.values(), default=math.inf)
            self.training_error = result.training_error
            if self.training_error:
                self.rests_until = min(self.rests_until, time() + REPLAN_INTERVAL_SECONDS)
        return result.requests

    @property
    def is_in_progress(self) -> bool:
        return not (self.reached or self.failed or self.training_error)

    def _has_successful_retry(self, instance: dg.DagsterInstance) -> bool:
        """Return whether a run of a failed partition has succeeded since the last plan."""
        successes = dg.RunsFilter(
            statuses=[dg.DagsterRunStatus.SUCCESS],
            updated_after=datetime.fromtimestamp(self.planned_at, UTC),
            tags={PARTITION_TAG: self.failed},
        )
        return bool(self.failed and instance.get_run_ids(successes, limit=1))

    def __str__(self) -> str:
        if self.training_error and not self.failed:
            return self.training_error
        if not self.failed:
            return "All assets are up to date." if self.reached else IN_PROGRESS_MESSAGE
        return (
            f"Failed: {format_partitions(self.failed)}. {describe_next_attempt(self.rests_until)}"
        )


def describe_next_attempt(attempt_time: float) -> str:
    if math.isinf(attempt_time):
        return "Re-execute a failed run to continue."
    return f"The next attempt is at {datetime.fromtimestamp(attempt_time, UTC):%H:%M} UTC."
