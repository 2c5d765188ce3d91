import pytest

from proofloom.papers.latex import read_document

LEMMA, FACT = r"\begin{lemma}A\end{lemma}", r"\begin{fact}B\end{fact}"
DECLARATION = r"\newtheorem{fact}{Fact}[section]"


@pytest.mark.parametrize(
    ("preamble", "cause", "expected_bodies"),
    [
        (r"\usepackage{unheard-of}", "unheard-of", "AB"),
        (r"\input{absent}", "absent", "AB"),
        (r"\ExplSyntaxOn\bool_if:NT\l_a{\int_gzero:N\c@theorem}\ExplSyntaxOff", "expl3", "A"),
        (r"\ExplSyntaxOn\ifx\stepcounter{fact}\fi\ExplSyntaxOff", "expl3", "B"),
        (r"\ExplSyntaxOn\let\a\b:n\stepcounter{fact}\ExplSyntaxOff", "expl3", "B"),
        (r"\WhenReady{\numberwithin{theorem}{section}}", "WhenReady", "A"),
        (r"\ifunset\setcounter{section}{3}\fi", "ifunset", "B"),
        (r"\setcounter{fact}{\getrefnumber{x}}", "fact", "B"),
        (r"\patchcmd{\@sect}{\par}{\par\setcounter{theorem}{0}}{}{}", "@sect", "A"),
        (r"\def\section#1{\stepcounter{theorem}{\bf #1}}", "section", "A"),
        (r"\usepackage{tikz-cd,etexcmds,breqn}{\small\setcounter{fact}{0}}", "", ""),
        (r"\ifunset\setcounter{page}{3}\fi", "", ""),
    ],
)
def test_uninterpreted_code_marks_only_the_numbers_it_can_change(
    document_factory, preamble, cause, expected_bodies
):
    body = rf"\section{{S}}{LEMMA}{FACT}\begin{{claim}}Unnumbered\end{{claim}}"
    statements = document_factory(body, DECLARATION + preamble).statements
    uncertain_statements = [statement for statement in statements if statement.ref_uncertainty]
    assert "".join(statement.body for statement in uncertain_statements) == expected_bodies
    assert all(cause in statement.ref_uncertainty for statement in uncertain_statements)


@pytest.mark.parametrize(
    ("construct", "expected_flags"),
    [
        (r"\input{absent}", [False, True]),
        (r"\input{figures/absent}", [False, False]),
        (rf"\opt{{long}}{{{LEMMA}}}", [False, True, True]),
        (rf"\foreach \x in {{1,2}} {{{LEMMA}}}", [False, True, True]),
        (rf"\textcolor{{red}}{{{LEMMA}}}", [False, False, False]),
    ],
)
def test_construct_in_body_marks_only_later_numbers(document_factory, construct, expected_flags):
    statements = document_factory(LEMMA + construct + LEMMA).statements
    assert [bool(statement.ref_uncertainty) for statement in statements] == expected_flags


@pytest.mark.parametrize(
    "preamble",
    [
        r"\usepackage[showonlyrefs]{mathtools}",
        r"\usepackage{mathtools,cleveref}\mathtoolsset{showonlyrefs}",
    ],
)
def test_unreliable_showonlyrefs_marks_the_equation_counter(document_factory, preamble):
    body = rf"\begin{{equation}}x\end{{equation}}{LEMMA}{FACT}"
    statements = document_factory(body, preamble + r"\newtheorem{fact}[equation]{Fact}").statements
    assert [bool(statement.ref_uncertainty) for statement in statements] == [False, True]


@pytest.mark.parametrize(
    ("preamble", "display", "expected_number", "is_uncertain"),
    [
        ("", r"\label{e}", "2", False),
        (r"\usepackage{cleveref}", r"\label{e}", "1", True),
        ("", r"\tag{x}", "2", True),
        ("", r"\tag*{x}", "1", False),
        ("", r"\tag{x}\label{e}", "1", False),
        (r"\mathtoolsset{showmanualtags}", r"\tag{x}", "1", False),
    ],
)
def test_showonlyrefs_conflict_has_the_number_of_pdflatex(
    document_factory, preamble, display, expected_number, is_uncertain
):
    preamble += r"\mathtoolsset{showonlyrefs}\newtheorem{fact}[equation]{Fact}"
    body = rf"\begin{{equation}}a{display}\end{{equation}}\eqref{{e}}{FACT}"
    [statement] = document_factory(body, preamble).statements
    assert (statement.ref, bool(statement.ref_uncertainty)) == (expected_number, is_uncertain)


def test_unknown_declaration_command_is_read_as_newtheorem(document_factory):
    [statement] = document_factory(FACT, r"\newfancytheorem{fact}{Fact}").statements
    assert (statement.ref, statement.ref_uncertainty) == ("1", r"\newfancytheorem is not defined")


def test_unknown_class_marks_computed_numbers_but_not_typed_ones():
    source = r"""\documentclass{unheard-of}\newtheorem{lemma}{Lemma}\begin{document}
        \begin{lemma}A\end{lemma}

        {\bf Theorem 7.} B.\end{document}"""
    statements = read_document({"a.tex": source.encode()}).statements
    assert [(statement.ref, statement.ref_uncertainty) for statement in statements] == [
        ("1", "the class unheard-of is unknown"),
        ("7", None),
    ]


@pytest.mark.parametrize(
    ("number_format", "expected_number"),
    [(r"Appendix~A.\arabic{n}", "Appendix A.1"), (r"No.~x\roman{n}", None)],
)
def test_number_before_the_name_is_read_or_marked(document_factory, number_format, expected_number):
    heading = rf"\refstepcounter{{n}}{{\bf {number_format}. Fact.}}"
    preamble = rf"\newcounter{{n}}\newenvironment{{fact}}{{{heading}}}{{}}"
    [statement] = document_factory(FACT, preamble).statements
    assert statement.ref == expected_number
    assert bool(statement.ref_uncertainty) == (expected_number is None)
