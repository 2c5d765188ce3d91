"""Dagster run tags that request GPUs from Celery and Kubernetes."""

import json

from proofloom.home import Home
from proofloom.ml.recipe import Recipe
from proofloom.warehouse.training_runs import list_training_runs


def get_gpu_tags(home: Home, key: str) -> dict[str, str]:
    """Return the tags that route the training run `key` to a machine with enough GPUs."""
    # A run is registered when it is launched. Until then, the current settings apply.
    run = next((run for run in list_training_runs(home.storage) if run.key == key), None)
    recipe = Recipe.from_settings((run.apply_settings(home) if run else home).settings)
    if recipe.device == "cpu":
        return {}
    container = {"resources": {"limits": {"nvidia.com/gpu": recipe.gpus}}}
    return {
        "dagster-celery/queue": "gpu",
        "dagster-k8s/config": json.dumps({"container_config": container}),
    }
