import pytest

from proofloom.papers.latex import read_document

PREAMBLE = r"""\documentclass{article}
\newtheorem{theorem}{Theorem}\newtheorem{lemma}[theorem]{Lemma}
\newtheorem{remark}[theorem]{Remark}\newtheorem*{claim}{Claim}
"""


def render_paper(body, preamble=""):
    return f"{PREAMBLE}{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"


@pytest.fixture(scope="session")
def source_factory():
    """A function that renders a paper's source from `body` and `preamble`."""
    return render_paper


@pytest.fixture(scope="session")
def document_factory():
    """A function that parses a paper made of `body`, `preamble` and additional `files`."""

    def parse_paper(body, preamble="", files=None):
        sources = {"paper.tex": render_paper(body, preamble), **(files or {})}
        return read_document({path: text.encode() for path, text in sources.items()})

    return parse_paper
