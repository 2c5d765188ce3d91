"""Trace a diagnostic to its cause in an earlier command of the file, which itself compiles."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from proofloom.bump.command_state import CommandState, FailingUse
from proofloom.bump.deprecations import parse_deprecated_name
from proofloom.bump.migrations import QUOTATION_RULES, RESULT_TYPE_RULES
from proofloom.bump.migrations.candidates import CommandDiagnostic, Rule
from proofloom.bump.migrations.names import list_unknown_names
from proofloom.bump.migrations.suspects import is_type_error
from proofloom.bump.removed_definitions import VALUE_KEYWORDS
from proofloom.fix.commands import Command, compile_component_pattern

#: The number of a definition's last lines whose functions are looked up in the history.
MAX_RESULT_LINES = 3
_MACRO_KEYWORDS = (
    *("macro", "macro_rules", "elab", "elab_rules"),
    *("notation", "infix", "infixl", "infixr", "prefix", "postfix"),
)


class TracedDiagnostic(NamedTuple):
    state: CommandState
    """The command that may be the cause."""
    diagnostic: CommandDiagnostic
    """The diagnostic of `use`, as if Lean had reported it in `state`."""
    rules: Sequence[Rule]
    use: FailingUse


def has_inferred_type(command: Command) -> bool:
    return bool(command.name) and command.keyword in VALUE_KEYWORDS and not command.conclusion


def iter_result_diagnostics(definition: Command, details: str) -> Iterator[CommandDiagnostic]:
    """Yield a type mismatch with `details` at each of the last lines of `definition`'s value."""
    lines = list(re.compile(r"\S.*").finditer(definition.code, definition.value_offset or 0))
    for line in reversed(lines[-MAX_RESULT_LINES:]):
        yield CommandDiagnostic(f"Type mismatch\n{details}", line.start(), None, is_error=True)


def _trace_to_definitions(
    use: FailingUse, earlier_states: Sequence[CommandState]
) -> Iterator[TracedDiagnostic]:
    """Trace a type error to each definition with no result type, also through other such ones.

    Such a definition still compiles when a function in it returns another type.
    """
    users = [use.state.command]
    for state in reversed(earlier_states):
        command = state.command
        if has_inferred_type(command) and any(u.mentions(command.name or "") for u in users):
            users.append(command)
            for diagnostic in iter_result_diagnostics(command, use.diagnostic.message):
                yield TracedDiagnostic(state, diagnostic, RESULT_TYPE_RULES, use)


def _trace_to_macros(
    use: FailingUse, earlier_states: Sequence[CommandState]
) -> Iterator[TracedDiagnostic]:
    """Trace an unknown or deprecated name that `use` does not spell to each macro that does."""
    command, message = use.state.command, use.diagnostic.message
    unknown = (full_names[0] for full_names in list_unknown_names(command, message))
    name = parse_deprecated_name(message) or next(unknown, None)
    if not name or command.mentions(name):
        return
    for state in reversed(earlier_states):
        if state.command.keyword in _MACRO_KEYWORDS:
            for match in compile_component_pattern(name).finditer(state.command.code):
                diagnostic = use.diagnostic._replace(start=match.start(), stop=None)
                yield TracedDiagnostic(state, diagnostic, QUOTATION_RULES, use)


def iter_traced_diagnostics(states: Sequence[CommandState]) -> Iterator[TracedDiagnostic]:
    for index, state in enumerate(states):
        for diagnostic in state.diagnostics:
            use = FailingUse(state, diagnostic)
            earlier = [other for other in states[:index] if not (other.errors or other.proposals)]
            yield from _trace_to_macros(use, earlier)
            if state.errors[:1] == [diagnostic] and is_type_error(diagnostic):
                yield from _trace_to_definitions(use, earlier)
