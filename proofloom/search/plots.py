"""SVG charts for asset metadata."""

import base64
from collections import Counter
from pathlib import Path

from proofloom.core.markdown import Markdown
from proofloom.llm.prompt import PromptTemplate

TEMPLATE = PromptTemplate(Path(__file__).with_name("bars.svg.jinja"))


def plot_stacked_bars(title: str, counts: Counter[tuple[str, str]]) -> Markdown:
    """Return a Markdown image of a stacked bar chart. `counts` is keyed by (bar, segment)."""
    parts = sorted({part for _, part in counts})
    bars = {bar: [counts[bar, part] for part in parts] for bar, _ in sorted(counts)}
    longest = max([1, *map(sum, bars.values())])
    svg = TEMPLATE.render(title=title, parts=parts, bars=bars, longest=longest)
    return Markdown(
        f"![{title}](data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()})"
    )
