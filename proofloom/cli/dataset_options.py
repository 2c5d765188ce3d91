"""The options of the commands that read a dataset of proofs or of proof attempts."""

import click

from proofloom.cli.search_options import Function

_column_option = click.option("--column", metavar="NAME", help="The dataset's column of Lean text.")
_header_option = click.option(
    "--header", metavar="TEXT", help="Lean text to put before each of its rows."
)


def add_dataset_options(command: Function) -> Function:
    return _column_option(_header_option(command))
