"""Compare padding-free batches with per-example forward passes of stock transformers."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from proofloom.core.errors import EnvironmentSetupError
from proofloom.ml import memory
from proofloom.ml.attention import PACKABLE_MODEL_TYPES, enable_packed_attention
from proofloom.ml.encoding import IGNORED_LABEL
from proofloom.ml.layers import checkpoint_layers
from proofloom.ml.memory import MemoryPlan, plan_memory
from proofloom.ml.packing import compute_loss_sum, count_tokens, split_by_token_budget
from proofloom.ml.trainer import create_trainer
from tests.support.tiny_models import create_tiny_model


def create_examples(*lengths):
    random = np.random.default_rng(0)
    sequences = [random.integers(4, size=length, dtype=np.int32) for length in lengths]
    return [
        {
            "input_ids": ids,
            "labels": np.where(np.arange(len(ids)) < len(ids) // 2, IGNORED_LABEL, ids),
        }
        for ids in sequences
    ]


def compute_reference(model, examples):
    """Return the summed loss and its gradients, from one stock forward pass per example."""
    total = 0
    for example in examples:
        token_ids, labels = (torch.tensor(values.tolist()) for values in example.values())
        logits = model(token_ids[None]).logits[0, :-1]
        total += torch.nn.functional.cross_entropy(logits, labels[1:], reduction="sum")
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    return total.detach(), torch.autograd.grad(total, parameters)


def get_gradients(model):
    return tuple(parameter.grad for parameter in model.parameters() if parameter.requires_grad)


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("model_type", PACKABLE_MODEL_TYPES)
def test_packed_batch_has_the_loss_and_gradients_of_its_examples(model_type, checkpointing):
    model, examples = create_tiny_model(model_type), create_examples(21, 2, 13, 30)
    expected = compute_reference(model, examples)
    assert enable_packed_attention(model)
    if checkpointing:
        checkpoint_layers(model)
    loss = compute_loss_sum(model, examples)
    loss.backward()
    torch.testing.assert_close((loss, get_gradients(model)), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("model_type", "token_budget", "expected_pass_count"),
    [("qwen3", None, 1), ("qwen3", 35, 2), ("qwen3", 1, 4), ("gemma2", None, 4), ("lfm2", None, 4)],
)
def test_step_gradients_do_not_depend_on_micro_batches(
    tmp_path, create_recipe, model_type, token_budget, expected_pass_count
):
    model, examples, passes = create_tiny_model(model_type), create_examples(21, 2, 13, 30), []
    trainer = create_trainer(create_recipe(), lambda: model, examples, [], tmp_path, 1)
    if token_budget:
        trainer.memory_plan = MemoryPlan(token_budget)
    for name, parameter in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(parameter, std=0.1)
    with model.base_model.register_forward_hook(lambda *_: passes.append(1)):
        loss = trainer.training_step(trainer.model, trainer.data_collator(examples))
    assert len(passes) == expected_pass_count
    model.set_attn_implementation("eager")
    loss_sum, gradient_sums = compute_reference(model, examples)
    reply_token_count = 11 + 1 + 7 + 15
    expected = loss_sum / reply_token_count, tuple(g / reply_token_count for g in gradient_sums)
    torch.testing.assert_close((loss, get_gradients(model)), expected, atol=1e-5, rtol=1e-4)


def test_length_dependent_rope_is_not_packed():
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not enable_packed_attention(create_tiny_model("llama", rope_parameters=rope))


@given(st.lists(st.integers(2, 90), max_size=20), st.integers(0, 200))
def test_groups_partition_examples_within_token_budget(lengths, token_budget):
    examples = create_examples(*lengths)
    groups = split_by_token_budget(examples, token_budget)
    assert sorted(id(example) for group in groups for example in group) == sorted(map(id, examples))
    assert all(len(group) == 1 or count_tokens(group) <= token_budget for group in groups)


@pytest.mark.parametrize(
    ("budgets", "expected"),
    [([2048], MemoryPlan(2048, False)), ([2047, 9000], MemoryPlan(9000, True)), ([0, 2047], None)],
)
def test_checkpointing_is_enabled_only_if_an_example_needs_it(monkeypatch, budgets, expected):
    measured = iter(budgets)
    monkeypatch.setattr(memory, "measure_token_budget", lambda model: next(measured))
    model = create_tiny_model("qwen3")
    if expected:
        assert plan_memory(model, 2048) == expected
    else:
        with pytest.raises(EnvironmentSetupError, match=r"holds 2047 tokens .* has 2048"):
            plan_memory(model, 2048)
