"""The listening socket and the uvicorn configuration of `serve` and `check-server`."""

import ipaddress
import logging
import socket
from collections.abc import Callable
from typing import Any

import uvicorn

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.settings.serve import ServeSettings

logger = logging.getLogger(__name__)

#: The limit on the request line and headers. It fits the longest percent-encoded query.
MAX_REQUEST_HEAD_BYTES = 2**18


def create_listener(settings: ServeSettings, host: str, port: int) -> socket.socket:
    """Return a socket that listens on `host` and `port`. A non-loopback host needs a token."""
    try:
        addresses = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise InvalidInputError(f"{host!r} is not a valid host: {error}") from error
    family, *_, address = min(addresses, key=lambda entry: entry[0] != socket.AF_INET)
    if not settings.token and (settings.hosts or not ipaddress.ip_address(address[0]).is_loopback):
        raise InvalidInputError(
            f"Serving as {', '.join(settings.hosts) or host} needs a token. Set "
            "PROOFLOOM_SERVE__TOKEN to a secret of 16 characters or more."
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        raise ProofloomError(f"Cannot listen on {host}, port {port}: {error.strerror}") from error
    # Accepted connections inherit this option. Without it, a response body is delayed by 40 ms
    # after its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def create_uvicorn_config(app: Callable[..., Any], **options: Any) -> uvicorn.Config:
    """Return the configuration that serves `app`, with the additional uvicorn `options`."""
    return uvicorn.Config(
        app,
        # The httptools parser has no limit on header size.
        http="h11",
        h11_max_incomplete_event_size=MAX_REQUEST_HEAD_BYTES,
        ws="none",
        lifespan="on",
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=3,
        **options,
    )


def log_server_url(host: str, listener: socket.socket) -> None:
    url_host = f"[{host}]" if ":" in host else host
    logger.info(f"Serving at http://{url_host}:{listener.getsockname()[1]} (Ctrl-C stops it)")
