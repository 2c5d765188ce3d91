import shutil
from pathlib import Path

import pytest

from proofloom.corpora.add import add_lean
from proofloom.home import Home
from tests.graph.helpers import build_graph, query_rows, run_cli


@pytest.fixture(scope="module")
def twins_home(tmp_path_factory):
    directory = tmp_path_factory.mktemp("twins")
    project = shutil.copytree(Path(__file__).parent / "twins", directory / "project")
    home = Home.open(directory / "home")
    add_lean(home, "twins", str(project), ["Twins.Axioms", "Twins.Basic"])
    build_graph(home)
    return home


def test_each_twin_has_one_edge_to_its_origin(twins_home):
    rows = query_rows(
        twins_home, "SELECT src_id[7:], dep_id[7:] FROM formal_edges WHERE edge_type = 'origin'"
    )
    # `first_add` and `second_add` have one range, which does not determine their origins.
    assert sorted(rows) == [
        ("Left.ext", "Left"),
        ("Left.ext_iff", "Left"),
        ("Pair.ext", "Pair"),
        ("Pair.ext_iff", "Pair"),
        ("Right.ext", "Right"),
        ("Right.ext_iff", "Right"),
        ("add_ones", "mul_ones"),
        ("commute", "mul_comm"),
        ("imported_add", "imported_mul"),
        ("later_add", "later_mul"),
        ("named_twin", "mul_swap"),
    ]


@pytest.mark.parametrize(
    ("twin", "expected"),
    [
        ("add_ones", {"one_add": True, "add_one": False, "add": False}),
        ("named_twin", {"add_comm": True}),
        ("later_add", {"add_comm": True}),
        ("commute", {"mul_comm": True}),
        ("imported_add", {"add_comm": None}),
        ("first_add", {"add_one": None}),
    ],
)
def test_written_edges_of_twin_correspond_to_those_of_its_origin(twins_home, twin, expected):
    sql = "SELECT dep_id[7:], written FROM formal_edges WHERE edge_type = 'proof'"
    assert dict(query_rows(twins_home, f"{sql} AND src_id = 'twins:{twin}'")) == expected


def test_deps_lists_the_twins_of_a_declaration(twins_home):
    result = run_cli(twins_home, "deps", "mul_swap", "--type", "origin", "--dependents")
    assert "named_twin" in result.stdout
