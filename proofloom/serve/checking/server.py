"""Runs the checking service in one process, which owns the Lean pool."""

import signal

import uvicorn

from proofloom.home import Home
from proofloom.serve.checking.app import create_check_app
from proofloom.serve.checking.checker import CheckerOptions, open_checker
from proofloom.serve.listener import create_listener, create_uvicorn_config, log_server_url


def run_check_server(home: Home, host: str, port: int, options: CheckerOptions) -> None:
    """Check snippets on `host` and `port` until SIGINT or SIGTERM."""
    with (
        create_listener(home.settings.serve, host, port) as listener,
        open_checker(home.settings.lean, options) as checker,
    ):
        app = create_check_app(checker, home.settings.serve, host)
        server = uvicorn.Server(create_uvicorn_config(app))
        # uvicorn raises the signal again after its shutdown, which would skip closing the pool.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, server.handle_exit)
        log_server_url(host, listener)
        server.run(sockets=[listener])
