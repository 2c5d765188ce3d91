import click

from proofloom.cli.output import json_option, print_json, print_table

COMPARISON_COLUMNS = ("attempted", "repaired", "rival_repaired", "rival_id")


@click.group("checkpoint")
def manage_checkpoints() -> None:
    """List the repair models, and choose the one that `fix` uses."""


@manage_checkpoints.command("list")
@json_option
def list_checkpoints(as_json: bool) -> None:
    """List each checkpoint, with its score against the default that it was compared with."""
    from proofloom.home import Home
    from proofloom.ml.checkpoints import PromotionState, list_checkpoints

    storage = Home.open().storage
    choices = PromotionState.read(storage)
    rows = [
        {"default": bool(choices.default and choices.default.checkpoint_id == c.checkpoint_id)}
        | c.model_dump(include={"checkpoint_id", "name", "model", "format"})
        | {
            name: getattr(choices.contests.get(c.checkpoint_id), name, None)
            for name in COMPARISON_COLUMNS
        }
        for c in list_checkpoints(storage)
    ]
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        marked = (row | {"default": "*" if row["default"] else ""} for row in rows)
        print_table(list(rows[0]), [list(row.values()) for row in marked])
    else:
        click.echo("No checkpoints. See `proofloom run promotions` and `proofloom add checkpoint`.")


@manage_checkpoints.command("use")
@click.argument("checkpoint")
@json_option
def use_checkpoint(checkpoint: str, as_json: bool) -> None:
    """Make CHECKPOINT the default without an evaluation: a name, an id prefix, or `none`."""
    from proofloom.home import Home
    from proofloom.ml.checkpoints import NO_CHECKPOINT, find_checkpoint
    from proofloom.ml.promotion import set_default_checkpoint

    home = Home.open()
    set_default_checkpoint(
        home.storage,
        None if checkpoint == NO_CHECKPOINT else find_checkpoint(home.storage, checkpoint),
    )
    _show_default(as_json)


@manage_checkpoints.command("undo")
@json_option
def restore_previous_default(as_json: bool) -> None:
    """Restore the default checkpoint from before the last promotion or `use`."""
    from proofloom.home import Home
    from proofloom.ml.promotion import revert_default_checkpoint

    revert_default_checkpoint(Home.open().storage)
    _show_default(as_json)


def _show_default(as_json: bool) -> None:
    from proofloom.home import Home
    from proofloom.ml.checkpoints import get_default_checkpoint

    default = get_default_checkpoint(Home.open().storage)
    if as_json:
        print_json({name: getattr(default, name, None) for name in ("checkpoint_id", "name")})
    elif default:
        click.echo(f"`fix` now uses {default.name} ({default.checkpoint_id})")
    else:
        click.echo("`fix` now uses no checkpoint")
