from pathlib import Path
from typing import Any, get_args

import click

from proofloom.cli.output import json_option, print_json

TEMPLATE_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("checkpoint")
@click.argument("name")
@click.argument("source", metavar="PATH_OR_HUB_ID")
@click.option(
    "--format",
    metavar="NAME",
    help="The reply format: `whole` (the default), `edit` or `brief`.",
)
@click.option(
    "--explanations/--no-explanations", default=None, help="Whether it explains the error first."
)
@click.option("--base-model", metavar="MODEL", help="Override the adapter's base model.")
@click.option("--system", type=TEMPLATE_PATH, help="A Jinja template for the system message.")
@click.option("--user", type=TEMPLATE_PATH, help="A Jinja template for the user message.")
@json_option
def register_checkpoint(name: str, source: str, as_json: bool, **options: Any) -> None:
    """Register a repair model trained elsewhere: a PEFT adapter, or a whole chat model.

    An adapter that Proofloom trained records its format, so --format is not needed.
    """
    from proofloom.core.errors import InvalidInputError
    from proofloom.home import Home
    from proofloom.ml.checkpoint_import import add_checkpoint
    from proofloom.settings.training import FormatName

    if options["format"] not in (None, *get_args(FormatName)):
        raise InvalidInputError(f"--format must be one of {', '.join(get_args(FormatName))}")
    checkpoint = add_checkpoint(Home.open().storage, name, source, **options)
    if as_json:
        print_json(checkpoint.model_dump(exclude={"key", "templates", "max_reply_tokens"}))
    else:
        click.echo(
            f"{name} is the checkpoint {checkpoint.checkpoint_id}. "
            "`proofloom run other_evaluations` scores it, and "
            f"`proofloom checkpoint use {name}` makes it the default of `fix`."
        )
