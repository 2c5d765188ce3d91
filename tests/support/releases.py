"""A small Lake project in git, whose second release breaks a proof of its first."""

from proofloom.lean_env.toolchain import get_default_toolchain
from tests.support.projects import commit_files, run_git, write_files, write_project

STEPS = "by\n  apply g\n  apply f\n  exact h\n"
#: The hashes of their names put Demo.A in the test split, and Demo.C in the train split.
FIRST_RELEASE_FILES = {
    "Demo.lean": "import Demo.A\nimport Demo.C\n",
    "Demo/A.lean": f"theorem held_out (f : p → q) (g : q → 0 = 1) (h : p) : 0 = 1 := {STEPS}",
    "Demo/C.lean": """def twice (n : Nat) : Nat := n + n

theorem twice_eq (n : Nat) : twice n = n + n := rfl

theorem twice_le (n : Nat) : n ≤ twice n := by
  rw [twice_eq]
  exact Nat.le_add_right n n
""",
}
SECOND_RELEASE_FILES = {
    "Demo/C.lean": FIRST_RELEASE_FILES["Demo/C.lean"].replace("twice_eq", "twice_def")
}
#: The maintainers' fix of that proof, and the search's repair, which may be the same.
REAL_EXAMPLE_COUNT_QUERY = """
    SELECT count(DISTINCT correct_proof) FROM (
        SELECT correct_proof FROM real_breakages UNION SELECT correct_proof FROM verified_repairs
    )
"""


def create_tag(remote, name, files=None):
    """Commit `files`, create the annotated tag `name`, and return the commit hash."""
    commit_hash = commit_files(remote, {"VERSION": name, **(files or {})})
    run_git(remote, "tag", "--annotate", "--message=Release", name)
    return commit_hash


def create_first_release(directory, name="v1.9.0"):
    create_tag(write_project(directory, FIRST_RELEASE_FILES), name)
    return directory


def install_fake_elan(directory, monkeypatch):
    """Put a fake `elan` that always runs the default Lean on PATH, and return its argument log."""
    log = directory / "elan.log"
    script = f'#!/bin/sh\necho "$@" >> "{log}"\nexec "{get_default_toolchain().lean}" "$6"\n'
    (write_files(directory, {"bin/elan": script}) / "bin/elan").chmod(0o755)
    monkeypatch.setenv("PATH", str(directory / "bin"), prepend=":")
    return log
