"""Tests of the constructs that move, hide, relabel or renumber statements."""

import pytest

from proofloom.papers.citations.extraction import build_citation_rows
from proofloom.papers.latex import read_document
from proofloom.papers.rows import build_statement_rows


def render_lemma(body):
    return f"\\begin{{lemma}}{body}\\end{{lemma}}\n"


def render_environment(name, body):
    return f"\\begin{{{name}}}\n{body}\n\\end{{{name}}}\n"


def list_numbers(document):
    assert [statement.ref_uncertainty for statement in document.statements if statement.ref] == [
        None for statement in document.statements if statement.ref
    ]
    return " ".join(f"{statement.body}={statement.ref}" for statement in document.statements)


A, B, C = map(render_lemma, "ABC")
WITHIN_SECTION = r"\counterwithin{theorem}{section}"


@pytest.mark.parametrize(
    "preamble",
    [
        rf"\usepackage{{apptools}}\AtAppendix{{{WITHIN_SECTION}}}",
        rf"\AddToHook{{cmd/appendix/before}}[mine]{{{WITHIN_SECTION}}}",
        rf"\usepackage{{etoolbox}}\apptocmd{{\appendix}}{{{WITHIN_SECTION}}}{{}}{{}}",
        rf"\usepackage{{xpatch}}\xpretocmd\appendix{{{WITHIN_SECTION}}}{{}}{{}}",
        rf"\usepackage{{etoolbox}}\csappto{{appendix}}{{{WITHIN_SECTION}}}",
        r"\usepackage{apptools}\makeatletter\@addtoreset{theorem}{section}\makeatother"
        r"\renewcommand\thetheorem{\IfAppendix{\thesection.}{}\arabic{theorem}}",
    ],
)
def test_appendix_hook_runs_at_the_appendix(document_factory, preamble):
    document = document_factory(rf"\section{{S}}{A}\appendix\section{{T}}{B}", preamble)
    assert list_numbers(document) == "A=1 B=A.1"


@pytest.mark.parametrize(
    ("preamble", "body", "expected"),
    [
        (
            r"\usepackage{appendix}" + WITHIN_SECTION,
            (rf"\section{{S}}{A}" + render_environment("appendices", rf"\section{{T}}{B}")) * 2,
            "A=1.1 B=A.1 A=2.1 B=B.1",
        ),
        (
            r"\usepackage{appendix}\AtBeginEnvironment{appendices}{" + WITHIN_SECTION + "}",
            A + render_environment("appendices", rf"\section{{T}}{B}"),
            "A=1 B=A.1",
        ),
        (
            r"\usepackage{etoolbox}\pretocmd{\section}{\setcounter{theorem}{0}}{}{}",
            rf"\section{{S}}{A}\section{{T}}{B}",
            "A=1 B=1",
        ),
        (
            r"\usepackage{amsmath}\newtheorem{fact}[equation]{Fact}\def\x{\mathrm{{x}}}"
            r"\newenvironment{eq}{\equation}{\endequation}",
            r"\begin{align}x\tag{by ${\x}$}\end{align}\begin{eq}x\end{eq}\begin{fact}A\end{fact}",
            "A=2",
        ),
        (
            r"\usepackage{thmtools}\declaretheorem[sibling=equation]{fact}"
            r"\numberwithin{equation}{section}",
            r"\section{S}\begin{fact}A\end{fact}",
            "A=1",
        ),
        (rf"\AtEndDocument{{{B}}}", A, "A=1 B=2"),
        (
            r"\usepackage[appendix=inline]{apxproof}",
            A + render_environment("toappendix", B) + C,
            "A=1 B=2 C=3",
        ),
        (
            r"\usepackage[appendix=strip]{apxproof}",
            A + render_environment("toappendix", B) + C,
            "A=1 C=2",
        ),
        (
            r"\usepackage{apxproof}" + WITHIN_SECTION,
            rf"\section{{S}}{render_environment('toappendix', A)}\section{{T}}{B}"
            + render_environment("toappendix", C),
            "B=2.1 A=A.1 C=B.1",
        ),
        (
            r"\usepackage{proof-at-the-end}",
            r"\begin{theoremEnd}[all end]{lemma}A\end{theoremEnd}" + B + r"\printProofs",
            "B=1 A=2",
        ),
        (
            r"\usepackage{amsmath,autonum}\newtheorem{fact}[equation]{Fact}",
            r"\begin{equation}\label{a}x\end{equation}\begin{align}\label{b}x\\y\end{align}"
            r"\begin{fact}A\end{fact}\ref{b}",
            "A=2",
        ),
        (
            r"\usepackage{amsthm,thmtools}\declaretheorem[numbered=unless unique]{fact}"
            r"\declaretheorem[numbered=unless unique]{axiom}",
            r"\begin{fact}A\end{fact}\begin{axiom}B\end{axiom}\begin{axiom}C\end{axiom}",
            "A=None B=1 C=2",
        ),
        (
            r"\usepackage{amsthm,thmtools}",
            render_lemma(r"\label{a}A") + B + render_lemma("[continues=a]More") + C,
            "A\n\nMore=1 B=2 C=3",
        ),
    ],
)
def test_package_or_hook_determines_order_and_numbers(document_factory, preamble, body, expected):
    assert list_numbers(document_factory(body, preamble)) == expected


