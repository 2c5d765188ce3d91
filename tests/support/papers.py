"""Builders of small LaTeX papers and their archives."""

import gzip
import io
import tarfile

from proofloom.pipeline.catalog import open_warehouse
from proofloom.pipeline.materialise import materialise
from proofloom.pipeline.selection import Selection, stages_named

PREAMBLE = r"""\documentclass{article}
\usepackage{amsthm}
\newtheorem{theorem}{Theorem}[section]
\newtheorem{lemma}[theorem]{Lemma}
\newtheorem{corollary}[theorem]{Corollary}
\newtheorem{definition}[theorem]{Definition}
\newtheorem{remark}[theorem]{Remark}
"""

TWO_RESULTS = r"""
\begin{lemma}\label{lem:a} Every bounded chain has a supremum. \end{lemma}
\begin{theorem}\label{thm:b} Every monotone map has a fixed point. \end{theorem}
\begin{proof} Apply Lemma~\ref{lem:a} to the iterates. \end{proof}
"""


def render_latex(body=TWO_RESULTS, title="Fixed points of monotone maps"):
    opening = rf"\title{{{title}}}\begin{{document}}\maketitle\section{{Results}}"
    return f"{PREAMBLE}{opening}\n{body}\n\\end{{document}}\n"


def write_paper(directory, body=TWO_RESULTS, *, files=None, **options):
    for name, text in {"main.tex": render_latex(body, **options), **(files or {})}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text, encoding="utf-8")
    return directory


def create_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def create_eprint(body=TWO_RESULTS, **options):
    return gzip.compress(
        create_tar({"paper.tex": render_latex(body, **options), "figure.png": b"\x89PNG\0"})
    )


def materialize_assets(home, *assets, months=None):
    materialise(home, Selection(stages_named(assets), months=months))


def query_rows(home, sql):
    with open_warehouse(home) as warehouse:
        return warehouse.execute(sql).fetchall()
