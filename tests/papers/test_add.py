import gzip
import json
import shutil

import pytest
from click.testing import CliRunner

from proofloom.cli.main import main
from proofloom.papers.add import add_papers
from proofloom.papers.imported import ImportedMonth, list_month_imports, register_import
from proofloom.papers.latex.records import Statement
from proofloom.papers.months import (
    compute_month_fingerprint,
    get_current_month,
    list_former_months,
    list_months_with_sources,
)
from proofloom.papers.registry import PaperRegistry, edit_paper_registry
from proofloom.papers.rows import build_statement_rows
from proofloom.papers.sources.snapshots import open_snapshot
from proofloom.warehouse.catalog import Catalog
from tests.support.papers import (
    TWO_RESULTS,
    create_eprint,
    create_tar,
    materialize_assets,
    query_rows,
    render_latex,
    write_paper,
)

UNLABELLED_REMARK = r"\begin{remark} An unlabelled remark on chains and maps. \end{remark}"


def add_and_summarize(home, paths, month=None):
    return [
        (result.paper_id, result.month, result.status) for result in add_papers(home, paths, month)
    ]


def compute_fingerprint(home, month):
    return compute_month_fingerprint(home.storage, home.settings.papers, None, month)


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_changed_paper_invalidates_only_its_month(home, tmp_path):
    first, second = write_paper(tmp_path / "first"), write_paper(tmp_path / "second")
    add_papers(home, [first], "2024-01")
    add_papers(home, [second], "2024-03")
    assert list_months_with_sources(home.storage, home.settings.papers, None) == [
        "2024-01",
        "2024-03",
    ]
    assert list_months_with_sources(home.storage, home.settings.papers, ["2024-02", "2024-03"]) == [
        "2024-03"
    ]
    fingerprints = [compute_fingerprint(home, month) for month in ("2024-01", "2024-03")]
    assert add_and_summarize(home, [first]) == [("first", "2024-01", "unchanged")]
    assert compute_fingerprint(home, "2024-01") == fingerprints[0]
    write_paper(first, TWO_RESULTS + UNLABELLED_REMARK)
    assert add_and_summarize(home, [first / "main.tex"]) == [("first", "2024-01", "replaced")]
    assert compute_fingerprint(home, "2024-01") != fingerprints[0]
    assert compute_fingerprint(home, "2024-03") == fingerprints[1]


def test_moved_paper_builds_once_after_source_is_deleted(home, tmp_path):
    paper = write_paper(tmp_path / "notes")
    add_papers(home, [paper], "2024-01")
    materialize_assets(home, "statements")
    assert add_and_summarize(home, [paper], "2024-02") == [("notes", "2024-02", "moved")]
    shutil.rmtree(paper)
    materialize_assets(home, "informal_edges", months=["2024-02"])
    assert Catalog(home).get_built_partitions("informal_edges") == {"2024-02"}
    assert query_rows(home, "SELECT paper_id, month FROM papers") == [("notes", "2024-02")]
    assert query_rows(home, "SELECT id, ref FROM statements ORDER BY position") == [
        ("notes@lem:a", "1.1"),
        ("notes@thm:b", "1.2"),
    ]


def test_former_months_cover_moves_removals_and_imports(home, tmp_path):
    def import_papers(month, *paper_ids):
        register_import(home.storage, "public", {month: ImportedMonth("digest", list(paper_ids))})

    notes, plan, arxiv = (write_paper(tmp_path / name) for name in ("notes", "plan", "2307.00073"))
    add_papers(home, [notes], "2024-01")
    add_papers(home, [notes], "2024-02")
    with edit_paper_registry(home.storage) as registry:
        registry.remove_paper("notes")
    add_papers(home, [notes], "2024-03")
    add_papers(home, [arxiv], "2024-04")
    import_papers("2022-01", "plan", "other")
    import_papers("2022-02", "plan", "other")
    add_papers(home, [plan], "2024-05")
    expected = {
        "2024-01": [],
        "2024-03": ["2024-01", "2024-02"],
        "2024-04": ["2023-07"],
        "2022-02": ["2022-01"],
        "2024-05": ["2022-01", "2022-02"],
    }
    assert {month: list_former_months(home.storage, [month]) for month in expected} == expected


def test_unreadable_copy_does_not_exclude_imported_paper(home, tmp_path):
    register_import(home.storage, "public", {"2022-01": ImportedMonth("digest", ["plan"])})
    (pdf := tmp_path / "plan.pdf").write_bytes(b"%PDF-1.4")
    assert add_and_summarize(home, [pdf]) == [("plan", "2022-01", "refused")]
    registry = PaperRegistry(home.storage)
    assert list_month_imports(home.storage, registry, "2022-01") == [("digest", [])]


def test_statement_ids_are_unique_if_a_label_ends_in_a_duplicate_suffix():
    statements = [
        Statement("lemma", "lemma", "Lemma", None, label=key) for key in ("x~2", "x", "x")
    ]
    assert [row["id"] for row in build_statement_rows("p", statements)] == ["p@x~2", "p@x", "p@x~3"]


