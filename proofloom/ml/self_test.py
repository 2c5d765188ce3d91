"""A few real training and generation steps on a small model that is built from its config."""

import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModelForCausalLM, Qwen3Config

from proofloom.core.errors import EnvironmentSetupError
from proofloom.ml.generation import TransformersEngine
from proofloom.ml.memory import get_free_bytes
from proofloom.ml.models import select_dtype
from proofloom.ml.recipe import Recipe
from proofloom.ml.replies import StopRule
from proofloom.ml.trainer import create_trainer
from proofloom.settings.training import Device, TrainingSettings

CONFIG = {
    "vocab_size": 96,
    "hidden_size": 128,
    "intermediate_size": 320,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "initializer_range": 0.1,
}
STEP_COUNT = 40
PROMPT_LENGTH = 6
#: The relative difference in loss that bfloat16 rounding explains.
LOSS_TOLERANCE = 0.01


class TokenIdDecoder:
    """A tokenizer substitute that decodes token ids as decimal numbers."""

    def decode(self, token_ids: list[int], **options: object) -> str:
        return " ".join(map(str, token_ids))


def check_gpu() -> str:
    """Return the GPU's name and free memory, with the result of `run_self_test` on it."""
    try:
        name = f"{torch.cuda.get_device_name()}, {get_free_bytes() / 2**30:.0f} GiB free"
        return f"{name}; {run_self_test('cuda')}"
    except RuntimeError as error:
        # This covers CUDA's errors, and torch.compile's when no C compiler is installed.
        raise EnvironmentSetupError(f"The GPU self-test failed: {error}") from error


def run_self_test(device: Device) -> str:
    """Train an adapter until it has memorised four sequences, and generate them.

    Returns a summary. The first loss must equal that of transformers' own attention.
    """
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(Qwen3Config(**CONFIG), dtype=select_dtype(device))
    model.to(device)
    random = np.random.default_rng(0)
    sequences = [random.integers(96, size=length, dtype=np.int32) for length in (11, 14, 17, 19)]
    expected_loss = _compute_reference_loss(model, sequences)
    training = TrainingSettings(device=device, batch_size=4, learning_rate=3e-3)
    recipe = Recipe.from_section(training, "gpu", seed=0)
    examples = [{"input_ids": sequence, "labels": sequence} for sequence in sequences]
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(sys.stderr):
        trainer = create_trainer(recipe, lambda: model, examples, [], Path(directory), STEP_COUNT)
        trainer.train()
    first_loss, *_, last_loss = (e["loss"] for e in trainer.state.log_history if "loss" in e)
    if not abs(first_loss - expected_loss) <= LOSS_TOLERANCE * expected_loss:
        raise EnvironmentSetupError(
            f"A padding-free batch gave the loss {first_loss:.4f} on {device}; expected "
            f"{expected_loss:.4f}."
        )
    decoder = TokenIdDecoder()
    prompts = {key: sequence[:PROMPT_LENGTH].tolist() for key, sequence in enumerate(sequences)}
    stop_rule = StopRule(decoder, (), 5, lambda key, text: False)
    for key, reply in TransformersEngine(model.eval()).generate(prompts, stop_rule):
        expected = decoder.decode(sequences[key][PROMPT_LENGTH:][: reply.token_count].tolist())
        if reply.text != expected:
            raise EnvironmentSetupError(
                f"After training to the loss {last_loss:.4f} on {device}, the model generated the "
                f"tokens {reply.text}; expected {expected}."
            )
    return f"{STEP_COUNT} training steps took the loss from {first_loss:.2f} to {last_loss:.2f}"


def _compute_reference_loss(model: Any, sequences: list[Any]) -> float:
    total = 0.0
    for sequence in sequences:
        token_ids = torch.tensor([sequence.tolist()], device=model.device)
        with torch.no_grad():
            total += model(token_ids, labels=token_ids).loss.item() * (len(sequence) - 1)
    return total / sum(len(sequence) - 1 for sequence in sequences)
