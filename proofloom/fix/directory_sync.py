"""Synchronise a package's directory to a scratch directory, linking what Lake never overwrites.

A package can have 100,000 files, so this module uses strings and `os` instead of `pathlib`.
"""
# ruff: noqa: PTH103, PTH108, PTH113, PTH114, PTH211

import os
import shutil
from collections import defaultdict
from typing import Literal

#: Lake deletes these before it rebuilds a module, so it never writes through a symlink to one.
ARTIFACT_SUFFIXES = (".olean", ".olean.server", ".olean.private", ".ilean", ".ir", ".ir.sig", ".c")
#: Lake deletes these too, unless it restores the module from its artifact cache.
HASH_SUFFIXES = tuple(f"{suffix}.hash" for suffix in ARTIFACT_SUFFIXES)
#: A build does not read these.
_SKIPPED_SUFFIXES = (".setup.json", ".nobuild", ".ltar", ".ltar.hash")
#: A larger file is symlinked or skipped instead of copied.
MAX_COPY_BYTES = 2**20
#: In each build directory: a symlink to the original directory. The links of files go through it,
#: because a short link is stored in its inode and needs no disk block.
ORIGINAL_LINK_NAME = ".original"

#: `linked` is for a dependency whose sources nothing edits, and `git` for a `.git` directory.
SourceKind = Literal["copied", "linked", "git", "objects"]
#: For each build directory and module name, a signature of the original's files.
BuildIndex = dict[str, dict[str, str]]


def sync_sources(
    original: str, destination: str, kind: SourceKind, ancestors: tuple[str, ...]
) -> list[str]:
    """Make `destination` match `original` outside `.lake`, and return the nested packages' paths.

    Nested packages are not synchronised. A directory that resolves to one of `ancestors` is
    skipped, which ends a cycle of symlinks.
    """
    resolved, entries = os.path.realpath(original), _list_entries(original)
    if resolved in ancestors:
        return []
    is_top_level = len(ancestors) == 1
    existing = _prepare_directory(destination)
    for name in existing.keys() - entries.keys() - {".lake"}:
        _delete_entry(existing[name])
    packages = []
    for name, entry in entries.items():
        target, old = f"{destination}/{name}", existing.get(name)
        if not entry.is_dir():
            is_linked = kind == "objects" or (kind == "linked" and name.endswith(".lean"))
            _sync_file(entry, target, old, is_linked, always_copy=kind == "git")
        elif name in ("node_modules", ".lake", ".git") or (is_top_level and name.startswith(".")):
            continue
        elif any(os.path.isfile(f"{entry.path}/lakefile.{ending}") for ending in ("lean", "toml")):
            packages.append(entry.path)
        elif kind == "linked" and f"{name}.lean" in entries:
            _sync_file(entry, target, old, is_linked=True, always_copy=False)
        else:
            child_kind = "objects" if (kind, name) == ("git", "objects") else kind
            packages += sync_sources(entry.path, target, child_kind, (*ancestors, resolved))
    return packages


def _sync_file(
    entry: os.DirEntry[str],
    target: str,
    old: os.DirEntry[str] | None,
    is_linked: bool,
    always_copy: bool,
) -> None:
    if not is_linked and not (entry.is_file() and os.access(entry, os.R_OK)):
        return
    is_linked = is_linked or (not always_copy and entry.stat().st_size > MAX_COPY_BYTES)
    if old:
        if old.is_symlink() if is_linked else _is_current_copy(old, entry):
            return
        _delete_entry(old)
    if is_linked:
        os.symlink(entry.path, target)
    else:
        shutil.copy2(entry, target)


def _is_current_copy(copy: os.DirEntry[str], original: os.DirEntry[str]) -> bool:
    new, old = copy.stat(follow_symlinks=False), original.stat()
    # The change time detects an edit whose tool restored the modification time.
    return (new.st_mtime_ns, new.st_size) == (old.st_mtime_ns, old.st_size) and (
        new.st_ctime_ns >= old.st_ctime_ns
    )


def sync_build_directory(
    original: str, destination: str, linked_suffixes: tuple[str, ...], index: BuildIndex
) -> None:
    """Mirror the files of each module whose originals differ from `index`, and update `index`.

    The other modules keep what Lake built in `destination`. A module's files are replaced together,
    because Lake trusts a trace to describe the artifacts beside it.
    """
    modules, old_modules = defaultdict(list), defaultdict(list)
    existing = _prepare_directory(destination)
    if existing.pop(ORIGINAL_LINK_NAME, None) is None:
        os.symlink(original, f"{destination}/{ORIGINAL_LINK_NAME}")
    entries = _list_entries(original)
    for name, entry in entries.items():
        if entry.is_dir(follow_symlinks=False):
            sync_build_directory(entry.path, f"{destination}/{name}", linked_suffixes, index)
        elif entry.is_file() and not name.endswith(_SKIPPED_SUFFIXES):
            modules[name.partition(".")[0]].append(entry)
    for name, entry in existing.items():
        if not entry.is_dir(follow_symlinks=False):
            old_modules[name.partition(".")[0]].append(entry)
        elif name not in entries and f"{destination}/{name}" in index:
            sync_build_directory(f"{original}/{name}", entry.path, linked_suffixes, index)
    old_signatures = index.get(destination, {})
    signatures = index[destination] = {
        name: _compute_signature(files) for name, files in modules.items()
    }
    for name in signatures.keys() | old_signatures.keys():
        if signatures.get(name) == old_signatures.get(name) and name in old_modules:
            continue
        for entry in old_modules.get(name, ()):
            os.unlink(entry)
        for entry in modules.get(name, ()):
            target = f"{destination}/{entry.name}"
            if entry.name.endswith(linked_suffixes):
                os.symlink(f"{ORIGINAL_LINK_NAME}/{entry.name}", target)
            elif entry.stat().st_size <= MAX_COPY_BYTES and os.access(entry, os.R_OK):
                shutil.copy2(entry, target)


def _compute_signature(files: list[os.DirEntry[str]]) -> str:
    """Return a text that changes when Lake rebuilds or deletes one of a module's `files`."""
    # A trace changes with every artifact in its directory. A C file has no trace beside it.
    times = (
        entry.stat().st_ctime_ns
        for entry in files
        if entry.name.endswith(".c") or not entry.name.endswith(ARTIFACT_SUFFIXES + HASH_SUFFIXES)
    )
    return f"{len(files)} {max(times, default=0)}"


def _list_entries(directory: str) -> dict[str, os.DirEntry[str]]:
    """Return the entries of `directory` by name, or none if it is missing or unreadable."""
    if not os.access(directory, os.R_OK | os.X_OK):
        return {}
    return {entry.name: entry for entry in os.scandir(directory)}


def _prepare_directory(directory: str) -> dict[str, os.DirEntry[str]]:
    """Make `directory` a real directory, never a link to an original, and return its entries."""
    if os.path.islink(directory) or os.path.isfile(directory):
        os.unlink(directory)
    os.makedirs(directory, exist_ok=True)
    return _list_entries(directory)


def _delete_entry(entry: os.DirEntry[str]) -> None:
    if entry.is_dir(follow_symlinks=False):
        shutil.rmtree(entry)
    else:
        os.unlink(entry)
