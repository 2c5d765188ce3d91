"""Move a copy of a project to another revision of its toolchain and dependencies."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from proofloom.bump.imports import get_line_ending
from proofloom.core.errors import InvalidInputError
from proofloom.core.hashing import digest_values
from proofloom.core.machine import get_cache_directory
from proofloom.core.terminal import show_spinner
from proofloom.corpora.git import list_remote_tags, read_file, resolve_commit
from proofloom.fix.mirror import MANIFEST_NAME
from proofloom.fix.patch import FileChange
from proofloom.lean_env.lake import run_lake_checked
from proofloom.lean_env.lakefile import find_lakefile, get_package_name
from proofloom.lean_env.toolchain import resolve_toolchain

TOOLCHAIN_NAME = "lean-toolchain"
_LEAN_RELEASE = re.compile(r"v4\.\d+\.\d+(?:-rc\d+)?|nightly-\d{4}-\d\d-\d\d")
_REVISION = re.compile(r"\w[\w./+-]*")

ManifestEntry = dict[str, Any]


def set_required_revision(lakefile_name: str, text: str, package: str, revision: str) -> str:
    """Return the lakefile `text` with its requirement of `package` pinned to `revision`."""
    name, newline = re.escape(package), get_line_ending(text)
    if lakefile_name.endswith(".toml"):
        table_lines = r"(?:(?!\s*\[)[^\n]*\n)*?"
        head = rf"^\[\[require\]\][^\n]*\n(?={table_lines}\s*name\s*=\s*[\"']{name}[\"'])"
        replacements = [
            (rf"({head}{table_lines}\s*rev\s*=\s*)[\"'][^\n]*?[\"']", rf'\1"{revision}"'),
            (rf"({head}{table_lines}\s*name\s*=[^\r\n]*)", rf'\1{newline}rev = "{revision}"'),
        ]
    else:
        head = rf'^\s*require\s+(?:"[^"]*"\s*/\s*)?["«]?{name}(?![\w-])["»]?'
        url, pin = r'\s+from\s+git\s*"[^"]*"', r'(?:git\s*)?"[^"]*"'
        replacements = [
            (rf"({head}{url}\s*@\s*){pin}", rf'\1"{revision}"'),
            (rf"({head}{url})", rf'\1 @ "{revision}"'),
            (rf"({head})(?:\s*@\s*{pin})?(?!\s*(?:from\b|[\"»]))", rf'\1 @ git "{revision}"'),
        ]
    for pattern, template in replacements:
        edited, count = re.subn(pattern, template, text, count=1, flags=re.M)
        if count:
            return edited
    raise InvalidInputError(
        f"Cannot find the requirement of {package!r} in {lakefile_name}. Set its revision "
        "yourself, run `lake update`, and run this command without `--to`."
    )


def _read_manifest(root: Path) -> list[ManifestEntry]:
    try:
        return list(json.loads((root / MANIFEST_NAME).read_bytes())["packages"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidInputError(
            f"`--to` needs a valid {root / MANIFEST_NAME}, which `lake update` creates: {error}"
        ) from error


def _select_dependencies(entries: list[ManifestEntry], revision: str) -> list[ManifestEntry]:
    """Return the direct git dependencies to move to `revision`, Mathlib first."""
    direct = [e for e in entries if e.get("type") == "git" and not e.get("inherited")]
    direct.sort(key=lambda entry: get_package_name(entry) != "mathlib")
    has_mathlib = bool(direct) and get_package_name(direct[0]) == "mathlib"
    if _LEAN_RELEASE.fullmatch(revision):
        others = direct[has_mathlib:]
        return direct[:has_mathlib] + [e for e in others if revision in list_remote_tags(e["url"])]
    if not has_mathlib and len(direct) != 1:
        raise InvalidInputError(
            f"{revision!r} is not a Lean release such as v4.33.0, so it must be a revision of "
            f"Mathlib or of the only git dependency. The project has {len(direct)}, and no Mathlib."
        )
    return direct[:1]


def _copy_sources(root: Path, copy: Path, entries: list[ManifestEntry]) -> None:
    """Make `copy` a copy of `root`, but keep the dependencies that an earlier run fetched."""
    copy.mkdir(parents=True, exist_ok=True)
    for path in copy.iterdir():
        if path.is_symlink() or path.is_file():
            path.unlink()
        elif path.name != ".lake":
            shutil.rmtree(path)
    ignore = shutil.ignore_patterns(".lake", ".git", "node_modules")
    shutil.copytree(root, copy, ignore=ignore, ignore_dangling_symlinks=True, dirs_exist_ok=True)
    for directory in (entry["dir"] for entry in entries if entry.get("type") == "path"):
        if not (link := Path(os.path.normpath(copy / directory))).exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to((root / directory).resolve())


@contextmanager
def open_upgraded_copy(root: Path, revision: str) -> Iterator[tuple[Path, list[FileChange]]]:
    """Yield a copy of the project `root` at `revision`, and the changes to its configuration."""
    lakefile = find_lakefile(root)
    if not _REVISION.fullmatch(revision):
        raise InvalidInputError(f"{revision!r} is not a branch, a tag or a commit")
    if not lakefile or not (root / TOOLCHAIN_NAME).is_file():
        raise InvalidInputError(f"`--to` needs a lakefile and a {TOOLCHAIN_NAME} file in {root}")
    entries = _read_manifest(root)
    dependencies = _select_dependencies(entries, revision)
    names = list(map(get_package_name, dependencies))
    toolchain_text = f"leanprover/lean4:{revision}\n".encode()
    if not _LEAN_RELEASE.fullmatch(revision):
        url = dependencies[0]["url"]
        toolchain_text = read_file(url, resolve_commit(url, revision), TOOLCHAIN_NAME)
    lakefile_text = lakefile.read_bytes().decode(errors="surrogateescape")
    for name in names:
        lakefile_text = set_required_revision(lakefile.name, lakefile_text, name, revision)
    # The copy persists under the project's full path, so that a dependency at `../other` resolves.
    directory = get_cache_directory("bump").resolve() / digest_values(str(root))
    copy = directory / root.relative_to(root.anchor)
    with FileLock(f"{directory}.lock"):
        _copy_sources(root, copy, entries)
        (copy / lakefile.name).write_bytes(lakefile_text.encode(errors="surrogateescape"))
        if toolchain_text:
            (copy / TOOLCHAIN_NAME).write_bytes(toolchain_text)
        if names:
            with show_spinner(f"Updating {', '.join(names)}"):
                run_lake_checked(resolve_toolchain(copy), copy, "update", *names)
        changes = (
            FileChange(
                (root / name).resolve(), (root / name).read_bytes(), (copy / name).read_bytes()
            )
            for name in (TOOLCHAIN_NAME, lakefile.name, MANIFEST_NAME)
        )
        yield copy, [change for change in changes if change.before != change.after]
