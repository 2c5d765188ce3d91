"""Routes compatible with LeanSearch and Lean Finder. They return only declarations."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from proofloom.serve.parameters import MAX_RESULTS, QueryText, SearchParameters
from proofloom.serve.responses import Hit
from proofloom.serve.routes import ERROR_RESPONSES
from proofloom.serve.service import GraphService
from proofloom.serve.signatures import convert_to_type

MAX_QUERIES = 16
#: These clients have no upper limit, so a larger count is clamped instead of rejected.
ResultCount = Annotated[int, Field(ge=1, description=f"At most {MAX_RESULTS} are returned")]


class LeanSearchRequest(BaseModel):
    query: list[QueryText] = Field(min_length=1, max_length=MAX_QUERIES)
    num_results: ResultCount = 10


class LeanSearchResult(BaseModel):
    name: list[str]
    module_name: list[str]
    kind: str
    signature: str
    type: str
    docstring: str | None
    doc_url: str | None
    informal_description: str | None


class LeanSearchHit(BaseModel):
    result: LeanSearchResult


class LeanFinderRequest(BaseModel):
    inputs: QueryText
    top_k: ResultCount = 5
    version: str | None = Field(None, description="Ignored: each corpus is at its current revision")


class LeanFinderResult(BaseModel):
    formal_name: str
    informal_name: str
    kind: str
    type: str
    informal_description: str
    path: str


class LeanFinderReply(BaseModel):
    results: list[LeanFinderResult]


def create_lean_client_router(service: GraphService) -> APIRouter:
    router = APIRouter(responses=ERROR_RESPONSES, tags=["Lean clients"])

    def search_declarations(query: str, count: int) -> list[Hit]:
        parameters = SearchParameters(
            query=query, n_results=min(count, MAX_RESULTS), formality="formal"
        )
        return service.search(parameters).results

    def build_lean_search_hit(hit: Hit) -> LeanSearchHit:
        result = LeanSearchResult(
            name=hit.name.split("."),
            module_name=(hit.title or "").split("."),
            kind=hit.kind,
            signature=hit.body,
            type=convert_to_type(hit.body),
            docstring=service.get_statement(hit.statement_id).docstring,
            doc_url=hit.url,
            informal_description=hit.slogan,
        )
        return LeanSearchHit(result=result)

    @router.post("/leansearch", name="leansearch")
    def handle_leansearch(request: LeanSearchRequest) -> list[list[LeanSearchHit]]:
        """Search for `#leansearch`. Set `LEANSEARCHCLIENT_LEANSEARCH_API_URL` to this URL."""
        hits_by_query = (search_declarations(query, request.num_results) for query in request.query)
        return [[build_lean_search_hit(hit) for hit in hits] for hits in hits_by_query]

    @router.post("/leanfinder", name="leanfinder")
    def handle_leanfinder(request: LeanFinderRequest) -> LeanFinderReply:
        """Search for lean-lsp-mcp. Set `LEAN_FINDER_URL` to this URL."""
        results = [
            LeanFinderResult(
                formal_name=hit.name,
                informal_name="",
                kind=hit.kind,
                type=convert_to_type(hit.body),
                informal_description=hit.slogan or "",
                path=(hit.title or "").replace(".", "/"),
            )
            for hit in search_declarations(request.inputs, request.top_k)
        ]
        return LeanFinderReply(results=results)

    return router
