"""Generates the reference pages for settings, tables and assets from their declarations."""

import ast
import inspect
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from proofloom.pipeline.stages import STAGES
from proofloom.settings import Settings
from proofloom.warehouse.tables import TABLES

GENERATED_NOTICE = (
    "<!-- Written by `make docs`. Change the declarations in the code, not this page. -->"
)

SETTINGS_INTRODUCTION = """\
Settings come from `proofloom.toml` in the home (`PROOFLOOM_HOME`, by default `proofloom` in your
user data directory). A variable overrides the file: `model` under `[llm]` is
`PROOFLOOM_LLM__MODEL`, with lists and tables written as JSON. An unknown setting is an error.

```toml
[llm]
model = "deepseek/deepseek-chat"
spending_cap = 20
```"""

VIEWS_INTRODUCTION = """\
Query these with `proofloom sql`. Each view shows the current revision of each corpus.
`history.NAME` shows every revision and training run, and adds the columns `asset`, `partition`,
`corpus`, `revision` and `training_run`. A view with no rows yet is empty."""


def render_pages() -> dict[str, str]:
    parts = {
        "settings.md": _render_settings(),
        "tables.md": _render_tables(),
        "assets.md": _render_assets(),
    }
    return {name: "\n\n".join([GENERATED_NOTICE, *text]) + "\n" for name, text in parts.items()}


def _render_settings() -> Iterator[str]:
    yield from ("# Settings", SETTINGS_INTRODUCTION, _render_fields(Settings))
    for name, field in Settings.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from (f"## [{name}]", _render_fields(type(field.default)))


def _render_fields(model: type[BaseModel]) -> str:
    rows, descriptions = [], dict(_read_field_docstrings(model))
    for name, field in model.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, frozenset):
            default = sorted(default)
        if name in descriptions:
            default_text = "" if default is None else f"`{json.dumps(to_jsonable_python(default))}`"
            rows.append((f"`{name}`", default_text, descriptions[name]))
    return _render_markdown_table(("Setting", "Default", "Meaning"), rows)


def _read_field_docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """Yield each field of `model` with its attribute docstring.

    pydantic's `use_attribute_docstrings` would parse the source at the start of every command.
    """
    [definition] = ast.parse(inspect.getsource(model)).body
    for statements in pairwise(ast.iter_child_nodes(definition)):
        match statements:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                yield name, text


def _render_tables() -> Iterator[str]:
    yield from ("# Tables", VIEWS_INTRODUCTION)
    for table in TABLES.values():
        rows = ((f"`{c.name}`", f"`{c.type}`", c.description) for c in table.columns)
        yield from (
            f"## {table.name}",
            table.description,
            _render_markdown_table(("Column", "Type", "Holds"), rows),
        )


def _render_assets() -> Iterator[str]:
    yield "# Assets"
    rows = (
        (f"`{asset.name}`", stage.scope.value, ", ".join(stage.dependencies), asset.description)
        for stage in STAGES
        for asset in stage.assets
    )
    yield _render_markdown_table(("Asset", "One partition is a", "Needs", "Holds"), rows)


def _render_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    cells = ((" ".join(cell.split()).replace("|", "\\|") for cell in line) for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


if __name__ == "__main__":
    for file_name, page in render_pages().items():
        Path(sys.argv[1], file_name).write_text(page, encoding="utf-8")
