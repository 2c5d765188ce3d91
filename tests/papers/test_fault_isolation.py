"""A fault in a bibliography or an extractor leaves the rest of a paper's rows intact."""

import shutil

import pytest

from proofloom.papers.add import add_papers
from proofloom.papers.parsing import parse_paper
from proofloom.papers.sources import archive, directory
from proofloom.papers.sources.limits import MB
from proofloom.papers.sources.locations import locate_papers
from tests.support.papers import TWO_RESULTS, materialize_assets, query_rows, write_paper

CITING_BODY = TWO_RESULTS.replace("Apply", r"By \cite{k}, apply") + r"\bibliography{refs}"
BIBLIOGRAPHY = {"refs.bib": "@book{k, title = {Lattices}}"}


def raise_key_error(*_):
    raise KeyError("fault")


@pytest.mark.parametrize(
    ("function", "step", "expected_edge_count", "expected_titles"),
    [
        ("citations.extraction.read_entries", "bibliography entries", 1, [None]),
        ("citations.extraction.find_citations", "citations", 1, []),
        ("edges.merge.extract_heuristic_edges", "heuristic edges", 1, ["Lattices"]),
        ("edges.merge.extract_deterministic_edges", "deterministic edges", 0, ["Lattices"]),
        ("edges.merge.StatementIndex", "edges", 0, ["Lattices"]),
    ],
)
def test_failing_step_is_rejected_and_statements_remain(
    tmp_path, monkeypatch, function, step, expected_edge_count, expected_titles
):
    monkeypatch.setattr(f"proofloom.papers.{function}", raise_key_error)
    path = write_paper(tmp_path / "p", CITING_BODY, files=BIBLIOGRAPHY)
    result = parse_paper(locate_papers(path)[0])
    assert (len(result.statements), len(result.edges)) == (2, expected_edge_count)
    assert [citation["title"] for citation in result.citations] == expected_titles
    assert result.rejects == [("p", f"no {step}: the parser failed on it: KeyError('fault')")]


@pytest.mark.parametrize(
    "entry",
    [r"\iffalse", r"\begin{comment}", "{{", r"\endinput", r"\title{ text " * 2000],
    ids=lambda entry: entry[:15],
)
def test_malformed_inline_bibliography_keeps_later_statements(tmp_path, entry):
    body = rf"\begin{{thebibliography}}{{9}}\bibitem{{k}} {entry}\end{{thebibliography}}"
    path = write_paper(tmp_path / "p", body + TWO_RESULTS + r"\iftrue\fi")
    result = parse_paper(locate_papers(path)[0])
    assert [row["ref"] for row in result.statements] == ["1.1", "1.2"]


@pytest.mark.parametrize(
    ("archive_format", "bibliography_size"),
    [(None, MB - 100), ("zip", MB - 100), ("gztar", MB + 1)],
)
def test_oversized_bibliography_is_rejected_and_the_rest_is_stored(
    home, tmp_path, monkeypatch, archive_format, bibliography_size
):
    for module in (archive, directory):
        monkeypatch.setattr(module, "MAX_TEXT_BYTES", MB)
    files = {**BIBLIOGRAPHY, "big.bib": " " * bibliography_size, "unused.tex": "text " * 100}
    body = CITING_BODY.replace("{refs}", "{big,refs}")
    path = write_paper(tmp_path / "p", body, files=files)
    if archive_format:
        path = shutil.make_archive(tmp_path / "p", archive_format, tmp_path / "p")
    add_papers(home, [path])
    materialize_assets(home, "statements")
    assert query_rows(home, "SELECT ref FROM statements ORDER BY 1") == [("1.1",), ("1.2",)]
    assert query_rows(home, "SELECT title FROM citations") == [("Lattices",)]
    [(reason,)] = query_rows(home, "SELECT reason FROM rejects")
    assert reason.startswith("no bibliography entries from big.bib: the paper is too large")
