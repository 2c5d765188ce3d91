"""Mirror a Lake project and its dependencies in a scratch directory, with their builds."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from proofloom.core.errors import InvalidInputError
from proofloom.core.files import write_atomically
from proofloom.fix.directory_sync import (
    ARTIFACT_SUFFIXES,
    HASH_SUFFIXES,
    BuildIndex,
    SourceKind,
    sync_build_directory,
    sync_sources,
)
from proofloom.fix.scratch import replace_file
from proofloom.lean_env.lakefile import OVERRIDES_PATH, find_lakefile, get_package_name

MANIFEST_NAME = "lake-manifest.json"
_INDEX_NAME = ".builds.json"


class ProjectMirror:
    """Mirrors projects under their full paths, so that a dependency at `../other` resolves.

    The project's own sources are copied. Those of its dependencies, and all compiled modules, are
    symlinked. Mirroring a project again transfers only what has changed.
    """

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._packages: set[Path] = set()
        self._build_index: BuildIndex = _read_json(scratch / _INDEX_NAME)

    def get_mirror_path(self, original: Path) -> Path:
        return self._scratch / original.relative_to(original.anchor)

    def get_original_path(self, mirror_path: Path) -> Path:
        return Path(self._scratch.anchor) / mirror_path.relative_to(self._scratch)

    def add_project(self, root: Path) -> Path:
        """Mirror the project in `root` and its dependencies, and return the mirror's root."""
        try:
            self._add_package(root, "copied")
            self._add_git_dependencies(root)
            for package in self._packages:
                self._copy_compiled_lakefiles(package)
            toolchain_files = (directory / "lean-toolchain" for directory in (root, *root.parents))
            if toolchain_file := next((file for file in toolchain_files if file.is_file()), None):
                copy = self.get_mirror_path(root) / toolchain_file.name
                replace_file(copy, toolchain_file.read_bytes())
            with write_atomically(self._scratch / _INDEX_NAME) as index_file:
                index_file.write_text(json.dumps(self._build_index))
        except OSError as error:
            raise InvalidInputError(f"Cannot copy {root} to {self._scratch}: {error}") from error
        return self.get_mirror_path(root)

    def copy_linked_hashes(self) -> None:
        """Replace the symlinks to hash files by copies, so that any Lake command is safe."""
        for directory in self._build_index:
            for link in Path(directory).glob("*.hash"):
                if link.is_symlink() and link.is_file():
                    replace_file(link, link.read_bytes())

    def _add_package(self, package: Path, kind: SourceKind) -> None:
        if package in self._packages:
            return
        self._packages.add(package)
        mirror = self.get_mirror_path(package)
        # An enclosing directory may be a link that an earlier run made.
        for parent in reversed(mirror.relative_to(self._scratch).parents):
            if (self._scratch / parent).is_symlink():
                (self._scratch / parent).unlink()
        nested_packages = sync_sources(str(package), str(mirror), kind, (str(self._scratch),))
        lakefile = find_lakefile(package)
        links_hashes = (
            kind == "linked" and lakefile and b"enableArtifactCache" not in lakefile.read_bytes()
        )
        build_directory = Path(".lake/build")
        if (package / build_directory).is_dir() or str(
            mirror / build_directory
        ) in self._build_index:
            sync_build_directory(
                str(package / build_directory),
                str(mirror / build_directory),
                ARTIFACT_SUFFIXES + (HASH_SUFFIXES if links_hashes else ()),
                self._build_index,
            )
        for nested in map(Path, nested_packages):
            # A symlink may lead back to an enclosing package.
            if not package.resolve().is_relative_to(nested.resolve()):
                self._add_package(nested, "linked")
        for file in filter(None, (lakefile, package / MANIFEST_NAME)):
            for path_text in _iter_referenced_paths(file):
                copy = self.get_mirror_path(file)
                mirrored_text = self._add_path_dependency(package, path_text)
                if mirrored_text != path_text:
                    old, new = f'"{path_text}"'.encode(), json.dumps(mirrored_text).encode()
                    replace_file(copy, copy.read_bytes().replace(old, new))

    def _add_path_dependency(self, package: Path, path_text: str) -> str:
        """Mirror the package at `path_text`, and return the text that names it in the mirror."""
        dependency = Path(os.path.normpath(package / path_text))
        if find_lakefile(dependency):
            # A linked directory must not contain a package that Lake builds.
            is_enclosing = package.is_relative_to(dependency)
            self._add_package(dependency, "copied" if is_enclosing else "linked")
        return str(self.get_mirror_path(dependency)) if Path(path_text).is_absolute() else path_text

    def _add_git_dependencies(self, root: Path) -> None:
        """Mirror the clones that the manifest of `root` lists.

        A clone at the manifest's revision is overridden as a path dependency, so that Lake runs no
        git command on its symlinks. Any other clone is copied, for Lake to update.
        """
        manifest, overrides = _read_json(root / MANIFEST_NAME), {}
        for entry in manifest.get("packages", ()):
            if entry.get("type") != "git":
                continue
            directory_name = manifest.get("packagesDir") or ".lake/packages"
            clone = Path(os.path.normpath(root / directory_name / get_package_name(entry)))
            if not (head := clone / ".git/HEAD").is_file():
                continue
            is_current = head.read_text().strip() == entry.get("rev")
            self._add_package(clone, "linked" if is_current else "copied")
            sync_sources(
                str(clone / ".git"), str(self.get_mirror_path(clone) / ".git"), "git", ("", "")
            )
            if is_current:
                directory = self.get_mirror_path(clone) / (entry.get("subDir") or "")
                overrides[entry["name"]] = entry | {"type": "path", "dir": str(directory)}
        for entry in _read_json(root / OVERRIDES_PATH).get("packages", ()):
            if entry.get("type") == "path":
                entry["dir"] = self._add_path_dependency(root, entry["dir"])
            overrides[entry["name"]] = entry
        file = self.get_mirror_path(root) / OVERRIDES_PATH
        file.unlink(missing_ok=True)
        if overrides:
            file.parent.mkdir(exist_ok=True)
            version = manifest.get("version", "1.1.0")
            file.write_text(json.dumps({"version": version, "packages": [*overrides.values()]}))

    def _copy_compiled_lakefiles(self, package: Path) -> None:
        """Copy each compiled lakefile that the mirror lacks, unless it holds an original's path.

        Mathlib's takes seconds to compile. Lake checks a compiled lakefile against its source.
        """
        for file in (
            *package.glob(".lake/lakefile.olean"),
            *package.glob(".lake/config/*/*.olean"),
        ):
            copy, trace = self.get_mirror_path(file), file.with_suffix(".olean.trace")
            if not copy.exists() and trace.is_file():
                data = file.read_bytes()
                if not any(bytes(other) in data for other in self._packages):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(trace, self.get_mirror_path(trace))
                    copy.write_bytes(data)


