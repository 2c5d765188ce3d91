"""The sensor that keeps the UI in step with the warehouse and the registered inputs."""

from time import thread_time, time

import dagster as dg

from proofloom.assets.freshness import evaluate_freshness
from proofloom.assets.stored_partitions import report_comparison, report_stored_partitions
from proofloom.assets.synchronization import sync_instance
from proofloom.resources.dagster_internals.asset_events import report_changed_checks
from proofloom.resources.warehouse import WarehouseResource
from proofloom.sensors.run_requests import get_active_partitions
from proofloom.warehouse.catalog import Catalog

#: After planning, the sensor waits this many times its CPU time, which bounds its load.
IDLE_TIME_FACTOR = 9


@dg.sensor(
    name="registered_inputs",
    minimum_interval_seconds=15,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Register new partitions, and report each asset's check `up_to_date`. "
    "Launches no runs.",
)
def sync_registered_inputs(
    context: dg.SensorEvaluationContext, warehouse: WarehouseResource
) -> dg.SkipReason:
    home, instance = warehouse.open_home(), context.instance
    sync_instance(home, instance)
    if time() < float(context.cursor or 0):
        return dg.SkipReason("Partitions are registered.")
    report_stored_partitions(Catalog(home), instance, get_active_partitions(instance))
    report_comparison(Catalog(home), instance)
    start_seconds = thread_time()
    results = evaluate_freshness(home)
    context.update_cursor(str(time() + IDLE_TIME_FACTOR * (thread_time() - start_seconds)))
    report_changed_checks(instance, results)
    outdated_count = sum(not result.passed for result in results.values())
    return dg.SkipReason(f"{outdated_count} of {len(results)} assets are not up to date.")
