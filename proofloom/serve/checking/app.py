"""The HTTP routes of Kimina Lean Server's protocol."""

import asyncio
import json
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Request, Response
from pydantic import BaseModel, Field

from proofloom.serve.checking.checker import SnippetChecker, SnippetResult
from proofloom.serve.request_validation import add_request_validation
from proofloom.settings.serve import ServeSettings

MAX_BODY_BYTES = 32 * 2**20
MAX_BATCH_SIZE = 1000
MAX_TIMEOUT_SECONDS = 3600


class Snippet(BaseModel):
    id: str
    code: str


class CheckBody(BaseModel, extra="forbid"):
    snippets: Annotated[list[Snippet], Field(min_length=1)]
    timeout: float = 30
    debug: bool = False
    reuse: bool = True
    infotree: str | None = None


class VerifySnippet(BaseModel):
    custom_id: str | int
    proof: str | None = None
    code: str | None = None

    def get_code(self) -> str:
        code = self.code if self.proof is None else self.proof
        if code is None:
            raise HTTPException(422, f"Snippet {self.custom_id!r} has neither `proof` nor `code`")
        return code


class VerifyBody(BaseModel, extra="forbid"):
    """The body of the protocol's older endpoint."""

    codes: list[VerifySnippet]
    timeout: float = 300
    disable_cache: bool = False
    infotree_type: str | None = None


def create_check_app(checker: SnippetChecker, settings: ServeSettings, bound_host: str) -> FastAPI:
    """Create the application. `bound_host` is the host name that the server listens on."""
    app = FastAPI(openapi_url=None)
    add_request_validation(app, settings, bound_host, MAX_BODY_BYTES)

    async def check_batch(
        request: Request, codes: Sequence[str], timeout: float, reuse: bool, infotree: str | None
    ) -> list[SnippetResult]:
        # The client discards the body of an HTTP error, so each snippet carries the message.
        if error := _find_batch_error(len(codes), timeout, infotree):
            return [SnippetResult(error=error)] * len(codes)
        futures = [checker.submit_snippet(code, timeout, reuse) for code in codes]
        results = asyncio.create_task(_wait_for_results(futures))
        # The body has been read, so the next message is the client's disconnection.
        disconnection = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([results, disconnection], return_when=asyncio.FIRST_COMPLETED)
            if not results.done():
                raise HTTPException(499, "The client disconnected")
            return results.result()
        finally:
            results.cancel()
            disconnection.cancel()
            for future in futures:
                future.cancel()

    @app.get("/")
    @app.get("/health")
    @app.get("/health/")
    async def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/api/check")
    @app.post("/api/check/")
    async def check_snippets(body: CheckBody, request: Request) -> Response:
        codes = [snippet.code for snippet in body.snippets]
        results = await check_batch(request, codes, body.timeout, body.reuse, body.infotree)
        return _encode_results(
            {
                "id": snippet.id,
                "time": result.seconds,
                "error": result.error,
                "response": result.response,
                "diagnostics": {"repl_uuid": str(result.process_id)}
                if body.debug and result.process_id
                else None,
            }
            for snippet, result in zip(body.snippets, results, strict=True)
        )

    @app.post("/verify")
    @app.post("/one_pass_verify_batch")
    async def verify_snippets(body: VerifyBody, request: Request) -> Response:
        codes = [snippet.get_code() for snippet in body.codes]
        reuse = not body.disable_cache
        results = await check_batch(request, codes, body.timeout, reuse, body.infotree_type)
        return _encode_results(
            {
                "custom_id": str(snippet.custom_id),
                "error": result.error,
                "response": result.response and result.response | {"time": result.seconds},
            }
            for snippet, result in zip(body.codes, results, strict=True)
        )

    return app


async def _wait_for_results(futures: Sequence[Future[SnippetResult]]) -> list[SnippetResult]:
    return [await asyncio.wrap_future(future) for future in futures]


def _find_batch_error(snippet_count: int, timeout: float, infotree: str | None) -> str | None:
    if infotree is not None:
        return f"infotree={infotree!r} is not supported: this server returns no info trees"
    if snippet_count > MAX_BATCH_SIZE:
        return f"The request has {snippet_count} snippets; the limit is {MAX_BATCH_SIZE}"
    if not 0 < timeout <= MAX_TIMEOUT_SECONDS:
        return f"timeout={timeout:g} must be above 0 and at most {MAX_TIMEOUT_SECONDS} seconds"
    return None


def _encode_results(results: Iterable[dict[str, Any]]) -> Response:
    """Return `results` without their null fields, as ASCII, since an id may not be valid UTF-8."""
    items = [{key: value for key, value in item.items() if value is not None} for item in results]
    return Response(json.dumps({"results": items}), media_type="application/json")
