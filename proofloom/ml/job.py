"""A training job: the directory through which a stage and the training process exchange files."""

import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from proofloom.core.files import write_atomically
from proofloom.ml.recipe import Recipe

LossCurve = list[tuple[int, float]]


class TrainingResult(BaseModel):
    steps: int
    train_examples: int
    val_examples: int
    val_loss: float | None
    """The lowest validation loss, which is that of the saved adapter."""
    train_curve: LossCurve
    val_curve: LossCurve
    resumed_from: int
    tokens_per_second: float
    rejects: list[tuple[str, str]]


@dataclass(frozen=True)
class TrainingJob:
    directory: Path

    @property
    def adapter_directory(self) -> Path:
        return self.directory / "adapter"

    @property
    def trainer_directory(self) -> Path:
        return self.directory / "saves"

    @property
    def result_path(self) -> Path:
        """The JSON file of the `TrainingResult`."""
        return self.directory / "result.json"

    @property
    def error_path(self) -> Path:
        """The file with the message of a `ProofloomError` from the training process."""
        return self.directory / "refusal.txt"

    @property
    def command(self) -> list[str]:
        program = ["-m", "proofloom.ml.train", str(self.directory), str(os.getpid())]
        if (gpus := self.read_recipe().gpus) == 1:
            return [sys.executable, *program]
        # `accelerate launch` wraps this launcher, but with a fixed port and the user's accelerate
        # config.
        launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
        return [sys.executable, *launcher, f"--nproc-per-node={gpus}", *program]

    def write_inputs(self, recipe: Recipe, **splits: Iterable[Mapping[str, Any]]) -> None:
        """Write `recipe` and the examples of `splits`, keeping an earlier attempt's checkpoints."""
        self.directory.mkdir(parents=True, exist_ok=True)
        self.error_path.unlink(missing_ok=True)
        (self.directory / "recipe.json").write_text(recipe.model_dump_json(), "utf-8")
        for split, examples in splits.items():
            with (self.directory / f"{split}.jsonl").open("w") as file:
                file.writelines(f"{json.dumps(example)}\n" for example in examples)

    def write_result(self, result: TrainingResult) -> None:
        with write_atomically(self.result_path) as temporary_path:
            temporary_path.write_text(result.model_dump_json(), "utf-8")

    def read_recipe(self) -> Recipe:
        return Recipe.model_validate_json((self.directory / "recipe.json").read_bytes())

    def iter_examples(self, split: str) -> Iterator[dict[str, Any]]:
        with (self.directory / f"{split}.jsonl").open() as file:
            yield from map(json.loads, file)

    def find_resume_point(self) -> tuple[int, str | None]:
        """Return the step and directory of the latest complete trainer checkpoint.

        A later checkpoint that a killed process left incomplete is deleted.
        """
        directories = {
            int(p.name.partition("-")[2]): p for p in self.trainer_directory.glob("checkpoint-*")
        }
        for step in sorted(directories, reverse=True):
            try:
                # The trainer writes this file last.
                json.loads((directories[step] / "trainer_state.json").read_bytes())
            except (FileNotFoundError, ValueError):
                shutil.rmtree(directories[step], ignore_errors=True)
            else:
                return step, str(directories[step])
        return 0, None
