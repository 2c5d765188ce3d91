import pytest
from hypothesis import given
from hypothesis import strategies as st

from proofloom.papers.citations.bibliography import read_entries
from proofloom.papers.citations.commands import find_citations
from proofloom.papers.citations.plain_text import to_plain_text
from proofloom.papers.latex.records import Bibliography

THEOREM_CITATION = [("k", [("theorem", "2.1")])]
TITLE = "Fixed points of monotone maps"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\cite[Theorem 2.1]{k}", THEOREM_CITATION),
        (r"\citep[see][Thm.~2.1(ii), p.~4]{k}", THEOREM_CITATION),
        (r"\cite[{Théorème 2.1}]{ k }", THEOREM_CITATION),
        (r"\cite{k}[Theorem 2.1]", THEOREM_CITATION),
        (r"\cite{k}*{Theorem 2.1}", THEOREM_CITATION),
        (r"by Theorem~2.1 in~\cite{k}.", THEOREM_CITATION),
        (r"Theorem $2.1$(b) of Tarski \cite{k}", THEOREM_CITATION),
        (r"(\cite{k}, Theorem 2.1).", THEOREM_CITATION),
        (r"\cite[Lemmas A.2 and 3]{k}", [("k", [("lemma", "A.2"), ("lemma", "3")])]),
        (r"\cite[Theorem B]{k}", [("k", [("theorem", "B")])]),
        (r"\cite[Theorem 2.1$'$]{k}", [("k", [("theorem", "2.1'")])]),
        (r"\cite[Theorem 2-1]{k}", [("k", [("theorem", "2-1")])]),
        (r"\cite[Lemma 3.A]{k}", [("k", [("lemma", "3.A")])]),
        (r"\cite[Lemmas 2.1-2.2]{k}", [("k", [("lemma", "2.1"), ("lemma", "2.2")])]),
        (r"\cite[Theorem 2.1, 2nd edition]{k}", THEOREM_CITATION),
        (r"\cite[Proof of Theorem 2.1]{k}", THEOREM_CITATION),
        (r"\cite[Corollary to Theorem 2.1]{k}", [("k", [])]),
        (r"\onlinecite{j} \fullcite{k}", [("j", []), ("k", [])]),
        (r"\cite[3.4]{k}", [("k", [(None, "3.4")])]),
        (r"\cite[Cor. 2]{j,k}", [("j", []), ("k", [("corollary", "2")])]),
        (r"\autocites[Prop 1]{j}{k}", [("j", [("proposition", "1")]), ("k", [])]),
        (r"\cite[Section 2.1]{k}", [("k", [])]),
        (r"\cite[(2.1)]{k}", [("k", [])]),
        (r"\cite[p.~21]{k}", [("k", [])]),
        (r"Theorem 2.1 is used in \cite{k}. Lemma 3 is not.", [("k", [])]),
        (r"\nocite{k} \citeauthor{k} excited", []),
    ],
)
def test_find_citations_returns_keys_and_locators(text, expected):
    assert [(citation.key, citation.locators) for citation in find_citations(text)] == expected


@pytest.mark.parametrize(
    "entry",
    [
        rf"\bibitem{{k}} A.~Tarski. \newblock {TITLE}. \newblock {{\em J. Math.}}, 5, 1955.",
        rf"\bibitem[{{Tarski(1955)}}]{{k}} Alfred Tarski, \emph{{{TITLE}}}, J. Math. (1955).",
        rf"\bibitem{{k}} A. Tarski and B. van Knaster, ``{TITLE},'' \textit{{J. Math.}}",
        rf"\bibitem{{k}} Tarski, A., Knaster, B.: {TITLE}. {{\it Pacific Journal}} 5 (1955)",
        rf"\bibitem{{k}} \emph{{A. Tarski}}, \emph{{{TITLE}}}, 1955.",
        rf"\bibitem{{k}} A. Tarski. \newblock ``{TITLE}''. \newblock 1955.",
        rf"\bibitem{{k}} A. Tarski. \newblock \href{{doi:10.1}}{{{TITLE}}}. \newblock 1955.",
        rf"\bibitem{{k}} Tarski, A. (1955). {TITLE}. J. Math. 5.",
        rf"\bibitem{{k}} {{\sc A. Tarski}}, {{\em {TITLE}}}, 1955. % Old title",
        rf"\bibitem{{k}} \bibinfo{{author}}{{Tarski}}, \bibinfo{{title}}{{{TITLE}}}, 1955",
        rf"\bib{{k}}{{article}}{{author={{Tarski, A.}}, title={{{TITLE}}}}}",
        f"\\entry{{k}}{{article}}{{}}\n family={{Tarski}},\n \\field{{title}}{{{TITLE}}}\n",
    ],
)
def test_bbl_entry_yields_title_and_author(entry):
    files = {"main.bbl": f"\\bibitem{{j}} Other.\n{entry}\n\\end{{thebibliography}}".encode()}
    parsed_entry = read_entries(files, Bibliography(bbl="main.bbl"), ["k"], pytest.fail)["k"]
    assert parsed_entry.title == TITLE
    assert "Tarski" in parsed_entry.text


