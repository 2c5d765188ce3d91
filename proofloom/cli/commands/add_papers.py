import logging
from collections import Counter
from dataclasses import asdict

import click

from proofloom.cli.output import json_option, print_json
from proofloom.core.errors import InvalidInputError
from proofloom.core.formatting import format_count

logger = logging.getLogger(__name__)


@click.command("papers")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--month",
    metavar="YYYY-MM",
    help="The partition. By default the month of a paper's arXiv id, or else the current month.",
)
@json_option
def register_papers(paths: tuple[str, ...], month: str | None, as_json: bool) -> None:
    """Register papers. Each PATH is a paper's directory, a directory of papers, a .tex file, an
    archive, an arXiv bulk tar, or an arXiv id to download."""
    from proofloom.home import Home
    from proofloom.papers.add import add_papers

    results = add_papers(Home.open(), paths, month)
    for result in results:
        if as_json:
            print_json(asdict(result))
        if result.status == "refused":
            logger.warning(f"Refused {result.paper_id}: {result.reason}")
        for warning in result.warnings:
            logger.warning(f"Warning for {result.paper_id}: {warning}")
    accepted = [result for result in results if result.reason is None]
    if accepted and not as_json:
        counts = Counter((result.month, result.status) for result in accepted)
        for (paper_month, status), count in sorted(counts.items()):
            click.echo(f"{paper_month}: {format_count(count, 'paper')} {status}")
        logger.info("Next: proofloom run informal_edges")
    if failures := [result.reason or "" for result in results if result.status == "failed"]:
        raise InvalidInputError("; ".join(failures))
    if not accepted:
        raise InvalidInputError("No paper could be added")
