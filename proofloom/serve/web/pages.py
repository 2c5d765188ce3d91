"""The routes of the web page. Each queries the service and renders a template."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import jinja2
from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from markupsafe import Markup
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.papers.arxiv.ids import normalize_paper_id
from proofloom.serve.errors import IndexUnavailableError, NotFoundError
from proofloom.serve.parameters import (
    MAX_RESULTS,
    BridgeParameters,
    ExampleParameters,
    PaperListParameters,
    PaperParameters,
    SearchParameters,
)
from proofloom.serve.responses import Node, Paper, Statement
from proofloom.serve.service import GraphService
from proofloom.serve.web import lean_text, urls
from proofloom.serve.web.graph import NEIGHBOURS_PER_PAGE, GraphParameters, build_graph_view
from proofloom.serve.web.parameter_errors import describe_invalid_parameters
from proofloom.serve.web.prose import render_excerpt
from proofloom.serve.web.statement_text import StatementTextRenderer
from proofloom.serve.web.titles import format_title
from proofloom.serve.web.urls import build_page_path, parse_query_parameters

PACKAGE_DIRECTORY = Path(__file__).parent
RESULTS_PER_PAGE, STATEMENTS_PER_PAGE, HOME_PAGE_MATCH_COUNT = 20, 50, 3
API_PATH_PREFIXES = ("/graph/", "/repair/", "/mcp")
ERROR_PAGES: dict[type[Exception], tuple[int, str]] = {
    NotFoundError: (404, "Not found"),
    IndexUnavailableError: (409, "Nothing to search yet"),
    InvalidInputError: (422, "Invalid request"),
}

TemplateContext = dict[str, object]


class PageRenderer:
    """Builds the context of each page's template, and renders it."""

    def __init__(self, service: GraphService) -> None:
        self._service = service
        self._templates = jinja2.Environment(
            loader=jinja2.FileSystemLoader(PACKAGE_DIRECTORY / "templates"),
            autoescape=True,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {
            "insert_word_breaks": lean_text.insert_word_breaks,
            "render_latex": self._render_latex,
            "render_inline_latex": self._render_inline_latex,
            "format_title": format_title,
            "highlight_lean": lean_text.highlight_lean,
            "render_markdown": lean_text.render_markdown,
            "render_excerpt": render_excerpt,
            "format_number": "{:,}".format,
        }
        self._templates.globals |= {
            "build_page_path": build_page_path,
            "build_context_path": urls.build_context_path,
            "replace_query_parameters": urls.replace_query_parameters,
            "toggle_query_value": urls.toggle_query_value,
            "find_statement": self._find_statement,
            "diff_proofs": lean_text.diff_proofs,
            "render_signature": lean_text.render_signature,
        }

    def build_home_context(self, request: Request) -> TemplateContext:
        parameters = BridgeParameters(
            verdict=["exact", "inexact", "unjudged"], limit=HOME_PAGE_MATCH_COUNT
        )
        return {"pairs": self._service.list_bridge_matches(parameters).matches}

    def build_search_context(self, request: Request) -> TemplateContext:
        if not request.query_params.get("query", "").strip():
            return {"search": None, "errors": {}}
        try:
            parameters = parse_query_parameters(
                SearchParameters, request.query_params, n_results=RESULTS_PER_PAGE
            )
        except ValidationError as error:
            return {"search": None, "errors": describe_invalid_parameters(error)}
        hits = self._service.search(parameters).results
        return {"search": parameters, "hits": hits, "max_results": MAX_RESULTS, "errors": {}}

    def build_statement_context(self, request: Request) -> TemplateContext:
        parameters = parse_query_parameters(GraphParameters, request.query_params)
        graph_view = build_graph_view(self._service, request.path_params["id"], parameters)
        return {"view": parameters, "page_size": NEIGHBOURS_PER_PAGE, **graph_view._asdict()}

    def build_paper_context(self, request: Request) -> TemplateContext:
        page = parse_query_parameters(
            PaperParameters, request.query_params, limit=STATEMENTS_PER_PAGE
        )
        paper_id = normalize_paper_id(request.path_params["id"])
        selected_id = request.query_params.get("at")
        if selected_id and (index := self._service.find_statement_index(paper_id, selected_id)):
            page.offset = index - index % page.limit
        return {
            "page": page,
            "result": self._service.get_paper(paper_id, page),
            "sections": self._service.list_sections(paper_id),
            "selected_id": selected_id,
        }

    def build_papers_context(self, request: Request) -> TemplateContext:
        page = parse_query_parameters(PaperListParameters, request.query_params)
        return {"page": page, "result": self._service.list_papers(page)}

    def build_bridge_context(self, request: Request) -> TemplateContext:
        page = parse_query_parameters(BridgeParameters, request.query_params)
        return {"page": page, "result": self._service.list_bridge_matches(page)}

    def build_repairs_context(self, request: Request) -> TemplateContext:
        page = parse_query_parameters(ExampleParameters, request.query_params)
        return {"page": page, "result": self._service.list_examples(page)}

    def build_repair_context(self, request: Request) -> TemplateContext:
        return {"example": self._service.get_example(request.path_params["id"])}

    def create_endpoint(
        self, name: str, build_context: Callable[[Request], TemplateContext]
    ) -> Callable[[Request], HTMLResponse]:
        """Return an endpoint that renders the template `name` with `build_context`'s result."""

        def render_page(request: Request) -> HTMLResponse:
            try:
                context = build_context(request)
            except (ProofloomError, ValidationError) as error:
                return self._render_template(request, "error_page", *_build_error_context(error))
            return self._render_template(
                request, name, 422 if context.get("errors") else 200, context
            )

        return render_page

    async def handle_unknown_path(self, request: Request, error: HTTPException) -> Response:
        """Return the "Not found" page, or JSON if the client expects that."""
        if _expects_json(request):
            return await http_exception_handler(request, error)
        not_found = NotFoundError(f"No page has the address {request.url.path[:200]!r}")
        return self._render_template(request, "error_page", *_build_error_context(not_found))

    def _render_template(
        self, request: Request, name: str, status: int, context: TemplateContext
    ) -> HTMLResponse:
        html = self._templates.get_template(f"{name}.html").render(
            context, section=name, params=request.query_params, sources=self._service.get_sources()
        )
        return HTMLResponse(html, status)

    def _find_statement(self, id_: str) -> Statement | None:
        with suppress(ProofloomError):
            return self._service.get_statement(id_)
        return None

    def _render_latex(self, latex: str, node: Node | Paper) -> Markup:
        """Render the text `latex` of `node`, followed by the equations that it cites."""
        return self._create_text_renderer(node).render_with_quotations(latex)

    def _render_inline_latex(
        self, latex: str, node: Node | Paper, with_links: bool = False
    ) -> Markup:
        return self._create_text_renderer(node).render_inline(latex, with_links)

    def _create_text_renderer(self, node: Node | Paper) -> StatementTextRenderer:
        statement_id = node.statement_id if isinstance(node, Node) else None
        return StatementTextRenderer(self._find_statement, node.paper_id, statement_id)


def _build_error_context(error: Exception) -> tuple[int, TemplateContext]:
    if isinstance(error, ValidationError):
        error = InvalidInputError(" ".join(describe_invalid_parameters(error).values()))
    status, title = ERROR_PAGES.get(type(error), (503, "Service unavailable"))
    return status, {"title": title, "message": str(error)}


def _expects_json(request: Request) -> bool:
    accept = request.headers.get("accept", "")
    return (
        request.method != "GET"
        or request.url.path.startswith(API_PATH_PREFIXES)
        or ("json" in accept and "text/html" not in accept)
    )


def add_pages(app: FastAPI, service: GraphService) -> None:
    pages = PageRenderer(service)
    for path, (name, build_context) in {
        "/": ("home", pages.build_home_context),
        "/search": ("search", pages.build_search_context),
        "/statement/{id:path}": ("statement", pages.build_statement_context),
        "/paper/{id:path}": ("paper", pages.build_paper_context),
        "/papers": ("papers", pages.build_papers_context),
        "/bridge": ("bridge", pages.build_bridge_context),
        "/repairs": ("repairs", pages.build_repairs_context),
        "/repairs/{id}": ("repair", pages.build_repair_context),
    }.items():
        app.add_route(path, pages.create_endpoint(name, build_context), include_in_schema=False)
    app.exception_handler(404)(pages.handle_unknown_path)
    # Browsers stretch brackets only with an OpenType math font, which many systems lack.
    app.mount(
        "/static",
        StaticFiles(directory=PACKAGE_DIRECTORY / "static", packages=[("ziamath", "fonts")]),
    )
