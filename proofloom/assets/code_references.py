"""Links from an asset to the functions that build it."""

import ast
import dis
import inspect
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import dagster as dg

from proofloom.pipeline.stage import Stage


def build_code_references(stage: Stage, asset_function: Callable[..., object]) -> dict[str, object]:
    """Return metadata that links to the body of `stage`, and to its Dagster `asset_function`."""
    build = stage.build.func if isinstance(stage.build, partial) else stage.build
    body = _locate_imported_function(build) or _locate_function(build)
    references = dg.CodeReferencesMetadataValue(
        code_references=[body, _locate_function(asset_function)]
    )
    return {"dagster/code_references": references}


def _locate_function(function: Callable[..., object]) -> dg.LocalFileCodeReference:
    return dg.LocalFileCodeReference(
        file_path=inspect.getfile(function),
        line_number=function.__code__.co_firstlineno,
        label=function.__name__,
    )


def _locate_imported_function(wrapper: Callable[..., object]) -> dg.LocalFileCodeReference | None:
    """Return the location of the first function that `wrapper` imports, without importing it.

    A stage's `build` defers the import of its body, which would take seconds in every run.
    """
    operands = [
        str(instruction.argval)
        for instruction in dis.get_instructions(wrapper)
        if instruction.opname in ("IMPORT_NAME", "IMPORT_FROM")
    ]
    if len(operands) < 2 or not (spec := find_spec(operands[0])) or not spec.origin:
        return None
    line_number = _find_function_lines(spec.origin).get(operands[1])
    return dg.LocalFileCodeReference(
        file_path=spec.origin, line_number=line_number, label=operands[1]
    )


@cache
def _find_function_lines(file: str) -> dict[str, int]:
    statements = ast.parse(Path(file).read_bytes()).body
    return {node.name: node.lineno for node in statements if isinstance(node, ast.FunctionDef)}
