import click

from proofloom.cli.output import json_option, print_json, print_table


@click.command("prune")
@click.option(
    "--hours",
    type=click.IntRange(0, 1_000_000),
    default=168,
    show_default=True,
    help="Retention period: keep files that were in use within this many hours.",
)
@click.option(
    "--cache",
    "caches",
    multiple=True,
    type=click.Choice(["verdicts", "graphs", "embeddings", "llm"], case_sensitive=False),
    help="Also prune this cache. Pruned LLM replies are paid for again when they are next needed.",
)
@click.option("--dry-run", is_flag=True, help="Only count what would be removed.")
@json_option
def prune_home(hours: int, caches: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Remove replaced table files and indexes. No row that a view shows is lost."""
    from rich.filesize import decimal

    from proofloom.home import Home
    from proofloom.pipeline.upkeep.prune import prune_storage

    pruned = prune_storage(Home.open(), hours, caches, dry_run=dry_run)
    if as_json:
        for part in pruned:
            print_json(part._asdict())
    else:
        header = ("would remove" if dry_run else "removed", "files", "size")
        print_table(header, [(category, files, decimal(size)) for category, files, size in pruned])
