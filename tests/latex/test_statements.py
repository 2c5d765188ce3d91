import pytest

from proofloom.papers.latex import read_document
from proofloom.papers.latex.records import ExternalDocument


def render_lemma(body):
    return rf"\begin{{lemma}}{body}\end{{lemma}}"


@pytest.mark.parametrize(
    ("definition", "body", "expected"),
    [
        (r"\newcommand{\R}{\mathbb{R}}", r"$\R^n$ \Real", r"$\mathbb{R}^n$ \Real"),
        (r"\newcommand\f[2][d]{#1(#2)}", r"\f{x} \f[e]y", "d(x) e(y)"),
        (r"\def\p(#1,#2){#2;#1}", r"\p(a,{b,c})", "{b,c};a"),
        (r"\def\1{\mathbf 1}", r"\1", r"\mathbf 1"),
        (r"\def\n#1{\lVert#1\rVert}", r"\n{x}y", r"\lVert x\rVert y"),
        (r"\def\x{y}", r"\alpha\x", r"\alpha y"),
        (r"\DeclareMathOperator*{\am}{argmin}", r"\am_x", r"\operatorname*{argmin}_x"),
        (r"\DeclarePairedDelimiter\abs||", r"\abs*{x}\abs[\big]{y}", "|x||y|"),
        (r"\NewDocumentCommand\g{sO{1}m}{\IfBooleanT{#1}{S}#2#3}", r"\g*{a} \g[2]b", "S1a 2b"),
        (r"\let\old\phi\let\phi\varphi\let\varphi\old", r"\phi\varphi", r"\varphi\phi"),
        (r"\def\sl{\mathfrak{sl}}\def\part{\partial}", r"\sl\part", r"\mathfrak{sl}\partial"),
        (r"\newcommand\x{a}\providecommand\x{b}", r"{\def\x{c}\x}\x", "{c}a"),
        (r"\newcommand\lref[1]{Lemma~\ref{lem:#1}}", r"\lref{a}", r"Lemma~\ref{lem:a}"),
        (r"\let\oldref\ref\renewcommand\ref[1]{(\oldref{#1})}", r"\ref{a}", r"\ref{a}"),
        (r"\def\hat{\mathpalette\hat@\relax}", r"\hat x", r"\hat x"),
        (r"\newcommand\lean[1]{\texttt{#1}}", r"\lean{simp}", r"\texttt{simp}"),
        ("", "5\\% of\\index{x} a% remark\n  b", r"5\% of ab"),
        (
            r"\foreach\x in{A,...,Z}{\expandafter\xdef\csname c\x\endcsname{(\x)}}",
            r"\cB\x",
            r"(B)\x",
        ),
        ("", r"\rm\ Text \hfill$\diamond$", "Text"),
        ("", "a\\\\% remark\nb\\\\\\% c", r"a\\b\\\% c"),
        ("", r"a \iff b", r"a \iff b"),
        ("", r"\url{a%20b} c", r"\url{a%20b} c"),
    ],
)
def test_user_macros_are_expanded_in_body(document_factory, definition, body, expected):
    [statement] = document_factory(render_lemma(body), definition).statements
    assert statement.body == expected


@pytest.mark.parametrize(
    "hidden",
    [
        "% HIDDEN\n",
        r"\iffalse \ifx a b \fi $a \iff b$ HIDDEN \fi",
        r"\begin{comment} HIDDEN \end{comment}",
        r"\begin{verbatim} HIDDEN \end{verbatim}",
        r"\verb|HIDDEN|",
        r"\begin{code} HIDDEN \end{code}",
        r"\begin{slogan} HIDDEN \end{slogan}",
        r"\begin{draft} HIDDEN \end{draft}",
        r"\begin{extra} HIDDEN \end{extra}",
        r"\ignore{HIDDEN}",
    ],
)
def test_hidden_statements_are_neither_numbered_nor_returned(document_factory, hidden):
    preamble = r"""\lstnewenvironment{code}{}{}\newenvironment{slogan}{\comment}{\endcomment}
        \excludecomment{draft}\newcommand\ignore[1]{}\NewEnviron{extra}{\iffull\BODY\fi}"""
    document = document_factory(
        hidden.replace("HIDDEN", render_lemma("no")) + render_lemma("yes"), preamble
    )
    assert [(statement.ref, statement.body) for statement in document.statements] == [("1", "yes")]


