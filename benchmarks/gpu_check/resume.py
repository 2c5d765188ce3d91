"""Train a small model in the training process, kill it, resume it, and evaluate the adapter.

The model has random weights and a tokenizer trained on the examples, which cite the wrong one of
two commutativity lemmas. An attempt counts if it equals the correct proof, so Lean is not needed.
"""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, Qwen2Tokenizer, Qwen3Config

from benchmarks.gpu_check.workload import Metrics, Workload
from proofloom.core.storage import Storage
from proofloom.ml.evaluation import generate_base_and_tuned_attempts
from proofloom.ml.job import TrainingJob
from proofloom.ml.job_runner import run_job
from proofloom.ml.recipe import Recipe
from proofloom.ml.self_test import CONFIG
from proofloom.settings.training import TrainingSettings

STEP_COUNT = 200
SAVE_INTERVAL = 50
#: The first process is killed when it logs this step.
KILL_STEP = 80
CHAT_TEMPLATE = "{% for message in messages %}{{ message.content }}\n{% endfor %}"


def create_example(number: int) -> dict[str, Any]:
    operator, correct, incorrect = ("+", "add", "mul") if number % 2 else ("*", "mul", "add")
    head = f"theorem lean_problem (a : Nat) : a {operator} {number} = {number} {operator} a := by"
    return {
        "example_id": str(number),
        "kind": "theorem",
        "incorrect_proof": f"{head} rw [Nat.{incorrect}_comm]",
        "correct_proof": f"{head} rw [Nat.{correct}_comm]",
        "error": "Did not find an occurrence of the pattern",
        "line": 1,
        "col": len(head) + 1,
        "state_at_error": "",
        "explanation": "",
        "fix_suggestion": "",
    }


def write_base_model(directory: Path, examples: list[dict[str, Any]]) -> None:
    texts = [" ".join(map(str, example.values())) for example in examples]
    tokenizer = Qwen2Tokenizer().train_new_from_iterator(texts, 400, show_progress=False)
    tokenizer.chat_template = CHAT_TEMPLATE
    tokenizer.save_pretrained(directory)
    torch.manual_seed(0)
    config = Qwen3Config(**CONFIG | {"vocab_size": len(tokenizer)})
    AutoModelForCausalLM.from_config(config).save_pretrained(directory)


def kill_at_step(job: TrainingJob) -> None:
    with subprocess.Popen(job.command, stderr=subprocess.PIPE, text=True) as process:
        log = []
        for line in process.stderr or ():
            if line.startswith(f"step {KILL_STEP}/"):
                return process.kill()
            log.append(line)
    log += [job.error_path.read_text("utf-8")] if job.error_path.exists() else []
    raise RuntimeError(f"Training ended before step {KILL_STEP}:\n{''.join(log)}")


def check_resume(workload: Workload) -> Iterator[Metrics]:
    """Yield the resumed run's steps and loss, and the repairs without and with its adapter."""
    examples = list(map(create_example, range(1000)))
    test, val, train = examples[:100], examples[100:132], examples[132:]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        write_base_model(directory / "base", examples)
        training = TrainingSettings(
            base_model=str(directory / "base"),
            device=workload.device,
            batch_size=8,
            learning_rate=3e-3,
            max_steps=STEP_COUNT,
            max_reply_tokens=64,
            recipe="gpu-fast",
            val_every=SAVE_INTERVAL,
        )
        recipe = Recipe.from_section(training, "gpu", seed=0)
        job = TrainingJob(directory / "job")
        job.write_inputs(recipe, train=train, val=val)
        kill_at_step(job)
        result = run_job(job, subprocess.check_call)
        attempts = generate_base_and_tuned_attempts(
            Storage(name), recipe, job.adapter_directory, test, use_vllm=False
        )
    base_count, tuned_count = (
        sum(
            row["proof"] == example["correct_proof"]
            for row, example in zip(rows, test, strict=True)
        )
        for rows in attempts
    )
    yield {
        "resumed_from": result.resumed_from,
        "steps": result.steps,
        "val_loss": result.val_loss,
        "test_examples": len(test),
        "base_repairs": base_count,
        "tuned_repairs": tuned_count,
        **workload.describe_device(),
    }
