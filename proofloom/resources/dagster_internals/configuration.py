"""Instance configuration that refers to Dagster's private modules."""

from pathlib import Path
from typing import Any

from dagster._core.instance.ref import InstanceRef
from dagster_shared.merger import deep_merge_dicts

InstanceConfig = dict[str, Any]

#: Capturing a step's output would remove it from the terminal, or from a worker's log.
NO_OP_COMPUTE_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}


def build_local_storage_config(directory: Path) -> InstanceConfig:
    """Return the configuration that stores runs, compute logs and artifacts in `directory`."""
    return {
        "storage": {"sqlite": {"base_dir": str(directory)}},
        "compute_logs": {
            "module": "dagster._core.storage.local_compute_log_manager",
            "class": "LocalComputeLogManager",
            "config": {"base_dir": str(directory / "storage")},
        },
        "local_artifact_storage": {
            "module": "dagster._core.storage.root",
            "class": "LocalArtifactStorage",
            "config": {"base_dir": str(directory)},
        },
    }


def merge_configs(base: InstanceConfig, overrides: InstanceConfig) -> InstanceConfig:
    """Return `base` with `overrides` merged into it recursively."""
    return dict(deep_merge_dicts(base, overrides))


def load_instance_ref(directory: Path) -> InstanceRef:
    """Validate the `dagster.yaml` in `directory`, and return its reference without compute logs."""
    return InstanceRef.from_dir(str(directory), overrides={"compute_logs": NO_OP_COMPUTE_LOGS})
