from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from proofloom.cli.output import json_option, print_json, print_table

if TYPE_CHECKING:
    from proofloom.home import Home
    from proofloom.pipeline.upkeep.removal.plan import RemovalPlan


@click.group("remove")
def remove_input() -> None:
    """Remove a paper, a corpus, imported examples or a checkpoint, after confirmation."""


def confirm_and_execute(create_plan: Callable[..., "RemovalPlan"]) -> Callable[..., None]:
    """Make a command that prints the plan of `create_plan`, asks, and then executes it."""

    @click.option("--yes", "-y", "is_confirmed", is_flag=True, help="Do not ask for confirmation.")
    @click.option("--dry-run", is_flag=True, help="Only list what would be removed.")
    @json_option
    @wraps(create_plan)
    def run_command(is_confirmed: bool, dry_run: bool, as_json: bool, **arguments: Any) -> None:
        from proofloom.home import Home

        plan = create_plan(Home.open(), **arguments)
        if not plan.items:
            click.echo("Nothing to remove.", err=True)
            return
        if as_json:
            for item in plan.items:
                print_json(item._asdict())
        else:
            print_table(("will remove", "name", "detail"), plan.items)
        for note in plan.notes:
            click.echo(note, err=True)
        if not dry_run:
            if not is_confirmed:
                click.confirm("Remove these? (--yes skips this question)", abort=True, err=True)
            plan.execute()
            click.echo("Removed.", err=True)

    return run_command


@remove_input.command("paper")
@click.argument("paper_ids", metavar="PAPER_ID...", nargs=-1, required=True)
@confirm_and_execute
def remove_papers(home: "Home", paper_ids: tuple[str, ...]) -> "RemovalPlan":
    """Remove papers that were added, downloaded or imported. The next `run` drops their rows."""
    from proofloom.pipeline.upkeep.removal.papers import plan_paper_removal

    return plan_paper_removal(home, paper_ids)


@remove_input.command("corpus")
@click.argument("name")
@confirm_and_execute
def remove_corpus(home: "Home", name: str) -> "RemovalPlan":
    """Remove every revision of a corpus, and its training runs. Their checkpoints are kept."""
    from proofloom.pipeline.upkeep.removal.corpora import plan_corpus_removal

    return plan_corpus_removal(home, name)


@remove_input.command("examples")
@click.argument("name")
@confirm_and_execute
def remove_examples(home: "Home", name: str) -> "RemovalPlan":
    """Remove imported examples, and their training runs. Their checkpoints are kept."""
    from proofloom.pipeline.upkeep.removal.corpora import plan_corpus_removal

    return plan_corpus_removal(home, name, is_examples=True)


@remove_input.command("checkpoint")
@click.argument("checkpoint")
@confirm_and_execute
def remove_checkpoint(home: "Home", checkpoint: str) -> "RemovalPlan":
    """Remove CHECKPOINT, a name or an id prefix, with its weights."""
    from proofloom.pipeline.upkeep.removal.checkpoints import plan_checkpoint_removal

    return plan_checkpoint_removal(home, checkpoint)


@remove_input.command("damaged")
@confirm_and_execute
def remove_damaged(home: "Home") -> "RemovalPlan":
    """Discard damaged partitions that `run` cannot rebuild, so that their views work again."""
    from proofloom.pipeline.upkeep.removal.damaged import plan_damage_removal

    return plan_damage_removal(home)
