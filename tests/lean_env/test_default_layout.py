import json
import os

import pytest

from proofloom.lean_env.default_layout import derive_search_paths
from proofloom.lean_env.lake import run_lake_checked
from proofloom.lean_env.toolchain import get_default_toolchain
from tests.support.projects import write_files, write_project

LAKEFILE = """import Lake
open Lake DSL
package dep
lean_lib Dep
lean_exe tool where
  srcDir := "scripts"
"""
ENTRY = {"type": "path", "name": "dep", "dir": "../dep", "inherited": False}


def write_workspace(directory, lakefile=LAKEFILE, entry=ENTRY, settings=""):
    write_files(directory / "dep", {"lakefile.lean": lakefile})
    manifest = json.dumps({"version": "1.1.0", "packages": [entry]})
    settings += '\n[[require]]\nname = "dep"\npath = "../dep"'
    files = {"Demo.lean": "", "lake-manifest.json": manifest}
    return write_project(directory / "demo", files, settings=settings)


def list_paths(text, directory):
    paths = (os.path.normpath(path) for path in text.split(os.pathsep))
    return [path for path in paths if path.startswith(str(directory))]


def test_derived_search_paths_equal_those_of_lake(tmp_path):
    root = write_workspace(tmp_path)
    derived = derive_search_paths(root)
    lines = run_lake_checked(get_default_toolchain(), root, "env").splitlines()
    expected = dict(line.partition("=")[::2] for line in lines)
    for name in ("LEAN_PATH", "LEAN_SRC_PATH"):
        assert len(paths := list_paths(derived[name], tmp_path)) == 2
        assert paths == list_paths(expected[name], tmp_path)


@pytest.mark.parametrize(
    "changes",
    [
        {"lakefile": LAKEFILE + 'lean_lib Other where\n  srcDir := "other"\n'},
        {"lakefile": LAKEFILE.replace("package dep", 'package dep where buildDir := "out"')},
        {"entry": {"type": "git", "name": "dep"}},
        {"settings": 'srcDir = "src"'},
        {"settings": "not TOML"},
    ],
)
def test_any_other_workspace_is_left_to_lake(tmp_path, changes):
    assert derive_search_paths(write_workspace(tmp_path, **changes)) is None
