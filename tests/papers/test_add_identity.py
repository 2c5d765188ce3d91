"""Tests that `add papers` never drops or replaces a paper silently."""

import shutil

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.home import Home
from proofloom.papers.add import add_papers
from proofloom.papers.registry import PaperRegistry
from tests.support.arxiv_server import start_arxiv_server
from tests.support.papers import (
    create_eprint,
    create_tar,
    materialize_assets,
    query_rows,
    render_latex,
    write_paper,
)

ARXIV_ID = "2307.00073"


def create_body(word):
    return rf"\begin{{lemma}} {word} \end{{lemma}}"


def add_and_get_statuses(home, *paths):
    return [(result.paper_id, result.status) for result in add_papers(home, paths, "2024-01")]


def get_bodies(home):
    materialize_assets(home, "statements")
    return dict(query_rows(home, "SELECT paper_id, body FROM statements"))


def test_directory_of_papers_registers_each_paper(home, tmp_path, capsys):
    root = tmp_path / "papers"
    write_paper(root / "first", create_body("A"))
    write_paper(root / "second/tex", create_body("B"))
    write_paper(root / "2023/third", create_body(r"\shared") + r"\input{../../tail}")
    write_paper(root / "2023/fourth", create_body("D"))
    main_file = root / "2023/third/main.tex"
    main_file.write_text(main_file.read_text().replace(r"\title", r"\input{../../macros}\title"))
    (root / "macros.tex").write_text(r"\newcommand{\shared}{C}")
    (root / "tail.tex").write_text("The end.")
    write_paper(root / "plain", files={"main.tex": r"Plain TeX. \bye"})
    (root / "fifth.tar.gz").write_bytes(create_eprint(create_body("E")))
    assert {status for _, status in add_and_get_statuses(home, root)} == {"added"}
    assert capsys.readouterr().err.count("Skipped") == 1
    expected = {"first": "A", "second": "B", "third": "C", "fourth": "D", "fifth": "E"}
    assert get_bodies(home) == expected
    assert add_and_get_statuses(home, root / "second") == [("second", "unchanged")]
    assert {status for _, status in add_and_get_statuses(home, root)} == {"unchanged"}


def test_paper_with_subdirectories_registers_as_one_paper(home, tmp_path):
    figure = r"\documentclass{standalone}\begin{document}x\end{document}"
    write_paper(
        tmp_path / "thesis/tex", r"\input{one/part}", files={"one/part.tex": render_latex()}
    )
    for name in ("plots", "diagrams"):
        write_paper(tmp_path / "thesis" / name, files={"main.tex": figure})
    [result] = add_papers(home, [tmp_path / "thesis"])
    assert (result.paper_id, result.warnings) == ("thesis", ())


@pytest.mark.parametrize("is_archive", [False, True])
def test_warning_lists_skipped_documents(home, tmp_path, is_archive):
    files = {
        "main.tex": render_latex(),
        "other.tex": render_latex(),
        "old/main.tex": render_latex(),
    }
    path = write_paper(tmp_path / "notes", files=files)
    if is_archive:
        (path := tmp_path / "notes.tar").write_bytes(create_tar(files))
    result = CliRunner().invoke(main, ["add", "papers", str(path)])
    assert result.exit_code == 0
    assert "were not read: old/main.tex, other.tex" in result.stderr


@pytest.mark.parametrize("edited_index", [0, 1])
@pytest.mark.parametrize("file_name", ["", "main.tex"])
def test_editing_one_identical_copy_keeps_the_other(home, tmp_path, edited_index, file_name):
    copies = [write_paper(tmp_path / name / "draft", create_body("Old")) for name in "ab"]
    add_papers(home, copies, "2024-01")
    edited = write_paper(copies.pop(edited_index), create_body("New"))
    [result] = add_papers(home, [edited / file_name])
    assert (result.status, result.month) == ("added", "2024-01") and result.warnings
    assert get_bodies(home) == {"draft": "Old", result.paper_id: "New"}
    for path, paper_id in ((edited, result.paper_id), (copies[0], "draft")):
        write_paper(path, create_body("Newer"))
        assert add_and_get_statuses(home, path) == [(paper_id, "replaced")]


def test_moved_directory_keeps_its_id_when_edited(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / "a/draft")], "2024-01")
    moved = shutil.move(tmp_path / "a", tmp_path / "b") / "draft"
    assert add_and_get_statuses(home, moved) == [("draft", "unchanged")]
    write_paper(moved, create_body("New"))
    assert add_and_get_statuses(home, moved) == [("draft", "replaced")]


@pytest.mark.parametrize(
    ("stored", "incoming", "status", "has_warning"),
    [
        ("v3", "v1", "refused", False),
        ("v10", "v9", "refused", False),
        ("v1", "v3", "replaced", False),
        ("v3", "", "replaced", True),
        ("", "v1", "replaced", True),
    ],
)
def test_arxiv_version_is_refused_only_if_older(
    home, tmp_path, stored, incoming, status, has_warning
):
    for version, word in ((stored, "Stored"), (incoming, "Incoming")):
        path = write_paper(tmp_path / f"arXiv-{ARXIV_ID}{version}", create_body(word))
        [result] = add_papers(home, [path])
    assert (result.status, bool(result.warnings)) == (status, has_warning)
    assert get_bodies(home) == {ARXIV_ID: "Stored" if status == "refused" else "Incoming"}


def test_bulk_tar_does_not_replace_a_known_version(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / f"{ARXIV_ID}v3")])
    (tmp_path / "bulk.tar").write_bytes(
        create_tar({f"2307/{ARXIV_ID}.gz": create_eprint(create_body("Old"))})
    )
    assert add_and_get_statuses(home, tmp_path / "bulk.tar") == [(ARXIV_ID, "refused")]


def test_numbered_version_does_not_replace_the_latest_download(home, tmp_path, monkeypatch):
    with start_arxiv_server(monkeypatch) as server:
        server.eprints[ARXIV_ID] = create_eprint()
        # Reopen the home, so that its settings include the server's URLs.
        assert add_and_get_statuses(Home.open(), ARXIV_ID) == [(ARXIV_ID, "added")]
    snapshot = PaperRegistry(home.storage).find_source(ARXIV_ID).snapshot
    [result] = add_papers(home, [write_paper(tmp_path / f"{ARXIV_ID}v1", create_body("Old"))])
    assert result.status == "refused" and f"remove paper {ARXIV_ID}" in result.reason
    assert PaperRegistry(home.storage).find_source(ARXIV_ID).snapshot == snapshot
