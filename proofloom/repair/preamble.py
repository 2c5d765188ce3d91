"""Separation of the declaration in a model's reply from the commands around it."""

import re

from proofloom.lean_env.leading_commands import (
    PREAMBLE_COMMAND,
    SCOPE_KEYWORDS,
    find_leading_commands,
)
from proofloom.repair.proofs import convert_crlf_to_lf

_END_COMMAND = re.compile(r"(?:end(?:[ \t]+\S+)?)?\s*")


def split_reply(reply: str) -> tuple[list[str], str]:
    """Return the `open` and `set_option` commands of a reply's preamble, and its declaration.

    The rest of the preamble, and the `end` commands that close its sections, are dropped.
    """
    text = convert_crlf_to_lf(reply)
    if not (spans := list(find_leading_commands(text, PREAMBLE_COMMAND))):
        return [], text
    commands = (text[start:end] for start, end in spans)
    lines = text[spans[-1][1] :].split("\n")
    while lines and _END_COMMAND.fullmatch(lines[-1]):
        lines.pop()
    return [command for command in commands if re.match(SCOPE_KEYWORDS, command)], "\n".join(lines)
