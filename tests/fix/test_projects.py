from proofloom.fix import fix
from proofloom.fix.jobs import FixOptions, run_fix_jobs
from proofloom.fix.migration import MigratedFile
from proofloom.fix.targets import create_fix_jobs
from proofloom.lean_env.lake import run_lake
from proofloom.lean_env.toolchain import get_default_toolchain
from tests.support.cli import run_cli_json
from tests.support.projects import commit_files, write_files, write_project

CHAIN = {
    "Chain.lean": "import Chain.C\n",
    "Chain/A.lean": "def f := Nat.succ\n\ntheorem deep (n : Nat) : f n = n := by\n  rfl\n",
    "Chain/B.lean": """import Chain.A

theorem twice (n : Nat) : f (f n) = n := by
  rw [deep, deep]
  rfl

theorem tempted : f 1 = 1 := by
  rfl
""",
    "Chain/C.lean": "import Chain.B\n\ntheorem grows (a b : Nat) : a ≤ b + a := by\n  rfl\n",
}


def snapshot_files(directory):
    files = (file for file in directory.rglob("*") if file.is_file())
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}


def test_import_chain_is_repaired_past_unrepairable_proof(home, tmp_path):
    root = write_project(tmp_path / "chain", CHAIN, settings="[leanOptions]\nwarningAsError = true")
    findings = run_cli_json("fix", root, "--write", "--seconds=600", expected_exit_code=1)
    assert [(line["name"], line["status"], line["rests_on"]) for line in findings] == [
        ("deep", "unmended", []),
        ("twice", "conditional", ["deep"]),
        ("tempted", "unmended", []),
        ("grows", "repaired", []),
    ]
    texts = {name: (root / name).read_text() for name in CHAIN}
    assert {name for name in CHAIN if texts[name] != CHAIN[name]} == {
        "Chain/B.lean",
        "Chain/C.lean",
    }
    assert "sorry" not in "".join(texts.values())
    assert not (root / ".lake").exists()


def test_existing_build_artifacts_are_reused_and_unmodified(home, tmp_path):
    log = tmp_path / "compiled"
    log_command = f'#eval do (← IO.FS.Handle.mk "{log}" .append).putStr "x"\n'
    base = write_project(tmp_path / "all/base", {"Base.lean": log_command}, name="base")
    files = {
        "Top.lean": "import Top.Uses\n",
        "Top/Kept.lean": f"import Base\n{log_command}",
        "Top/Uses.lean": "import Top.Kept\n",
    }
    require = '[[require]]\nname = "base"\npath = "../base"'
    root = write_project(tmp_path / "all/top", files, name="top", settings=require)
    assert run_lake(get_default_toolchain(), root, "build", "Top").returncode == 0
    broken = "theorem grows (a b : Nat) : a ≤ b + a := by\n  rfl\n"
    write_files(root, {"Top/Uses.lean": f'import Top.Kept\n{broken}def bad : Nat := ""\n'})
    before = snapshot_files(base.parent)
    report = fix(root)
    assert [(f.name, f.status) for f in report.findings] == [
        ("grows", "repaired"),
        ("bad", "outside"),
    ]
    assert log.read_text() == "xx"
    assert snapshot_files(base.parent) == before

    # An out-of-date dependency is rebuilt in the scratch directory, and only once.
    write_files(base, {"Base.lean": f"{log_command}def added := 1\n"})
    before = snapshot_files(base.parent)
    for _ in range(2):
        assert [f.status for f in fix(root).findings] == ["repaired", "outside"]
        assert log.read_text() == "xxxx"
    assert snapshot_files(base.parent) == before


