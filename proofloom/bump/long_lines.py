"""Wrap the lines that a file's migrations have made too long."""

import re
from collections.abc import Sequence
from dataclasses import replace

from proofloom.bump.command_state import CommandState
from proofloom.bump.partial_compilation import compile_commands
from proofloom.bump.records import Migration
from proofloom.fix.compiler import CompileText
from proofloom.fix.line_wrapping import wrap_lengthened_lines


def _update_migration(migration: Migration, state: CommandState) -> Migration:
    """Return `migration` with the line breaks that its edit has in the text of `state`."""
    if not (migration.applied and migration.after and migration.name == state.command.name):
        return migration
    pattern = r"^ *" + r"\s+".join(map(re.escape, migration.after.split()))
    match = re.search(pattern, state.applied_text, re.M)
    return replace(migration, after=match[0]) if match else migration


def wrap_commands(
    states: Sequence[CommandState],
    originals: Sequence[str],
    migrations: list[Migration],
    compile_text: CompileText,
) -> list[Migration]:
    """Wrap each of `states` that gets no new error from it, and return the updated `migrations`.

    `originals` are the texts of `states` before any migration.
    """
    texts = {
        state: wrapped
        for state, original in zip(states, originals, strict=True)
        if state.applied_text != original and not state.proposals
        if (wrapped := wrap_lengthened_lines(original, state.applied_text)) != state.applied_text
    }
    for state, diagnostics in compile_commands(states, texts, compile_text).items():
        errors = {error.headline for error in diagnostics if error.is_error}
        if errors <= {error.headline for error in state.errors}:
            state.applied_text = texts[state]
            migrations = [_update_migration(migration, state) for migration in migrations]
    return migrations