@pytest.mark.parametrize(
    ("heading", "name", "kind"),
    [
        (r"Th\'eor\`eme", "Théorème", "theorem"),
        ("Hilfssatz", "Hilfssatz", "lemma"),
        (r"\bf Definici\'{o}n", "Definición", "definition"),
        ("Следствие", "Следствие", "corollary"),
        ("命题", "命题", "proposition"),
        ("Main Theorem", "Main Theorem", "theorem"),
        ("Speculation", "Speculation", "speculation"),
    ],
)
def test_kind_is_english_for_any_heading_language(document_factory, heading, name, kind):
    [statement] = document_factory(
        r"\begin{x}Text\end{x}", rf"\newtheorem{{x}}{{{heading}}}"
    ).statements
    assert (statement.name, statement.kind) == (name, kind)


def test_equation_and_item_labels_are_not_the_statement_label(document_factory):
    first, second = document_factory(
        render_lemma(r"\begin{equation}\label{eq}x\end{equation}\begin{enumerate}\item\label{i}y"
              r"\end{enumerate}\label{own}")
        + render_lemma(r"\begin{align}\label{row}x\end{align} \[ \tag{*}\label{tagged} y \]")
    ).statements  # fmt: skip
    assert (first.label, first.labels) == ("own", ["own", "eq", "i"])
    assert (second.label, second.labels) == (None, ["row", "tagged"])


@pytest.mark.parametrize("note", [r"{\cite[Lemma 2]{k}}", r"\cite[Lemma 2]{k}"])
def test_note_with_citation_locator_is_parsed_completely(document_factory, note):
    [statement] = document_factory(render_lemma(f"[{note}] Text")).statements
    assert (statement.note, statement.body) == (r"\cite[Lemma 2]{k}", "Text")


def test_context_and_blueprint_commands_are_separated_from_body(document_factory):
    [statement] = document_factory(
        r"Far. \section{S} Before."
        + render_lemma(r"\lean{A.b, c}\leanok\uses{x,y} Text")
        + r"\begin{proof}\uses{y, z}\label{step}Because.\end{proof} After. \section{T} Far.",
        r"\newcommand{\uses}[1]{\ref{#1}}\newcommand{\lean}[1]{}",
    ).statements
    assert (statement.before, statement.after) == ("Before.", "After.")
    assert (statement.body, statement.proof_labels) == ("Text", ["step"])
    assert (statement.lean, statement.uses) == (["A.b", "c"], ["x", "y", "z"])


@pytest.mark.parametrize("front_matter", [False, True])
def test_front_matter_yields_title_authors_and_abstract(source_factory, front_matter):
    source = source_factory(
        r"\begin{abstract}We study \G.\end{abstract}\section{S}" + render_lemma("Text"),
        r"""\def\G{$G$}\title[Short]{On\\ \G\thanks{Paid.}}
        \author{A. N\"other\thanks{x, y}\\ Some University
        \and B. Two\ead[url]{b.org} and C. Three}""",
    )
    document = read_document({"a.tex": source.encode()}, front_matter=front_matter)
    assert (document.title, document.abstract) == ("On $G$", "We study $G$.")
    assert document.authors == ["A. Nöther", "B. Two", "C. Three"]
    assert len(document.statements) == (0 if front_matter else 1)


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"J. M{\o}ller", "J. Møller"),
        (r"\L. \L uczak", "Ł. Łuczak"),
        (r"S\o{}ren \AA berg", "Søren Åberg"),
        (r"Na\"\i m Y\i ld\i z", "Naïm Yıldız"),
        (r"\textsc{\v{S}imon Erd{\H o}s}$^{\dagger}$", "Šimon Erdős"),
    ],
)
def test_letter_commands_in_an_author_name_are_decoded(source_factory, latex, expected):
    source = source_factory("", rf"\author{{{latex}}}")
    assert read_document({"a.tex": source.encode()}).authors == [expected]


def test_bibliography_sources_and_external_documents_are_recorded(document_factory):
    document = document_factory(
        r"\bibliography{refs,absent}\begin{thebibliography}{9}\bibitem{k} \J\end{thebibliography}",
        r"\def\J{Journal}\addbibresource{more.bib}\externaldocument[sets-]{sets}",
        dict.fromkeys(["refs.bib", "more.bib", "unused.bib", "paper.bbl", "other.bbl"], ""),
    )
    bibliography = document.bibliography
    assert (bibliography.bbl, bibliography.bibs) == ("paper.bbl", ["more.bib", "refs.bib"])
    assert bibliography.inline == [r"{9}\bibitem{k} Journal"]
    assert document.externals == [ExternalDocument("sets-", "sets")]


