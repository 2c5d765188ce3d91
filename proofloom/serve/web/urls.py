"""Page URLs. Each contains the full state of its view, so that it can be shared."""

from typing import TypeVar, get_origin
from urllib.parse import quote, urlencode

from pydantic import BaseModel
from starlette.datastructures import QueryParams

ParameterModel = TypeVar("ParameterModel", bound=BaseModel)


def build_page_path(kind: str, id_: str) -> str:
    return f"/{kind}/{quote(id_, safe=':@')}"


def build_context_path(paper_id: str, statement_id: str) -> str:
    """Return the URL of the page of `paper_id` that contains `statement_id`, scrolled to it."""
    query = urlencode({"at": statement_id}, safe=":@")
    return f"{build_page_path('paper', paper_id)}?{query}#selected"


def parse_query_parameters(
    model: type[ParameterModel], query: QueryParams, **defaults: object
) -> ParameterModel:
    """Validate `query` over `defaults` as a `model`, ignoring blank and unknown parameters."""
    values = dict(defaults)
    for name, field in model.model_fields.items():
        if non_blank := [value for value in query.getlist(name) if value.strip()]:
            values[name] = non_blank if get_origin(field.annotation) is list else non_blank[-1]
    return model.model_validate(values)


def replace_query_parameters(query: QueryParams, **changes: object) -> str:
    """Return the query string of `query` with `changes` applied, omitting empty and zero values."""
    values = {name: query.getlist(name) for name in query} | changes
    non_empty = {name: value for name, value in values.items() if value and value != [""]}
    return f"?{urlencode(non_empty, doseq=True)}"


def toggle_query_value(query: QueryParams, name: str, value: str) -> str:
    """Return the query string with `value` added to or removed from `name`, and offsets reset."""
    zero_offsets = {key: 0 for key in query if key.endswith("offset")}
    return replace_query_parameters(
        query, **zero_offsets, **{name: sorted(set(query.getlist(name)) ^ {value})}
    )
