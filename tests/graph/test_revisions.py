import json

from proofloom.corpora.add import add_lean, resolve_origin
from proofloom.corpora.graph.dumps import add_declarations
from proofloom.corpora.graph.extraction import extract_shard_graph
from proofloom.corpora.libraries import add_library
from proofloom.settings.corpora import CorporaSettings
from tests.graph.helpers import build_graph, query_rows, run_cli, run_cli_json
from tests.support.projects import write_files, write_project

BEFORE = """
def base := 1
theorem kept (n : Nat) : n + base = n + base := rfl
theorem old_name : base = 1 := rfl
theorem retired : 1 = base := rfl
theorem weakened : base < 2 := by decide
def dropped := 2
inductive Color | red
theorem hidden : True ∧ True := by simp
theorem large : 0 < 18446744073709551616 := by decide
"""
PRIVATE_SOURCE = """
private def secret := 1
theorem moved : secret = 1 := rfl
theorem {name} : 1 = secret := rfl
"""
AFTER = """
def base := 1
theorem kept (m : Nat) : m + base = m + base := by simp
theorem new_name : base = 1 := by decide
theorem successor : 1 = base := rfl
@[deprecated successor (since := "2024-01-01")] theorem retired : 1 = base := successor
theorem weakened : base < 3 := by decide
def fresh := 3
inductive Color | red | green
private theorem hidden : True ∧ True := by simp
theorem large : 0 < 36893488147419103232 := by decide
"""


def test_new_revision_extracts_only_changed_modules_and_diff_lists_changes(home, tmp_path):
    shared_source = "theorem twice : True := trivial\n"
    files = {
        "Demo/A.lean": BEFORE + PRIVATE_SOURCE.format(name="secret_eq"),
        "Demo/B.lean": f"/-- B -/ {shared_source}",
        "Demo/C.lean": f"\n{shared_source}",
    }
    directory = write_project(tmp_path / "demo", files)
    add_lean(home, "demo", str(directory), ["Demo"])
    build_graph(home)
    assert "No earlier revision" in run_cli(home, "diff", "demo", expected_exit_code=2).stderr
    homonyms_sql = "SELECT id, line, docstring FROM declarations WHERE name = 'twice' ORDER BY id"
    assert query_rows(home, homonyms_sql) == [
        ("demo:twice@Demo.B", 1, "B"),
        ("demo:twice@Demo.C", 2, None),
    ]

    moved_source = PRIVATE_SOURCE.format(name="eq_secret")
    write_files(directory, {"Demo/A.lean": None, "Demo/Moved.lean": AFTER + moved_source})
    revision = add_lean(home, "demo", str(directory), ["Demo"])
    assert "proofloom run" in run_cli(home, "diff", "demo", expected_exit_code=2).stderr
    assert (
        sum(
            extract_shard_graph(home.storage, home.settings.lean, key).extracted_module_count
            for key in revision.shards
        )
        == 1
    )
    build_graph(home)
    assert [
        (r["change"], r["old_name"], r["name"]) for r in run_cli_json(home, "diff", "demo")
    ] == [
        ("added", None, "fresh"),
        ("modified", "Color", "Color"),
        ("modified", "hidden", "hidden"),
        ("removed", "dropped", "dropped"),
        ("renamed", "secret_eq", "eq_secret"),
        ("renamed", "old_name", "new_name"),
        ("renamed", "retired", "successor"),
        ("restated", "large", "large"),
        ("restated", "weakened", "weakened"),
    ]
    assert "renamed  old_name -> new_name" in run_cli(home, "diff", "demo").stdout
    edge = "formal_edges WHERE src_id = 'demo:kept' AND edge_type = 'sig'"
    assert query_rows(home, f"SELECT dep_id FROM {edge}") == [("demo:base",)]
    assert query_rows(home, f"SELECT count(*), count(DISTINCT revision) FROM history.{edge}") == [
        (2, 2)
    ]


def test_shards_built_in_different_revisions_have_distinct_ids(home, tmp_path):
    files = {f"Demo/{name}.lean": "prelude\naxiom twice : Type\n" for name in "AB"}
    origin = resolve_origin(str(write_project(tmp_path / "demo", files)), None)
    for prefix in ("Demo.A", "Demo.B", "Demo"):
        add_library(home.storage, CorporaSettings(modules_per_shard=1), "demo", origin, [prefix])
        build_graph(home)
    assert query_rows(home, "SELECT id FROM declarations ORDER BY module") == [
        ("demo:twice@Demo.A",),
        ("demo:twice",),
    ]


def test_cross_corpus_edges_resolve_to_imported_package(home, tmp_path):
    library = write_project(tmp_path / "lib", {"Util.lean": "def one := 1\n"}, name="lib")
    requires = '[[require]]\nname = "lib"\npath = "../lib"'
    files = {"App.lean": "import Util\ndef two := one + one\n"}
    app = write_project(tmp_path / "app", files, name="app", settings=requires)

    def register_dump(corpus, **fields):
        entry = {"name": "one", "kind": "def", "module": "Util", **fields}
        (tmp_path / corpus).write_text(json.dumps(entry))
        add_declarations(home.storage, corpus, [tmp_path / corpus])

    def get_edge_targets():
        build_graph(home)
        return [target for (target,) in query_rows(home, "SELECT dep_id FROM formal_edges")]

    add_lean(home, "app", str(app))
    register_dump("a_stranger", project="other")
    assert get_edge_targets() == []
    assert "one  def (written)  [not registered]" in run_cli(home, "deps", "two").stdout
    register_dump("b_nameless")
    assert get_edge_targets() == ["b_nameless:one"]
    add_lean(home, "lib", str(library))
    register_dump("lib_again", project="Lib")
    assert get_edge_targets() == ["lib:one"]
    assert "lib:one" in run_cli(home, "deps", "one", expected_exit_code=2).stderr
    assert [r["id"] for r in run_cli_json(home, "deps", "one", "--corpus", "lib", "-r")] == [
        "app:two"
    ]
