"""Compare two commits of a Lake project by the files that determine its compiled modules."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from proofloom.corpora import git

_PACKAGE_METADATA_KEYS = frozenset(
    {"version", "versionTags", "description", "keywords", "homepage", "license", "readmeFile"}
)
_DEPENDENCY_KEYS = ("name", "type", "rev", "subDir", "dir", "configFile")


def _parse_toolchain_series(text: str) -> object:
    """Return the toolchain name without its patch number. A Lean patch release only fixes bugs."""
    name = text.strip().removeprefix("leanprover/lean4:")
    release = re.fullmatch(r"v?(\d+\.\d+)\.\d+", name)
    return release[1] if release else name


def _parse_build_configuration(text: str) -> object:
    return {
        key: value
        for key, value in tomllib.loads(text).items()
        if key not in _PACKAGE_METADATA_KEYS
    }


def _parse_pinned_dependencies(text: str) -> object:
    packages = json.loads(text)["packages"]
    return sorted([str(package.get(key)) for key in _DEPENDENCY_KEYS] for package in packages)


_PARSERS_BY_FILE_NAME: dict[str, Callable[[str], object]] = {
    "lean-toolchain": _parse_toolchain_series,
    "lakefile.toml": _parse_build_configuration,
    "lake-manifest.json": _parse_pinned_dependencies,
}


def have_same_build_inputs(url: str, old_commit: str, new_commit: str) -> bool:
    """Return whether the commits have the same Lean files, options, dependencies and Lean series.

    Both commits must be fetched from `url`.
    """
    paths = git.list_changed_paths(url, old_commit, new_commit)
    if paths is None or any(path.endswith(".lean") for path in paths):
        return False
    for path in paths:
        if parse := _PARSERS_BY_FILE_NAME.get(PurePosixPath(path).name):
            try:
                old, new = (
                    parse(git.read_file(url, commit, path).decode("utf-8-sig"))
                    for commit in (old_commit, new_commit)
                )
            except (ValueError, KeyError, TypeError, AttributeError):
                # The file is malformed, or absent from one commit. Lake reports any error.
                return False
            if old != new:
                return False
    return True
