"""The training process: `python -m proofloom.ml.train JOB_DIRECTORY PARENT_PID`."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from dagster_pipes import DAGSTER_PIPES_CONTEXT_ENV_VAR, open_dagster_pipes

from proofloom.core.errors import ProofloomError
from proofloom.core.garbage_collection import reduce_gc_frequency
from proofloom.core.processes import exit_with_parent
from proofloom.core.terminal import configure_logging
from proofloom.ml.device import restrict_to_one_gpu
from proofloom.ml.job import TrainingJob

# `__name__` is "__main__" here, which `configure_logging` does not cover.
logger = logging.getLogger("proofloom.ml.train")


@contextmanager
def open_run_log(is_main_process: bool) -> Iterator[Callable[[str], None]]:
    if not is_main_process:
        yield lambda message: None
    elif DAGSTER_PIPES_CONTEXT_ENV_VAR in os.environ:
        with open_dagster_pipes() as pipes:
            yield pipes.log.info
    else:
        yield logger.info


def main(directory: str, parent_pid: str) -> None:
    # Python would handle SIGINT only after the current forward pass, and no cleanup is needed.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    exit_with_parent(int(parent_pid))
    reduce_gc_frequency()
    configure_logging()
    job = TrainingJob(Path(directory))
    recipe = job.read_recipe()
    if recipe.gpus == 1:
        restrict_to_one_gpu()
    is_main_process = recipe.gpus == 1 or os.environ["RANK"] == "0"
    with open_run_log(is_main_process) as log, redirect_stdout(sys.stderr):
        try:
            recipe.check_hardware()
            from proofloom.ml.trainer import train_adapter

            result = train_adapter(job, log)
            if is_main_process:
                job.write_result(result)
        except ProofloomError as error:
            # The launcher would report a non-zero exit code instead of the message.
            job.error_path.write_text(str(error), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
