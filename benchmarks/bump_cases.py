"""The description of a version bump, and its checkout on the default toolchain."""

import json
import posixpath
import re
import subprocess
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from proofloom.bump.imports import list_imports
from proofloom.lean_env.module_names import get_module_path
from proofloom.lean_env.toolchain import DEFAULT_VERSION


class BumpCase(NamedTuple):
    name: str
    split: str
    """A label for the report, such as `tuning` or `held-out`."""
    repository: str
    old_commit: str
    later_commit: str
    """The maintainers' commit that is nearest to the default toolchain."""
    root_patterns: tuple[str, ...]
    """The files to build, with the project files that they import."""
    options: str = ""
    uses_mathlib: bool = False


def read_cases(path: Path) -> list[BumpCase]:
    return TypeAdapter(list[BumpCase]).validate_json(path.read_bytes())


def find_clone(clones: Path, repository: str) -> Path:
    """Return the git directory of `repository`, which is at `clones/OWNER+NAME/repo`."""
    return clones / repository.replace("/", "+") / "repo"


def _run_git(clone: Path, *arguments: str) -> str:
    return subprocess.run(
        ["git", "-C", clone, *arguments], check=True, capture_output=True
    ).stdout.decode()


def read_lean_files(clone: Path, commit: str) -> dict[str, str]:
    """Return the text of each Lean file at `commit`, keyed by path."""
    paths = _run_git(clone, "ls-tree", "-r", "-z", "--name-only", commit).split("\0")
    return {
        path: _run_git(clone, "show", f"{commit}:{path}")
        for path in paths
        if path.endswith(".lean")
    }


def _to_path(module: str) -> str:
    return get_module_path(Path(), module).as_posix()


def _imports_unbuilt_module(text: str, mathlib: Path) -> bool:
    """Return whether `text` imports a current module of `mathlib` that has no `.olean` file."""
    paths = (Path(_to_path(name)) for name in list_imports(text))
    return any(
        (mathlib / path).exists()
        and "deprecated_module" not in (mathlib / path).read_text()
        and not (mathlib / ".lake/build/lib/lean" / path.with_suffix(".olean")).exists()
        for path in paths
    )


def select_files(case: BumpCase, clones: Path, mathlib: Path) -> dict[str, str]:
    """Return the old text of the files of `case`.

    `mathlib` may be a partial build, whose `Mathlib.lean` imports only the built modules. It stands
    in for `Mathlib.Tactic`, and a root file that imports an unbuilt module is left out.
    """
    files = {
        path: re.sub(r"^import Mathlib\.Tactic(?![\w.])", "import Mathlib", text, flags=re.M)
        for path, text in read_lean_files(
            find_clone(clones, case.repository), case.old_commit
        ).items()
    }
    pending = [
        path
        for path, text in files.items()
        if any(fnmatch(path, pattern) for pattern in case.root_patterns)
        and not (case.uses_mathlib and _imports_unbuilt_module(text, mathlib))
    ]
    selected: dict[str, str] = {}
    while pending:
        if (path := pending.pop()) in files and path not in selected:
            selected[path] = files[path]
            pending += map(_to_path, list_imports(files[path]))
    return dict(sorted(selected.items()))


def read_included_files(case: BumpCase, clones: Path, files: dict[str, str]) -> dict[str, str]:
    """Return the old text of each file that one of `files` reads with `include_str`, by path."""
    clone = find_clone(clones, case.repository)
    paths = {
        posixpath.normpath(posixpath.join(path, "..", *re.findall(r'"([^"]*)"', argument)))
        for path, text in files.items()
        for argument in re.findall(r'include_str((?:[ (/]*"[^"]*")+)', text)
    }
    return {path: _run_git(clone, "show", f"{case.old_commit}:{path}") for path in paths}


def list_modules(paths: Iterable[str]) -> list[str]:
    return [path.removesuffix(".lean").replace("/", ".") for path in paths]


def write_project(case: BumpCase, files: dict[str, str], root: Path, mathlib: Path) -> None:
    """Write `files` to `root` as a Lake project whose toolchain and dependencies have moved."""
    modules = list_modules(files)
    library = modules[0].partition(".")[0]
    lakefile = f'name = "case"\ndefaultTargets = ["{library}"]\n[leanOptions]\n{case.options}\n'
    lakefile += f'[[lean_lib]]\nname = "{library}"\nglobs = {json.dumps(modules)}\n'
    packages = []
    if case.uses_mathlib:
        lakefile += f'[[require]]\nname = "mathlib"\npath = "{mathlib}"\n'
        inherited = json.loads((mathlib / "lake-manifest.json").read_text())["packages"]
        packages = [
            {"type": "path", "name": "mathlib", "dir": str(mathlib), "inherited": False}
            | {"configFile": "lakefile.lean"},
            *(
                {"type": "path", "name": entry["name"], "configFile": entry["configFile"]}
                | {"dir": str(mathlib / ".lake/packages" / entry["name"]), "inherited": True}
                for entry in inherited
            ),
        ]
    manifest = {"version": "1.2.0", "name": "case", "lakeDir": ".lake", "packages": packages}
    configuration = {
        "lakefile.toml": lakefile,
        "lake-manifest.json": json.dumps(manifest | {"packagesDir": ".lake/packages"}),
        "lean-toolchain": f"leanprover/lean4:v{DEFAULT_VERSION}\n",
    }
    write_files(root, files | configuration)


def write_files(root: Path, files: dict[str, str]) -> None:
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


def commit_old_version(case: BumpCase, clones: Path, root: Path) -> None:
    """Commit the files in `root` with the old toolchain, as they are in a project before a bump."""
    file = root / "lean-toolchain"
    current, clone = file.read_text(), find_clone(clones, case.repository)
    file.write_text(_run_git(clone, "show", f"{case.old_commit}:lean-toolchain"))
    _run_git(root, "init")
    _run_git(root, "add", "--all", "--", ".", ":!.lake")
    identity = "-c", "user.name=Case", "-c", "user.email=case@example.org"
    _run_git(root, *identity, "commit", "--message=Old version")
    file.write_text(current)
