"""The parts of the GPU code path that run on a CPU."""

import json

import pytest

from proofloom.core.errors import EnvironmentSetupError, InvalidInputError
from proofloom.home import Home
from proofloom.ml import packing
from proofloom.ml.self_test import run_self_test
from proofloom.resources.gpu_tags import get_gpu_tags
from proofloom.warehouse.training_runs import TrainingRun


def test_self_test_passes_and_detects_a_wrong_loss(monkeypatch):
    assert run_self_test("cpu").startswith("40 training steps took the loss from 5.")
    cross_entropy = packing._sum_cross_entropy
    monkeypatch.setattr(packing, "_sum_cross_entropy", lambda *args: 1.05 * cross_entropy(*args))
    with pytest.raises(EnvironmentSetupError, match="A padding-free batch gave the loss"):
        run_self_test("cpu")


def test_gpu_fast_recipe_writes_edits_with_candidate_lemmas(create_recipe):
    fast, paper = create_recipe(recipe="gpu-fast"), create_recipe("gpu")
    assert (fast.device, fast.format, fast.lemmas, fast.explanations) == ("cuda", "edit", 3, False)
    assert (paper.format, paper.lemmas, paper.explanations) == ("whole", 0, True)


def test_unset_recipe_leaves_the_keys_of_stored_runs_unchanged(home, monkeypatch):
    assert TrainingRun.from_revisions(home, []).key == ".b298cf688e"
    monkeypatch.setenv("PROOFLOOM_TRAINING__RECIPE", "gpu-fast")
    assert TrainingRun.from_revisions(Home.open(), []).key != ".b298cf688e"


def test_only_cuda_run_gets_gpu_resource_tags(home, monkeypatch):
    assert get_gpu_tags(home, "new") == {}
    monkeypatch.setenv("PROOFLOOM_TRAINING", '{"device": "cuda", "gpus": 4}')
    tags = get_gpu_tags(Home.open(), "new")
    assert tags["dagster-celery/queue"] == "gpu"
    container = json.loads(tags["dagster-k8s/config"])["container_config"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 4}


def test_batch_size_not_divisible_by_gpus_raises(create_recipe):
    with pytest.raises(
        InvalidInputError, match=r"batch_size=8 is not divisible by training\.gpus=3"
    ):
        create_recipe("gpu", gpus=3).check_hardware()
