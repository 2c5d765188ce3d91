"""Twelve months of small papers that cite each other, and a library for bridge edges."""

from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.months import list_months_between
from proofloom.sensors.months import TARGET_ASSETS
from tests.search.library import add_library
from tests.support.papers import materialize_assets, query_rows, write_paper

YEAR = list_months_between("2023-01", "2023-12")
VIEWS = ("papers", "statements", "informal_edges", "taglines", "embeddings", "bridge_edges")
CLAIMS = (
    r"The greatest common divisor of natural numbers is commutative: $\gcd(m, n) = \gcd(n, m)$.",
    "A list and any permutation of that list have equal length.",
    "The greatest common divisor of $m$ and $n$ divides $m$.",
)
BODY = r"""
\begin{lemma}\label{lem:a}\lean{Nat.le_trans} Chains of NUMBER steps compose. \end{lemma}
\begin{theorem}\label{thm:b} CLAIM \end{theorem}
\begin{proof} Apply Lemma~\ref{lem:a} and \cite[Theorem 1.2]{other}. \end{proof}
\begin{thebibliography}{1}\bibitem{other} A. Sample. arXiv:CITED.\end{thebibliography}
"""


def add_months(home, directory, months=YEAR):
    """Register one paper per month.

    Citations form a cycle, so every order has a forward reference.
    """
    ids = [f"{month[2:4]}{month[5:]}.00001" for month in months]
    for index, paper in enumerate(ids):
        body = BODY.replace("NUMBER", str(index)).replace("CLAIM", CLAIMS[index % len(CLAIMS)])
        body = body.replace("CITED", ids[(index + 1) % len(ids)])
        add_papers(home, [write_paper(directory / paper, body, title=f"Divisors {index}")], None)
    add_library(home)


def read_month_rows(home):
    return {view: query_rows(home, f"FROM {view} ORDER BY ALL") for view in VIEWS}


def build_months_in_reverse(directory, months=YEAR):
    """Build each month through to the bridge in a new home, latest first, and return the rows."""
    home = Home.open(directory / "home")
    add_months(home, directory / "papers", months)
    for month in reversed(months):
        materialize_assets(home, *TARGET_ASSETS, months=[month])
    return read_month_rows(home)
