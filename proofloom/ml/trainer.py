"""LoRA training, with transformers and peft."""

import math
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, load_peft_weights, set_peft_model_state_dict
from transformers import (
    EarlyStoppingCallback,
    PrinterCallback,
    TrainerCallback,
    TrainerState,
    TrainingArguments,
    set_seed,
)

from proofloom.core.errors import ProofloomError
from proofloom.core.progress import format_estimate
from proofloom.ml.encoding import EncodedExample, encode_examples
from proofloom.ml.job import TrainingJob, TrainingResult
from proofloom.ml.models import load_model, load_tokenizer
from proofloom.ml.packed_trainer import PackedTrainer
from proofloom.ml.packing import count_tokens
from proofloom.ml.recipe import Recipe

#: Examples in one validation batch on a GPU.
GPU_VALIDATION_BATCH_SIZE = 8


class ProgressCallback(TrainerCallback):  # type: ignore[misc]
    """Logs the loss and the remaining time, and measures the total duration of the steps."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.log = log
        self.seconds = self.step_start_time = 0.0
        self.timed_step_count = 0

    def on_step_begin(self, *args: Any, **kwargs: Any) -> None:
        self.step_start_time = time.perf_counter()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if args.n_gpu and (control.should_log or control.should_evaluate or control.should_save):
            # These wait for the queued steps anyway, and that time belongs to the steps.
            torch.cuda.synchronize()
        self.seconds += time.perf_counter() - self.step_start_time
        self.timed_step_count += 1

    def on_log(self, args: Any, state: Any, control: Any, logs: Any, **kwargs: Any) -> None:
        total = self.timed_step_count + state.max_steps - state.global_step
        estimate = format_estimate(self.seconds, self.timed_step_count, total)
        for key, name in (("loss", "loss"), ("eval_loss", "validation loss")):
            if key in logs:
                step = f"step {state.global_step}/{state.max_steps}"
                self.log(f"{step}: {name} {logs[key]:.3f}{estimate}")
                if not math.isfinite(logs[key]):
                    raise ProofloomError("Training diverged. Lower training.learning_rate.")


def train_adapter(job: TrainingJob, log: Callable[[str], None]) -> TrainingResult:
    recipe = job.read_recipe()
    tokenizer = load_tokenizer(recipe.base_model)
    rejects: list[tuple[str, str]] = []
    max_counts = {"train": recipe.max_steps * recipe.batch_size, "val": recipe.val_examples}
    examples, validation_examples = (
        list(islice(encode_examples(job.iter_examples(split), recipe, tokenizer, rejects), count))
        for split, count in max_counts.items()
    )
    if not examples:
        raise ProofloomError(f"No training example is usable. First rejection: {rejects[0][1]}.")
    steps_per_epoch = math.ceil(len(examples) / recipe.batch_size)
    steps = min(recipe.max_steps, math.ceil(recipe.max_epochs * steps_per_epoch))
    load_base_model = partial(load_model, recipe.base_model, recipe.device)
    trainer = create_trainer(
        recipe, load_base_model, examples, validation_examples, job.trainer_directory, steps
    )
    trainer.add_callback(progress := ProgressCallback(log))
    start_step, resume_directory = job.find_resume_point()
    log(
        f"Training {recipe.base_model} on {len(examples)} examples, "
        f"from step {start_step} to {steps}"
    )
    if recipe.device == "cuda":
        token_budget, checkpointing = trainer.memory_plan
        size = f"up to {token_budget} tokens" if token_budget else "one example"
        log(f"Micro-batches of {size}, activation checkpointing {'on' if checkpointing else 'off'}")
    if not (resume_directory and _restore_if_finished(trainer, Path(resume_directory))):
        trainer.train(resume_from_checkpoint=resume_directory)
    # peft stores these in a set, whose order would give identical adapters different files.
    config = trainer.model.peft_config["default"]
    config.target_modules = sorted(config.target_modules)
    if trainer.is_world_process_zero():
        trainer.model.save_pretrained(job.adapter_directory, save_embedding_layers=False)
    state = trainer.state
    epoch_count = (state.global_step - start_step) / steps_per_epoch
    token_count = epoch_count * count_tokens(examples)
    return TrainingResult(
        steps=state.global_step,
        train_examples=len(examples),
        val_examples=len(validation_examples),
        val_loss=state.best_metric,
        train_curve=[(e["step"], e["loss"]) for e in state.log_history if "loss" in e],
        val_curve=[(e["step"], e["eval_loss"]) for e in state.log_history if "eval_loss" in e],
        resumed_from=start_step,
        tokens_per_second=token_count and token_count / progress.seconds,
        rejects=rejects,
    )


def _restore_if_finished(trainer: Any, resume_directory: Path) -> bool:
    """If training stopped at `resume_directory`, load its final state and adapter and return True.

    `Trainer.train` would continue past the last step, or past early stopping.
    """
    state = TrainerState.load_from_json(resume_directory / "trainer_state.json")
    if not state.stateful_callbacks["TrainerControl"]["args"]["should_training_stop"]:
        return False
    step = state.best_global_step or state.global_step
    weights = load_peft_weights(str(resume_directory.with_name(f"checkpoint-{step}")), "cpu")
    set_peft_model_state_dict(trainer.model, weights)
    trainer.state = state
    return True


def create_trainer(
    recipe: Recipe,
    load_base_model: Callable[[], Any],
    examples: list[EncodedExample],
    validation_examples: list[EncodedExample],
    output_directory: Path,
    step_count: int,
) -> Any:
    # Creating the arguments selects this process's GPU, so it must precede loading the model.
    arguments = _create_training_arguments(
        output_directory, recipe, step_count, has_validation=bool(validation_examples)
    )
    model = load_base_model()
    # peft initialises the adapter randomly.
    set_seed(arguments.seed)
    trainer = PackedTrainer(
        model=get_peft_model(model, _create_lora_config(recipe, model)),
        args=arguments,
        train_dataset=examples,
        eval_dataset=validation_examples or None,
        callbacks=[EarlyStoppingCallback(recipe.patience)] if validation_examples else [],
    )
    trainer.remove_callback(PrinterCallback)
    return trainer


def _create_lora_config(recipe: Recipe, model: Any) -> Any:
    linear_names = (
        name for name, m in model.base_model.named_modules() if type(m) is torch.nn.Linear
    )
    layers = list(range(model.config.num_hidden_layers))
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=recipe.lora_rank,
        lora_alpha=2 * recipe.lora_rank,
        lora_dropout=recipe.lora_dropout,
        target_modules=sorted({name.rpartition(".")[2] for name in linear_names}),
        layers_to_transform=layers[-recipe.lora_layers :] if recipe.lora_layers else None,
    )


def _create_training_arguments(
    output_directory: Path, recipe: Recipe, step_count: int, *, has_validation: bool
) -> Any:
    use_gpu = recipe.device == "cuda"
    return TrainingArguments(
        output_dir=str(output_directory),
        seed=recipe.seed % 2**32,
        use_cpu=not use_gpu,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        per_device_train_batch_size=recipe.batch_size // recipe.gpus,
        per_device_eval_batch_size=GPU_VALIDATION_BATCH_SIZE if use_gpu else 1,
        ddp_broadcast_buffers=False,
        ddp_find_unused_parameters=False,
        max_steps=step_count,
        learning_rate=recipe.learning_rate,
        lr_scheduler_type="cosine",
        warmup_steps=step_count // 10,
        weight_decay=0.01,
        max_grad_norm=1.0,
        eval_strategy="steps" if has_validation else "no",
        eval_steps=recipe.val_every,
        save_steps=recipe.val_every,
        save_total_limit=2,
        load_best_model_at_end=has_validation,
        restore_callback_states_from_checkpoint=True,
        logging_steps=min(max(step_count // 25, 1), 10),
        logging_nan_inf_filter=False,
        disable_tqdm=True,
        report_to="none",
    )
