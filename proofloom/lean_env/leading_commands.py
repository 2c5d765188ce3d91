"""Separation of a declaration from the commands that precede it in a file.

Imported rows have no project in which Lean could parse them, so this module uses regular
expressions.
"""

import re
from collections.abc import Iterator

from proofloom.lean_env.syntax import mask_comments_and_literals

_IMPORT = r"module|prelude|(?:public\s+)?(?:meta\s+)?import"
SCOPE_KEYWORDS = r"open|set_option"
_CONTEXT = (
    r"universe|variable|namespace|(?:@\[expose\]\s+)?(?:public\s+)?(?:noncomputable\s+)?section"
)
_DECLARATION_START = (
    r"@\[|(?:theorem|lemma|example|def|abbrev|instance|private|protected|noncomputable|nonrec)\b"
)


def _compile_command_pattern(keywords: str) -> re.Pattern[str]:
    """Return a pattern for one command: its first line and any indented continuation lines."""
    any_keyword = f"{_IMPORT}|{SCOPE_KEYWORDS}|{_CONTEXT}"
    continuation = rf"\n[ \t]+(?!\s|{_DECLARATION_START}|(?:{any_keyword})\b).+"
    return re.compile(rf"\s*((?:{keywords})(?![\w'.]).*(?:{continuation})*)")


_HEADER_COMMAND = _compile_command_pattern(f"{_IMPORT}|{SCOPE_KEYWORDS}")
PREAMBLE_COMMAND = _compile_command_pattern(f"{_IMPORT}|{SCOPE_KEYWORDS}|{_CONTEXT}")
#: `open Nat in` is part of the declaration that follows it.
_JOINS_DECLARATION = re.compile(r"(?<![\w'.])(?:in|theorem|lemma)(?![\w'.])")


def find_leading_commands(text: str, pattern: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    """Yield the start and end offsets of each command matching `pattern` at the start of `text`."""
    code, offset = mask_comments_and_literals(text), 0
    while (match := pattern.match(code, offset)) and not _JOINS_DECLARATION.search(match[1]):
        offset = match.start(1) + len(match[1].rstrip())
        yield match.start(1), offset


def strip_header(text: str) -> tuple[str, int]:
    """Return `text` without its leading `import`, `open` and `set_option` commands.

    The second result is the number of lines removed. `text` must have LF line ends.
    """
    if not (commands := list(find_leading_commands(text, _HEADER_COMMAND))):
        return text, 0
    remainder = re.sub(r"\A\s*\n", "", text[commands[-1][1] :])
    return remainder, text.count("\n") - remainder.count("\n")
