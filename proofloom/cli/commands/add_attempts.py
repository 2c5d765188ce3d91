from typing import Any

import click

from proofloom.cli.commands.add_lean import report_revision
from proofloom.cli.dataset_options import add_dataset_options
from proofloom.cli.output import json_option


@click.command("attempts")
@click.argument("name")
@click.argument("source")
@click.option("--project", required=True, metavar="CORPUS", help="Check the rows against CORPUS.")
@click.option("--revision", metavar="REF", help="A branch, tag or commit on the Hub.")
@add_dataset_options
@json_option
def register_attempts(name: str, source: str, as_json: bool, **options: Any) -> None:
    """Register failed proof attempts that have no known fix, to evaluate and train on.

    SOURCE is a JSON Lines or Parquet file, a directory of them, or a Hugging Face id. A row has
    `header`, `formal_statement` and `attempt`, or a layout that `add lean` reads.
    """
    from proofloom.corpora.add import add_attempts
    from proofloom.home import Home

    home = Home.open()
    report_revision(home, add_attempts(home, name, source, **options), as_json)
