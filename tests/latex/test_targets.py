"""Tests of label targets, sections and notation, whose numbers are those that pdflatex prints."""

import pytest

EQUATION = r"\begin{equation}\label{x} a = b\end{equation}"


@pytest.fixture
def find_target(document_factory):
    def find_target_of_x(body, preamble=""):
        document = document_factory(
            rf"{body} \begin{{lemma}}By \eqref{{x}}.\end{{lemma}}", preamble
        )
        return next((t for t in document.statements[-1].targets if t.label == "x"), None)

    return find_target_of_x


@pytest.mark.parametrize(
    ("preamble", "body", "expected_kind", "expected_number"),
    [
        (r"\numberwithin{equation}{section}", rf"\section{{A}} a {EQUATION}", "equation", "1.1"),
        ("", r"\begin{align} a \\ b \notag \\ \tag{*} \\ c \label{x} \end{align}", "equation", "2"),
        ("", r"\begin{align} a \label{x} \nonumber \\ b \end{align}", "equation", "1"),
        ("", r"\begin{gather} \substack{a \\ b} \label{x} \end{gather}", "equation", "1"),
        ("", r"\begin{equation} a \label{x} \tag{$\star$} \end{equation}", "equation", "*"),
        ("", r"\[ a \label{x} \tag{P} \]", "equation", "P"),
        ("", r"$$ a $$ and $$ b \label{x} $$", "equation", None),
        ("", rf"\begin{{subequations}}{EQUATION}\end{{subequations}}", "equation", "1a"),
        ("", r"\begin{subequations}\label{x}\end{subequations}", "equation", "1"),
        (
            r"\newenvironment{e}{\csname equation\endcsname}{\endequation}",
            rf"\begin{{e}} c \end{{e}} {EQUATION}",
            "equation",
            "2",
        ),
        (r"\usepackage[showonlyrefs]{mathtools}", EQUATION, "equation", "1"),
        ("", r"\begin{enumerate}\item a \item[b] c \item\label{x} d\end{enumerate}", "item", "2"),
        (
            "",
            r"\begin{enumerate}\item\begin{enumerate}\item\item\label{x}\end{enumerate}"
            r"\end{enumerate}",
            "item",
            "1b",
        ),
        (
            r"\usepackage{enumitem}",
            r"\begin{enumerate}[label=(A\arabic*), start=3]\item\label{x} a\end{enumerate}",
            "item",
            "(A3)",
        ),
        ("", r"\begin{enumerate}[(i)]\item a \item b \label{x}\end{enumerate}", "item", "ii"),
        ("", rf"\begin{{enumerate}}\item\label{{y}}{EQUATION}\end{{enumerate}}", "equation", "1"),
        ("", r"\section{A}\subsection{B} \label{y} \label{x}", "section", "1.1"),
        ("", r"\begin{compactenum}\item a \item b \label{x}\end{compactenum}", "item", "2"),
        (r"\newcommand\s[1]{\section{A}}", "\\s\n\n\\label{x}", "section", "1"),
        ("", r"\section{A\label{x}}", "section", "1"),
    ],
)
def test_target_has_printed_number(find_target, preamble, body, expected_kind, expected_number):
    target = find_target(body, preamble)
    assert (target.kind, target.number) == (expected_kind, expected_number)


def test_target_outside_statement_has_its_text(find_target):
    assert find_target(EQUATION).latex == EQUATION
    items = r"\begin{enumerate}\item One \label{x} \item Two \end{enumerate}"
    assert find_target(items).latex == r"One \label{x}"
    assert find_target(r"\section{A} Text \refstepcounter{part}\label{x}") is None


def test_statement_lists_enclosing_sections(document_factory):
    lemma = r"\begin{lemma}True.\end{lemma}"
    document = document_factory(
        rf"{lemma}\section{{A\label{{a}}}}\subsection{{$b$}}\paragraph{{C}}{lemma}\section*{{D}}{lemma}"
    )
    assert [s.section for s in document.statements] == [[], ["1 A", "1.1 $b$"], ["D"]]


@pytest.mark.parametrize(
    ("preamble", "formula", "expected_formula"),
    [
        (r"\def\p#1{\mathchoice{D#1}{T#1}{S}{s}}", r"\p x", "Tx"),
        (r"\def\l#1{\@l#1:\@stop}\def\@l#1:#2\@stop{\lambda #1.}", r"\l{x:A}", r"\lambda x."),
        (r"\DeclarePairedDelimiterX\ip[2]{<}{>}{#1\delimsize|#2}", r"\ip*{a}{b}", "< a|b >"),
        (r"\newcommandx\f[2][2=n]{#1_#2}", r"\f{a} \f{b}[k]", "a_n b_k"),
        (r"\DeclareMathAlphabet{\z}{OT1}{pzc}{m}{it}", r"\z{A}", r"\mathcal{A}"),
        (r"\usepackage{complexity}\newclass\X{Y}", r"\X", r"\ensuremath{\mathsf{Y}}"),
        (r"\usepackage{physics}", r"\abs*{x}", r"\left\lvert x\right\rvert"),
        (r"\usepackage{pifont}", r"\ding{173}\ding{43}", r"\text{②}\ding{43}"),
        (r"\def\n{\ifcase\@nameuse{c@secnumdepth}\or a\or b\or c\else\@ctrerr\fi}", r"\n", " c"),
        (r"\def\a{\b\xspace}\def\b{x}", r"\a{\def\b{y}\a}\a\def\b{z}\a", "x{y}xz"),
        (r"\def\a#1{\b#1}", r"\a{x}\def\b{y}\a{x}\a{\b}", r"\b xyxyy"),
        (r"\def\a{\@ifnextchar[{1}{\@ifnextchar({2}{3}}}", r"\a[\a(\a+", "1[2(3+"),
    ],
)
def test_notation_is_expanded(document_factory, preamble, formula, expected_formula):
    document = document_factory(rf"\begin{{lemma}}${formula}$\end{{lemma}}", preamble)
    assert document.statements[0].body == f"${expected_formula}$"


def test_complexity_package_loads_the_papers_own_classes(document_factory):
    files = {"mycomplexity.sty": r"\newclass\X{Y}"}
    document = document_factory(r"\begin{lemma}\X\end{lemma}", r"\usepackage{complexity}", files)
    assert document.statements[0].body == r"\ensuremath{\mathsf{Y}}"
