"""The ASGI application that each server process runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from mcp.server.transport_security import TransportSecuritySettings

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.home import Home
from proofloom.serve.background import start_periodic_thread
from proofloom.serve.errors import IndexUnavailableError, NotFoundError
from proofloom.serve.graph_tools import create_mcp_server
from proofloom.serve.lean_clients import create_lean_client_router
from proofloom.serve.premise_routes import create_premise_router
from proofloom.serve.request_validation import add_request_validation
from proofloom.serve.routes import create_api_router
from proofloom.serve.service import GraphService
from proofloom.serve.web.pages import add_pages

MAX_BODY_BYTES = 2**20
STATUS_CODES = {InvalidInputError: 422, NotFoundError: 404, IndexUnavailableError: 409}


def create_app(home: Home, bound_host: str = "127.0.0.1") -> FastAPI:
    """Create the application for `home`, whose lookup tables must already exist.

    `bound_host` is the host name that the server listens on.
    """
    service = GraphService(home)
    mcp_server = create_mcp_server(lambda: service)
    # Any process may receive any request, and the access control middleware checks Host and Origin
    # on every route.
    mcp_app = mcp_server.streamable_http_app(
        stateless_http=True,
        json_response=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )

    @asynccontextmanager
    async def manage_lifespan(app: FastAPI) -> AsyncIterator[None]:
        with start_periodic_thread(service.refresh):
            async with mcp_server.session_manager.run():
                yield

    app = FastAPI(
        title="Proofloom",
        summary="One graph of Lean declarations and the statements of papers",
        version=version("proofloom"),
        # FastAPI's default documentation pages load their scripts from the internet.
        docs_url=None,
        redoc_url=None,
        lifespan=manage_lifespan,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={ProofloomError: _handle_proofloom_error},
    )
    add_request_validation(app, home.settings.serve, bound_host, MAX_BODY_BYTES)
    app.include_router(create_api_router(service))
    app.include_router(create_lean_client_router(service))
    app.include_router(create_premise_router(home))
    app.router.routes.extend(mcp_app.routes)
    swagger_packages = [("fastapi_offline", "static")]
    docs_directory = Path(__file__).with_name("api_docs")
    app.mount(
        "/docs", StaticFiles(directory=docs_directory, packages=[*swagger_packages], html=True)
    )
    app.add_route("/docs", lambda _: RedirectResponse("docs/"), include_in_schema=False)
    add_pages(app, service)
    return app


async def _handle_proofloom_error(request: Request, error: ProofloomError) -> JSONResponse:
    status = next(
        (code for error_type, code in STATUS_CODES.items() if isinstance(error, error_type)), 503
    )
    return JSONResponse({"detail": str(error)}, status)
