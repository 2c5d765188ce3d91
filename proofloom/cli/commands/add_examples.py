from pathlib import Path

import click

from proofloom.cli.output import json_option, print_json


@click.command("examples")
@click.argument("name")
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@json_option
def register_examples(name: str, paths: tuple[Path, ...], as_json: bool) -> None:
    """Register training examples from a directory or files in APRIL's released layout."""
    from proofloom.home import Home
    from proofloom.repair.example_import import add_examples

    revision, example_count, rejected_count = add_examples(Home.open().storage, name, paths)
    if as_json:
        print_json(
            {
                "corpus": name,
                "revision": revision.revision,
                "examples": example_count,
                "rejected": rejected_count,
            }
        )
    else:
        incomplete = (
            f"; {rejected_count} incomplete rows will be listed in `rejects`"
            if rejected_count
            else ""
        )
        click.echo(
            f"{name} is at revision {revision.revision}: {example_count} examples{incomplete}"
        )
