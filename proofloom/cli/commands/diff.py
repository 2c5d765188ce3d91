import logging
from collections import Counter

import click

from proofloom.cli.output import json_option, print_json

logger = logging.getLogger(__name__)

NEW_COLUMNS = ("id", "name", "kind", "module", "signature", "is_private", "members")
OLD_COLUMNS = ("id", "name", "signature", "is_private", "members")


@click.command("diff")
@click.argument("corpus")
@click.argument("old", required=False)
@click.argument("new", required=False)
@json_option
def show_revision_diff(corpus: str, old: str | None, new: str | None, as_json: bool) -> None:
    """List the declarations added, removed, renamed, restated and modified between revisions.

    OLD and NEW are revisions or revision prefixes: by default, the last two.
    """
    from proofloom.corpora.graph.diff import diff_revisions
    from proofloom.home import Home
    from proofloom.warehouse.catalog import Catalog

    changes = diff_revisions(Catalog(Home.open()), corpus, old, new)
    for change, before, after in changes:
        row = after or before or {}
        if as_json:
            new_fields = {column: row[column] for column in NEW_COLUMNS}
            old_fields = {f"old_{column}": before and before[column] for column in OLD_COLUMNS}
            print_json({"change": change} | new_fields | old_fields)
        elif change == "renamed" and before:
            click.echo(f"{change:9}{before['name']} -> {row['name']}")
        elif change in ("restated", "modified") and before:
            click.echo(f"{change:9}{row['name']}")
            for sign, side in (("-", before), ("+", row)):
                modifier = "private " if side["is_private"] else ""
                members = f" with {', '.join(side['members'])}" if side["members"] else ""
                click.echo(f"       {sign} {modifier}{side['kind']} {side['signature']}{members}")
        else:
            click.echo(f"{change:9}{row['name']} {row['signature']}")
    counts = Counter(change.change for change in changes)
    logger.info(", ".join(f"{n:,} {change}" for change, n in counts.items()) or "No changes")
