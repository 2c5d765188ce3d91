"""A home's Dagster instance configuration: the defaults, then the user's file, then `[cluster]`."""

import os
from importlib.util import find_spec
from pathlib import Path

import psutil
import yaml

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.home import Home
from proofloom.resources.dagster_internals.configuration import (
    NO_OP_COMPUTE_LOGS,
    InstanceConfig,
    build_local_storage_config,
    merge_configs,
)
from proofloom.resources.queues import CPU_QUEUE
from proofloom.settings.cluster import ClusterSettings

CONFIG_FILE_NAME = "dagster.yaml"
INITIAL_USER_CONFIG = """\
# Dagster's instance settings. Values in this file override Proofloom's defaults, and
# merged/dagster.yaml shows the result.
telemetry:
  enabled: false
"""
#: Dagster copies its configuration into messages and command lines, so URLs with passwords are
#: passed as environment variables.
POSTGRES_VARIABLE, REDIS_VARIABLE = "DAGSTER_POSTGRES_URL", "DAGSTER_REDIS_URL"
#: A run's memory holds DuckDB's buffers, a model, and a parser or a Lean worker for each core.
MIN_MEMORY_BYTES_FOR_TWO_RUNS = 7 * 2**30
#: A run waits in Redis for an idle worker, and its message can be lost if Redis restarts.
RUN_START_TIMEOUT_SECONDS = 6 * 3600
#: For each default key, the keys in the user's file that replace it instead of merging with it.
OVERRIDING_KEYS = {
    "storage": ("storage", "run_storage", "event_log_storage", "schedule_storage"),
    "run_queue": ("run_coordinator",),
    "compute_logs": ("compute_logs",),
    "local_artifact_storage": ("local_artifact_storage",),
}
WORKER_LAUNCHER = {
    "module": "proofloom.resources.dagster_internals.worker_launcher",
    "class": "WorkerLauncher",
}
#: The launchers of version 0.1.0 that a user's file may name, each with its successor.
LAUNCHER_MIGRATIONS = {
    "proofloom.resources.fork_launcher.ForkLauncher": {
        "module": "dagster",
        "class": "DefaultRunLauncher",
    },
    "proofloom.resources.worker_launcher.WorkerLauncher": WORKER_LAUNCHER,
}


def build_instance_config(home: Home, user_config_path: Path) -> InstanceConfig:
    """Return the merged instance configuration of `home`.

    `user_config_path` is created if it is missing, and is otherwise never modified.
    """
    if not user_config_path.exists():
        user_config_path.write_text(INITIAL_USER_CONFIG, "utf-8")
    user_config, cluster = _migrate_config(_read_config(user_config_path)), home.settings.cluster
    defaults = {
        key: value
        for key, value in _build_default_config(home, user_config_path.parent).items()
        if user_config.keys().isdisjoint(OVERRIDING_KEYS.get(key, ()))
    }
    merged = merge_configs(defaults, user_config)
    if cluster.postgres:
        _require_cluster_module("dagster_postgres")
        if not home.settings.storage:
            raise InvalidInputError(
                "Machines that share cluster.postgres must share `storage`. Set it."
            )
        address = cluster.postgres.get_secret_value().partition("://")[2]
        # SQLAlchemy's default driver is not the one that dagster-postgres installs.
        os.environ[POSTGRES_VARIABLE] = f"postgresql+psycopg2://{address}"
        merged["storage"] = {"postgres": {"postgres_url": {"env": POSTGRES_VARIABLE}}}
    if cluster.redis:
        _require_cluster_module("dagster_celery")
        os.environ[REDIS_VARIABLE] = cluster.redis.get_secret_value()
        merged.pop("run_launcher", None)
        merged = merge_configs(merged, _build_celery_config(cluster))
    return merged


def _migrate_config(config: InstanceConfig) -> InstanceConfig:
    """Return `config` with a removed or moved run launcher replaced by its successor."""
    launcher = config.get("run_launcher")
    if not isinstance(launcher, dict):
        return config
    successor = LAUNCHER_MIGRATIONS.get(f"{launcher.get('module')}.{launcher.get('class')}", {})
    return config | {"run_launcher": launcher | successor}


def _read_config(path: Path) -> InstanceConfig:
    try:
        config = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InvalidInputError(f"{path} is not valid UTF-8 YAML: {error}") from error
    if not isinstance(config, dict):
        raise InvalidInputError(f"{path} must contain a YAML mapping")
    return config


def _build_default_config(home: Home, directory: Path) -> InstanceConfig:
    config = _read_config(Path(__file__).with_name(CONFIG_FILE_NAME))
    # In the `gpu` profile, each run loads a model that fills the GPU's memory.
    if (
        home.settings.profile == "gpu"
        or psutil.virtual_memory().total < MIN_MEMORY_BYTES_FOR_TWO_RUNS
    ):
        config["concurrency"]["runs"]["max_concurrent_runs"] = 1
    config |= build_local_storage_config(directory)
    if home.settings.cluster.redis:
        config["compute_logs"] = NO_OP_COMPUTE_LOGS
    return config


def _build_celery_config(cluster: ClusterSettings) -> InstanceConfig:
    return {
        "run_launcher": {
            **WORKER_LAUNCHER,
            "config": {
                "broker": {"env": REDIS_VARIABLE},
                "backend": None,
                "default_queue": CPU_QUEUE,
            },
        },
        "concurrency": {
            "runs": {"max_concurrent_runs": cluster.runs_at_once},
            "pools": {"default_limit": cluster.trainings_at_once},
        },
        "run_monitoring": {
            "enabled": True,
            "poll_interval_seconds": cluster.silence_seconds // 4,
            "start_timeout_seconds": RUN_START_TIMEOUT_SECONDS,
        },
        # A failed step would fail again immediately. Sensors retry those after a delay.
        "run_retries": {
            "enabled": True,
            "max_retries": cluster.retries,
            "retry_on_asset_or_op_failure": False,
        },
    }


def _require_cluster_module(module: str) -> None:
    if find_spec(module) is None:
        raise EnvironmentSetupError(
            "The settings under [cluster] need the extra `proofloom[cluster]`"
        )
