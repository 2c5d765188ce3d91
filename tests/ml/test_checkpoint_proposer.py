"""A checkpoint that has memorised a witness, which the search alone cannot find."""

import json

import pytest

from proofloom.corpora.add import add_attempts, add_lean
from proofloom.fix import fix
from proofloom.ml.checkpoints import get_default_checkpoint
from proofloom.ml.job import TrainingJob
from proofloom.ml.trainer import train_adapter
from proofloom.pipeline.executor import build_partition
from proofloom.pipeline.stages.training import CHECKPOINTS, PROMOTIONS
from tests.ml.test_stages import FILES, materialize_examples, train_in_process
from tests.support.cli import run_cli
from tests.support.papers import query_rows
from tests.support.projects import write_project

PROOF = "theorem root : ∃ n : Nat, n * n = 54756 := ⟨{}, rfl⟩"
SETTINGS = "[repair]\nattempt_val_share = 1\nattempt_test_share = 0\nfailure_seconds = 30"


@pytest.fixture
def added_checkpoint(home, tmp_path, create_recipe, create_example):
    columns = {"incorrect_proof": PROOF.format(0), "correct_proof": PROOF.format(234), "col": 44}
    training = {"max_steps": 11, "max_epochs": 11, "batch_size": 1, "learning_rate": 5e-3}
    job = TrainingJob(tmp_path / "job")
    job.write_inputs(
        create_recipe(**training, lora_layers=6),
        train=[create_example(0, **columns, error="Type mismatch")],
        val=[],
    )
    train_adapter(job, print)
    run_cli("add", "checkpoint", "roots", job.adapter_directory, "--format", "brief")


def test_fix_uses_default_checkpoint_when_search_fails(added_checkpoint, tmp_path):
    (file := tmp_path / "Root.lean").write_text(PROOF.format(0))
    [without_model] = fix(file, seconds=2).findings
    assert not without_model.repaired
    run_cli("checkpoint", "use", "roots")
    [with_model] = fix(file, seconds=90).findings
    assert with_model.proof == PROOF.format(234)
    assert "the trained model roots" in with_model.explanation


@pytest.mark.operations
def test_checkpoint_that_repairs_a_real_failure_is_promoted(added_checkpoint, home, tmp_path):
    add_lean(home, "lib", str(write_project(tmp_path / "lib", FILES)))
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps({"attempt": PROOF.format(0)}))
    add_attempts(home, "prover", str(rows), "lib")
    home, run = materialize_examples(home.directory, SETTINGS)
    build_partition(home, CHECKPOINTS, run, launch_process=train_in_process)
    build_partition(home, PROMOTIONS, run)
    query = "SELECT attempted, repaired, rival_repaired, gain FROM promotions WHERE promoted"
    assert query_rows(home, query) == [(1, 1, 0, 1)]
    assert get_default_checkpoint(home.storage).name == "roots"
