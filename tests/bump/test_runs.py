"""Tests a run of `bump` as a whole: its order of work, resumption and input."""

import json
import os
import subprocess
import time

import pytest

from proofloom.bump import bump
from proofloom.bump.file_migration import FileMigrator
from proofloom.fix import jobs, proof_search
from proofloom.fix.records import Finding
from proofloom.lean_env.toolchain import DEFAULT_VERSION
from tests.bump.support import split_versions, write_dependent_project
from tests.support.cli import COMMAND, run_cli
from tests.support.projects import commit_files, write_project


@pytest.mark.parametrize(
    "is_interrupted", [False, pytest.param(True, marks=pytest.mark.operations)]
)
def test_every_file_is_migrated_before_postponed_searches(
    home, tmp_path, monkeypatch, is_interrupted
):
    steps, mend, migrate_text = [], proof_search.mend, FileMigrator.migrate_text

    def record_search(pool, module, proof, **options):
        steps.append(proof.name)
        if is_interrupted:
            raise KeyboardInterrupt
        return mend(pool, module, proof, **options)

    def record_migration(*arguments):
        steps.append("migration")
        return migrate_text(*arguments)

    monkeypatch.setattr(proof_search, "mend", record_search)
    monkeypatch.setattr(FileMigrator, "migrate_text", record_migration)
    monkeypatch.setattr(jobs, "EARLY_SEARCH_TIME_FRACTION", 0)
    old, new = split_versions("import Demo.B\nstructure Point «:=→where»\n  x : Nat\n")
    files = {
        "Demo/A.lean": "theorem first (a b : Nat) : a ≤ b + a := by\n  rfl\n",
        "Demo/B.lean": "import Demo.A\ntheorem second (a b : Nat) : a ≤ b + a := first b a\n",
        "Demo.lean": old,
    }
    root, events = write_project(tmp_path / "demo", files), []
    report = bump(root, write=True, time_limit=3600, on_event=events.append)
    assert steps == [*["migration"] * 3, "first", *["second"] * (not is_interrupted)]
    assert (root / "Demo.lean").read_text() == new
    assert report.ok != is_interrupted
    statuses = [event.status for event in events if isinstance(event, Finding)]
    assert statuses == ["blocked" if is_interrupted else "repaired"] * 2


@pytest.mark.operations
@pytest.mark.parametrize("options", [["--write"], []])
def test_killed_bump_repeats_no_search(home, tmp_path, built_library, options):
    started, resumed = tmp_path / "started", tmp_path / "resumed"
    repairable = "theorem {} (a : Nat) : a ≤ Lib.twofold 1 + a := by\n  rfl\n"
    blocker = f"""#eval show IO Unit from do
  IO.FS.writeFile "{started}" ""
  while !(← System.FilePath.pathExists "{resumed}") do IO.sleep 50
"""
    files = {
        "Demo/A.lean": "import Lib.Basic\ntheorem untrue : Lib.twofold 1 = 3 := by rfl\n"
        + repairable.format("first"),
        "Demo.lean": f"import Demo.A\n{blocker}{repairable.format('second')}",
    }
    root = write_dependent_project(tmp_path / "demo", built_library, files)
    arguments = "bump", root, "--json", "--seconds=600", *options
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.DEVNULL) as process:
        try:
            while not started.exists():
                assert process.poll() is None
                time.sleep(0.05)
        finally:
            process.kill()
            resumed.touch()
    rows = map(json.loads, run_cli(*arguments, expected_exit_code=1).stdout.splitlines())
    searched = [row["name"] for row in rows if row["type"] == "finding" and not row["resumed"]]
    assert searched == ["second"]


@pytest.mark.operations
def test_latin_1_file_is_reported_and_patched_in_an_ascii_locale(home, tmp_path):
    root = write_project(tmp_path / "demo", {"Demo.lean": ""})
    template = "def eleven : IO Nat := do return 10 + (← {}) -- caf\udce9\n"
    old, new = (template.format(action) for action in ("do return 1", "(do return 1)"))
    (root / "Demo.lean").write_text(old, "utf-8", "surrogateescape")
    commit_files(root, {"lean-toolchain": "leanprover/lean4:v4.31.0\n"})
    commit_files(root, {"lean-toolchain": f"leanprover/lean4:v{DEFAULT_VERSION}\n"})
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*COMMAND, "bump", "--summary=summary.md"]
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, check=False)
    assert b"Demo.lean is not UTF-8" in result.stdout
    subprocess.run(["git", "apply"], cwd=root, input=result.stdout, check=True)
    assert (root / "Demo.lean").read_text("utf-8", "surrogateescape") == new


def test_directory_without_lakefile_is_rejected(home, tmp_path):
    assert "not a Lake project" in run_cli("bump", tmp_path, expected_exit_code=2).stderr
