"""The routes of the HTTP API."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Query, Response

from proofloom.serve.parameters import (
    BridgeParameters,
    ExampleParameters,
    ExternalPaperParameters,
    PaperParameters,
    SearchParameters,
    TraversalParameters,
)
from proofloom.serve.responses import (
    Contents,
    Example,
    Examples,
    Hits,
    Matches,
    Neighbourhood,
    Problem,
    Sources,
)
from proofloom.serve.service import GraphService

Endpoint = TypeVar("Endpoint", bound=Callable[..., object])

ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {
        "model": Problem,
        "description": "401 with no token, 404 for an unknown id, 409 for a search with no index, "
        "422 for an invalid parameter",
    }
}


def create_api_router(service: GraphService) -> APIRouter:
    router = APIRouter(responses=ERROR_RESPONSES)

    def register_route(path: str, operation_id: str) -> Callable[[Endpoint], Endpoint]:
        return router.get(
            path, name=operation_id, response_model_exclude_none=True, tags=[path.split("/")[1]]
        )

    @router.get("/graph/embedding", name="search", response_model=Hits, tags=["graph"])
    def search_statements(parameters: Annotated[SearchParameters, Query()]) -> Response:
        """Search declarations and statements. No LLM is called."""
        # FastAPI would validate a returned model again, in another thread.
        hits = service.search(parameters).model_dump_json(exclude_none=True)
        return Response(hits, media_type="application/json")

    @register_route("/graph/statement/{statement_id:path}", "statement")
    def get_neighbourhood(
        statement_id: str, traversal: Annotated[TraversalParameters, Query()]
    ) -> Neighbourhood:
        """Return a statement, by id or full Lean name, with its neighbours and counterparts."""
        return service.get_neighbourhood(statement_id, traversal)

    @register_route("/graph/paper", "paper_by_external_id")
    def get_paper_by_external_id(page: Annotated[ExternalPaperParameters, Query()]) -> Contents:
        """Return a paper by its arXiv id."""
        return service.get_paper(page.external_id, page)

    @register_route("/graph/paper/{paper_id:path}", "paper")
    def get_paper(paper_id: str, page: Annotated[PaperParameters, Query()]) -> Contents:
        """Return a paper or a `corpus:Module`, with its ordered statements and their edges."""
        return service.get_paper(paper_id, page)

    @register_route("/graph/bridge", "bridge")
    def list_bridge_matches(page: Annotated[BridgeParameters, Query()]) -> Matches:
        """List pairs of a declaration and a matching statement, most similar first."""
        return service.list_bridge_matches(page)

    @register_route("/graph/sources", "sources")
    def get_sources() -> Sources:
        """Return the served corpora and the row counts."""
        return service.get_sources()

    @register_route("/repair/examples", "examples")
    def list_examples(page: Annotated[ExampleParameters, Query()]) -> Examples:
        """List the repair examples of the latest training run."""
        return service.list_examples(page)

    @register_route("/repair/examples/{example_id}", "example")
    def get_example(example_id: str) -> Example:
        """Return the repair example `example_id`."""
        return service.get_example(example_id)

    return router