def test_errors_outside_proofs_are_stubbed_and_their_consequences_marked(home, tmp_path):
    files = {
        "Lib.lean": """\
import Lib.Base
theorem size_two : size 2 = 3 := by simp [size]
theorem outer_two : outer 2 = 3 := rfl
theorem echo : True := (fun _ => trivial) misstated
theorem taken : True := trivial
theorem uses_taken : 1 = 1 := taken
theorem grows (a b : Nat) : a ≤ b + a := by rfl
""",
        "Lib/Base.lean": """\
attribute [simp] Nat.no_such_lemma
def size (n : Nat) : Nat := n.noSuchFunction
def outer (n : Nat) : Nat := size n
theorem misstated : Nat.noSuchThing 1 = 1 := rfl
theorem taken : 1 = 1 := rfl
def unused (n : Nat) : Nat := 0
""",
    }
    settings = 'defaultTargets = ["Lib", "tool"]\n[leanOptions]\nwarningAsError = true\n'
    settings += '[[lean_exe]]\nname = "tool"\nroot = "Main"'
    root = write_project(tmp_path / "lib", files, settings=settings)
    write_files(root, {"Main.lean": "import Lib\ndef main : IO Unit := IO.gone\n"})
    findings = fix(root, seconds=600).findings
    base = f"{root}/Lib/Base.lean"
    assert [(f.name, f.status, f.line, f.caused_by) for f in findings] == [
        (None, "outside", 1, None),
        ("size", "outside", 2, None),
        ("misstated", "outside", 4, None),
        ("unused", "outside", 6, None),
        ("size_two", "blocked", 2, f"{base}:2"),
        ("outer_two", "blocked", 3, f"{base}:2"),
        ("echo", "blocked", 4, f"{base}:4"),
        ("taken", "outside", 5, None),
        ("grows", "repaired", 7, None),
        ("main", "outside", 2, None),
    ]
    assert "a linter's warning on the definition `unused`" in findings[3].explanation
    assert "`taken` is already declared" in findings[7].explanation
    assert [finding.name for finding in findings if finding.seconds] == ["grows"]


def test_migration_hook_edits_files_in_import_order(home, tmp_path):
    library = write_project(
        tmp_path / "library",
        {"Library.lean": 'def new := 1\n@[deprecated new (since := "0")] def old := 1\n'},
        name="library",
    )
    commit_files(library)
    files = {
        "App.lean": "import App.A\ndef b := old\ntheorem t : b ≤ 2 * a := by rfl\n",
        "App/A.lean": "import Moved\ndef a := old\n",
    }
    require = f'[[require]]\nname = "library"\ngit = "file://{library}"\nrev = "main"'
    root = write_project(tmp_path / "app", files, name="app", settings=require)
    assert run_lake(get_default_toolchain(), root, "build", "Library").returncode == 0
    before, migrated, finished = snapshot_files(root / ".lake"), [], []

    def migrate_file(context):
        migrated.append(context.source_file.module.name)
        assert any("deprecated" in item.message for item in context.compile(context.data))
        return MigratedFile(context.data.replace(b"old", b"new"), has_errors=False)

    [job] = create_fix_jobs([root])
    job.overlay[root / "App/A.lean"] = b"import Library\ndef a := old\n"
    options = FixOptions(600, write=True, migrate_file=migrate_file, on_file_done=finished.append)
    assert run_fix_jobs([job], home, options).ok
    assert migrated == ["App.A", "App"]
    assert [(result.compiles, result.warnings) for result in finished] == [(True, [])] * 2
    assert (root / "App/A.lean").read_text() == "import Library\ndef a := new\n"
    assert (root / "App.lean").read_text().endswith("new\ntheorem t : b ≤ 2 * a := by decide\n")
    assert snapshot_files(root / ".lake") == before


def test_importers_are_reached_past_a_missing_import_and_trailing_text(home, tmp_path):
    files = {
        "Demo.lean": """import Demo.A
theorem uses_valid : one = 1 := rfl
theorem uses_missing : one = 1 := missing_lemma
theorem grows (a b : Nat) : a ≤ b + a := by rfl
""",
        "Demo/A.lean": "import Gone.Away\ndef one := 1\nremoved_command 1\n",
    }
    report = fix([write_project(tmp_path / "demo", files)], seconds=600)
    assert [(f.line, f.status, f.caused_by and f.caused_by[-8:]) for f in report.findings] == [
        (1, "outside", None),
        (3, "outside", None),
        (3, "blocked", "A.lean:1"),
        (4, "repaired", None),
    ]
    assert [change.path.name for change in report.changes] == ["Demo.lean"]
