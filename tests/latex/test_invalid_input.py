from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proofloom.papers.latex import read_document
from proofloom.papers.latex.records import NotLatex

VALID_LEMMA = r"\begin{lemma}Good\end{lemma}"
EXPONENTIAL_MACROS = "".join(
    rf"\def\x{'a' * n}{{\x{'a' * (n + 1)}\x{'a' * (n + 1)}}}" for n in range(40)
)


@pytest.mark.parametrize(
    "definition",
    [
        r"\def\x{\x}",
        r"\def\x{a\y\y}\def\y{\x}",
        r"\def\x{\iftrue\x\x\fi}",
        r"\def\x{\y{a}}\def\y#1{\iftrue\y{#1#1}\fi}",
        r"\def\x{\@ifstar\x\x}",
        r"\def\x{\csname x\endcsname}",
        r"\def\x{\edef\y{\x}}",
        EXPONENTIAL_MACROS,
    ],
)
def test_nonterminating_macro_is_reported_and_parsing_continues(document_factory, definition):
    document = document_factory(
        r"\begin{lemma}Bad \x \end{lemma}" + r"\x " * 50 + VALID_LEMMA, definition
    )
    assert (document.statements[-1].ref, document.statements[-1].body) == ("2", "Good")
    assert all(len(statement.body) < 100 for statement in document.statements)
    assert "without end" in document.dropped[0].reason


def test_recursive_environment_does_not_block_later_statements(document_factory):
    document = document_factory(
        r"\begin{x}a\end{x}" + VALID_LEMMA, r"\newenvironment{x}[1][]{\begin{x}}{\end{x}}"
    )
    assert [statement.body for statement in document.statements] == ["Good"]


def test_long_argument_does_not_exceed_expansion_budget(document_factory):
    text = r"\begin{lemma}$\R$\end{lemma}" * 3000
    document = document_factory(
        rf"\ifthenelse{{1=1}}{{\new{{{text}}}}}{{}}", r"\def\R{\mathbb R}\def\new#1{#1}"
    )
    assert (len(document.statements), document.dropped) == (3000, [])


def test_include_cycle_reads_each_file_once(document_factory):
    document = document_factory(
        r"\input{a}", files={"a.tex": VALID_LEMMA + r"\input{b}", "b.tex": r"\input{a}"}
    )
    assert len(document.statements) == 1
    assert [
        (dropped.item, "includes itself" in dropped.reason) for dropped in document.dropped
    ] == [("a.tex", True)]


def test_exponential_includes_raise_not_latex(document_factory):
    files = {f"f{index}.tex": rf"\input{{f{index + 1}}}" * 2 + "text " * 200 for index in range(40)}
    with pytest.raises(NotLatex, match="without end"):
        document_factory(r"\input{f0}", files=files)


def test_include_outside_paper_root_is_dropped(document_factory, tmp_path, monkeypatch):
    (tmp_path / "paper").mkdir()
    (tmp_path / "outside.tex").write_text(VALID_LEMMA)
    monkeypatch.chdir(tmp_path / "paper")
    document = document_factory(
        rf"\input{{../outside}}\input{{{tmp_path}/outside}}\import{{../}}{{outside.tex}}"
    )
    assert document.statements == []
    assert ["leaves the paper" in dropped.reason for dropped in document.dropped] == [True] * 3


@pytest.mark.parametrize(
    ("malformed", "reason"),
    [
        (r"\begin{lemma}Never closed \begin{proof}P\end{proof}", "it is never closed"),
        (r"\begin{lemma}\label{x} \end{lemma}", "it is empty"),
        (r"\begin{lemma}\emph{Open\end{lemma}", "its braces do not balance"),
        (r"\begin{lemma}Shut}}\end{lemma}", "its braces do not balance"),
    ],
)
def test_malformed_statement_is_dropped_without_affecting_others(
    document_factory, malformed, reason
):
    document = document_factory(VALID_LEMMA + malformed + VALID_LEMMA)
    assert [(statement.ref, statement.proof) for statement in document.statements] == [
        ("1", None),
        ("3", None),
    ]
    assert [(dropped.item[:7], dropped.reason) for dropped in document.dropped] == [
        ("Lemma 2", reason)
    ]


def test_missing_macro_delimiter_does_not_consume_later_statements(document_factory):
    document = document_factory(
        r"\upto and some text. " * 5000 + VALID_LEMMA, r"\def\upto#1\stop{#1}"
    )
    assert [statement.body for statement in document.statements] == ["Good"]


@pytest.mark.parametrize("unclosed", [r"\iffalse ", r"\begin{lemma}[", r"\title{"])
def test_thousands_of_unclosed_delimiters_raise_not_latex(document_factory, unclosed):
    with pytest.raises(NotLatex, match="without end"):
        document_factory(unclosed + ("words " * 20 + unclosed) * 2000)


def test_recoverable_latex_errors_do_not_affect_numbering(document_factory):
    malformed = (
        r"\begin{lemma}A\end{theorem}\begin{lemma}B\begin{itemize}\end{lemma}\end{center}\fi"
    )
    assert [
        statement.ref for statement in document_factory(malformed + VALID_LEMMA).statements
    ] == ["1", "2", "3"]


TOKENS = r"""
    { } [ ] # #1 * = % $ \ \\ a 1 , \x \y \def\x \def\y#1 \let \edef\x \newcommand \newenvironment
    \NewDocumentCommand \NewEnviron \BODY {x} {lemma} {proof} {document} {equation} {restatable}
    \begin \end \begin{lemma} \end{lemma} \begin{proof} \end{proof} \begin{x} \end{x} \label \ref
    \newtheorem \declaretheorem \section \chapter \appendix \setcounter \numberwithin \the \value
    \ifx \if \ifnum \ifcase \iffalse \else \fi \or \ifthenelse \csname \endcsname \expandafter
    \input \endinput {paper} \lemma \endlemma \proof \verb \comment \uses \title \@for \do \numexpr
    \ExplSyntaxOn \ExplSyntaxOff \int_set:Nn \a:Npn \c@lemma \IfSubStr \IfEqCase \@ifnextchar \item
    \begin{enumerate} \end{enumerate} \setlist \newlist \def\theenumi label*= start= resume* \alph*
""".split()  # noqa: SIM905


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*TOKENS, " ", "\n", "\n\n"]), max_size=40).map("".join))
def test_arbitrary_suffix_does_not_change_preceding_statement(source_factory, suffix):
    with suppress(NotLatex):
        statement = read_document(
            {"paper.tex": source_factory(VALID_LEMMA + suffix).encode()}
        ).statements[0]
        assert (statement.ref, statement.body) == ("1", "Good")
