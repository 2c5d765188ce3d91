"""Executes the planner's batches as in-process Dagster runs, which the UI then lists."""

import logging
import time

import dagster as dg

from proofloom.assets.jobs import JOB_NAMES, build_planned_run_tags
from proofloom.assets.partitions import PARTITIONS_BY_SCOPE
from proofloom.assets.stages import BROKEN_ENVIRONMENT_KEY
from proofloom.assets.synchronization import sync_instance
from proofloom.core.errors import EnvironmentSetupError
from proofloom.home import Home
from proofloom.pipeline.planner import Batch
from proofloom.resources.instance import PROCESS_TAG, get_process_identity
from proofloom.warehouse.asset_layouts import Scope

logger = logging.getLogger(__name__)


class InProcessLauncher:
    def __init__(
        self, home: Home, definitions: dg.Definitions, instance: dg.DagsterInstance
    ) -> None:
        self._home = home
        self._definitions = definitions
        self._instance = instance
        sync_instance(home, self._instance)

    def launch_batch(self, batch: Batch) -> None:
        logger.info(f"{batch.partition}: {', '.join(batch.assets)}")
        # A corpus may have been registered since the last sync.
        definition = PARTITIONS_BY_SCOPE[batch.scope]
        if isinstance(definition, dg.DynamicPartitionsDefinition) and not (
            self._instance.has_dynamic_partition(str(definition.name), batch.partition)
        ):
            sync_instance(self._home, self._instance)
        start_time = time.monotonic()
        result = self._definitions.resolve_job_def(JOB_NAMES[batch.scope]).execute_in_process(
            run_config={"loggers": {"terminal": {}}},
            instance=self._instance,
            partition_key=None if batch.scope is Scope.GLOBAL else batch.partition,
            asset_selection=[dg.AssetKey(name) for name in batch.assets],
            tags=build_planned_run_tags(self._home, batch) | {PROCESS_TAG: get_process_identity()},
            raise_on_error=False,
        )
        for event in result.get_step_failure_events():
            _report_failure(event)
        if result.success:
            logger.info(f"  done in {time.monotonic() - start_time:.1f} s")


def _report_failure(event: dg.DagsterEvent) -> None:
    data = event.step_failure_data
    failure = data.user_failure_data
    if failure is None:
        if data.error and data.error.cls_name == dg.DagsterExecutionInterruptedError.__name__:
            raise KeyboardInterrupt
        reason = data.error_display_string
    elif (
        is_environment_error := failure.metadata.get(BROKEN_ENVIRONMENT_KEY)
    ) and is_environment_error.value:
        raise EnvironmentSetupError(failure.description)
    else:
        reason = str(failure.description)
    logger.error(f"  {event.step_key} failed: {reason}")
