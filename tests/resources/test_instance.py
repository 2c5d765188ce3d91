import os
import re
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest
import yaml

import proofloom
from proofloom.core.errors import InvalidInputError
from proofloom.home import Home
from proofloom.resources.instance import (
    PROCESS_TAG,
    fail_orphaned_runs,
    get_process_identity,
    open_instance,
    prepare_dagster_home,
)

USER_CONFIG = """\
# A comment.
telemetry: {enabled: false}
concurrency:
  runs: {max_concurrent_runs: 7}
"""
JOB = dg.job(name="nothing")(lambda: None)


def write_user_config(home, text):
    path = home.directory / "dagster" / "dagster.yaml"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def read_merged_config(home):
    return yaml.safe_load((prepare_dagster_home(home) / "dagster.yaml").read_text())


def test_existing_instance_keeps_runs_and_user_config_and_gains_defaults(home):
    text = "\ufeff" + USER_CONFIG.replace("\n", "\r\n")
    path = write_user_config(home, text)
    with dg.DagsterInstance.from_config(str(path.parent)) as old_instance:
        run = old_instance.create_run_for_job(JOB)
    with open_instance(home) as instance:
        assert instance.has_run(run.run_id)
        limits = instance.get_concurrency_config()
        assert limits.run_queue_config.max_concurrent_runs == 7
        assert limits.pool_config.default_pool_limit == 1
        assert instance.run_monitoring_enabled and not instance.telemetry_enabled
    assert path.read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("module", "class_name", "expected_class_name"),
    [
        ("proofloom.resources.fork_launcher", "ForkLauncher", "DefaultRunLauncher"),
        ("proofloom.resources.worker_launcher", "WorkerLauncher", "WorkerLauncher"),
    ],
)
def test_stored_config_with_launcher_of_previous_version_opens(
    home, module, class_name, expected_class_name
):
    launcher = {"module": module, "class": class_name}
    if class_name == "WorkerLauncher":
        launcher["config"] = {"broker": "memory://", "backend": None, "default_queue": "cpu"}
    text = yaml.safe_dump({"run_launcher": launcher})
    path = write_user_config(home, text)
    (path.parent / "merged").mkdir()
    (path.parent / "merged" / path.name).write_text(text)
    with open_instance(home) as instance:
        assert type(instance.run_launcher).__name__ == expected_class_name
    assert path.read_text() == text


def test_only_dagster_internals_package_refers_to_private_dagster_modules():
    pattern = re.compile(r"\bdagster\w*\._|\bdagster_shared\b")
    paths = Path(proofloom.__file__).parent.rglob("*.py")
    packages = {path.parent.name for path in paths if pattern.search(path.read_text("utf-8"))}
    assert packages == {"dagster_internals"}


def test_user_storage_and_coordinator_replace_defaults(home):
    write_user_config(
        home, "storage: {mysql: {mysql_url: x}}\nrun_coordinator: {module: m, class: C}"
    )
    assert read_merged_config(home)["storage"] == {"mysql": {"mysql_url": "x"}}
    assert "run_queue" not in read_merged_config(home)


@pytest.mark.parametrize("text", ["a: [", "- a", "concurency: {}"])
def test_invalid_instance_config_error_includes_path(home, text):
    path = write_user_config(home, text)
    with pytest.raises(InvalidInputError, match=str(path)):
        open_instance(home)


def test_cluster_settings_override_user_config_without_storing_passwords(home, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    write_user_config(home, USER_CONFIG)
    cluster = (
        '[cluster]\npostgres = "postgres://u:hush@127.0.0.1/d"\nredis = "redis://:hush@127.0.0.1"'
    )
    (home.directory / "proofloom.toml").write_text(cluster)
    with pytest.raises(InvalidInputError, match="must share `storage`"):
        prepare_dagster_home(Home.open())
    (home.directory / "proofloom.toml").write_text(f'storage = "shared"\n{cluster}')
    config = read_merged_config(Home.open())
    assert config["concurrency"]["runs"] == {"max_concurrent_runs": 4}
    assert "hush" not in str(config)
    variable = config["storage"]["postgres"]["postgres_url"]["env"]
    assert os.environ[variable] == "postgresql+psycopg2://u:hush@127.0.0.1/d"


def test_gpu_profile_routes_training_and_embedding_to_gpu_queue(home, monkeypatch):
    from proofloom.resources.dagster_internals.worker_launcher import select_queue

    def get_queues():
        steps = ("checkpoints", "informal_embeddings", "statements")
        return [select_queue(Home.open(), {step}, "any") for step in steps]

    assert get_queues() == ["cpu", "cpu", "cpu"]
    monkeypatch.setenv("PROOFLOOM_PROFILE", "gpu")
    assert get_queues() == ["gpu", "gpu", "cpu"]


def test_orphan_detection_fails_reused_pid_and_ignores_inherited_tag(home):
    with subprocess.Popen([sys.executable, "-c", ""]) as exited_process:
        pass
    host, pid, _ = get_process_identity().split()
    exited_tags = {PROCESS_TAG: f"{host} {exited_process.pid} 0"}
    with open_instance(home) as instance:
        reused = instance.create_run_for_job(JOB, tags={PROCESS_TAG: f"{host} {pid} 0"})
        parent = instance.create_run_for_job(JOB, tags=exited_tags).run_id
        reexecution = instance.create_run_for_job(
            JOB, tags=exited_tags, parent_run_id=parent, root_run_id=parent
        )
        fail_orphaned_runs(instance)
        runs = (reused.run_id, parent, reexecution.run_id)
        assert [instance.get_run_by_id(run).is_failure for run in runs] == [True, True, False]
