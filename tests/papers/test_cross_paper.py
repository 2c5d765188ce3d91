from proofloom.home import Home
from proofloom.papers.add import add_papers
from tests.support.papers import PREAMBLE, TWO_RESULTS, materialize_assets, query_rows, write_paper

LONG_TITLE = "Fixed points of monotone maps on complete partially ordered sets"
CITATIONS = {
    "id": (r"\cite[Theorem 1.2]{id}", "eprint = {2311.00001}, title = {Its old title}"),
    "title": (
        r"Lemma 1.1 of \cite{title}",
        f"title = {{{LONG_TITLE.upper()}}}, author = {{A. Tarski}}",
    ),
    "typo": (
        r"\cite{typo}",
        f"title = {{{LONG_TITLE.replace('maps', 'map')}}}, author = {{Tarski}}",
    ),
    "kind": (r"\cite[Theorem 1.1]{kind}", "note = {arXiv:2311.00001v3}"),
    "sequel": (r"\cite{sequel}", f"title = {{{LONG_TITLE} II}}, author = {{Tarski}}"),
    "namesake": (r"\cite{namesake}", f"title = {{{LONG_TITLE}}}, author = {{B. Knaster}}"),
    "short": (r"\cite{short}", "title = {Set theory}, author = {T. Jech}"),
    "other-id": (r"\cite{other-id}", "eprint = {2311.00002}, title = {A paper known by its id}"),
    "uncertain": (r"\cite[Lemma 1.1]{uncertain}", "eprint = {2311.00003}"),
    "external": (r"Lemma \ref{S-lem:a}", ""),
}
EXPECTED_EDGES = [
    ("citing@external", "sets@lem:a", "sets"),
    ("citing@id", "2311.00001@thm:b", "2311.00001"),
    ("citing@kind", None, "2311.00001"),
    ("citing@title", "long@lem:a", "long"),
    ("citing@typo", None, "long"),
    ("citing@uncertain", None, "2311.00003"),
]


def render_document(front_matter, body):
    return (
        rf"{PREAMBLE}{front_matter}\begin{{document}}\maketitle\section{{A}}{body}\end{{document}}"
    )


def test_citation_resolution_is_independent_of_month_order(tmp_path):
    lemmas = "".join(
        rf"\begin{{lemma}}\label{{{key}}} This is known from {citation}. \end{{lemma}}"
        for key, (citation, _) in CITATIONS.items()
    )
    files = {
        "citing/main.tex": render_document(
            r"\externaldocument[S-]{sets}", lemmas + r"\bibliography{r}"
        ),
        "citing/r.bib": "".join(
            f"@misc{{{key}, {entry}}}" for key, (_, entry) in CITATIONS.items()
        ),
        "long.tex": render_document(
            rf"\title{{{LONG_TITLE}}}\author{{Alfred Tarski}}", TWO_RESULTS
        ),
        "sets.tex": render_document(r"\title{Set Theory}", TWO_RESULTS),
        "2311.00001.tex": render_document(r"\title{A paper known by its id}", TWO_RESULTS),
        "2311.00003.tex": render_document(r"\usepackage{unheard-of}", TWO_RESULTS),
    }
    write_paper(tmp_path, files=files)
    cited_papers = ["2311.00001.tex", "2311.00003.tex", "long.tex", "sets.tex"]
    months = [("2023-11", cited_papers), ("2024-01", ["citing"])]
    for name, order in {"forward": months, "backward": months[::-1]}.items():
        home = Home.open(tmp_path / name)
        for month, papers in order:
            add_papers(home, [tmp_path / paper for paper in papers], month)
            materialize_assets(home, "citations", "cross_paper_edges", months=[month])
        edges = query_rows(home, "FROM informal_edges ORDER BY src_id")
        assert [edge[:3] for edge in edges] == EXPECTED_EDGES
        assert all(edge[3] == ["deterministic"] for edge in edges)


def add_citing_paper(home, directory, title):
    body = r"\begin{lemma}\label{a} It is \cite[Lemma 1.1]{k}. \end{lemma}\bibliography{r}"
    files = {"r.bib": f"@misc{{k, title = {{{title}}}, author = {{Tarski}}}}"}
    add_papers(home, [write_paper(directory / "citing", body, files=files)], "2024-01")


def add_cited_paper(home, directory, name, title, month):
    text = render_document(rf"\title{{{title}}}\author{{Alfred Tarski}}", TWO_RESULTS)
    (file := directory / f"{name}.tex").write_text(text)
    add_papers(home, [file], month)


def get_cited_ids(home):
    materialize_assets(home, "cross_paper_edges")
    return [dep_id for (dep_id,) in query_rows(home, "SELECT dep_id FROM informal_edges")]


def test_edge_follows_the_best_paper_as_other_months_change(home, tmp_path):
    add_citing_paper(home, tmp_path, LONG_TITLE)
    two_words_changed = LONG_TITLE.replace("monotone", "monotonic").replace("ially", "ialy")
    add_cited_paper(home, tmp_path, "near", two_words_changed, "2020-01")
    assert get_cited_ids(home) == ["near@lem:a"]
    add_cited_paper(home, tmp_path, "same", LONG_TITLE, "2021-01")
    assert get_cited_ids(home) == ["same@lem:a"]
    add_cited_paper(home, tmp_path, "unrelated", "Sheaves on sites", "2022-01")
    assert get_cited_ids(home) == ["same@lem:a"]
    add_cited_paper(home, tmp_path, "same", "A new title", "2021-01")
    assert get_cited_ids(home) == ["near@lem:a"]