def test_bibtex_fields_are_parsed_and_bbl_takes_precedence():
    bib = r"""
        @string{j = "Journal"}
        @Article{K, booktitle = {No}, TITLE = "{\v C}ech, {"}and{"} $L^{2}$", % old
          author = {G{\"o}del, K.}, journal = j, abstract = {See arXiv:1111.11111},
          eprint = {2307.00073}, archivePrefix = {arXiv}}
        @book(b, title = {From the bib})
    """
    files = {"a.bib": bib.encode(), "a.bbl": rb"\bibitem{b} A. Author, \emph{From the bbl}."}
    entries = read_entries(
        files, Bibliography("a.bbl", ["a.bib"]), ["k", "b", "absent"], pytest.fail
    )
    assert entries.keys() == {"k", "b"}
    assert entries["k"][:2] == ("2307.00073", 'Čech, "and" $L^{2}$')
    assert entries["k"].text.startswith("Gödel, K.")
    assert entries["b"].title == "From the bbl"


def test_to_plain_text_composes_accents_and_removes_markup():
    title = r"\textbf{Ch\^atelet's}\\[1ex] Erd\H{o}s--{\L}o\'s\thanks{Funded by {X}.} na\"{\i}ve"
    assert to_plain_text(title) == "Châtelet's Erdős--Łoś naïve"


TOKENS = ["\\cite", "\\bibitem", "@a{k,", "{k}", "title=", "\\emph", "Lemma 1", *'{}[]",%\\$ \n']


@given(st.lists(st.sampled_from(TOKENS), max_size=25).map("".join))
def test_arbitrary_text_parses_without_error(text):
    assert all(0 <= citation.start < citation.end <= len(text) for citation in find_citations(text))
    bibliography = Bibliography(bibs=["a.bib"], inline=[text])
    assert read_entries({"a.bib": text.encode()}, bibliography, ["k"], pytest.fail).keys() <= {"k"}


def test_unreferenced_bib_file_is_used_as_fallback():
    files = {"util/all.bib": b"@book{k, title = {A title}}", "main.tex": b""}
    assert read_entries(files, Bibliography(), ["k"], pytest.fail)["k"].title == "A title"


def test_quotation_marks_inside_title_are_preserved():
    inline = [r"\bibitem{k} O. Rothaus. \newblock On ``bent'' maps. \newblock 1976."]
    assert (
        read_entries({}, Bibliography(inline=inline), ["k"], pytest.fail)["k"].title
        == "On ``bent'' maps"
    )


def test_commented_entry_and_arxiv_id_in_note_do_not_take_precedence():
    bib = b"""
        % @article{k, title = {Old}}
        @article{k, title = {New}, note = {Erratum: arXiv:2102.00002}, eprint = {2101.00001},
          archivePrefix = {arXiv}}"""
    entries = read_entries({"a.bib": bib}, Bibliography(bibs=["a.bib"]), ["k"], pytest.fail)
    assert entries["k"][:2] == ("2101.00001", "New")


def test_to_plain_text_removes_style_arguments_and_keeps_formulas():
    title = r"\textcolor{blue}{On} {\color{red}\fontsize{12}{14}\selectfont\ensuremath{\alpha}}"
    assert to_plain_text(title) == r"On $\alpha$"


def test_bibtex_strings_are_expanded_and_concatenated():
    files = {
        "strings.bib": b'@STRING{FP = "Fixed points"} @string(of = fp # { of })',
        "a.bib": rb"""@string{bee = {A. Bee}}
            @article{k, title = of # "monotone" # { maps}, author = bee # " and C. Dee"}
            @article(literal, title = {fp} # " \# {#} " # 2)
            @article{undefined, title = absent}""",
    }
    keys = ["k", "literal", "undefined"]
    entries = read_entries(files, Bibliography(bibs=list(files)), keys, pytest.fail)
    assert [entries[key].title for key in keys] == [TITLE, "fp # # 2", None]
    assert entries["k"].text == f"A. Bee and C. Dee. {TITLE}"


def test_entry_in_comment_block_is_only_a_fallback():
    files = {
        "a.bib": b"""@Comment{ @book{k, title = {Old}} @book{only, title = {Only}} }
            @comment{unclosed @book{later, title = {Later}}""",
        "b.bib": b"@book{k, title = {New}} @book{later, title = {Repeated}}",
    }
    keys = ["k", "only", "later"]
    entries = read_entries(files, Bibliography(bibs=list(files)), keys, pytest.fail)
    assert [entries[key].title for key in keys] == ["New", "Only", "Later"]
