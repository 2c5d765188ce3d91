"""The checks that `serve` and `check-server` apply to a request before its handler runs."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from proofloom.serve.access_control import AccessControlMiddleware
from proofloom.settings.serve import ServeSettings


def add_request_validation(
    app: FastAPI, settings: ServeSettings, bound_host: str, max_body_bytes: int
) -> None:
    """Add access control, a body size limit and the response for invalid parameters to `app`."""
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=max_body_bytes)
    app.add_middleware(AccessControlMiddleware, settings=settings, bound_host=bound_host)
    app.exception_handler(RequestValidationError)(_handle_validation_error)


async def _handle_validation_error(request: Request, error: RequestValidationError) -> JSONResponse:
    # FastAPI's default response echoes the input, which may not be serialisable as JSON.
    messages = map(_describe_error, error.errors()[:5])
    return JSONResponse({"detail": "; ".join(messages)}, 422)


def _describe_error(detail: dict[str, Any]) -> str:
    location = ".".join(map(str, detail["loc"][1:] or detail["loc"]))
    if detail["type"] == "json_invalid":
        return f"body: invalid JSON at character {location}: {detail['ctx']['error']}"
    # FastAPI parses only a body that is declared as JSON.
    if isinstance(detail.get("input"), bytes):
        return "body: send JSON, with the header `Content-Type: application/json`"
    return f"{location}: {detail['msg']}"
