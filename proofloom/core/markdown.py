"""Renders rows as Markdown tables, with Markdown syntax in the values escaped."""

import re
from collections.abc import Iterable, Sequence

import duckdb

PREVIEW_ROW_COUNT = 5
MAX_CELL_LENGTH = 120


class Markdown(str):
    """Asset metadata that the UI renders as Markdown. A plot is an image with a `data:` URL."""


def render_preview(relation: duckdb.DuckDBPyRelation) -> Markdown:
    return render_markdown_table(relation.columns, relation.limit(PREVIEW_ROW_COUNT).fetchall())


def render_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Markdown:
    lines = [
        map(_format_cell, header),
        ["---"] * len(header),
        *(map(_format_cell, row) for row in rows),
    ]
    return Markdown("\n".join(f"| {' | '.join(line)} |" for line in lines))


def _format_cell(value: object) -> str:
    text = "" if value is None else " ".join(str(value)[: 4 * MAX_CELL_LENGTH].split())
    truncated = text if len(text) <= MAX_CELL_LENGTH else f"{text[:MAX_CELL_LENGTH]}…"
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", truncated)
