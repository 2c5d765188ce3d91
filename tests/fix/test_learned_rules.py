"""Edit rules, from a library's history to `fix`."""

from itertools import count

import pytest

from proofloom.corpora.add import add_lean
from proofloom.fix import fix_text
from proofloom.home import Home
from proofloom.repair.splits import assign_split
from proofloom.settings.repair import RepairSettings
from tests.support.papers import materialize_assets, query_rows
from tests.support.projects import commit_files, write_project

SETTINGS = """\
[lean]
workers = 1
[repair]
failure_seconds = 1
mutants_per_proof = 0.01
"""
#: No move finds the witness.
OLD_PROOF, NEW_PROOF = "exact square_root", "exact Exists.intro 4711 rfl"


def render_theorem(type_name, proof):
    """Statements that differ only in a variable's name would be dropped as a leak."""
    return f"theorem t_{type_name} (_ : {type_name}) : ∃ n, n * n + 7 = 22193528 := by\n  {proof}\n"


def find_module_path(split):
    names = (f"Demo.M{index}" for index in count())
    name = next(name for name in names if assign_split(name, RepairSettings()) == split)
    return f"{name.replace('.', '/')}.lean"


@pytest.mark.operations
def test_rules_of_the_train_split_reach_fix_by_repairing_more(tmp_path, monkeypatch):
    (tmp_path / "proofloom.toml").write_text(SETTINGS)
    home = Home.open(tmp_path)
    types = {find_module_path("train"): "Nat", find_module_path("val"): "Int"}
    old_files = {path: render_theorem(name, OLD_PROOF) for path, name in types.items()}
    commit_files(directory := write_project(tmp_path / "library", old_files))
    new_files = {
        path: render_theorem(name, f"{NEW_PROOF}{'.symm' * (name == 'Int')}")
        for path, name in types.items()
    }
    commit_files(directory, new_files)
    add_lean(home, "demo", str(directory), history=5)

    def run_fix():
        return fix_text(render_theorem("Bool", OLD_PROOF), home=Home.open(tmp_path), seconds=1).diff

    materialize_assets(home, "edit_rules")
    query = "SELECT old_text, new_text, support FROM edit_rules"
    assert query_rows(home, query) == [("square_root", "Exists.intro 4711 rfl", 1)]
    assert not run_fix()

    materialize_assets(home, "rule_promotions")
    query = "SELECT learned_part, attempted, repaired, rival_repaired, promoted FROM promotions"
    assert query_rows(home, query) == [("edit_rules", 1, 1, 0, True)]
    assert NEW_PROOF in run_fix()
    monkeypatch.setenv("PROOFLOOM_REPAIR__USE_EDIT_RULES", "false")
    assert not run_fix()
