"""Converts between module names, as Lean prints them, and file paths."""

import re
from collections.abc import Iterable
from pathlib import Path

_LETTER = "A-Za-z_α-κμ-ωΑ-ΟΡΤ-Ωϊ-ϻἀ-῾℀-⅏𝒜-𝖟À-ÖØ-öø-ſ"
_PLAIN_COMPONENT = re.compile(f"[{_LETTER}][{_LETTER}0-9'!?₀-₉ₐ-ₜᵢ-ᵪⱼ]*")


def split_name(name: str) -> list[str]:
    return [quoted or plain for quoted, plain in re.findall(r"«([^»]*)»|([^.]+)", name)]


def join_module_name(parts: Iterable[str]) -> str:
    return ".".join(part if _PLAIN_COMPONENT.fullmatch(part) else f"«{part}»" for part in parts)


def has_name_prefix(name: str, prefix: str) -> bool:
    """Return whether the components of `name` start with those of `prefix`.

    The prefix `Init.Data.List` matches neither `Init.Data` nor `Init.Data.Lists`.
    """
    return not prefix or name == prefix or name.startswith(f"{prefix}.")


def get_module_path(directory: Path, name: str, suffix: str = ".lean") -> Path:
    return directory / ("/".join(split_name(name)) + suffix)


def find_module_files(directory: Path, root: str) -> dict[str, Path]:
    """Return the source files in `directory` whose module names have the prefix `root`."""
    files = [
        get_module_path(directory, root),
        *get_module_path(directory, root, "").rglob("*.lean"),
    ]
    depth = len(directory.parts)
    return {
        join_module_name((*file.parts[depth:-1], file.stem)): file
        for file in files
        if file.is_file() and not file.name.startswith(".")
    }
