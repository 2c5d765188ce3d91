import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from huggingface_hub import constants
from peft import AutoPeftModelForCausalLM
from safetensors.torch import load_file

from proofloom.core.errors import ProofloomError
from proofloom.ml.encoding import IGNORED_LABEL, encode_examples
from proofloom.ml.job import TrainingJob
from proofloom.ml.job_runner import open_job, run_job
from proofloom.ml.models import load_tokenizer, select_dtype
from proofloom.ml.problem import Problem
from proofloom.ml.repairer import Repairer
from proofloom.ml.trainer import train_adapter
from proofloom.pipeline.stage_context import run_process
from tests.support.hub import write_chat_model

SMALL_RECIPE = {
    "format": "edit",
    "max_steps": 8,
    "batch_size": 1,
    "val_every": 4,
    "val_examples": 1,
    "lora_layers": 6,
    "learning_rate": 5e-3,
    "max_tokens": 100,
}


@pytest.fixture(scope="module")
def create_job(tmp_path_factory, create_recipe, create_example):
    def write_job(**training):
        job = TrainingJob(tmp_path_factory.mktemp("job"))
        oversized = create_example(
            0, correct_proof="theorem lean_problem : 0 = 0 := by" + " skip;" * 50
        )
        job.write_inputs(
            create_recipe(**SMALL_RECIPE | training),
            train=[oversized, *map(create_example, range(1, 9))],
            val=[create_example(9)],
        )
        return job

    return write_job


@pytest.fixture(scope="module")
def tiny_model(tmp_path_factory):
    return str(write_chat_model(tmp_path_factory.mktemp("model"), 0))


@pytest.fixture(scope="module")
def finished_job(create_job):
    job = create_job()
    return job, train_adapter(job, print)


@pytest.fixture(scope="module")
def tokenizer(create_recipe):
    return load_tokenizer(create_recipe().base_model)


@pytest.mark.parametrize("name", ["edit", "whole"])
def test_labels_cover_only_reply_and_eos_token(create_recipe, create_example, tokenizer, name):
    [row] = encode_examples([create_example(1)], create_recipe(format=name), tokenizer, [])
    reply = [label for label in row["labels"] if label != IGNORED_LABEL]
    whole = "```lean\ntheorem lean_problem : 1 = 1 := by rfl\n```"
    expected = {"edit": "- intro\n+ rfl", "whole": whole}[name]
    assert tokenizer.decode(reply) == f"{expected}<|im_end|>"
    assert list(row["input_ids"][-len(reply) :]) == reply
    assert tokenizer.decode(list(row["input_ids"][: -len(reply)])).endswith("assistant\n")


def test_oversized_example_is_rejected_not_truncated(finished_job):
    _, result = finished_job
    [(item, reason)] = result.rejects
    assert item == "e0"
    assert "training.max_tokens is 100" in reason
    assert result.train_examples == 8


def test_peft_loads_adapter_and_reproduces_validation_loss(finished_job, create_example, tokenizer):
    job, result = finished_job
    model = AutoPeftModelForCausalLM.from_pretrained(
        job.adapter_directory, dtype=select_dtype("cpu")
    )
    [row] = encode_examples([create_example(9)], job.read_recipe(), tokenizer, [])
    with torch.no_grad():
        loss = model(**{name: torch.tensor([ids.tolist()]) for name, ids in row.items()}).loss
    assert loss.item() == pytest.approx(result.val_loss, abs=1e-2)
    assert result.val_loss < result.train_curve[0][1] / 4


def test_tuned_model_repairs_and_base_model_is_aborted(finished_job, create_example):
    job, _ = finished_job
    problem = Problem.from_example(create_example(9))
    repairer = Repairer(job.read_recipe().base_model, job.read_recipe().chat)
    [base] = repairer.propose_repairs([problem])
    assert (base.repair, base.tokens) == (None, 1)
    repairer.load_adapter(job.adapter_directory)
    oversized, tuned = repairer.propose_repairs([replace(problem, proof="x " * 100), problem], 100)
    assert "the limit is 100" in oversized.failure
    assert tuned.repair.proof == create_example(9)["correct_proof"]
    assert repairer.propose_repairs([problem], deadline=0)[0].failure == "the time ran out"