@pytest.mark.parametrize(
    ("preamble", "body"),
    [
        (
            r"\usepackage{apxproof}\newtheoremrep{fact}{Fact}",
            r"\begin{factrep}A\end{factrep}" + render_environment("proof", "P"),
        ),
        (r"\usepackage{apxproof}", A + render_environment("appendixproof", "P")),
        (
            r"\usepackage{proof-at-the-end}\newEndThm[category=x]{lemmaX}{lemma}",
            r"\begin{lemmaX}A\end{lemmaX}\begin{proofEnd}P\end{proofEnd}",
        ),
    ],
)
def test_deferred_proof_attaches_to_its_statement(document_factory, preamble, body):
    ending = r"\printProofs[x]" * ("the-end" in preamble)
    document = document_factory(rf"\section{{S}}{body}{B}{ending}", preamble)
    assert [(item.body, item.proof) for item in document.statements] == [("A", "P"), ("B", None)]


@pytest.mark.parametrize(
    ("preamble", "expected"),
    [
        (r"\NewDocumentEnvironment{x}{O{a} +b}{}{}", "B=1"),
        (r"\NewDocumentEnvironment{x}{s +b}{\IfBooleanF{#1}{#2}}{}", "A=1 B=2"),
        (r"\NewDocumentEnvironment{x}{+b}{\small #1}{}", "A=1 B=2"),
        (r"\usepackage{verbatim}\let\x\comment\let\endx\endcomment", "B=1"),
        (r"\usepackage{amsmath}\makeatletter\newenvironment{x}{\collect@body\@gobble}{}", "B=1"),
        (r"\newenvironment{x}{\setbox0\vbox\bgroup}{\egroup}", "B=2"),
        (r"\usepackage{versions}\excludeversion{x}", "B=1"),
        (r"\usepackage{comment}\excludecomment{x}\includecomment{x}", "A=1 B=2"),
        (
            r"\usepackage{environ}\NewEnviron{x}{\global\let\saved\BODY}\AtEndDocument{\saved}",
            "B=1 A=2",
        ),
    ],
)
def test_environment_hides_or_moves_its_body(document_factory, preamble, expected):
    assert list_numbers(document_factory(render_environment("x", A) + B, preamble)) == expected


@pytest.mark.parametrize(
    ("preamble", "body", "expected"),
    [
        (r"\usepackage{changes}", r"a \replaced[id=X]{b}{x}\deleted[id=X]{y}\comment{z}", "a b"),
        (r"\usepackage[commandnameprefix=always]{changes}", r"\chadded{a}\chdeleted{x}", "a"),
        (r"\usepackage{ulem}\newcommand\del[1]{\sout{#1}}", r"a\del{ x}", "a"),
        (r"\usepackage{easyReview}", r"\replace{x}{a}\remove{y}", "a"),
        (r"\usepackage{soul}\renewcommand\st{\mid}", r"$a \st b$", r"$a \mid b$"),
        ("", r"\lstinline[language=C]|a % b| c", r"\texttt{a \% b} c"),
        ("", r"\mintinline{c}{a % b} c", r"\texttt{a \% b} c"),
        ("", r"\Verb!{%! c", r"\texttt{\{\%} c"),
        (r"\newcommand\code{\lstinline[language=C]}", r"\code{a % b} c", r"\texttt{a \% b} c"),
        (r"\newcommand\code[1]{\lstinline{#1}}", r"\code{a} c", r"\texttt{a} c"),
        (r"\lstMakeShortInline|", r"|a % b| c", r"\texttt{a \% b} c"),
        ("", "\\begin{lstlisting}\na % b\\end{lstlisting}", r"\texttt{ a \% b}"),
    ],
)
def test_revision_markup_and_inline_code_yield_the_visible_text(
    document_factory, preamble, body, expected
):
    [statement] = document_factory(render_lemma(body), preamble).statements
    assert statement.body == expected


