"""Parses the HTML that the renderers produce into an element tree."""

from html.parser import HTMLParser
from xml.etree.ElementTree import Element, TreeBuilder


class _TreeParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "br":
            self.builder.data(" ")
        else:
            self.builder.start(tag, {name: value or "" for name, value in attrs})

    def handle_endtag(self, tag: str) -> None:
        self.builder.end(tag)

    def handle_data(self, data: str) -> None:
        # MathML has invisible operators, and selects glyph variants.
        self.builder.data(data.strip("\u2061\u2062\u2063").replace("\ufe00", ""))


def parse_html(html: str) -> Element:
    """Return an element whose content is `html`, which must have balanced tags."""
    parser = _TreeParser()
    parser.feed(f"<div>{html}</div>")
    parser.close()
    return parser.builder.close()
