import logging
from pathlib import Path

import click

from proofloom.cli.output import json_option, print_json, print_table

logger = logging.getLogger(__name__)


@click.command("theoremgraph")
@click.argument("name")
@click.argument("directory", type=Path)
@json_option
def register_theoremgraph(name: str, directory: Path, as_json: bool) -> None:
    """Register a graph in TheoremGraph's released layout: the public one, or an export.

    DIRECTORY contains the CSV files. Their declarations become the corpus NAME.
    """
    from proofloom.home import Home
    from proofloom.pipeline.theoremgraph.add import add_theoremgraph

    parts, months, withheld = add_theoremgraph(Home.open(), name, directory)
    if as_json:
        counts = {
            part.name: {"read": part.read_count, "kept": part.imported_count} for part in parts
        }
        print_json({"name": name, "parts": counts, "months": months, "withheld": withheld})
        return
    rows = (
        (
            p.name,
            f"{p.read_count:,}",
            f"{p.imported_count:,}",
            p.skip_reason * (p.read_count > p.imported_count),
        )
        for p in parts
    )
    print_table(("part", "read", "kept", "left out as"), rows)
    if withheld:
        logger.info(f"{withheld:,} statements have no text, and can be walked but not searched.")
    month_hint = (
        f" (months {months[0]} to {months[-1]}; select a range with --from and --to)"
        if months
        else ""
    )
    logger.info(f"Next: proofloom run search informal_edges{month_hint}")