def test_same_name_shares_id_only_if_content_is_identical(home, tmp_path):
    original = write_paper(tmp_path / "a" / "draft") / "main.tex"
    different = write_paper(tmp_path / "b" / "draft", UNLABELLED_REMARK) / "main.tex"
    copy = write_paper(tmp_path / "c" / "draft") / "main.tex"
    ids = [result.paper_id for result in add_papers(home, [original, different, copy])]
    assert ids[0] == ids[2] == "draft" and ids[1].startswith("draft-")
    assert [result.paper_id for result in add_papers(home, [different, original])] == [
        ids[1],
        ids[0],
    ]


def test_default_month_is_arxiv_month_or_current_month(home, tmp_path):
    papers = [write_paper(tmp_path / name) for name in ("arXiv-2307.00073v2", "notes")]
    assert add_and_summarize(home, papers) == [
        ("2307.00073", "2023-07", "added"),
        ("notes", get_current_month(), "added"),
    ]


def test_tex_file_snapshot_contains_only_included_files(home, tmp_path):
    files = {
        "part.tex": UNLABELLED_REMARK,
        "diary.tex": render_latex(),
        "keys.txt": "x",
        "sub/other.tex": "x",
    }
    write_paper(tmp_path / "crowded", r"\input{part}", files=files)
    add_papers(home, [tmp_path / "crowded" / "main.tex"])
    with open_snapshot(
        home.storage, PaperRegistry(home.storage).find_source("crowded").snapshot
    ) as snapshot:
        assert sorted(snapshot) == ["main.tex", "part.tex"]


def test_truncated_archive_does_not_replace_valid_snapshot(home, tmp_path):
    (tmp_path / "notes.tgz").write_bytes(create_eprint())
    add_papers(home, [tmp_path / "notes.tgz"], "2024-01")
    fingerprint = compute_fingerprint(home, "2024-01")
    (tmp_path / "notes.tgz").write_bytes(create_eprint()[:100])
    assert add_and_summarize(home, [tmp_path / "notes.tgz"]) == [("notes", "2024-01", "refused")]
    assert compute_fingerprint(home, "2024-01") == fingerprint


def test_invalid_path_exits_2_and_valid_paths_are_added(home, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(b"%PDF-1.4")
    paths = [tmp_path / "absent", tmp_path / "scan.pdf", write_paper(tmp_path / "good")]
    result = invoke_cli("add", "papers", *paths, "--month", "2024-01")
    assert result.exit_code == 2
    assert "absent does not exist" in result.stderr and "PDF only" in result.stderr
    assert result.stdout == "2024-01: 1 paper added\n"
    assert invoke_cli("add", "papers", paths[2], "--month", "2024-13").exit_code == 2


def test_bulk_tar_parses_valid_members_and_rejects_invalid_ones(home, tmp_path, monkeypatch):
    members = {f"2401/2401.{number:05}.gz": create_eprint() for number in range(10, 24)}
    members |= {
        "2401/2401.00001.pdf": b"%PDF-1.4",
        "2401/2401.00002.gz": gzip.compress(b"%auto-ignore"),
        "2401/2401.00003.gz": create_eprint()[:150],
        "2401/2401.00004.gz": gzip.compress(b"<html>A web page</html>"),
        "2401/2401.00005.gz": gzip.compress(render_latex().encode()),
    }
    (tmp_path / "arXiv_src_2401_001.tar").write_bytes(create_tar(members))
    add_papers(home, [tmp_path / "arXiv_src_2401_001.tar"])
    materialize_assets(home, "informal_edges")
    counts = [
        f"(SELECT count(*) FROM {view})" for view in ("papers", "statements", "informal_edges")
    ]
    assert query_rows(home, f"SELECT {', '.join(counts)}") == [(15, 30, 15)]
    rejects = query_rows(home, "SELECT item, reason FROM rejects ORDER BY item")
    assert [item[-1] for item, _ in rejects] == list("1234")
    assert [reason.split()[0] for _, reason in rejects[:3]] == ["PDF", "withdrawn:", "truncated"]


def test_statement_ids_are_stable_when_statements_are_inserted(tmp_path):
    def parse_ids(body):
        line = json.loads(invoke_cli("parse", write_paper(tmp_path / "notes", body)).stdout)
        return [statement["id"] for statement in line["statements"]]

    edited_ids = parse_ids(
        r"\begin{lemma} A new first lemma. \end{lemma}"
        + TWO_RESULTS
        + UNLABELLED_REMARK
        + UNLABELLED_REMARK
    )
    assert edited_ids[1:4] == parse_ids(TWO_RESULTS + UNLABELLED_REMARK)
    assert len(set(edited_ids)) == 5


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16"])
def test_parse_output_is_independent_of_file_encoding(home, tmp_path, encoding):
    text = render_latex(TWO_RESULTS.replace("bounded", "borné"))
    (tmp_path / "notes.tex").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    result = invoke_cli("parse", tmp_path / "notes.tex", tmp_path / "absent.tex")
    line, failure = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 2 and "does not exist" in failure["error"]
    assert line["statements"][0]["body"] == "Every borné chain has a supremum."
    assert line["edges"] == [
        {
            "src_id": "notes@thm:b",
            "dep_id": "notes@lem:a",
            "dep_paper_id": "notes",
            "methods": ["deterministic"],
            "rules": ["reference"],
        }
    ]
    assert not any(home.directory.iterdir())
