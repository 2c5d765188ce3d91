"""Scans the header of a Lean file for its imports and their modifiers, without running Lean."""

import re
from collections.abc import Iterator

from proofloom.lean_env.syntax import NAME_PATTERN, mask_comments

_IMPORT = re.compile(
    rf"\s*(?:(?:module|prelude)\s+)*"
    rf"(?P<keywords>(?:public\s+)?(?:meta\s+)?import\s+(?:all\s+)?)(?P<module>{NAME_PATTERN})"
)
#: Matches the start of a file that uses the module system, once its comments are masked.
MODULE_KEYWORD = re.compile(r"\s*module\b")


def iter_imports(text: str) -> Iterator[re.Match[str]]:
    """Yield the match of each import in `text`, with the groups `keywords` and `module`."""
    # Masking a whole file would dominate a walk through Mathlib's imports.
    last_line = re.compile(r"import\s*[^\n]*").match(text, max(text.rfind("import"), 0))
    header = text[: last_line.end()] if last_line else ""
    code, offset = mask_comments(header.replace("\ufeff", " ", 1)), 0
    while match := _IMPORT.match(code, offset):
        offset = match.end()
        yield match


def is_exported_import(match: re.Match[str]) -> bool:
    """Return whether a match of `iter_imports` is public, or in a file that is not a `module`."""
    return "public" in match["keywords"] or not MODULE_KEYWORD.match(match.string)
