"""The tick loop of every sensor that launches runs: a typed cursor, one set of runs at a time."""

from collections.abc import Callable
from typing import TypeVar

import dagster as dg
from pydantic import BaseModel

from proofloom.assets.jobs import ASSET_JOBS
from proofloom.assets.synchronization import sync_instance
from proofloom.core.errors import ProofloomError
from proofloom.home import Home
from proofloom.resources.warehouse import WarehouseResource
from proofloom.sensors.attempts import has_active_runs
from proofloom.sensors.build_target import IN_PROGRESS_MESSAGE

Cursor = TypeVar("Cursor", bound=BaseModel)
#: The runs to launch, or the skip reason.
TickResult = list[dg.RunRequest] | str
TickFunction = Callable[[dg.DagsterInstance, Home, Cursor], TickResult]

#: Each set of runs waits for the next tick, and an idle tick costs only a few queries.
TICK_INTERVAL_SECONDS = 10


class EmptyCursor(BaseModel):
    """The cursor of a sensor that keeps no state between ticks."""


def define_sensor(
    name: str,
    cursor_type: type[Cursor],
    *other_jobs: dg.JobDefinition,
    is_enabled: bool = False,
    interval_seconds: int = TICK_INTERVAL_SECONDS,
) -> Callable[[TickFunction[Cursor]], dg.SensorDefinition]:
    """Return a decorator that turns a tick function into the sensor `name`.

    The function receives the stored cursor as a `cursor_type`, and updates it in place. It is not
    called while a run of this sensor is active. It may request the asset jobs and `other_jobs`.
    """

    def create_sensor(tick_function: TickFunction[Cursor]) -> dg.SensorDefinition:
        @dg.sensor(
            name=name,
            description=tick_function.__doc__,
            jobs=[*ASSET_JOBS, *other_jobs],
            minimum_interval_seconds=interval_seconds,
            default_status=dg.DefaultSensorStatus["RUNNING" if is_enabled else "STOPPED"],
        )
        def evaluate_tick(
            context: dg.SensorEvaluationContext, warehouse: WarehouseResource
        ) -> dg.SensorResult:
            if has_active_runs(context):
                return dg.SensorResult(skip_reason=IN_PROGRESS_MESSAGE)
            cursor = cursor_type.model_validate_json(context.cursor or "{}")
            try:
                home = warehouse.open_home()
                result = tick_function(context.instance, home, cursor)
            except ProofloomError as error:
                # A failed tick would discard its cursor, and the next would poll the remote again
                # immediately.
                result = f"Cannot continue: {error}"
            if isinstance(result, str):
                return dg.SensorResult(skip_reason=result, cursor=cursor.model_dump_json())
            sync_instance(home, context.instance)
            return dg.SensorResult(result, cursor=cursor.model_dump_json())

        return evaluate_tick

    return create_sensor
