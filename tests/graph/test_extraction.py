from pathlib import Path

import pytest

from proofloom.corpora.add import add_lean
from tests.graph.helpers import build_graph, query_rows

FIXTURE_DIRECTORY = Path(__file__).parent / "shapes"


def shorten_id(identifier):
    return identifier.removeprefix("shapes:").replace("Shapes.", "")


def test_extracted_declarations_match_expected_file(shapes_home):
    rows = query_rows(
        shapes_home, "SELECT id, kind, line, signature FROM declarations ORDER BY module, line"
    )
    actual = [f"{shorten_id(id)} {kind} {line} {signature}" for id, kind, line, signature in rows]
    assert actual == (FIXTURE_DIRECTORY / "nodes.txt").read_text().splitlines()
    assert query_rows(shapes_home, "FROM rejects") == []


def test_extracted_edges_match_expected_file(shapes_home):
    """Compare with `edges.txt`, where `*` marks a written edge and `/h`, `/c` or `/b` is a role."""
    lines = map(str.split, (FIXTURE_DIRECTORY / "edges.txt").read_text().splitlines())
    expected = [(source, kind, target) for source, kind, *targets in lines for target in targets]
    rows = query_rows(
        shapes_home, "SELECT src_id, edge_type, dep_id, written, role FROM formal_edges"
    )
    actual = [
        (
            shorten_id(source),
            kind,
            shorten_id(target) + "*" * bool(written) + (f"/{role[0]}" if role else ""),
        )
        for source, kind, target, written, role in rows
    ]
    assert sorted(actual) == sorted(expected)


@pytest.mark.parametrize(
    ("flag", "names"),
    [
        ("is_private", {"double_zero@Basic", "turned@Basic", "turned@Later", "inner@Sealed"}),
        ("is_protected", {"old"}),
        ("is_deprecated", {"old"}),
        ("is_anonymous_instance", {"instSizedPoint", "instSizedTagged"}),
        ("is_tactic_object", {"termTwice", "«term‹‹_››»"}),
        ("uses_sorry", {"unproved", "turned@Basic", "tainted"}),
    ],
)
def test_flag_is_set_on_expected_declarations(shapes_home, flag, names):
    assert {
        shorten_id(id)
        for (id,) in query_rows(shapes_home, f"SELECT id FROM declarations WHERE {flag}")
    } == names


def test_inductive_row_has_range_docstring_and_members(shapes_home):
    columns = "line, col, end_line, end_col, docstring[:14], members, package"
    assert query_rows(
        shapes_home, f"SELECT {columns} FROM declarations WHERE name = 'Shapes.N'"
    ) == [(3, 0, 6, 16, "Unary numbers.", ["Shapes.N.zero", "Shapes.N.succ"], "shapes")]


def test_module_private_proof_has_unwritten_edges_from_its_tactic(shapes_home):
    sql = """
        SELECT DISTINCT dep_package, written FROM formal_references
        WHERE src_id = 'shapes:inner@Shapes.Sealed' AND dep_name LIKE 'Lean.Omega.%'
    """
    assert query_rows(shapes_home, sql) == [("core", False)]


def test_module_rows_are_independent_of_extraction_batch(shapes_home, shapes_directory, home):
    add_lean(home, "shapes", str(shapes_directory), ["Shapes.Basic"])
    build_graph(home)
    module_rows = "FROM declarations WHERE module = 'Shapes.Basic'"
    for sql in (
        f"SELECT * EXCLUDE revision {module_rows} ORDER BY id",
        f"""SELECT * EXCLUDE revision FROM formal_references
            WHERE src_id IN (SELECT id {module_rows}) ORDER BY ALL""",
    ):
        assert query_rows(home, sql) == query_rows(shapes_home, sql)
