"""Tests `--to`, which moves the toolchain and the dependencies."""

import json
import subprocess
import tomllib

import pytest

from proofloom.bump.upgrade import set_required_revision
from proofloom.core.errors import InvalidInputError
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from tests.bump.support import split_versions
from tests.support.cli import run_cli
from tests.support.projects import commit_files, run_git, write_project


def test_to_option_moves_dependency_only_in_the_diff(home, tmp_path, monkeypatch):
    toolchain = {"lean-toolchain": f"leanprover/lean4:v{DEFAULT_VERSION}\n"}
    remote = write_project(tmp_path / "dep", {"Dep.lean": "def one := 1\n"} | toolchain, name="dep")
    old_commit = commit_files(remote)
    renamed = 'def unit := 1\n@[deprecated unit (since := "2026-01-01")] def one := 1\n'
    new_commit = commit_files(remote, {"Dep.lean": renamed})
    run_git(remote, "tag", "second")
    url = remote.as_uri()
    entry = {"type": "git", "name": "dep", "url": url, "rev": old_commit, "inherited": False}
    old, new = split_versions("""import Dep
def two := «one→unit» + 1
def eleven : IO Nat := do return 10 + (← «do return 1→(do return 1)»)
""")
    files = {
        "Demo.lean": old,
        "lean-toolchain": "leanprover/lean4:v4.22.0\n",
        "lake-manifest.json": json.dumps({"version": "1.1.0", "packages": [entry]}),
    }
    require = f'[[require]]\nname = "dep"\ngit = "{url}"\nrev = "{old_commit}"'
    root = write_project(tmp_path / "demo", files, settings=require)
    commit_files(root)
    monkeypatch.chdir(root)
    output = run_cli("bump", "--to", "second").stdout
    assert output.startswith("Demo.lean:2: two: migrated")
    assert run_git(root, "status", "--porcelain", "--ignored") == ""
    subprocess.run(["git", "apply"], input=output.encode(), check=True)
    assert (root / "Demo.lean").read_text() == new
    assert (root / "lean-toolchain").read_text() == toolchain["lean-toolchain"]
    assert 'rev = "second"' in (root / "lakefile.toml").read_text()
    assert new_commit in (root / "lake-manifest.json").read_text()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('require mathlib from git\n  "url"@"v1"', 'require mathlib from git\n  "url"@"v2"'),
        ('require mathlib from git "url"', 'require mathlib from git "url" @ "v2"'),
        ('require "org" / "mathlib" @ git "v1"', 'require "org" / "mathlib" @ git "v2"'),
        (
            'require "org" / "mathlib"\nlean_lib A',
            'require "org" / "mathlib" @ git "v2"\nlean_lib A',
        ),
    ],
)
def test_revision_is_set_in_lakefile_lean(before, after):
    other = 'require mathlib_extra from git "url" @ "v1"\n'
    assert set_required_revision("lakefile.lean", other + before, "mathlib", "v2") == other + after


@pytest.mark.parametrize("table", ['rev = "v1"\nname = "dep"', 'name = "dep"\nscope = "org"'])
def test_revision_is_set_in_lakefile_toml(table):
    text = f'[[require]]\n{table}\n\n[[require]]\nname = "other"\nrev = "v1"\n'
    edited = tomllib.loads(set_required_revision("lakefile.toml", text, "dep", "v2"))
    assert [entry["rev"] for entry in edited["require"]] == ["v2", "v1"]
    with pytest.raises(InvalidInputError, match="Cannot find the requirement"):
        set_required_revision("lakefile.toml", text, "missing", "v2")
