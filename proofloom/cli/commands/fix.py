import logging
from pathlib import Path
from typing import Any

import click

from proofloom.cli.bulk_fix import fix_dataset_rows, is_dataset_run
from proofloom.cli.dataset_options import add_dataset_options
from proofloom.cli.interrupts import exit_if_stopped, handle_stop_signals
from proofloom.cli.output import json_option, print_json, print_verbatim
from proofloom.cli.search_options import add_search_options

logger = logging.getLogger(__name__)


@click.command("fix")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--write", is_flag=True, help="Apply the repairs, as each file is finished.")
@add_search_options
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="Add the repairs to this directory of training examples, for `add examples`.",
)
@click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The Lake project in which a dataset's rows are checked.",
)
@add_dataset_options
@json_option
def fix_proofs(
    paths: tuple[Path, ...],
    write: bool,
    seconds: float | None,
    time_limit: float | None,
    resume: bool,
    checkpoint: str | None,
    keep: Path | None,
    as_json: bool,
    **dataset_options: Any,
) -> None:
    """Repair the broken proofs in Lean files, directories or Lake projects, and print a diff.

    If PATHS are JSON Lines or Parquet files of proof attempts, print one JSON result for each row.

    Exits 1 if any error remains.
    """
    if is_dataset_run(paths, write, dataset_options):
        dataset_options |= {"seconds": seconds, "checkpoint": checkpoint, "resume": resume}
        fix_dataset_rows(paths, keep, time_limit=time_limit, **dataset_options)
        return
    from proofloom.fix import fix
    from proofloom.fix.example_export import export_examples
    from proofloom.fix.records import FileResult, FixInterrupted
    from proofloom.fix.report_text import format_findings, format_summary

    def print_findings(result: FileResult) -> None:
        for finding in result.findings if as_json else ():
            print_json(finding.to_json())

    try:
        with handle_stop_signals():
            report = fix(
                paths,
                write=write,
                seconds=seconds,
                checkpoint=checkpoint,
                time_limit=time_limit,
                resume=resume,
                on_file_done=print_findings,
            )
    except FixInterrupted as interruption:
        report = interruption.report
    if not as_json:
        # `patch` skips text before a diff.
        print_verbatim(format_findings(report) + report.diff)
    logger.info(format_summary(report, written=write, diff_shown=not as_json))
    if keep:
        logger.info(f"New examples in {keep}: {export_examples(report.findings, keep)}")
    exit_if_stopped(report.stop_reason)
    if not report.ok:
        raise click.exceptions.Exit(1)
