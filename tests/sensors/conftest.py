import dagster as dg
import pytest
from dagster._core.instance.ref import InstanceRef

from proofloom.definitions import build_definitions
from proofloom.home import Home


class InProcessDaemon:
    """Evaluates sensors and executes their runs in process. Only cursors and runs persist."""

    def __init__(self, instance):
        self.instance, self.cursors, self.skip_message = instance, {}, None
        self.definitions = build_definitions(Home.open())

    def evaluate_sensor(self, name):
        context = dg.build_sensor_context(
            self.instance,
            cursor=self.cursors.get(name),
            sensor_name=name,
            # Dagster looks up dynamic partitions only if it has an instance reference, which it
            # never opens.
            instance_ref=InstanceRef.from_dir(str(Home.open().directory)),
            definitions=self.definitions,
            resources={"warehouse": self.definitions.resources["warehouse"]},
        )
        with context:
            result = self.definitions.resolve_sensor_def(name).evaluate_tick(context)
        self.cursors[name], self.skip_message = result.cursor, result.skip_message
        return result.run_requests

    def execute_request(self, request):
        return self.definitions.resolve_job_def(request.job_name).execute_in_process(
            request.run_config,
            self.instance,
            asset_selection=request.asset_selection,
            partition_key=request.partition_key,
            tags=request.tags,
            raise_on_error=False,
        )

    def execute_job(self, name, **config):
        """Execute the job `name`, whose only op gets `config`."""
        [op_name] = self.definitions.resolve_job_def(name).graph.node_names()
        run_config = {"ops": {op_name: {"config": config}}}
        return self.execute_request(dg.RunRequest(job_name=name, run_config=run_config))

    def create_run_record(self, request, status, **tags):
        """Store a run for `request` with `status`, without executing it."""
        job = dg.job(name=request.job_name)(lambda: None)
        status = dg.DagsterRunStatus[status]
        return self.instance.create_run_for_job(job, status=status, tags=request.tags | tags)

    def run_until_idle(self, name):
        """Evaluate the sensor `name` until it is idle, and return the launched partitions."""
        launched = []
        while requests := self.evaluate_sensor(name):
            launched += [request.partition_key or request.job_name for request in requests]
            assert len(launched) < 30
            for request in requests:
                self.execute_request(request)
        return launched


@pytest.fixture
def daemon(home, monkeypatch):
    monkeypatch.setenv("PROOFLOOM_SENSORS__POLL_MINUTES", "0")
    monkeypatch.setenv("PROOFLOOM_SEARCH__REPRESENTATIONS", "[]")
    with dg.DagsterInstance.ephemeral() as instance:
        yield InProcessDaemon(instance)
