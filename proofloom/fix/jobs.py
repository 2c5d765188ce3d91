"""Run fix jobs, and collect their results in one report."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from proofloom.core.errors import InvalidInputError
from proofloom.fix.default_order import read_default_order
from proofloom.fix.default_rules import read_default_rules
from proofloom.fix.journal import SearchJournal
from proofloom.fix.migration import FileMigrator
from proofloom.fix.patch import write_changes
from proofloom.fix.premises import PremiseSource
from proofloom.fix.proof_search import RepairReviser, SearchOptions
from proofloom.fix.proposers import ProposerFactory
from proofloom.fix.records import FileResult, FixInterrupted, Report
from proofloom.fix.targets import FixJob, format_display_path
from proofloom.fix.workspace import open_workspace
from proofloom.fix.workspace_repair import open_workspace_repairer
from proofloom.home import Home
from proofloom.lean_env.toolchain import Toolchain
from proofloom.ml.retriever_promotion import is_retriever_enabled
from proofloom.repair.search.edit_rules import EditRuleIndex

#: The fraction of a time limit in which searches run. The rest is for the final checks.
SEARCH_TIME_FRACTION = 0.9
#: After this fraction of a time limit, searches wait until every file is migrated.
EARLY_SEARCH_TIME_FRACTION = 0.1
JOURNAL_DIRECTORY = "searches"


@dataclass(frozen=True)
class FixOptions:
    seconds: float | None = None
    """The search budget per proof: `repair.fix_seconds` by default."""
    checkpoint: str | None = None
    time_limit: float | None = None
    """The seconds after which the run stops and reports what it has found."""
    write: bool = False
    """Whether to write each file as soon as it is finished."""
    resume: bool = True
    """Whether to reuse the results of earlier runs' searches."""
    records_searches: bool = True
    """Whether to store the result of each search in the home, for later runs."""
    renames: dict[str, str] = field(default_factory=dict)
    """The replacement to try first for each unknown name. The run adds those that it finds."""
    migrate_file: FileMigrator | None = None
    revise_repair: RepairReviser = lambda text, warning: ()
    on_file_done: Callable[[FileResult], None] = lambda result: None


def create_search_options(home: Home, options: FixOptions) -> SearchOptions:
    """Validate `options`, and return the search options of a run that starts now."""
    for name, value in (("seconds", options.seconds), ("time_limit", options.time_limit)):
        if value is not None and not 0 < value < math.inf:
            raise InvalidInputError(f"`{name}` must be a positive finite number; got {value}")
    start_time, time_limit = time.monotonic(), options.time_limit or math.inf
    seconds = options.seconds or home.settings.repair.fix_seconds
    early_seconds = time_limit * EARLY_SEARCH_TIME_FRACTION if options.migrate_file else math.inf
    return SearchOptions(
        seconds,
        ProposerFactory(home, options.checkpoint, seconds).create_proposers,
        SearchJournal(home.directory / JOURNAL_DIRECTORY, options.resume)
        if options.records_searches
        else None,
        start_time + time_limit * SEARCH_TIME_FRACTION,
        options.renames,
        read_default_order(home),
        PremiseSource(home) if is_retriever_enabled(home) else None,
        EditRuleIndex(rules) if (rules := read_default_rules(home)) else None,
        postponement_time=start_time + early_seconds,
        revise_repair=options.revise_repair,
    )


def run_fix_jobs(jobs: Sequence[FixJob], home: Home, options: FixOptions) -> Report:
    """Return the report on `jobs`. After a signal, raise `FixInterrupted` with the report."""
    start_time, time_limit = time.monotonic(), options.time_limit or math.inf
    search_options = create_search_options(home, options)
    report, pending_jobs = Report(), list(jobs)
    try:
        while pending_jobs and not report.stop_reason:
            _run_job(
                pending_jobs[0], home, options, search_options, start_time + time_limit, report
            )
            del pending_jobs[0]
    except KeyboardInterrupt:
        report.stop_reason = "signal"
    report.unchecked_files += (name for job in pending_jobs for name in _list_job_paths(job))
    if report.stop_reason == "signal":
        raise FixInterrupted(report)
    return report


def _run_job(
    job: FixJob,
    home: Home,
    options: FixOptions,
    search_options: SearchOptions,
    deadline: float,
    report: Report,
) -> None:
    def finish_file(result: FileResult) -> None:
        change = result.change
        if options.write and change and change.is_unwritten:
            write_changes([change])
        options.on_file_done(result)

    with (
        open_workspace(job) as workspace,
        open_workspace_repairer(
            workspace, home.settings.lean, search_options, deadline, options.migrate_file
        ) as repairer,
    ):
        report.stop_reason = repairer.repair_files(finish_file)
        for state in repairer.file_states:
            result, source_file = repairer.results[state], state.source_file
            report.add_result(result)
            if source_file.is_requested and state in repairer.unfinished_states:
                report.unchecked_files.append(source_file.target.display_path)
            else:
                report.file_count += source_file.is_requested


def _list_job_paths(job: FixJob) -> list[str]:
    if job.includes_default_targets and not isinstance(root := job.root_or_toolchain, Toolchain):
        return [format_display_path(root)]
    return [target.display_path for target in job.targets.values()]
