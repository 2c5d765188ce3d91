"""The theorems that an example's scope has from other corpora, and from its own line."""

import pytest

from proofloom.corpora.add import add_lean
from proofloom.ml.lemmas.scopes import ScopeLoader
from tests.ml.test_stages import query_rows
from tests.support.papers import materialize_assets
from tests.support.projects import write_project

LIBRARY = {
    "Lib.lean": "import Lib.Used\nimport Lib.Unused\n",
    "Lib/Base.lean": "theorem transitive : 1 = 1 := rfl\n",
    "Lib/Used.lean": "import Lib.Base\ntheorem direct : 2 = 2 := rfl\n",
    "Lib/Unused.lean": "theorem unimported : 3 = 3 := rfl\n",
}
# Like a twin, `after` starts on the line of `target` and precedes it by name.
PROJECT = {
    "Mine.lean": "import Lib.Used\ntheorem target : 4 = 4 := rfl theorem after : 5 = 5 := rfl"
}
REQUIRE = '[[require]]\nname = "lib"\npath = "../lib"\n'


@pytest.mark.operations
def test_scope_has_imported_theorems_of_other_corpora_and_no_later_one(home, tmp_path):
    library = write_project(tmp_path / "lib", LIBRARY, name="lib")
    project = write_project(tmp_path / "mine", PROJECT, settings=REQUIRE)
    keys = [
        add_lean(home, "lib", str(library)).key,
        add_lean(home, "mine", str(project)).key,
        add_lean(home, "core", "core", ["Init.Data.NeZero"]).key,
    ]
    materialize_assets(home, "declarations", "proofs")
    query = """SELECT *, "partition" AS shard FROM history.proofs WHERE name = 'target'"""
    [example] = query_rows(home, query)
    scope = ScopeLoader(home, revision_keys=keys).get_example_scope(example)
    names = ("direct", "transitive", "NeZero.ne", "unimported", "target", "after")
    assert tuple(filter(scope.resolve_name, names)) == names[:3]
