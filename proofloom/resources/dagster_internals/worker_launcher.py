"""Dagster's Celery run launcher, extended with dead-worker detection and GPU queue routing."""

import warnings

import dagster as dg
from dagster._core.launcher import CheckRunHealthResult, LaunchRunContext, WorkerStatus
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_QUEUE_TAG

from proofloom.home import Home
from proofloom.pipeline.stages import STAGES
from proofloom.resources.gpu_tags import get_gpu_tags
from proofloom.resources.heartbeat import Heartbeat
from proofloom.resources.instance import PROCESS_TAG, WORKER_TAG
from proofloom.resources.queues import CPU_QUEUE, GPU_QUEUE

# Dagster registers its Celery task again at each launch.
warnings.filterwarnings("ignore", "Task name 'execute_job' is already registered")


class WorkerLauncher(CeleryRunLauncher):
    def launch_run(self, context: LaunchRunContext) -> None:
        run = context.dagster_run
        tags = {DAGSTER_CELERY_QUEUE_TAG: self._get_queue(run)}
        self._instance.add_run_tags(run.run_id, tags)
        super().launch_run(context._replace(dagster_run=run.with_tags({**run.tags, **tags})))

    def _get_queue(self, run: dg.DagsterRun) -> str:
        if tagged_queue := run.tags.get(DAGSTER_CELERY_QUEUE_TAG):
            return tagged_queue
        plan = self._instance.get_execution_plan_snapshot(str(run.execution_plan_snapshot_id))
        partition = run.tags.get("dagster/partition", "")
        return select_queue(Home.open(), set(plan.step_keys_to_execute), partition)

    def check_run_worker_health(self, run: dg.DagsterRun) -> CheckRunHealthResult:
        """Report `run` as failed if its heartbeat has expired.

        Celery's result backend would report a killed worker's task as running indefinitely.
        """
        # A run that the command line executes in process has the heartbeat of that process.
        name = run.run_id if WORKER_TAG in run.tags else run.tags.get(PROCESS_TAG)
        cluster = Home.open().settings.cluster
        if name and Heartbeat(cluster, name).is_expired():
            message = f"No heartbeat within cluster.silence_seconds={cluster.silence_seconds}."
            return CheckRunHealthResult(WorkerStatus.FAILED, message)
        return CheckRunHealthResult(WorkerStatus.RUNNING)

    def get_run_worker_debug_info(
        self, run: dg.DagsterRun, include_container_logs: bool | None = True
    ) -> str | None:
        queue = run.tags.get(DAGSTER_CELERY_QUEUE_TAG)
        return queue and f"The run was sent to `proofloom worker --queue {queue}`."

    def terminate(self, run_id: str) -> bool:
        """Request cancellation of `run_id` through its status, which the worker polls."""
        run = self._instance.get_run_by_id(run_id)
        if run is None or run.is_finished or WORKER_TAG not in run.tags:
            return False
        if run.status is dg.DagsterRunStatus.STARTING:
            self._instance.report_run_canceled(run)
        else:
            self._instance.report_run_canceling(run)
        return True

    @property
    def supports_resume_run(self) -> bool:
        return False


def select_queue(home: Home, step_keys: set[str], partition: str) -> str:
    """Return the Celery queue for a run of `step_keys` on `partition`.

    The steps determine the queue, because a run that is launched manually in the UI has no queue
    tag.
    """
    resource_names = {
        name for stage in STAGES if stage.name in step_keys for name in stage.resources
    }
    if "torch" in resource_names:
        return get_gpu_tags(home, partition).get(DAGSTER_CELERY_QUEUE_TAG, CPU_QUEUE)
    return (
        GPU_QUEUE if "embedder" in resource_names and home.settings.profile == "gpu" else CPU_QUEUE
    )
