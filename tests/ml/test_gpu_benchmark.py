"""Runs the GPU benchmark's command on the CPU, with a tiny model, and checks its comparisons."""

import io
import json
import os
import runpy
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from unittest.mock import patch

import pytest

TINY_CONFIG = {
    "model_type": "qwen3",
    "hidden_size": 64,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 2,
    "vocab_size": 256,
    "tie_word_embeddings": True,
}
ARGUMENTS = "agreement generation embedding --device cpu --arms stock ours --tokens 30"


@pytest.fixture(scope="module")
def figures_by_part(tmp_path_factory):
    config_path = tmp_path_factory.mktemp("model") / "config.json"
    config_path.write_text(json.dumps(TINY_CONFIG))
    return run_benchmark(
        [*ARGUMENTS.split(), "--prompts=5", "--texts=40", f"--config={config_path}"]
    )


def run_benchmark(arguments):
    # A subprocess would import torch and transformers again.
    with (
        patch.object(sys, "argv", ["gpu_check", *arguments]),
        patch.dict(os.environ),
        redirect_stdout(io.StringIO()) as output,
    ):
        runpy.run_module("benchmarks.gpu_check", run_name="__main__")
    figures = defaultdict(list)
    for row in map(json.loads, output.getvalue().splitlines()):
        figures[row["part"]].append(row)
    return figures


def test_loss_and_gradients_match_stock_trainer_for_twenty_steps(figures_by_part):
    [figures] = figures_by_part["agreement"]
    assert figures["steps"] == 20
    # The tolerances are those of bfloat16, which some CPUs compute in.
    assert figures["max_relative_loss_difference"] < 0.01
    assert figures["max_relative_grad_norm_difference"] < 0.05
    assert figures["adapter_cosine"] > 0.99


def test_generation_and_embedding_match_stock_outputs(figures_by_part):
    assert [row["correct_replies"] for row in figures_by_part["generation"]] == [5, 5]
    _, ours = figures_by_part["embedding"]
    assert ours["min_cosine_with_first_arm"] > 0.999


@pytest.mark.operations
def test_killed_training_resumes_and_outperforms_its_base_model():
    [figures] = run_benchmark(["resume", "--device=cpu"])["resume"]
    assert 0 < figures["resumed_from"] < figures["steps"] == 200
    assert figures["base_repairs"] < 10 < 50 < figures["tuned_repairs"]
