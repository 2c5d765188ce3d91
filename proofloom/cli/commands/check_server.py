from pathlib import Path

import click

from proofloom.cli.server_options import host_option, port_option, project_option, trusted_option


@click.command("check-server")
@port_option
@host_option
@project_option
@trusted_option
@click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    help="Snippets checked concurrently. By default lean.workers, or one per core.",
)
@click.option(
    "--first-error",
    "stop_at_first_error",
    is_flag=True,
    help="Stop each snippet at its first error, which is faster and gives the same status.",
)
def start_check_server(
    port: int,
    host: str,
    project: Path | None,
    trusted: bool,
    workers: int | None,
    stop_at_first_error: bool,
) -> None:
    """Check Lean snippets over HTTP, with Kimina Lean Server's protocol and the strict verdict."""
    from proofloom.home import Home
    from proofloom.serve.checking.checker import CheckerOptions
    from proofloom.serve.checking.server import run_check_server

    options = CheckerOptions(project, trusted, workers, stop_at_first_error)
    run_check_server(Home.open(), host, port, options)
