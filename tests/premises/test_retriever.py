import json
import shutil
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from proofloom.cli.commands.search import search_graph
from proofloom.core.errors import InvalidInputError, ProofloomError
from proofloom.home import Home
from proofloom.pipeline.upkeep.removal.corpora import plan_corpus_removal
from proofloom.search.premises.retriever import load_retriever
from tests.support.papers import materialize_assets

GOAL = "x y : Nat\n⊢ double (x + y) = double x + double 1"
DOUBLE_THEOREMS = {"double_zero", "double_add"}
QUADRUPLE_THEOREMS = {"double_succ", "double_double_zero", "le_double"}


@pytest.fixture(scope="module")
def retriever(premise_home):
    return load_retriever(premise_home)


def rank_names(retriever, scope, goal=GOAL):
    return [premise.name for premise in retriever.rank_premises(goal, scope)]


def run_search(home, *arguments):
    environment = {"PROOFLOOM_HOME": str(home.directory)}
    result = CliRunner().invoke(
        search_graph, [*arguments, "--json"], env=environment, catch_exceptions=False
    )
    return json.loads(result.stdout)["results"]


@pytest.mark.parametrize(
    ("imports", "expected"),
    [
        (["Demo.Double"], DOUBLE_THEOREMS),
        (["Demo.Quadruple", "Unregistered"], DOUBLE_THEOREMS | QUADRUPLE_THEOREMS),
        (["Demo.Double", "Demo.Mirror"], DOUBLE_THEOREMS | {"length_mirror"}),
        ([], set()),
    ],
)
def test_scope_has_only_public_current_theorems_of_transitive_imports(retriever, imports, expected):
    assert set(rank_names(retriever, retriever.create_scope(imports))) == expected


def test_module_scope_has_earlier_theorems_including_private_ones(retriever):
    scope = retriever.create_module_scope("Demo.Quadruple", line=3)
    assert set(rank_names(retriever, scope)) == DOUBLE_THEOREMS | {"double_succ"}
    scope = retriever.create_module_scope("Demo.Double", line=100)
    assert set(rank_names(retriever, scope)) == DOUBLE_THEOREMS | {"double_one"}


def test_generated_theorem_is_in_scope_only_after_its_origin(retriever):
    for line, expected in ((4, set()), (5, {"Box.same", "Box.same_iff"})):
        scope = retriever.create_module_scope("Demo.Box", line)
        assert set(rank_names(retriever, scope, "a b : Box\n⊢ a = b")) == expected


def test_prelude_file_does_not_import_init(retriever, monkeypatch):
    modules = retriever.library.modules
    renamed = {
        name.replace("Demo.Mirror", "Init"): value for name, value in modules.imports.items()
    }
    monkeypatch.setattr(modules, "imports", renamed)
    monkeypatch.setattr(modules, "names", list(renamed))
    monkeypatch.setattr(modules, "indices", {name: index for index, name in enumerate(renamed)})
    assert rank_names(retriever, retriever.create_scope([])) == ["length_mirror"]
    assert rank_names(retriever, retriever.create_scope([], is_prelude=True)) == []


def test_private_import_is_hidden_only_from_module_files(retriever):
    for scope, expected in (
        (retriever.create_scope(["Demo.Middle"]), {"base_true", "middle_true"}),
        (retriever.create_scope(["Demo.Middle"], is_module_file=True), {"middle_true"}),
        (retriever.create_module_scope("Demo.Top", line=3), {"middle_true"}),
    ):
        assert set(rank_names(retriever, scope, "⊢ True")) == expected


def test_theorem_that_a_similar_proof_uses_ranks_first(retriever):
    assert rank_names(retriever, retriever.create_scope())[0] == "double_add"


def test_unindexed_local_premise_ranks_first_for_its_goal(retriever):
    premises = [("halve_le", "(n : Nat) : halve n ≤ n"), ("third_pos", "(n : Nat) : 0 < third n")]
    scope = retriever.create_scope(["Demo.Mirror"], premises)
    assert rank_names(retriever, scope, "k : Nat\n⊢ halve (k + 1) ≤ k + 1")[0] == "halve_le"


def test_local_premise_replaces_indexed_theorem_of_its_name(retriever):
    scope = retriever.create_scope(["Demo"], [("double_add", ": True")])
    premises = retriever.rank_premises(GOAL, scope)
    assert [p.signature for p in premises if p.name == "double_add"] == [": True"]


def test_search_command_ranks_premises_in_scope(premise_home):
    [result] = run_search(premise_home, "--premises", GOAL, "--limit", "1", "--corpus", "demo")
    assert (result["id"], result["source"]) == ("demo:double_add", "Demo.Double")
    results = run_search(premise_home, "--premises", "double 0 = 0", "--import", "Demo.Double")
    assert [result["name"] for result in results] == ["double_zero", "double_add"]
    results = run_search(premise_home, "--premises", GOAL, "--at", "Demo.Double:3")
    assert [result["id"] for result in results] == ["demo:double_zero"]


def test_goal_in_a_file_of_mixed_queries_uses_the_retriever(premise_home, tmp_path, monkeypatch):
    engine = SimpleNamespace(excluded_partitions=[], search=lambda query, limit: [])
    monkeypatch.setattr("proofloom.search.engine.Engine", lambda *arguments, **options: engine)
    monkeypatch.setenv("PROOFLOOM_HOME", str(premise_home.directory))
    lines = "\n".join(json.dumps({"query": query}) for query in ("doubling", GOAL))
    result = CliRunner().invoke(search_graph, ["--premises", "--queries", "-"], input=lines)
    prose, goal = (json.loads(line)["results"] for line in result.stdout.splitlines())
    assert prose == [] and goal[0]["name"] == "double_add"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--import", "Demo"], "need --premises"),
        (["--premises", "--import", "Demo", "--at", "Demo:1"], "cannot be combined"),
        (["--premises", "--import", "Dem"], "no module named 'Dem'"),
        (["--premises", "--at", "Demo"], "MODULE:LINE"),
        (["--premises", "--corpus", "other"], "corpus 'other'"),
        (["--premises", "--limit", "0"], "limit must be"),
    ],
)
def test_search_command_rejects_invalid_options(premise_home, options, message):
    with pytest.raises(InvalidInputError, match=message):
        run_search(premise_home, GOAL, *options)


def test_home_without_lean_corpora_has_no_retriever(home):
    materialize_assets(home, "premise_retriever")
    assert load_retriever(home) is None
    with pytest.raises(ProofloomError, match="run premise_retriever"):
        run_search(home, "--premises", GOAL, "--import", "Init")


def test_removing_a_corpus_deletes_the_retriever(premise_home, tmp_path):
    home = Home.open(shutil.copytree(premise_home.directory, tmp_path / "home"))
    assert load_retriever(home)
    plan_corpus_removal(home, "demo").execute()
    assert load_retriever(home) is None
    assert not list(home.directory.rglob("theorems.arrow"))
