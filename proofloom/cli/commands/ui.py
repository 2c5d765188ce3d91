import click


@click.command("ui")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The IPv4 address to listen on. There is no login, and whoever reaches it can run code.",
)
def start_ui(port: int, host: str) -> None:
    """Start the Dagster UI and daemon on this home.

    To retrain on new releases or pick up new arXiv months, enable `new_releases` or
    `new_months` on its Automation page.
    """
    import signal
    import socket

    from filelock import FileLock, Timeout

    from proofloom.cli.dagster_dev import run_dagster_dev
    from proofloom.core.errors import ProofloomError
    from proofloom.home import Home

    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        raise ProofloomError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    home = Home.open()
    try:
        # A second daemon would launch every run a second time.
        lock = FileLock(home.directory / "ui.lock").acquire(blocking=False)
    except Timeout as error:
        raise ProofloomError(f"`proofloom ui` is already running on {home.directory}") from error
    for stop_signal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    click.echo(f"Starting Dagster at http://{host}:{port} (Ctrl-C stops it)", err=True)
    with lock:
        run_dagster_dev(home, host, port)