@pytest.mark.parametrize(
    ("opening_code", "expected_note"),
    [
        (r"\textbf{Theorem \then: #1.}", "The $p$-adic case"),
        (r"\textbf{Theorem~\then} (#1).", "The $p$-adic case"),
        (r"{\bf Theorem \then\ --- #1}", "The $p$-adic case"),
        (r"\textbf{#1 (Theorem \then).}", "The $p$-adic case"),
        (r"\begin{trivlist}\item[\hskip\labelsep{\bf Theorem \then. #1}]", "The $p$-adic case"),
        (r"\begin{tcolorbox}[colback=red,title={Theorem \then: #1}]", "The $p$-adic case"),
        (
            r"\mdfsetup{frametitle={\tikz\node[anchor=east]{\strut Theorem~\then};}}"
            r"\begin{mdframed}",
            None,
        ),
    ],
)
def test_custom_heading_is_split_into_number_and_note(
    document_factory, opening_code, expected_note
):
    [statement] = document_factory(
        r"\begin{named}{The $p$-adic case}{x}A\end{named}",
        rf"\newcounter{{n}}\newenvironment{{named}}[2]{{\refstepcounter{{n}}{opening_code}"
        r"\label{#2}}{}",
    ).statements
    assert (statement.name, statement.ref, statement.note) == ("Theorem", "1", expected_note)
    assert (statement.label, statement.body) == ("x", "A")


@pytest.mark.parametrize(
    ("declaration", "arguments", "expected"),
    [
        (
            r"\newtcolorbox[use counter=theorem]{box1}[2][]{title=Lemma~\thetcbcounter: #2,#1}",
            "[label={x}]{Hall}",
            ("lemma", "2", "Hall", "x"),
        ),
        (
            r"\tcbset{numbered/.style={title=Example \thetcbcounter\ (#1)}}"
            r"\NewTColorBox[auto counter,number format=\Alph]{box1}{mo}"
            r"{numbered=#1,IfValueT={#2}{label=#2}}",
            "{Hall}[x]",
            ("example", "A", "Hall", "x"),
        ),
        (
            r"\newtcbtheorem{box1}{Claim}{label separator=-}{c}",
            "{Hall}{x}",
            ("claim", "1", "Hall", "c-x"),
        ),
    ],
)
def test_tcolorbox_options_give_title_and_label(document_factory, declaration, arguments, expected):
    body = rf"{A}\begin{{box1}}{arguments}B\end{{box1}}"
    _, statement = document_factory(body, declaration).statements
    assert (statement.kind, statement.ref, statement.note, statement.label) == expected
    assert statement.body == "B"


def test_input_path_applies_to_inputs_and_packages(document_factory):
    document = document_factory(
        r"\include{one}",
        r"\makeatletter\providecommand\input@path{}\g@addto@macro\input@path{{a/}{./b/}}"
        r"\makeatother\usepackage{own}",
        {"a/own.sty": r"\def\x{A}", "b/one.tex": render_lemma(r"\x")},
    )
    assert list_numbers(document) == "A=1"


def test_filecontents_supplies_inputs_and_bibliography(source_factory):
    source = (
        "\\begin{filecontents}[overwrite]{one.tex}\n% Comment.\n"
        + render_lemma(r"By \cite{k}.")
        + "\\end{filecontents}\n\\begin{filecontents*}{\\jobname.bib}\n"
        + "@book{k, url = {a%20b}, title = {Primes}}\n\\end{filecontents*}\n"
        + source_factory(r"\input{one}\bibliography{\jobname}")
    )
    files = {"a.tex": source.encode(), "one.tex": b"Stale."}
    document = read_document(files)
    rows = build_statement_rows("p", document.statements)
    assert [row["title"] for row in build_citation_rows(files, document, rows, pytest.fail)] == [
        "Primes"
    ]
