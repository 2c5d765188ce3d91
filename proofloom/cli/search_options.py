"""The options of the commands that search for proof repairs."""

from collections.abc import Callable
from typing import TypeVar

import click

Function = TypeVar("Function", bound=Callable[..., None])

_OPTIONS = (
    click.option("--seconds", type=float, help="Time to search for each proof.  [default: 60]"),
    click.option("--time-limit", type=float, metavar="SECONDS", help="Time for the whole run."),
    click.option(
        "--resume/--no-resume",
        default=True,
        help="Reuse the searches that earlier runs finished.  [default: resume]",
    ),
    click.option("--checkpoint", metavar="NAME", help="The trained model to use, or `none`."),
)


def add_search_options(command: Function) -> Function:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
