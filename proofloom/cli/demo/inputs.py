"""Registers the demo's inputs: six modules of Lean's core library and three sample papers."""

from pathlib import Path

from proofloom.core.errors import InvalidInputError
from proofloom.corpora.add import add_lean
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.months import FIRST_MONTH
from proofloom.pipeline.selection import Selection
from proofloom.warehouse.corpus_registry import list_revisions
from proofloom.warehouse.training_runs import TrainingRun, list_training_runs, register_training_run

CORPUS = "demo"
#: These modules cover the train, validation and test splits.
MODULES = (
    "Init.Data.List.Nat.Basic",
    "Init.Data.List.Perm",
    "Init.Data.Nat.Coprime",
    "Init.Data.Nat.Dvd",
    "Init.Data.Nat.Gcd",
    "Init.Data.Nat.Lcm",
)
SAMPLES_DIRECTORY = Path(__file__).with_name("samples")
#: arXiv has almost no mathematics in its first month, so no real papers share the partition.
MONTH = FIRST_MONTH
#: A few minutes of training on two cores.
TRAINING_OVERRIDES = {
    "max_steps": 60,
    "batch_size": 2,
    "val_examples": 6,
    "val_every": 30,
    "test_examples": 32,
    "max_reply_tokens": 32,
}


def register_demo(home: Home) -> tuple[Selection, str]:
    """Register the demo's inputs, and return the selection to build and its training run's key."""
    if any(revision.kind != "core" for revision in list_revisions(home.storage, CORPUS)):
        raise InvalidInputError(
            f"This home has its own corpus named {CORPUS}. Set another PROOFLOOM_HOME."
        )
    revision = add_lean(home, CORPUS, "core", MODULES)
    for added in add_papers(home, sorted(SAMPLES_DIRECTORY.iterdir()), MONTH):
        if added.reason:
            raise InvalidInputError(f"{added.path}: {added.reason}")
    # Use the key of the default run, so that a later `run all` does not train again.
    run = TrainingRun.from_revisions(home, [revision])
    if all(run.key != other.key for other in list_training_runs(home.storage)):
        training_settings = TRAINING_OVERRIDES | run.training.model_dump(exclude_defaults=True)
        run.training = run.training.model_validate(training_settings)
        register_training_run(home.storage, run)
    return Selection(corpora=(CORPUS,), months=[MONTH]), run.key