def assert_same_training(job, result, expected_job, expected):
    fields = {"steps", "val_loss", "train_curve", "val_curve"}
    assert result.model_dump(include=fields) == expected.model_dump(include=fields)
    weights = (
        load_file(j.adapter_directory / "adapter_model.safetensors") for j in (job, expected_job)
    )
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_training_exits_with_parent_and_resumes_to_same_adapter(create_job, tiny_model):
    training = {"base_model": tiny_model, "lora_dropout": 0.1}
    job, expected_job = create_job(**training), create_job(**training)
    # Writing to this pipe blocks, so the process cannot finish before it is killed.
    job.adapter_directory.mkdir()
    os.mkfifo(pipe := job.adapter_directory / "adapter_config.json")
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as parent,
        subprocess.Popen(
            [*job.command[:-1], str(parent.pid)],
            stderr=subprocess.PIPE,
            text=True,
        ) as child,
    ):
        assert any(line.startswith("step 5/8: loss") for line in child.stderr)
        parent.kill()
        assert child.wait() == -signal.SIGKILL
    pipe.unlink()
    assert not job.result_path.exists()
    (job.trainer_directory / "checkpoint-8").mkdir(exist_ok=True)
    (job.trainer_directory / "checkpoint-8" / "trainer_state.json").write_text('{"global_')
    resumed = train_adapter(job, print)
    assert (resumed.resumed_from, resumed.steps, len(resumed.train_curve)) == (4, 8, 8)
    assert_same_training(job, resumed, expected_job, train_adapter(expected_job, print))


@pytest.mark.parametrize(
    ("training", "stops_early"),
    [
        ({"max_steps": 3, "val_examples": 0}, False),
        ({"val_every": 1, "patience": 1, "learning_rate": 1}, True),
    ],
)
def test_resume_after_last_step_trains_no_further(
    create_job, tiny_model, tmp_path, training, stops_early
):
    expected_job = create_job(base_model=tiny_model, **training)
    expected = train_adapter(expected_job, print)
    assert (expected.steps < expected_job.read_recipe().max_steps) == stops_early
    job = TrainingJob(shutil.copytree(expected_job.directory, tmp_path / "job"))
    shutil.rmtree(job.adapter_directory)
    assert_same_training(job, train_adapter(job, print), expected_job, expected)


@pytest.mark.operations
def test_two_processes_match_single_process_loss(tmp_path, create_recipe, create_example):
    def write_job(gpus):
        training_job = TrainingJob(tmp_path / str(gpus))
        training = SMALL_RECIPE | {"max_steps": 2, "batch_size": 2, "val_every": 2, "gpus": gpus}
        training_job.write_inputs(
            create_recipe(**training), train=map(create_example, range(4)), val=[create_example(9)]
        )
        return training_job

    single, distributed = train_adapter(write_job(1), print), run_job(write_job(2), run_process)
    assert (distributed.steps, distributed.train_examples) == (2, 4)
    assert distributed.val_loss == pytest.approx(single.val_loss, rel=0.05)
    assert dict(distributed.train_curve) == pytest.approx(dict(single.train_curve), rel=0.05)


def test_job_persists_after_failure_until_success_or_new_inputs(home, create_recipe):
    for inputs in ("old", "new"):
        with pytest.raises(KeyboardInterrupt), open_job(home.storage, "run", inputs) as job:
            job.write_inputs(create_recipe())
            raise KeyboardInterrupt
    with open_job(home.storage, "run", "new") as job:
        assert job.read_recipe() == create_recipe()
        assert list(job.directory.parent.iterdir()) == [job.directory]
    assert not job.directory.exists()


def test_missing_gpu_fails_before_download(tmp_path, create_recipe, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    job = TrainingJob(tmp_path)
    job.write_inputs(create_recipe("gpu"))
    with pytest.raises(ProofloomError, match="asks for a GPU"):
        run_job(job, run_process)


def test_all_examples_rejected_raises_with_reason(create_job, tiny_model):
    job = create_job(base_model=tiny_model, max_tokens=10)
    with pytest.raises(ProofloomError, match=r"training\.max_tokens is 10"):
        train_adapter(job, print)


def test_relative_base_model_directory_is_resolved(create_recipe, tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in ("model", "~/model"):
        assert create_recipe(base_model=path).base_model == str(tmp_path / "model")


def test_directory_without_model_raises(tmp_path):
    with pytest.raises(ProofloomError, match="could not be loaded"):
        load_tokenizer(str(tmp_path))


def test_hub_telemetry_is_disabled():
    assert constants.HF_HUB_DISABLE_TELEMETRY
