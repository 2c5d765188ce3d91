import click

from proofloom.cli.server_options import host_option, port_option


@click.command("serve")
@port_option
@host_option
@click.option(
    "--workers",
    type=click.IntRange(1, 256),
    help="Server processes. By default one per core, up to 4; one in the gpu profile.",
)
def start_server(port: int, host: str, workers: int | None) -> None:
    """Serve the web page, the HTTP API and MCP."""
    from proofloom.home import Home
    from proofloom.serve.server import run_server

    run_server(Home.open(), host, port, workers)