def _read_json(file: Path) -> dict[str, Any]:
    """Return the object in `file`, or an empty one. Lake reports a malformed manifest itself."""
    with suppress(FileNotFoundError, ValueError):
        if isinstance(value := json.loads(file.read_bytes()), dict):
            return value
    return {}


def _iter_referenced_paths(file: Path) -> Iterator[str]:
    """Yield the paths in the lakefile or manifest `file` that name a package or `packagesDir`."""
    text = file.read_text("utf-8", errors="replace") if file.is_file() else ""
    # A lakefile in Lean joins a path's parts with `/`.
    text = re.sub(r'"\s*/\s*"', "/", text)
    for key, path_text in re.findall(r'(packagesDir\W*?)?"((?:\.\.|/)[^"\n\0]{0,200})"', text):
        directory = file.parent / path_text
        # Lake would create a missing `packagesDir`, so its path is always redirected.
        if key or (directory.is_dir() and find_lakefile(directory)):
            yield path_text


def remove_build_directories(search_path: tuple[Path, ...]) -> None:
    """Delete each `.lake/build` directory that contains an entry of `search_path`.

    Mathlib's cache tool, unlike Lake, would write through the symlinks in them.
    """
    for directory in search_path:
        if build := next((path for path in directory.parents if path.match(".lake/build")), None):
            shutil.rmtree(build, ignore_errors=True)
