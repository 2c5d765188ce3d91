"""Tests the migration and the insertion of imports."""

import pytest

from proofloom.bump.imports import ImportMigrator, build_import_edit
from proofloom.bump.libraries import LibraryHistory
from proofloom.lean_env.project import Library, Project
from proofloom.lean_env.toolchain import get_default_toolchain
from proofloom.repair.edits import apply_edits


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import Lib.Triple\nimport Lib.Arith.Triple\n", "import Lib.Arith.Triple\n"),
        ("\ufeffimport Lib.Shim\r\n", "\ufeffimport Lib.Basic\r\n"),
        ("module\n\npublic meta import Lib.Shim\n", "module\n\npublic meta import Lib.Basic\n"),
        ("import Lib.Umbrella\n", "import Lib.Extra\n"),
        ("import Lean.Data.RBMap\nimport Lean.Data.RBTree\n", "import Lean.Data.RBTree\n"),
        ("module\npublic import Lean.Data.RBMap\nimport Lean.Data\n", None),
        ("/- import Lib.Shim -/\nimport Lib.Unknown\n", None),
    ],
)
def test_imports_follow_shims_and_history(library, before, after):
    project = Project(get_default_toolchain(), library, libraries=(Library("lib", library),))
    migrator = ImportMigrator(project, [LibraryHistory(library)])
    assert migrator.migrate_imports("A.lean", before)[0] == (after or before)


def test_import_is_added_after_the_header():
    for header, line in (("", "import B\n"), ("module\nimport A -- a\n", "public import B\n")):
        text = f"{header}def a := 1\n"
        assert apply_edits(text, [build_import_edit(text, "B")]) == f"{header}{line}def a := 1\n"
