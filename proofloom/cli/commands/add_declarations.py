from pathlib import Path

import click

from proofloom.cli.output import json_option, print_json
from proofloom.core.formatting import format_count


@click.command("declarations")
@click.argument("name")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=Path)
@json_option
def register_declarations(name: str, files: tuple[Path, ...], as_json: bool) -> None:
    """Register a declaration dump, to search a library without building it.

    Each FILE holds JSON Lines, gzipped or not, with `name`, `kind`, `module` and `signature`.
    """
    from proofloom.corpora.graph.dumps import add_declarations
    from proofloom.home import Home

    revision, declaration_count = add_declarations(Home.open().storage, name, files)
    shard_count = len(revision.shards)
    if as_json:
        counts = {"declarations": declaration_count, "shards": shard_count}
        print_json({"corpus": name, "revision": revision.revision, **counts})
    else:
        declarations = format_count(declaration_count, "declaration")
        size = f"{declarations} in {format_count(shard_count, 'shard')}"
        click.echo(f"{name} is at revision {revision.revision}: {size}")
