"""The Python interface of `proofloom fix`, which repairs the proofs of files and Lake projects."""

from collections.abc import Callable, Iterable
from pathlib import Path

from proofloom.fix.jobs import FixOptions, run_fix_jobs
from proofloom.fix.records import FileResult, Report
from proofloom.fix.targets import create_fix_jobs, create_text_job
from proofloom.home import Home


def fix(
    paths: str | Path | Iterable[str | Path],
    *,
    write: bool = False,
    home: Home | None = None,
    seconds: float | None = None,
    checkpoint: str | None = None,
    time_limit: float | None = None,
    resume: bool = True,
    on_file_done: Callable[[FileResult], None] = lambda result: None,
) -> Report:
    """Repair the broken proofs in `paths`, which are Lean files, directories or Lake projects.

    Files are modified only if `write` is true. `seconds` is the search budget per proof.
    `checkpoint` names the trained model to use instead of the default checkpoint of `home`.
    After `time_limit` seconds the run stops, and reports what it has found. With `resume`, no
    search that an earlier run finished is repeated. `on_file_done` receives each file's result as
    soon as it is final.
    """
    path_list = [paths] if isinstance(paths, str | Path) else paths
    jobs = create_fix_jobs([Path(path).expanduser() for path in path_list])
    options = FixOptions(seconds, checkpoint, time_limit, write, resume, on_file_done=on_file_done)
    return run_fix_jobs(jobs, home or Home.open(), options)


def fix_text(
    text: str,
    *,
    project: str | Path | None = None,
    home: Home | None = None,
    seconds: float | None = None,
    checkpoint: str | None = None,
    trusted: bool = False,
) -> Report:
    """Repair the broken proofs in `text`, the content of a Lean file that may import `project`.

    A text that could execute code is rejected unless `trusted` is true.
    """
    job = create_text_job(text, project, trusted)
    options = FixOptions(seconds, checkpoint, records_searches=False)
    return run_fix_jobs([job], home or Home.open(), options)
