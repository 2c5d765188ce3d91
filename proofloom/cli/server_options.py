"""The options that `serve`, `mcp` and `check-server` share."""

from pathlib import Path

import click

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="0 selects a free port.",
)
host_option = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs serve.token.",
)
project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A Lake project that submitted Lean may import from.",
)
trusted_option = click.option(
    "--trusted", is_flag=True, help="Allow submitted Lean to run code, such as #eval."
)
