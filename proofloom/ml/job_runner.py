"""Run a training job in a subprocess, in a directory that persists if the run is killed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from proofloom.core.errors import ProofloomError
from proofloom.core.storage import Storage
from proofloom.ml.job import TrainingJob, TrainingResult


@contextmanager
def open_job(storage: Storage, run_key: str, input_digest: str) -> Iterator[TrainingJob]:
    """Yield the job of `run_key` for `input_digest`, and delete it only if the block succeeds."""
    key = f"unfinished/{run_key}"
    with storage.hold_lock(key):
        if not storage.list_relative_keys(f"{key}/{input_digest}"):
            storage.delete(key)
        with storage.open_workspace(f"{key}/{input_digest}") as directory:
            yield TrainingJob(directory)
        storage.delete(key)


def run_job(job: TrainingJob, launch: Callable[[Sequence[str]], None]) -> TrainingResult:
    if not job.result_path.exists():
        launch(job.command)
    if job.error_path.exists():
        raise ProofloomError(job.error_path.read_text("utf-8"))
    return TrainingResult.model_validate_json(job.result_path.read_bytes())
