"""Descriptions of declarations from the bullet lists of module docstrings, as training pairs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

_MODULE_DOCSTRING = re.compile(r"/-!(.*?)-/", re.DOTALL)
_BULLET = re.compile(r"^ *[*-] +(.+(?:\n(?! *[*-] |#).+)*)", re.MULTILINE)
#: Matches "`name args`, `other_name`: description", and captures the name and the description.
_DESCRIPTION = re.compile(
    r"`([^`\s]+)[^`]*`(?:,? ?(?:and |or |/ ?)?`[^`]+`)*\s*"
    r"(?:[:,–—-]+|is\b|are\b|(?:states|says|shows) that)?\s*(.{8,})"
)


def iter_module_descriptions(root: Path, modules: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield a name and its description for each bullet in the library directory `root`.

    `modules` gives each declaration's module by name. A bullet is skipped unless it starts with
    the name, or the suffix of the name, of exactly one of them.
    """
    names_by_suffix = defaultdict(list)
    for name in modules:
        parts = name.split(".")
        for start in range(len(parts)):
            names_by_suffix[".".join(parts[start:])].append(name)
    for file in sorted(root.rglob("*.lean")):
        module = ".".join(file.relative_to(root.parent).with_suffix("").parts)
        docstrings = "\n\n".join(_MODULE_DOCSTRING.findall(file.read_text(encoding="utf-8")))
        for bullet in _BULLET.findall(docstrings):
            if match := _DESCRIPTION.match(" ".join(bullet.split())):
                suffix, description = match.groups()
                names = names_by_suffix.get(suffix, [])
                local_names = [name for name in names if modules[name] == module]
                if len(names := local_names or ([suffix] if suffix in modules else names)) == 1:
                    yield names[0], description
