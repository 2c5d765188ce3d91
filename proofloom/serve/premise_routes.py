"""The routes of the premise-server protocol, which LeanHammer and lean-lsp-mcp speak."""

import re
from typing import Annotated

import numpy as np
from fastapi import APIRouter
from pydantic import BaseModel, Field, StrictInt

from proofloom.home import Home
from proofloom.lean_env.syntax import replace_comments
from proofloom.search.premises.scope import create_scope
from proofloom.serve.parameters import RequestParameters
from proofloom.serve.premise_index import PremiseIndexLoader
from proofloom.serve.routes import ERROR_RESPONSES

MAX_NEW_PREMISES = 2048
#: A client may send the number of every theorem of Mathlib, and `MAX_NEW_PREMISES` docstrings.
MAX_RETRIEVAL_BODY_BYTES = 16 * 2**20
_THEOREM_HEADING = re.compile(r"\s*(?:theorem|lemma|axiom)\s+(?:«[^»]*»|\.\{[^{}]*\}|[^\s:])*")
_OTHER_HEADING = re.compile(r"\s*(?:def|instance|opaque|class|structure|inductive)\s")

References = list[StrictInt | str] | None


class NewPremise(RequestParameters):
    name: Annotated[str, Field(min_length=1)]
    decl: str
    """The declaration without its proof, as in `theorem name (n : Nat) : n = n`."""


class RetrievalRequest(RequestParameters):
    state: Annotated[str, Field(pattern=r"\S")]
    """A goal as Lean prints it."""
    k: Annotated[int, Field(ge=0)] = 32
    """The maximum number of results."""
    imported_modules: References = None
    """All transitive imports, by name or by position in `/indexed-modules`."""
    local_premises: References = None
    """Further theorems in scope, by name or by position in `/indexed-premises`. Without this field
    and `imported_modules`, every public theorem is in scope."""
    new_premises: Annotated[list[NewPremise], Field(max_length=MAX_NEW_PREMISES)] | None = None
    """The declarations in scope that the server has not indexed."""


class Suggestion(BaseModel):
    name: str
    score: float


def parse_new_premises(new_premises: list[NewPremise]) -> list[tuple[str, str]]:
    """Return the name and signature of each of `new_premises`, except definitions and types."""
    premises = []
    for premise in new_premises:
        text = replace_comments(premise.decl, " ")
        if heading := _THEOREM_HEADING.match(text):
            premises.append((premise.name, text[heading.end() :].strip()))
        elif not _OTHER_HEADING.match(text):
            premises.append((premise.name, text.strip()))
    return premises


def create_premise_router(home: Home) -> APIRouter:
    router = APIRouter(responses=ERROR_RESPONSES, tags=["Lean clients"])
    loader = PremiseIndexLoader(home)

    @router.post("/retrieve", name="retrieve", max_body_size=MAX_RETRIEVAL_BODY_BYTES)
    def retrieve_premises(request: RetrievalRequest) -> list[Suggestion]:
        """Rank the theorems in scope for a goal, best first."""
        index = loader.get_index()
        library = index.retriever.library
        is_unrestricted = request.imported_modules is None and request.local_premises is None
        imported = np.full(len(library.theorems), is_unrestricted)
        if request.imported_modules:
            modules = index.modules.select_names(request.imported_modules)
            imported |= modules[library.columns["module_index"]]
        if request.local_premises:
            imported |= index.premises.select_names(request.local_premises)
        # LeanHammer lists a file's declarations in the order of a hash map.
        new_premises = parse_new_premises(request.new_premises or [])
        scope = create_scope(library, imported, new_premises, is_ordered=False)
        premises = index.retriever.rank_premises(request.state, scope, request.k)
        return [Suggestion(name=premise.name, score=premise.score) for premise in premises]

    @router.get("/indexed-modules", name="indexed_modules")
    def list_indexed_modules() -> list[str]:
        """List the indexed modules. A name keeps its position when the retriever is retrained."""
        return loader.get_index().modules.listing

    @router.get("/indexed-premises", name="indexed_premises")
    def list_indexed_premises() -> list[str]:
        """List the indexed theorems. A name keeps its position when the retriever is retrained."""
        return loader.get_index().premises.listing

    @router.get("/max-new-premises", name="max_new_premises")
    def get_max_new_premises() -> int:
        """Return the maximum length of `new_premises`."""
        return MAX_NEW_PREMISES

    return router
