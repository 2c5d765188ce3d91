"""Patterns for the errors of Lean that both `fix` and `bump` react to. Group 1 is a name."""

import re

from proofloom.lean_env.syntax import NAME_PATTERN

UNKNOWN_NAME = re.compile(
    r"(?:[Uu]nknown (?:identifier|constant|namespace)|does not contain|The identifier) "
    rf"[`']@?({NAME_PATTERN})✝?[`']"
)
DUPLICATE_NAME = re.compile(r"[`']([^`\s]+)[`'] has already been declared")
#: The name is the kind of a syntax that has no elaborator or macro.
UNIMPLEMENTED_SYNTAX = re.compile(r"[`']([^`\s]+)[`'] has not been implemented")
