"""ASGI middleware that validates the Host and Origin headers and the access token."""

import base64
import ipaddress
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from proofloom.settings.serve import ServeSettings

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    # MathML tables are aligned with style attributes.
    "style-src-attr 'unsafe-inline'; "
    "font-src 'self'; img-src 'self' data:; connect-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
#: These paths accept the token as a query parameter, because their clients can be configured only
#: with a URL.
QUERY_TOKEN_PATHS = ("/leansearch", "/leanfinder", "/retrieve")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::[0-9]+)?")


class AccessControlMiddleware:
    def __init__(self, app: ASGIApp, settings: ServeSettings, bound_host: str) -> None:
        self._app = app
        self._token = settings.token and settings.token.get_secret_value().encode()
        self._allowed_hosts = {"localhost", bound_host.lower()}
        if self._token:
            self._allowed_hosts.update(
                name.lower() for name in (socket.gethostname(), *settings.hosts)
            )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        await (self._get_rejection(HTTPConnection(scope)) or self._app)(
            scope, receive, send_with_headers
        )

    def _get_rejection(self, request: HTTPConnection) -> JSONResponse | None:
        """Return the error response for `request`, or None if it is allowed."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_allowed_host(host):
            return JSONResponse({"detail": "The Host header is not in serve.hosts"}, 421)
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return JSONResponse({"detail": "Cross-origin requests are forbidden"}, 403)
        token = self._token
        if token and not any(
            secrets.compare_digest(candidate, token) for candidate in _iter_request_tokens(request)
        ):
            return JSONResponse(
                {"detail": "Send the token as `Authorization: Bearer TOKEN`, or as the password"},
                401,
                {"WWW-Authenticate": 'Basic realm="Proofloom", charset="UTF-8"'},
            )
        return None

    def _is_allowed_host(self, host: str) -> bool:
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match[1] or match[2]
        try:
            # DNS rebinding needs a host name, so an IP address is safe from it.
            return ipaddress.ip_address(name).is_loopback or bool(self._token)
        except ValueError:
            return name in self._allowed_hosts


def _iter_request_tokens(request: HTTPConnection) -> Iterator[bytes]:
    """Yield each token that `request` supplies: bearer, basic password or query parameter."""
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip().encode("latin-1")
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(value).partition(b":")[2]
    if request.scope["path"] in QUERY_TOKEN_PATHS:
        yield request.query_params.get("token", "").encode()
