r"""Tests of statements without environments: typed-out headings, and `\proclaim`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.papers.citations.extraction import build_citation_rows
from proofloom.papers.latex import read_document
from proofloom.papers.rows import build_statement_rows

AMSTEX_PAPER = r"""\input amstex
\documentstyle{amsppt}
\define\R{\Bbb R}
\topmatter
\title Chains in $\R$\endtitle
\author A. Author\endauthor
\abstract We study chains.\endabstract
\endtopmatter
\document
\head 1. Results\endhead
\definition{Definition 1.1} A chain is a subset of $\R$.\enddefinition
\proclaim{Theorem 1.2 {\rm (Zorn)}} Chains exist.

They are long.\endproclaim
\proclaim\nofrills{1.3. Lemma.} Chains end.\endproclaim
\demo{Proof} By \cite{3, Lemma 2}.\enddemo
\demo{Proof of Theorem 1.2} By Lemma 1.3.\qed\enddemo
\Refs
\ref\no 3\by B. Author\paper On ends\jour J. Ends\yr 1990\endref
\endRefs
\enddocument
\proclaim{Theorem 9} After the end.\endproclaim
"""
PLAIN_PAPER = r"""\magnification=1200
\newcount\n \def\lemma{\global\advance\n by 1 \medskip\noindent{\bf Lemma \the\n.}}
\beginsection 1. Results

\proclaim Theorem A (Zorn). Chains exist.
They are long.

\noindent{\it Proof.} Clear.

\lemma {\sl Chains end.} Prose.
\bye
"""


def list_fields(document):
    return [(item.name, item.ref, item.note, item.body, item.proof) for item in document.statements]


def test_amstex_paper_yields_statements_front_matter_and_citations():
    files = {"paper.tex": AMSTEX_PAPER.encode()}
    document = read_document(files)
    assert list_fields(document) == [
        ("Definition", "1.1", None, r"A chain is a subset of $\mathbb R$.", None),
        ("Theorem", "1.2", "Zorn", "Chains exist.\n\nThey are long.", "By Lemma 1.3."),
        ("Lemma", "1.3", None, "Chains end.", r"By \cite[Lemma 2]{3}."),
    ]
    assert (document.title, document.authors) == (r"Chains in $\mathbb R$", ["A. Author"])
    assert (document.abstract, document.dropped) == ("We study chains.", [])
    rows = build_statement_rows("p", document.statements)
    [citation] = build_citation_rows(files, document, rows, pytest.fail)
    assert (citation["title"], citation["locator_ref"]) == ("On ends", "2")


def test_plain_tex_paper_yields_proclaimed_and_typed_statements():
    assert list_fields(read_document({"paper": PLAIN_PAPER.encode()})) == [
        ("Theorem", "A", "Zorn", "Chains exist. They are long.", "Clear."),
        ("Lemma", "1", None, "Chains end.", None),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"{\bf Theorem A.} {\it X.} Prose.", ("Theorem", "A", None, "X.")),
        (r"\noindent\textbf{Lemma 2.1} (Hall). \emph{X.}", ("Lemma", "2.1", "Hall", "X.")),
        (r"\textbf{Lemma} 3. X.", ("Lemma", "3", None, "X.")),
        (r"{\bf 2.3.} {\sc Corollary.} --- X.", ("Corollary", "2.3", None, "X.")),
        (r"{\bf Main Theorem.} X.", ("Main Theorem", None, None, "X.")),
        (r"{\bf Theorem 1$'$ \cite{k}.} X.", ("Theorem", "1'", r"\cite{k}", "X.")),
        (r"{\bf Th\'eor\`eme 4 :} X.", ("Théorème", "4", None, "X.")),
        ("\\bf Theorem 1. \\it X.\n\nY. \\rm Prose.", ("Theorem", "1", None, "X.\n\nY.")),
        ("THEOREM 2. X.", ("THEOREM", "2", None, "X.")),
        (r"\paragraph{Definition 5.} X.", ("Definition", "5", None, "X.")),
        (
            "{\\bf Lemma 1.} X:\n\n(i) Y.\n\n(ii) Z.",
            ("Lemma", "1", None, "X:\n\n(i) Y.\n\n(ii) Z."),
        ),
        (
            r"{\bf Lemma 1.} {\it If} $$x$$ {\it then.}",
            ("Lemma", "1", None, r"If $$x$$ {\it then.}"),
        ),
        (r"\begin{quote}{\bf Conjecture.} X.\end{quote}", ("Conjecture", None, None, "X.")),
    ],
)
def test_typed_heading_starts_a_statement(document_factory, text, expected):
    document = document_factory(f"Before.\n\n{text}\n\nAfter.\n\n{{\\it Proof.}} P \\qed")
    assert list_fields(document) == [(*expected, "P")]


@pytest.mark.parametrize(
    "text",
    [
        "This follows from\n{\\bf Theorem 3}. Hence we stop.",
        r"{\bf Theorem 3} shows that it holds.",
        r"\paragraph{Main theorem.} We explain it.",
        r"\paragraph{Examples.} We give some.",
        r"\textbf{Problem statement.} We state it.",
        r"\textbf{Input:} A graph.\\ \textbf{Question:} Is it planar?",
        r"\begin{itemize}\item \textbf{Theorem 1:} a summary.\end{itemize}",
        r"\emph{Zorn's lemma} is useful.",
    ],
)
def test_emphasised_mention_is_not_a_statement(document_factory, text):
    assert document_factory(f"Before.\n\n{text}").statements == []


@pytest.mark.parametrize("number", ["1", r"\ref{t}"])
def test_typed_restatement_passes_its_proof_to_the_original(document_factory, number):
    document = document_factory(
        r"\begin{theorem}\label{t}T\end{theorem}\begin{lemma}L\end{lemma}"
        rf"\noindent{{\bf Theorem {number}.}} {{\it T.}}\begin{{proof}}P\end{{proof}}"
    )
    assert [(item.body, item.proof) for item in document.statements] == [("T", "P"), ("L", None)]


TOKENS = [
    *r"{ } {\bf {\it \it \rm Theorem Lemma Proof 1 . : ( ) $ $$ \par \noindent \qed".split(),  # noqa: SIM905
    *r"\proclaim \endproclaim \demo \enddemo \Refs \endRefs \ref \cite \title".split(),  # noqa: SIM905
    "\n\n",
]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(TOKENS), max_size=30).map(" ".join))
def test_arbitrary_suffix_does_not_change_proclaimed_statement(suffix):
    source = r"\input amstex \proclaim{Lemma 7} Good\endproclaim " + suffix
    statement = read_document({"a.tex": source.encode()}).statements[0]
    assert (statement.ref, statement.body) == ("7", "Good")
