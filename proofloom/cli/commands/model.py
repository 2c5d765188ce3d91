from pathlib import Path

import click

from proofloom.cli.output import json_option, print_json, print_table
from proofloom.core.errors import InvalidInputError


@click.group("model")
def manage_models() -> None:
    """Show or change the hub commit of each embedder and base model."""


@manage_models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Show the commit that each hub model is pinned to."""
    from proofloom.core.model_pins import read_pins
    from proofloom.home import Home

    rows = [
        {"model": model, "commit": pin.commit, "initial_commit": pin.initial_commit}
        for model, pin in sorted(read_pins(Home.open().storage).items())
    ]
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
    else:
        click.echo("No model is pinned. A hub model is pinned when a run first loads it.")


@manage_models.command("update")
@click.argument("model")
@click.option("--revision", default="main", show_default=True, help="A branch, tag or commit.")
@json_option
def update_model(model: str, revision: str, as_json: bool) -> None:
    """Pin MODEL to another commit, which makes its embeddings or checkpoints stale."""
    from proofloom.core.model_pins import ensure_pin, read_pins, update_pin
    from proofloom.home import Home
    from proofloom.ml.recipe import Recipe
    from proofloom.search.embedding.config import get_embedding_config

    home = Home.open()
    configured = (
        get_embedding_config(home.settings, home.storage).model,
        Recipe.from_settings(home.settings).base_model,
    )
    known_models = sorted({*read_pins(home.storage), *configured})
    if model not in known_models:
        raise InvalidInputError(
            f"This home uses no model {model!r}. It uses: {', '.join(known_models)}"
        )
    if Path(model).is_dir():
        raise InvalidInputError(
            f"The model {model!r} is a directory, and only a hub model has a commit."
        )
    previous_commit = ensure_pin(home.storage, model).commit
    commit = update_pin(home.storage, model, revision).commit
    if as_json:
        print_json({"model": model, "commit": commit, "previous_commit": previous_commit})
    elif commit == previous_commit:
        click.echo(f"{model} is already at {commit}.")
    else:
        click.echo(
            f"{model} moved from {previous_commit} to {commit}. "
            "`proofloom status` shows what is stale."
        )
