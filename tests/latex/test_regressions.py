"""`proofloom parse` on the documents in `regressions/`, against the results of pdflatex."""

import json
from pathlib import Path

import pytest

from tests.support.cli import run_cli

DIRECTORY = Path(__file__).parent / "regressions"
EXPECTED_RESULTS = json.loads((DIRECTORY / "expected.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def papers_by_name():
    result = run_cli(
        "parse", "--workers", "1", *(str(DIRECTORY / name) for name in EXPECTED_RESULTS)
    )
    return dict(zip(EXPECTED_RESULTS, map(json.loads, result.stdout.splitlines()), strict=True))


@pytest.mark.parametrize("name", EXPECTED_RESULTS)
def test_parse_output_matches_pdflatex(papers_by_name, name):
    paper, expected = papers_by_name[name], EXPECTED_RESULTS[name]
    statements = paper["statements"]
    assert [(row["label"], row["ref"], row["ref_uncertainty"]) for row in statements] == [
        (row["label"], row["ref"], None) for row in expected["statements"]
    ]
    for row, expected_row in zip(statements, expected["statements"], strict=True):
        for column in ("proof", "note"):
            assert expected_row.get(f"{column}_contains", "") in (row[column] or "")
    labels = {row["id"]: row["label"] for row in statements}
    edges = [[labels[edge["src_id"]], labels[edge["dep_id"]]] for edge in paper["edges"]]
    assert [edge for edge in expected.get("edges", ()) if edge not in edges] == []
    assert [edge for edge in expected.get("absent_edges", ()) if edge in edges] == []
    output = json.dumps(paper)
    assert [text for text in expected.get("absent_text", ()) if text in output] == []
    assert paper["rejects"] == []
