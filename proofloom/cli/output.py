"""JSON Lines and table output for commands."""

import json
from collections.abc import Iterable, Sequence

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")


def print_verbatim(text: str) -> None:
    """Print `text` as bytes, so that line endings and invalid UTF-8 in a diff are unchanged."""
    click.echo(text.encode(errors="surrogateescape"), nl=False)


def print_json(value: object) -> None:
    # `json.dumps` writes NaN and Infinity, which are not valid JSON. They become null.
    strict = json.loads(json.dumps(value, default=str), parse_constant=lambda _: None)
    click.echo(json.dumps(strict, ensure_ascii=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), overflow="fold") for name in header)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else str(cell)) for cell in row))
    console = Console()
    # Disable wrapping when standard output is not a terminal.
    Console(width=console.width if console.is_terminal else 100_000).print(table)
