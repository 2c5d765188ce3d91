"""Derives the search paths of a Lake workspace whose packages all have the default layout.

`lake env` would take over a second, because a `lakefile.lean` makes it import Lake's own modules.
"""

import json
import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path

from proofloom.lean_env import lakefile

_DIRECTORY_FIELD = re.compile(r"srcDir|buildDir|leanLibDir")
#: An executable's declaration and its indented lines. Its sources are in no search path.
_EXECUTABLE = re.compile(r"^lean_exe\b.*\n(?:[ \t].*\n)*", re.M)


def _has_default_layout(file: Path) -> bool:
    """Return whether the lakefile `file` declares a library, and overrides no directory of one."""
    text = file.read_text("utf-8-sig")
    if file.suffix == ".lean":
        return "lean_lib" in text and not _DIRECTORY_FIELD.search(_EXECUTABLE.sub("", text))
    package = tomllib.loads(text)
    tables = [package, *package["lean_lib"]]
    return all("name" in table and not any(map(_DIRECTORY_FIELD.match, table)) for table in tables)


def _list_lakefiles(directory: Path) -> list[Path]:
    """Return the lakefiles of the workspace in Lake's search order.

    Raise `KeyError` for a git dependency, which Lake may have to fetch first.
    """
    entries: dict[str, dict[str, str]] = {}
    manifest, overrides = directory / "lake-manifest.json", directory / lakefile.OVERRIDES_PATH
    for file in (manifest, overrides) if overrides.exists() else (manifest,):
        entries |= {entry["name"]: entry for entry in json.loads(file.read_bytes())["packages"]}
    files = []
    for entry in (*reversed(entries.values()), {"dir": "."}):
        package = directory / entry["dir"]
        name = entry.get("configFile", "lakefile")
        default_file = lakefile.find_lakefile(package) if name == "lakefile" else None
        files.append(default_file or package / name)
    return files


def derive_search_paths(directory: Path) -> dict[str, str] | None:
    """Return `LEAN_PATH` and `LEAN_SRC_PATH` of the project in `directory`, or None.

    None means that Lake must be asked, or that it starts fast enough to be asked.
    """
    # Lake reports a missing or malformed file.
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        files = _list_lakefiles(directory)
        is_slow = any(file.suffix == ".lean" for file in files[:-1])
        if is_slow and all(map(_has_default_layout, files)):
            packages = [str(file.parent) for file in files]
            return {
                "LEAN_PATH": os.pathsep.join(f"{path}/.lake/build/lib/lean" for path in packages),
                "LEAN_SRC_PATH": os.pathsep.join(packages),
            }
    return None