@pytest.mark.parametrize(
    "authors",
    [
        r"Ann Bee,~\IEEEmembership{Member,~IEEE,} and Carl Dee\footnotemark[2]",
        r"\name Ann Bee \email a@b \\ \addr U \AND \name Carl Dee \email c@d",
        r"\begin{tabular}{cc} Ann Bee & Carl Dee \\ U & V\end{tabular}",
    ],
)
def test_author_annotations_are_not_names(source_factory, authors):
    source = source_factory("", rf"\author{{{authors}}}")
    assert read_document({"a.tex": source.encode()}).authors == ["Ann Bee", "Carl Dee"]


def test_label_in_footnote_is_not_the_statement_label(document_factory):
    body = r"\begin{lemma}\footnote{See {it}\label{note}}\label{own} L\end{lemma}"
    assert document_factory(body).statements[0].label == "own"


def test_theorem_command_in_group_ends_at_closing_brace(document_factory):
    document = document_factory(r"{\lemma A {b}} Prose. {\lemma C\endlemma Prose.}")
    assert [(s.ref, s.ref_uncertainty, s.body) for s in document.statements] == [
        ("1", None, "A {b}"),
        ("2", None, "C"),
    ]


def test_heading_without_letters_gives_environment_name_as_kind(document_factory):
    document = document_factory(r"\begin{env}E\end{env}", r"\newtheorem{env}{---}")
    assert document.statements[0].kind == "env"


@pytest.mark.parametrize(
    ("counter", "caption"),
    [
        ("algorithm", r"\begin{algorithm}\caption{C}\end{algorithm}"),
        ("figure", r"\begin{wrapfigure}{r}{2cm}\caption{C}\end{wrapfigure}"),
        ("figure", r"\captionof{figure}{C}\captionof*{figure}{D}"),
        ("table", r"\begin{longtable}{c}\caption{C}\end{longtable}"),
    ],
)
def test_caption_steps_shared_counter(document_factory, counter, caption):
    preamble = rf"\makeatletter\let\c@{counter}\c@theorem\makeatother"
    document = document_factory(caption + r"\begin{lemma}L\end{lemma}", preamble)
    assert document.statements[0].ref == "2"


def test_uses_outside_statement_is_listed_as_dropped(document_factory):
    [dropped] = document_factory(r"\begin{lemma}L\end{lemma}\uses{a}").dropped
    assert (dropped.item, dropped.reason) == (r"\uses{a}", "it is outside any statement or proof")


def test_xparse_optional_argument_balances_brackets(document_factory):
    preamble = r"\NewDocumentCommand\pair{o}{(#1)}"
    document = document_factory(r"\begin{lemma}\pair[a[3]] \pair[{[}b] c]\end{lemma}", preamble)
    assert document.statements[0].body == "(a[3]) ({[}b) c]"


@pytest.mark.parametrize(
    "name", [r"\prefix a", "\\prefix\n a", r"\qualify{a}", r"\csname\stem fix\endcsname a"]
)
def test_space_after_macro_is_not_part_of_a_label(document_factory, name):
    document = document_factory(
        rf"""\begin{{lemma}}\label{{{name}}}A\end{{lemma}}
        \begin{{lemma}}\label{{\prefix b c}}\uses{{{name}}}\prefix see \ref{{{name}}}\end{{lemma}}
        \begin{{proof}}[Proof of Lemma \ref{{{name}}}]P\end{{proof}}""",
        r"\def\prefix{lem:}\def\qualify#1{\prefix #1}\def\stem{pre}",
    )
    assert [(s.label, s.body, s.proof) for s in document.statements] == [
        ("lem:a", "A", "P"),
        ("lem:b c", r"lem: see \ref{lem:a}", None),
    ]
    assert document.statements[1].uses == ["lem:a"]


@pytest.mark.parametrize(
    "front_matter",
    [
        r"""\newcommand\icmltitle[1]{\centerline{#1}}\twocolumn[\icmltitle{On chains}
        \icmlauthor{Ann Bee}{equal,x}\icmlauthor{Carl Dee}{y}]""",
        r"\mlsystitle{On chains}\mlsysauthor{Ann Bee}{x}\mlsysauthor{Carl Dee}{y}",
        r"\aistatstitle{On chains}\aistatsauthor{Ann Bee \And Carl Dee}",
        r"""\title{On chains}\coltauthor{\Name{Ann Bee} \Email{a@b.org}\\ \addr X
        \AND \Name{Carl Dee} \Email{c@d.org}}""",
    ],
)
def test_conference_commands_give_title_and_authors(document_factory, front_matter):
    document = document_factory(front_matter)
    assert (document.title, document.authors) == ("On chains", ["Ann Bee", "Carl Dee"])
