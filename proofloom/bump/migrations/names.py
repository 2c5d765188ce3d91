"""Rules for names that are deprecated or no longer exist."""

import re
from collections.abc import Iterator
from itertools import chain

from proofloom.bump.claims import claim_equal, claim_exists, claim_is_proof
from proofloom.bump.deprecations import Deprecation, parse_deprecation_warning
from proofloom.bump.migrations.candidates import (
    Candidates,
    MigrationCandidate,
    RuleContext,
    is_equivalent,
)
from proofloom.bump.migrations.references import (
    Reference,
    build_projected_call,
    find_reference,
    iter_respellings,
)
from proofloom.bump.migrations.undeclared import find_equal_successor
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import claim_after_type
from proofloom.fix.commands import (
    Command,
    get_last_component,
    list_name_prefixes,
)
from proofloom.fix.error_patterns import UNKNOWN_NAME
from proofloom.lean_env.syntax import NAME_PATTERN
from proofloom.repair.edits import Edit

MAX_CONVERTED_ARITY = 3
UNKNOWN_FIELD = re.compile(rf"[`']({NAME_PATTERN})[`'] is not a field of structure [`'](\S+)[`']")
_OLD_RESULT_TYPE = re.compile(r"\ninstead of\n(?:.*[ .])?(\w+)$", re.M)


def list_unknown_names(command: Command, message: str) -> list[list[str]]:
    """Return, for each name that `message` may report as unknown, the full names it can denote."""
    if field := UNKNOWN_FIELD.match(message):
        return [command.scope.list_full_names(f"{field[2]}.{field[1]}")]
    if not (unknown := UNKNOWN_NAME.search(message)):
        return []
    # In `foo.mp`, the unknown constant is a prefix.
    prefixes = list_name_prefixes(unknown[1])
    names = [n for n in prefixes if n == unknown[1] or get_last_component(n)[0].islower()]
    return [command.scope.list_full_names(name) for name in names]


def _find_existing(context: RuleContext, names: tuple[str, ...]) -> str | None:
    return next((n for n in names if context.claims.is_confirmed(claim_exists(n))), None)


def _iter_renames(
    context: RuleContext, reference: Reference, deprecation: Deprecation, new: str, is_same: bool
) -> Candidates:
    old, taken = deprecation.old_name, context.knowledge.project_names
    if is_same and not context.is_in_proof:
        definition = deprecation.definition or context.knowledge.sources.find_declaration(old)
        is_same = context.knowledge.has_same_defaults(definition, new)
    # By proof irrelevance, no choice of theorem changes a statement or a definition.
    preserves_meaning = (
        is_same or context.is_in_proof or context.claims.is_confirmed(claim_is_proof(new))
    )
    explanation = f"`{old}` was {deprecation.source}, and its successor is `{new}`."
    for edit in iter_respellings(context.command, reference, old, new, taken):
        yield MigrationCandidate(
            MigrationKind.RENAME, explanation, (edit,), preserves_meaning, rename=(old, new)
        )


def _iter_conversions(context: RuleContext, reference: Reference, old: str, new: str) -> Candidates:
    """Yield the call of `new` with its result converted, if Lean confirms that it equals `old`."""
    result_type = _OLD_RESULT_TYPE.search(context.diagnostic.message)
    if not result_type or old.rpartition(".")[0] != new.rpartition(".")[0]:
        return
    field, component = f"to{result_type[1]}", get_last_component(new)
    for arity in range(1, MAX_CONVERTED_ARITY + 1):
        variables = " ".join(f"x{index}" for index in range(arity))
        claim = claim_equal(old, f"fun {variables} => ({new} {variables}).{field}")
        if not context.claims.is_confirmed(claim):
            continue
        argument_count = arity - reference.is_field
        edits = build_projected_call(context.command, reference, component, argument_count, field)
        # The function is itself an argument, as in `names.map trim`.
        if not edits and arity == 1 and not reference.is_field:
            prefix = context.command.text[reference.start : reference.component_start]
            edits = (Edit(reference.start, reference.stop, f"({prefix}{component} · |>.{field})"),)
        if edits:
            explanation = f"`{old}` was deprecated. It equals `{new}` followed by `{field}`."
            yield MigrationCandidate(MigrationKind.RENAME, explanation, edits, True)


def _is_definitionally_equal(context: RuleContext, old: str, new: str) -> bool:
    """Return whether Lean confirms `@old = @new`, also for the constants that a type generates."""
    claims, claim = context.claims, claim_equal(old, f"@{new}")
    if claims.is_confirmed(claim):
        return True
    # A claim sees only the file's imports, so it declares a type of the same file again.
    owner = context.knowledge.project_types.get(old.rpartition(".")[0])
    return bool(
        owner and claims.is_refuted(claim) and claims.is_confirmed(claim_after_type(owner, claim))
    )


def replace_deprecated_name(context: RuleContext) -> Candidates:
    """Yield the declared successor of a deprecated constant."""
    deprecation = parse_deprecation_warning(context.diagnostic.message)
    if not deprecation:
        return
    old, new_names = deprecation.old_name, deprecation.new_names
    reference = find_reference(context.command, context.diagnostic.start, old)
    new = _find_existing(context, new_names) if new_names[1:] else new_names[0]
    if reference and new:
        is_same = context.is_in_proof or _is_definitionally_equal(context, old, new)
        if not is_same:
            yield from _iter_conversions(context, reference, old, new)
        yield from _iter_renames(context, reference, deprecation, new, is_same)


def _iter_successors(context: RuleContext, full_names: list[str]) -> Iterator[Deprecation]:
    knowledge = context.knowledge
    if first := knowledge.find_successor(full_names, is_definition=not context.is_in_proof):
        yield from chain([first], knowledge.successors.iter_later_successors(first))
    # The proof search applies these inside proofs.
    for name in () if context.is_in_proof else full_names:
        if new := knowledge.learned_renames.get(name):
            new_names = tuple(context.command.scope.list_full_names(new))
            yield Deprecation(name, new_names, False, "replaced in a proof of this project")


def replace_removed_name(context: RuleContext) -> Candidates:
    """Yield the successor of an unknown constant, namespace or structure field."""
    command, diagnostic = context.command, context.diagnostic
    for full_names in list_unknown_names(command, diagnostic.message):
        if not find_reference(command, diagnostic.start, full_names[0]):
            continue
        for deprecation in _iter_successors(context, full_names):
            reference = find_reference(command, diagnostic.start, deprecation.old_name)
            if reference and (new := _find_existing(context, deprecation.new_names)):
                is_same = context.is_in_proof or is_equivalent(deprecation, new, context.claims)
                yield from _iter_renames(context, reference, deprecation, new, is_same)
                return


def replace_undeclared_rename(context: RuleContext) -> Candidates:
    """Yield a definition that Lean confirms to equal the last version of an unknown one."""
    command, (message, start, *_) = context.command, context.diagnostic
    for full_names in list_unknown_names(command, message):
        is_written = find_reference(command, start, full_names[0])
        if is_written and not context.knowledge.successors.find_successor(full_names):
            rename = find_equal_successor(context.knowledge, context.claims, full_names)
            if rename and (reference := find_reference(command, start, rename.old_name)):
                yield from _iter_renames(context, reference, rename, rename.new_names[0], True)
