from tests.graph.helpers import run_cli, run_cli_json


def test_written_option_prints_only_explicit_dependencies(shapes_home):
    output = run_cli(
        shapes_home, "deps", "Shapes.tainted", "-t", "proof", "--written", "-d", "3"
    ).stdout
    assert output.splitlines() == [
        "Shapes.tainted  theorem in Shapes.Basic",
        "└── Shapes.turned  proof (written)",
        "    ├── Eq.symm  proof (written)  [not registered]",
        "    └── Shapes.unproved  proof (written)",
    ]


def test_traversal_terminates_on_cycle(shapes_home):
    output = run_cli(shapes_home, "deps", "Shapes.isOdd", "-r", "-t", "def", "-d", "1000").stdout
    assert output.splitlines()[1:] == [
        "└── Shapes.isEven  def (written)",
        "    └── Shapes.isOdd  def (written)  [shown elsewhere]",
    ]


def test_dependents_option_prints_reverse_edges_as_json(shapes_home):
    edges = run_cli_json(shapes_home, "deps", "Shapes.unproved", "--dependents", "--depth", "2")
    assert [(r["src_id"], r["dep_id"], r["depth"]) for r in edges] == [
        ("shapes:Shapes.turned@Shapes.Basic", "shapes:Shapes.unproved", 1),
        ("shapes:Shapes.tainted", "shapes:Shapes.turned@Shapes.Basic", 2),
    ]


def test_dot_output_resolves_field_to_its_class(shapes_home):
    output = run_cli(shapes_home, "deps", "Shapes.Small.bound", "-t", "extends", "--dot").stdout
    assert '"shapes:Shapes.Small" -> "shapes:Shapes.Sized" [label="extends"];' in output


def test_unknown_or_ambiguous_name_fails_with_suggestions(shapes_home, home):
    for name in ("Shapes.quadrupel", "quadruple", "shapes.Quadruple"):
        assert (
            "Did you mean Shapes.quadruple"
            in run_cli(shapes_home, "deps", name, expected_exit_code=1).stderr
        )
    assert "Did you" not in run_cli(shapes_home, "deps", "'; --", expected_exit_code=1).stderr
    assert (
        "shapes:main@Shapes.Two"
        in run_cli(shapes_home, "deps", "main", expected_exit_code=2).stderr
    )
    assert "proofloom add lean" in run_cli(home, "deps", "Nat", expected_exit_code=2).stderr
