"""Tests of parsing and drawing commutative diagrams."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.serve.web.diagrams.model import LEFT, ON_SHAFT, RIGHT, Arrow, Label
from proofloom.serve.web.diagrams.tikzcd import parse_tikzcd
from proofloom.serve.web.diagrams.xymatrix import parse_xymatrix
from proofloom.serve.web.prose import render_prose
from proofloom.serve.web.tokens import TokenStream, parse_tokens

TEMPLATES = {
    "tikzcd": r"\begin{tikzcd} A CODE & B \\ C & D \end{tikzcd}",
    "xymatrix": r"\[ \vcenter{\xymatrix@C=3pc{ A CODE & B \\ C & D }} \]",
}
FRAGMENTS = r"""
    \ar \ar[r] \ar[d] \arrow[ \rar ] " ' , r d u ^ _ | @ {=} {} /^1pc/ <1ex> ( .3 ) - & \\ x
    phantom swap bend~left=90 from=1-1 to=2-2 pos=2 sloped \frac{}{} \unknown \begin{matrix}
    \end{matrix}
"""


@pytest.mark.parametrize(
    ("tikzcd_code", "xymatrix_code", "expected_arrow"),
    [
        (r'\arrow[r, "f"]', r"\ar[r]^-f", Arrow((0, 0), (0, 1), [Label(["f"], LEFT)])),
        (
            r"""\ar[dr, "g"', dashed]""",
            r"\ar@{-->}_{g}[rd]",
            Arrow((0, 0), (1, 1), [Label(["g"], RIGHT)], shaft="dashed"),
        ),
        (r"\dar[hook]", r"\ar@{^{(}->}[d]", Arrow((0, 0), (1, 0), tail="hook")),
        (r"\arrow[leftarrow]{d}", r"\ar@{<-}[d]", Arrow((0, 0), (1, 0), tail="arrow", head="")),
        (
            r"\ar[from=1-1, to=1-2, equal]",
            r"\ar@{=}[r]",
            Arrow((0, 0), (0, 1), shaft="double", head=""),
        ),
        (
            r'\ar[r, phantom, "x"]',
            r"\ar@{}[r]|x",
            Arrow((0, 0), (0, 1), [Label(["x"], ON_SHAFT)], shaft="", head=""),
        ),
    ],
)
def test_both_notations_parse_to_same_arrow(tikzcd_code, xymatrix_code, expected_arrow):
    assert parse_tikzcd(parse_tokens(f"A {tikzcd_code}")).arrows == [expected_arrow]
    stream = TokenStream(parse_tokens(f"{{A {xymatrix_code}}}"))
    assert parse_xymatrix(stream).arrows == [expected_arrow]


def test_arrow_is_drawn_between_its_cells_with_label_on_its_left():
    html = render_prose(TEMPLATES["xymatrix"].replace("CODE", r"\ar[d]^f"))
    centres = {
        name: (float(x), float(y))
        for x, y, name in re.findall(r"left:([\d.]+)em;top:([\d.]+)em.*?<mi>(\w)", html)
    }
    start_x, start_y, end_x, end_y = re.search(
        r'd="M(\S+) (\S+)Q\S+ \S+ (\S+) (\S+)"', html
    ).groups()
    assert float(start_x) == float(end_x) and float(start_y) < float(end_y)
    assert centres["A"][0] == centres["C"][0] < centres["f"][0] < centres["B"][0]
    assert centres["A"][1] < centres["f"][1] < centres["C"][1]


@pytest.mark.parametrize(
    ("notation", "code"),
    [
        ("tikzcd", r"\arrow[r, squiggly]"),
        ("tikzcd", r"\arrow[loop]"),
        ("tikzcd", r"\arrow[u]"),
        ("xymatrix", r"\ar@{~>}[r]"),
        ("xymatrix", r"\ar[r];[d]"),
    ],
)
def test_diagram_with_unsupported_arrow_is_shown_as_source(notation, code):
    html = render_prose(TEMPLATES[notation].replace("CODE", code))
    assert "Diagram, in LaTeX" in html and "<svg" not in html


@settings(max_examples=150)
@given(st.sampled_from(list(TEMPLATES)), st.lists(st.sampled_from(FRAGMENTS.split()), max_size=8))
def test_arbitrary_diagram_is_drawn_or_shown_as_source(notation, fragments):
    html = render_prose(TEMPLATES[notation].replace("CODE", "".join(fragments).replace("~", " ")))
    assert ("<svg" in html) != ("Diagram, in LaTeX" in html)
