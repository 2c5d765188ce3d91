"""A rule for a variable that `autoImplicit` used to bind, and whose name a library now declares."""

import re

from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.references import is_bound
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import NAME
from proofloom.repair.edits import Edit


def bind_captured_variable(context: RuleContext) -> Candidates:
    """Yield an implicit binder for a name of a signature that is now a library's definition.

    The signature must have a type error at the name. The edit is applied only if the history has
    no such definition in its oldest snapshot, and no version with another signature.
    """
    command, (message, start, *_), knowledge = (
        context.command,
        context.diagnostic,
        context.knowledge,
    )
    is_mismatch = re.match(r"(?:Application t|T)ype mismatch", message)
    if not (context.allows_auto_bound and is_mismatch and command.head and command.value_offset):
        return
    match = NAME.match(command.code, start, command.value_offset)
    if not match or "." in (name := match[0]) or is_bound(command, name):
        return
    if name in knowledge.variable_names:
        return
    full_names = command.scope.list_full_names(name)
    current = next(filter(None, map(knowledge.sources.find_declaration, full_names)), None)
    if not current or not knowledge.project_full_names.isdisjoint(full_names):
        return
    was_retyped = knowledge.successors.find_old_version(
        full_names, lambda old: old.signature.split() != current.signature.split()
    )
    is_new = any(history.was_added(current) for history in knowledge.successors.histories)
    explanation = f"A library now declares `{current.name}`, so the variable `{name}` is bound."
    # An auto-bound variable is implicit, and precedes the other parameters.
    edit = Edit(command.head.end(), command.head.end(), f" {{{name}}}")
    yield MigrationCandidate(MigrationKind.SYNTAX, explanation, (edit,), is_new and not was_retyped)
