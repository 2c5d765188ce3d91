"""Parses the libraries and Lean options of a Lake configuration in TOML form."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from proofloom.lean_env.module_names import join_module_name, split_name
from proofloom.lean_env.project import Library

LakeConfig = dict[str, Any]
#: In the order in which Lake tries them.
LAKEFILE_NAMES = ("lakefile.lean", "lakefile.toml")
#: Lake prefers the entries of this file to those of the manifest.
OVERRIDES_PATH = Path(".lake/package-overrides.json")


def find_lakefile(directory: Path) -> Path | None:
    files = (directory / name for name in LAKEFILE_NAMES)
    return next((file for file in files if file.is_file()), None)


def get_package_name(package: LakeConfig) -> str:
    return str(package["name"]).strip("«»")


def parse_libraries(directory: Path, package: LakeConfig) -> list[Library]:
    """Return the libraries of `package` in Lake's search order: the last declared is first."""
    declared = package.get("lean_lib", [])
    default_targets = {library["name"] for library in declared} & set(
        package.get("defaultTargets", [])
    )
    libraries = []
    for library in reversed(declared):
        roots = [_normalize_name(root) for root in library.get("roots", [library["name"]])]
        declared_globs = library.get("globs", roots)
        globs = [
            _normalize_glob(glob)
            for glob in ([declared_globs] if isinstance(declared_globs, str) else declared_globs)
        ]
        libraries.append(
            Library(
                get_package_name(package),
                (directory / package.get("srcDir", "") / library.get("srcDir", "")).resolve(),
                tuple(
                    dict.fromkeys([*roots, *(_normalize_name(glob.rstrip("*+")) for glob in globs)])
                ),
                tuple(globs) if library["name"] in default_targets or not default_targets else (),
                parse_lean_options(package, library),
            )
        )
    return libraries


def parse_executables(directory: Path, package: LakeConfig) -> Iterator[Library]:
    """Yield the root module of each executable of `package`, as a library."""
    for executable in package.get("lean_exe", []):
        roots = (_normalize_name(executable.get("root", executable["name"])),)
        is_default = executable["name"] in (package.get("defaultTargets") or [executable["name"]])
        yield Library(
            get_package_name(package),
            (directory / package.get("srcDir", "") / executable.get("srcDir", "")).resolve(),
            roots,
            roots if is_default else (),
            parse_lean_options(package, executable),
        )


def _normalize_name(text: str) -> str:
    return join_module_name(split_name(text))


def _normalize_glob(text: str) -> str:
    stem = text.removesuffix(".*").removesuffix(".+")
    return _normalize_name(stem) + text[len(stem) :]


def parse_lean_options(*configs: LakeConfig) -> tuple[tuple[str, str], ...]:
    """Return the merged Lean options of `configs`. A later one overrides an earlier one."""
    options: dict[str, str] = {}
    for config in configs:
        arguments = [*config.get("weakLeanArgs", []), *config.get("moreLeanArgs", [])]
        for argument, next_argument in pairwise([*arguments, ""]):
            if argument.startswith("-D"):
                name, _, value = (argument[2:] or next_argument).partition("=")
                options[name] = value
    for config in configs:
        options.update(_flatten_options(config.get("leanOptions", {})))
    return tuple(sorted(options.items()))


def _flatten_options(table: LakeConfig | list[LakeConfig]) -> Iterator[tuple[str, str]]:
    if isinstance(table, list):
        table = {option["name"]: option["value"] for option in table}
    for name, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{inner}", text) for inner, text in _flatten_options(value))
        else:
            yield name, str(value).lower() if isinstance(value, bool) else str(value)
