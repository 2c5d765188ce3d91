from pathlib import Path

import click

from proofloom.cli.output import print_json
from proofloom.core.errors import InvalidInputError


@click.command("parse")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--workers", type=click.IntRange(0), default=0, help="Processes; 0 is one per core.")
@click.option("--json", is_flag=True, expose_value=False, help="Print JSON Lines, as always.")
def parse_papers(paths: tuple[str, ...], workers: int) -> None:
    """Print each paper's statements, edges and citations as one JSON line, and store nothing.

    Each PATH is a directory, a .tex file, an archive or an arXiv bulk tar. A paper that cannot be
    read gets a line with `error`, and the exit code is 2.
    """
    from proofloom.papers.parsing import parse_paper
    from proofloom.papers.pool import map_in_processes
    from proofloom.papers.sources.locations import PaperLocation, locate_papers

    papers: list[tuple[str, PaperLocation]] = []
    for path in paths:
        try:
            papers += [(path, location) for location in locate_papers(path)]
        except InvalidInputError as error:
            papers.append((path, PaperLocation(Path(path), path, None, refusal=str(error))))
    failure_count = 0
    readings = map_in_processes(parse_paper, (location for _, location in papers), workers)
    for (path, location), reading in zip(papers, readings, strict=True):
        line = {"path": path, "paper_id": location.name, **(reading.paper or {})}
        line |= {name: getattr(reading, name) for name in ("statements", "edges", "citations")}
        if reading.paper:
            line["rejects"] = [{"item": item, "reason": reason} for item, reason in reading.rejects]
        else:
            failure_count += 1
            line["error"] = reading.rejects[0][1]
            click.echo(f"proofloom: {location.name}: {line['error']}", err=True)
        print_json(line)
    if failure_count:
        raise InvalidInputError(f"{failure_count} of {len(papers)} papers could not be read")
