"""Compare Proofloom's trainer with APRIL's recipe in a stock `SFTTrainer`: speed and loss."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

from benchmarks.gpu_check.workload import (
    QWEN3_4B,
    Metrics,
    Workload,
    create_tokenizer,
    sample_lengths,
)
from benchmarks.stock_recipe import BATCH_SIZE, create_stock_trainer
from proofloom.ml.encoding import IGNORED_LABEL, EncodedExample
from proofloom.ml.packing import count_tokens
from proofloom.ml.recipe import Recipe
from proofloom.ml.trainer import create_trainer
from proofloom.settings.training import TrainingSettings

#: Overrides of the stock trainer's arguments. `stock-tuned` avoids recomputation and most padding.
ARMS: dict[str, dict[str, Any] | None] = {
    "stock": {},
    "stock-tuned": {
        "activation_checkpointing": False,
        "train_sampling_strategy": "group_by_length",
    },
    "ours": None,
}
#: Untimed steps, which compile kernels and fill the allocator's cache.
WARM_UP_STEPS = 4
AGREEMENT_STEPS = 20


def create_examples(count: int, vocabulary_size: int, median_length: int) -> list[EncodedExample]:
    """Return `count` examples in which the last two fifths of the tokens are the reply.

    Tokens follow Zipf's law, so that training can reduce the loss.
    """
    random, examples = np.random.default_rng(0), []
    for length in sample_lengths(count, median_length, 2048):
        token_ids = (1 + random.zipf(1.2, length) % (vocabulary_size - 1)).astype(np.int32)
        labels = np.where(np.arange(length) < 3 * length // 5, IGNORED_LABEL, token_ids)
        examples.append({"input_ids": token_ids, "labels": labels})
    return examples


def run_training(
    workload: Workload, arm: str, step_count: int, dropout: float, logging_steps: int
) -> tuple[Metrics, list[Metrics], torch.Tensor]:
    """Train `arm`, and return its metrics, its log entries and the flattened `lora_B` weights."""
    model = workload.create_model(QWEN3_4B)
    vocabulary_size, on_gpu = model.config.vocab_size, workload.device == "cuda"
    examples = create_examples(step_count * BATCH_SIZE, vocabulary_size, workload.median_length)
    token_counts, end_times, start_time = [], [], workload.read_clock()

    class StepTimer(TrainerCallback):
        def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
            if state.global_step in (WARM_UP_STEPS, step_count):
                end_times.append(workload.read_clock())

    with tempfile.TemporaryDirectory() as directory:
        if (overrides := ARMS[arm]) is None:
            training = TrainingSettings(device=workload.device, lora_dropout=dropout)
            recipe = Recipe.from_section(training, "gpu", seed=0)
            trainer = create_trainer(
                recipe, lambda: model, examples, [], Path(directory), step_count
            )
        else:
            trainer = create_stock_trainer(
                model,
                create_tokenizer(vocabulary_size),
                examples,
                Path(directory),
                dropout,
                seed=0,
                use_cpu=not on_gpu,
                bf16=on_gpu,
                **overrides,
            )
        collate = trainer.data_collator

        def count_and_collate(rows: list[EncodedExample]) -> Any:
            token_counts.append(count_tokens(rows))
            return collate(rows)

        trainer.data_collator = count_and_collate
        trainer.args.logging_steps, trainer.args.save_strategy = logging_steps, "no"
        trainer.add_callback(StepTimer())
        trainer.train()
    metrics = {
        "arm": arm,
        "tokens_per_second": round(sum(token_counts[WARM_UP_STEPS:]) / np.diff(end_times).item()),
        "start_up_seconds": round(end_times[0] - start_time, 1),
        **(trainer.memory_plan._asdict() if overrides is None else {}),
        **workload.describe_device(),
    }
    weights = [
        weight.detach().flatten() for name, weight in model.named_parameters() if "lora_B" in name
    ]
    entries = [entry for entry in trainer.state.log_history if "loss" in entry]
    return metrics, entries, torch.cat(weights).cpu().double()


def compare_speed(workload: Workload) -> Iterator[Metrics]:
    """Yield each arm's throughput, with APRIL's dropout and a long run's logging interval."""
    stock_speed = None
    for arm in workload.select_arms(ARMS):
        metrics, *_ = run_training(
            workload, arm, WARM_UP_STEPS + workload.step_count, dropout=0.1, logging_steps=10
        )
        stock_speed = metrics["tokens_per_second"] if arm == "stock" else stock_speed
        ratio = stock_speed and round(metrics["tokens_per_second"] / stock_speed, 2)
        yield metrics | {"ratio_to_stock": ratio}


def compare_losses(workload: Workload) -> Iterator[Metrics]:
    """Yield both trainers' losses and gradient norms, from equal weights with dropout off."""
    (_, expected, stock_weights), (_, actual, our_weights) = (
        run_training(workload, arm, AGREEMENT_STEPS, dropout=0.0, logging_steps=1)
        for arm in ("stock", "ours")
    )
    metrics: Metrics = {"steps": len(actual)}
    for key in ("loss", "grad_norm"):
        stock_values, our_values = (
            np.array([entry[key] for entry in log]) for log in (expected, actual)
        )
        metrics[f"max_relative_{key}_difference"] = float(
            np.abs(our_values / stock_values - 1).max()
        )
        metrics[key] = {
            "stock": stock_values.round(4).tolist(),
            "ours": our_values.round(4).tolist(),
        }
    cosine = torch.cosine_similarity(stock_weights, our_weights, dim=0)
    yield metrics | {"adapter_cosine": cosine.item()}
