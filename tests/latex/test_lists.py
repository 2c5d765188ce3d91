"""Tests of inherited list styles. The expected numbers are those that pdflatex prints."""

import pytest

from proofloom.serve.web.prose import render_prose

ENUMITEM = r"\usepackage[shortlabels]{enumitem}"
ITEMS = r"\item a \item b \label{x}"


def render_list(options="", content=r"\item a \item[*] b \item c", name="enumerate"):
    return rf"\begin{{{name}}}{options}{content}\end{{{name}}}"


def render_lemma(body):
    return rf"\begin{{lemma}}{body}\end{{lemma}}"


CITED_LIST = render_list("", ITEMS)
NESTED_LIST = render_list("", rf"\item a \item {CITED_LIST}")
RESUMED_LIST = render_list("[resume]", ITEMS)
CASES = [
    (ENUMITEM + r"\setlist[enumerate]{label=(\roman*)}", CITED_LIST, "(ii)"),
    (ENUMITEM + r"\setlist[enumerate,1]{(A)}", CITED_LIST, "(B)"),
    (ENUMITEM + r"\setlist[enumerate,2]{label=(\Roman*)}", NESTED_LIST, "(II)"),
    (ENUMITEM + r"\setlist[enumerate,2]{label=(\Roman*)}", CITED_LIST, "2"),
    (ENUMITEM + r"\setlist[itemize]{label=(\Roman*)}\setlist{nosep}", CITED_LIST, "2"),
    (ENUMITEM + r"\setlist[enumerate]{label*=\arabic*.}", NESTED_LIST, "2.2"),
    (ENUMITEM + r"\setenumerate{label=(\alph*),ref=\alph*}", CITED_LIST, "b"),
    (ENUMITEM + r"\setlist[1]{label=(\alph*)}\setlist*[1]{start=3}", CITED_LIST, "(d)"),
    (ENUMITEM + r"\setenumerate{(a)}", render_list("[(i)]", ITEMS), "(ii)"),
    (ENUMITEM, rf"{{\setenumerate{{(a)}}}}{CITED_LIST}", "2"),
    (
        ENUMITEM + r"\newlist{axioms}{enumerate}{1}\setlist[axioms]{label=(P\arabic*)}",
        render_list(name="axioms") + render_list() + render_list("[resume]", ITEMS, "axioms"),
        "(P4)",
    ),
    (ENUMITEM, render_list("[(a)]") + RESUMED_LIST, "4"),
    (ENUMITEM, render_list("[(a)]") + render_list("[resume*]", ITEMS), "(d)"),
    (ENUMITEM, render_list() + render_list("[resume]") + RESUMED_LIST, "6"),
    (ENUMITEM, render_list("", r"\item" + render_list()) + RESUMED_LIST, "3"),
    (ENUMITEM, render_lemma(render_list()) + RESUMED_LIST, "2"),
    (
        ENUMITEM,
        render_lemma(render_list(r"[label=H\arabic*,series=h]"))
        + render_list("", r"\item a")
        + render_list("[resume*=h]", ITEMS),
        "H4",
    ),
    (r"\renewcommand\theenumi{\roman{enumi}}", CITED_LIST, "ii"),
    (r"\renewcommand\theenumi{\Alph{enumi}}", NESTED_LIST, "Bb"),
    (r"\renewcommand\theenumii{\roman{enumii}}", NESTED_LIST, "2ii"),
    (r"\renewcommand\labelenumi{(\alph{enumi})}", CITED_LIST, "2"),
    ("", render_list(r"\renewcommand\theenumi{(\alph{enumi})}", ITEMS), "(b)"),
    (
        r"\newcounter{saved}",
        render_list("", r"\item a \item b \setcounter{saved}{\value{enumi}}")
        + render_list(r"\setcounter{enumi}{\value{saved}}", ITEMS),
        "4",
    ),
]


@pytest.mark.parametrize(("preamble", "body", "expected_number"), CASES)
def test_item_has_printed_number(document_factory, preamble, body, expected_number):
    document = document_factory(body + render_lemma(r"By \ref{x}."), preamble)
    assert [target.number for target in document.statements[-1].targets] == [expected_number]


@pytest.mark.parametrize(
    ("preamble", "options", "expected_tag"),
    [
        (r"\renewcommand\labelenumi{(\alph{enumi})}", "", '<ol type="a">'),
        (ENUMITEM + r"\setlist[enumerate]{label=(\roman*)}", "[resume]", '<ol type="i" start="3">'),
    ],
)
def test_page_shows_inherited_style(document_factory, preamble, options, expected_tag):
    body = render_list() + render_lemma(render_list(options))
    assert expected_tag in render_prose(document_factory(body, preamble).statements[0].body)


@pytest.mark.parametrize("options", ["", "[{[a]}]", "[(i), start=2]"])
def test_list_that_inherits_nothing_is_unchanged(document_factory, options):
    [statement] = document_factory(render_lemma(render_list(options))).statements
    assert statement.body == render_list(options)
