"""Converts LaTeX to plain text, for the title of a browser tab."""

import unicodedata
from xml.etree.ElementTree import Element

from proofloom.serve.web.elements import parse_html
from proofloom.serve.web.prose import render_prose

#: This also bounds the depth of the element tree.
MAX_TITLE_LATEX_LENGTH = 400

#: How to write each MathML layout on one line, given its children.
_LINEAR_FORMATS = {
    "msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "munder": "{}_{}",
    "munderover": "{}_{}^{}", "mfrac": "{}/{}",
}  # fmt: skip


def format_title(latex: str) -> str:
    """Return `latex` as one line of plain text, with formulas in Unicode."""
    html = render_prose(latex[:MAX_TITLE_LATEX_LENGTH], with_links=False)
    return unicodedata.normalize("NFC", " ".join(_format_element(parse_html(html)).split()))


def _format_element(element: Element) -> str:
    parts = [_format_element(child) + (child.tail or "") for child in element]
    if element.get("accentunder"):
        return parts[0]
    template = _LINEAR_FORMATS.get(element.tag)
    if template and template.count("{}") == len(parts) and parts[1].strip("′″"):
        return template.format(*(p if len(p) < 2 or p.isalnum() else f"({p})" for p in parts))
    text = (element.text or "") + "".join(parts)
    return f"√({text})" if element.tag == "msqrt" else text
