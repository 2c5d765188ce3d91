from pathlib import Path

import click

from proofloom.cli.server_options import project_option, trusted_option


@click.command("mcp")
@project_option
@trusted_option
def serve_mcp(project: Path | None, trusted: bool) -> None:
    """Serve MCP over standard input and output: search, the graph, checking and repair."""
    from proofloom.home import Home
    from proofloom.serve.stdio import serve_stdio

    serve_stdio(Home.open(), project, trusted)
