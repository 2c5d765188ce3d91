"""Conversion of LaTeX formulas to MathML, which browsers typeset natively."""

import re
from collections.abc import Iterator
from functools import lru_cache

from markupsafe import Markup
from math_core import LatexError

from proofloom.serve.web.converter import CONVERTER
from proofloom.serve.web.diagrams.drawing import draw_diagram
from proofloom.serve.web.diagrams.tikzcd import parse_tikzcd
from proofloom.serve.web.diagrams.xymatrix import parse_xymatrix
from proofloom.serve.web.rewriting import UNKNOWN_MARKER, FormulaRewriter
from proofloom.serve.web.tokens import (
    Token,
    TokenStream,
    UnsupportedLatexError,
    format_tokens,
    parse_tokens,
)

#: A longer formula is shown as source.
MAX_FORMULA_LENGTH = 20_000
#: The minimum length between line breaks, in characters of MathML (about six symbols).
MIN_SEGMENT_LENGTH = 80

#: Long arrows that authors assemble from pieces, which fonts cannot join.
_JOINED_ARROWS = (
    (re.compile(r"\\[rR]elbar\s*\\joinrel(?![A-Za-z])\s*"), ""),
    (re.compile(r"\\lhook\s*\\joinrel\s*\\(?:long)?rightarrow"), r"\\hookrightarrow"),
    (re.compile(r"\\(?:long)?leftarrow\s*\\joinrel\s*\\rhook"), r"\\hookleftarrow"),
)
_TAG = re.compile(r"(?P<operator><mo>(?:[=≠≤≥⩽⩾∈⊂⊆≅≃≡∼→⟶↦+−×⊗∩∪∧∨]|&[lg]t;)</mo>)(?=<m)|<[^>]*>")
_DIAGRAM = re.compile(r"\\begin\s*\{(?:tikz|CD\}|xy\})|\\xymatrix|\\tikz")
#: Inside a cell or a label, these commands draw something that `draw_diagram` does not.
_DRAWING_COMMAND = re.compile(
    rf"{_DIAGRAM.pattern}|\\(?:ar|arrow|[a-z]*twocell|save|POS|xy|hole|draw|node)(?![A-Za-z])"
)


@lru_cache(maxsize=4096)
def render_formula(latex: str, display: bool, punctuation: str = "") -> Markup:
    """Return `latex` as MathML, or as source if it cannot be converted.

    `punctuation` follows an inline formula, and is kept on the formula's last line.
    """
    rewriter, has_diagram = FormulaRewriter(), bool(_DIAGRAM.search(latex))
    try:
        tokens = _parse_formula(latex)
        if has_diagram:
            segments = list(_render_diagrams(TokenStream(tokens), rewriter))
        else:
            segments = list(_split_mathml(_convert_to_mathml(rewriter, display, tokens), display))
    except (LatexError, UnsupportedLatexError):
        if has_diagram:
            return render_latex_source(latex, "Diagram") + punctuation
        source = Markup('<code class="tex" title="Not typeset">{}</code>').format(latex.strip())
        return source + punctuation
    if punctuation:
        segments[-1] = Markup('<span class="unbroken">{}{}</span>').format(
            segments[-1], punctuation
        )
    html = Markup().join(segments)
    if names := " ".join(rewriter.unknown_macros):
        return Markup('<span title="Shown by name: {}">{}</span>').format(names, html)
    return html


def render_latex_source(latex: str, caption: str) -> Markup:
    """Return `latex` as preformatted text in a collapsed element titled `caption`."""
    template = '<details class="source"><summary>{}, in LaTeX</summary><pre>{}</pre></details>'
    return Markup(template).format(caption, latex.strip())


def _split_mathml(mathml: Markup, display: bool) -> Iterator[Markup]:
    """Split `mathml` after top-level operators, where TeX could break the line.

    Few browsers break lines inside a `math` element.
    """
    start_tag = '<math displaystyle="true">' if display else "<math>"
    depth, start = 0, mathml.index(">") + 1
    for tag in _TAG.finditer(mathml, start):
        if tag["operator"] and depth == 0 and tag.start() - start > MIN_SEGMENT_LENGTH:
            yield Markup(f"{start_tag}{mathml[start : tag.end()]}</math>")
            start = tag.end()
        elif not tag["operator"] and not tag[0].endswith("/>"):
            depth += -1 if tag[0].startswith("</") else 1
    yield Markup(f"{start_tag}{mathml[start:]}")


def _parse_formula(latex: str) -> list[Token]:
    if len(latex) > MAX_FORMULA_LENGTH:
        raise UnsupportedLatexError
    for pattern, replacement in _JOINED_ARROWS:
        latex = pattern.sub(replacement, latex)
    return parse_tokens(latex)


def _convert_to_mathml(rewriter: FormulaRewriter, display: bool, tokens: list[Token]) -> Markup:
    latex = rewriter.rewrite_math(tokens)
    mathml = CONVERTER.convert_with_local_state(latex, displaystyle=display)
    return Markup(mathml.replace(f"<mtext>{UNKNOWN_MARKER}", '<mtext class="tex">'))


def _render_diagrams(stream: TokenStream, rewriter: FormulaRewriter) -> Iterator[Markup]:
    """Yield the commutative diagrams in `stream`, and the formulas around them, as HTML."""

    def render_math(tokens: list[Token]) -> Markup:
        if _DRAWING_COMMAND.search(format_tokens(tokens)):
            raise UnsupportedLatexError
        return _convert_to_mathml(rewriter, False, tokens)

    formula: list[Token] = []
    while stream:
        token = stream.popleft()
        if token == r"\xymatrix":
            diagram = parse_xymatrix(stream)
        elif token == r"\begin" and stream.peek() == list("tikzcd"):
            stream.popleft()
            diagram = parse_tikzcd(stream.read_environment_body())
        else:
            if token == r"\vcenter" and isinstance(stream.peek(), list):
                stream.extendleft(reversed(stream.read_argument()))
            else:
                formula.append(token)
            continue
        yield render_math(formula)
        yield draw_diagram(diagram, render_math)
        formula = []
    yield render_math(formula)
