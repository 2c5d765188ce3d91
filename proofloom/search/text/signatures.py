"""A lenient parser of pretty-printed signatures. The input need not be valid Lean."""

import re
from typing import NamedTuple

from proofloom.lean_env.syntax import split_signature

_UNIVERSES = re.compile(r"\.\{[^{}]*\}")
_SORT = re.compile(r"(Type|Sort|Prop)\b")
_QUALIFIER = re.compile(r"\b(?:[A-Z]\w+\.)+(?=\w)")


class Signature(NamedTuple):
    hypotheses: list[str]
    """The distinct types of the explicit binders."""
    implicit_binders: list[str]
    """The distinct types of the implicit and instance binders."""
    conclusion: str
    """The result type, or an empty string if it is a sort such as `Prop`."""


def parse_signature(signature: str) -> Signature:
    """Split `signature` into binders and a conclusion, dropping namespaces and type binders."""
    text = _QUALIFIER.sub("", _UNIVERSES.sub("", signature))
    if (parts := split_signature(text)) is None:
        return Signature([], [], text.strip())
    explicit: dict[str, None] = {}
    implicit: dict[str, None] = {}
    for binder in parts.binders:
        if binder.type and not _SORT.match(binder.type):
            (explicit if binder.is_explicit else implicit)[binder.type] = None
    conclusion = "" if _SORT.match(parts.conclusion) else parts.conclusion
    return Signature(list(explicit), list(implicit), conclusion)
