import logging
from pathlib import Path

import click

from proofloom.cli.interrupts import exit_if_stopped, handle_stop_signals
from proofloom.cli.output import json_option, print_json, print_verbatim
from proofloom.cli.search_options import add_search_options

logger = logging.getLogger(__name__)

_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("bump")
@click.argument("project", default=".", type=_DIRECTORY)
@click.option("--to", metavar="REVISION", help="First move the toolchain and dependencies to it.")
@click.option("--write", is_flag=True, help="Apply the edits to the files.")
@click.option(
    "--history",
    "histories",
    multiple=True,
    type=_DIRECTORY,
    help="A clone of Lean's repository, in which to look up expired deprecations.",
)
@click.option(
    "--corpus",
    "corpora",
    multiple=True,
    metavar="NAME",
    help="A dependency's corpus, whose last two revisions show renames and changed statements.",
)
@add_search_options
@click.option(
    "--summary",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write a Markdown summary for a pull request to this file.",
)
@click.option("--annotations", is_flag=True, help="Print GitHub annotations to standard error.")
@json_option
def bump_project(
    project: Path,
    to: str | None,
    write: bool,
    histories: tuple[Path, ...],
    corpora: tuple[str, ...],
    seconds: float | None,
    time_limit: float | None,
    resume: bool,
    checkpoint: str | None,
    summary: Path | None,
    annotations: bool,
    as_json: bool,
) -> None:
    """Adapt a Lake project to its new toolchain and dependencies, and print a diff.

    Exits 1 if any error remains.
    """
    from proofloom.bump import bump
    from proofloom.bump.github import format_markdown, iter_annotations
    from proofloom.bump.records import BumpEvent, Notice
    from proofloom.bump.report_text import format_event, format_summary

    def print_event(event: BumpEvent) -> None:
        if as_json:
            print_json({"type": "finding"} | event.to_json())
        elif not (isinstance(event, Notice) and event.linter):
            print_verbatim(f"{format_event(event)}\n\n")

    if summary and not summary.parent.is_dir():
        raise click.BadParameter(f"{summary.parent} is not a directory", param_hint="--summary")
    with handle_stop_signals():
        report = bump(
            project,
            to=to,
            write=write,
            seconds=seconds,
            checkpoint=checkpoint,
            time_limit=time_limit,
            resume=resume,
            histories=histories,
            corpora=corpora,
            on_event=print_event,
        )
    if not as_json:
        print_verbatim(report.repairs.diff)
    if summary:
        summary.write_text(format_markdown(report), "utf-8", errors="replace")
    for annotation in iter_annotations(report) if annotations else ():
        click.echo(annotation, err=True)
    logger.info(format_summary(report))
    if report.repairs.changes and not write:
        logger.info("Nothing was written: --write applies the edits.")
    exit_if_stopped(report.repairs.stop_reason)
    if not report.ok:
        raise click.exceptions.Exit(1)
