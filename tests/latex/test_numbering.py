"""Tests of statement numbering. Each label under `numbering/` ends in the expected number."""

import re
from pathlib import Path

import pytest

from proofloom.papers.latex import read_document

SAMPLES = sorted((Path(__file__).parent / "numbering").glob("*.tex"))
LABEL = re.compile(r"\b[a-z]:[\w.]+|(?<=\}\{)\d\.\d(?=\})")


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_statement_numbers_match_latex_output(path):
    document = read_document({path.name: path.read_bytes()})
    labelled = [statement for statement in document.statements if statement.label]
    assert [item.ref for item in labelled] == [item.label.split(":")[1] for item in labelled]
    assert len(labelled) == len(LABEL.findall(path.read_text()))
    assert [item.body for item in document.statements if item.ref and not item.label] == []
    assert document.dropped == []


@pytest.mark.parametrize(
    ("document_class", "expected_numbers"),
    [
        ("{siamart220329}", ["1.1", "1.2"]),
        ("{lipics-v2021}", ["1", "2"]),
        ("[envcountsect]{svjour3}", ["1.1", "1.1"]),
        ("{unheard-of}", [None, None]),
    ],
)
def test_missing_class_file_uses_builtin_numbering(document_class, expected_numbers):
    source = rf"""\documentclass{document_class}\begin{{document}}\section{{One}}
        \begin{{theorem}}A\end{{theorem}}\begin{{lemma}}B\end{{lemma}}\end{{document}}"""
    statements = read_document({"a.tex": source.encode()}).statements
    assert [(statement.kind, statement.ref) for statement in statements] == list(
        zip(["theorem", "lemma"], expected_numbers, strict=True)
    )


@pytest.mark.parametrize(
    ("document_class", "counter", "division", "expected_number"),
    [
        ("scrartcl", "{Lemma}[section]", r"\section*{B}", "1.1"),
        ("elsarticle", "[equation]{Lemma}", r"\appendix\section{B}", "A.1"),
        ("revtex4-2", "[equation]{Lemma}", r"\appendix\section{B}", "A1"),
        ("IEEEtran", "{Lemma}[section]", r"\appendix[B]", "A.1"),
    ],
)
def test_class_determines_number_after_division(document_class, counter, division, expected_number):
    lemma = r"\begin{lemma}Text\end{lemma}"
    source = rf"""\documentclass{{{document_class}}}\newtheorem{{lemma}}{counter}
        \begin{{document}}\section{{A}}{lemma}{division}{lemma}\end{{document}}"""
    assert read_document({"a.tex": source.encode()}).statements[1].ref == expected_number


def test_bundled_class_options_determine_numbering():
    files = {
        "a.tex": rb"\documentclass[bysection]{own}\begin{document}\chapter{A}\section{B}"
        rb"\begin{satz}Text\end{satz}\end{document}",
        "own.cls": rb"""\newif\if@by \DeclareOption{bysection}{\@bytrue}\ProcessOptions
            \LoadClass{report}\RequirePackage{theorems}
            \def\section{\@ifstar\@ssect\@sect}""",
        "theorems.sty": rb"\if@by\newtheorem{satz}{Satz}[section]\else\newtheorem{satz}{Satz}\fi",
    }
    [statement] = read_document(files).statements
    assert (statement.kind, statement.name, statement.ref) == ("theorem", "Satz", "1.1.1")


def test_number_is_parsed_from_heading_or_reference(document_factory):
    document = document_factory(
        r"""\begin{theorem}\label{t}A\end{theorem}\begin{thmB}B\end{thmB}
        {\renewcommand\thetheorem{\ref{t}$'$}\begin{theorem}C\end{theorem}}
        \begin{own}{Exchange lemma}D\end{own}""",
        r"""\newtheorem*{thmB}{Theorem B}\newcounter{n}
        \newcommand\head[1]{\refstepcounter{n}\textbf{\arabic{n}. #1.}}
        \newenvironment{own}{\head}{}""",
    )
    assert [(statement.name, statement.ref) for statement in document.statements] == [
        ("Theorem", "1"),
        ("Theorem", "B"),
        ("Theorem", "1'"),
        ("Exchange lemma", "1"),
    ]
