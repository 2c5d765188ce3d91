"""Rules for a definition whose name stayed, while its meaning changed."""

from collections.abc import Sequence

from proofloom.bump.deprecations import Deprecation, parse_deprecation
from proofloom.bump.migrations.candidates import (
    Candidates,
    MigrationCandidate,
    RuleContext,
)
from proofloom.bump.migrations.references import (
    Reference,
    find_reference,
    iter_references,
    iter_respellings,
)
from proofloom.bump.migrations.suspects import iter_suspects
from proofloom.bump.migrations.terms import iter_call_replacements, parse_definition
from proofloom.bump.migrations.undeclared import (
    find_changed_version,
    find_equal_definition,
    has_new_type,
)
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import rename_definition
from proofloom.bump.signatures import list_signature_types
from proofloom.bump.sources import LibrarySources
from proofloom.fix.commands import NAME, get_last_component
from proofloom.repair.edits import Edit


def is_resolved_by_receiver(sources: LibrarySources, rename: Deprecation) -> bool:
    """Return whether `rename` only follows its type, so that dot notation needs no edit."""
    old_type, _, component = rename.old_name.rpartition(".")
    new_type, _, new_component = rename.new_names[0].rpartition(".")
    declaration = sources.find_declaration(old_type) if old_type else None
    moved = parse_deprecation(declaration) if declaration else None
    return bool(moved and new_type in moved.new_names and component == new_component)


def _build_edit(context: RuleContext, reference: Reference, rename: Deprecation) -> Edit | None:
    command, old, new = context.command, rename.old_name, rename.new_names[0]
    identifier = NAME.match(command.code, reference.start)
    full_names = command.scope.list_full_names(identifier[0]) if identifier else ()
    # The project's own declarations stay in the namespace of `old`.
    if not context.knowledge.project_full_names.isdisjoint(full_names):
        return None
    if reference.is_field and is_resolved_by_receiver(context.knowledge.sources, rename):
        return None
    if new.startswith(f"{old}.") and not reference.is_field:
        suffix, stop = new.removeprefix(old), reference.stop
        return None if command.code.startswith(suffix, stop) else Edit(stop, stop, suffix)
    edits = iter_respellings(command, reference, old, new, context.knowledge.project_names)
    return next(edits, None)


def _iter_renames(
    context: RuleContext, offset: int, rename: Deprecation, explanation: str
) -> Candidates:
    """Yield `rename`, throughout the command, but to fields only on the line of `offset`."""
    line = range(*context.command.get_line_span(offset))
    # Elsewhere in the command, a field may belong to another type.
    references = (
        reference
        for reference in iter_references(context.command, rename.old_name)
        if not reference.is_field or reference.component_start in line
    )
    if edits := tuple(filter(None, (_build_edit(context, r, rename) for r in references))):
        yield MigrationCandidate(MigrationKind.RENAME, explanation, edits, True)


def _find_reused_alias(context: RuleContext, full_names: Sequence[str]) -> Deprecation | None:
    """Return the expired deprecation of an alias whose name now belongs to a new definition."""
    sources, deprecation = context.knowledge.sources, None
    if not context.is_in_proof and get_last_component(full_names[0])[0].islower():
        deprecation = context.knowledge.successors.find_successor(full_names)
    if not (deprecation and deprecation.is_alias):
        return None
    current = sources.find_declaration(deprecation.old_name)
    new_names = tuple(filter(sources.find_declaration, deprecation.new_names))
    is_reused = current and new_names and not parse_deprecation(current)
    return deprecation._replace(new_names=new_names) if is_reused else None


def replace_redefined_name(context: RuleContext) -> Candidates:
    """Yield the definition that equals the earlier version of a name."""
    for offset, full_names in iter_suspects(context):
        if rename := _find_reused_alias(context, full_names):
            old, new = rename.old_name, rename.new_names[0]
            explanation = f"`{old}` was {rename.source} in favour of `{new}`, and was then reused."
            yield from _iter_renames(context, offset, rename, explanation)
            continue
        version = find_changed_version(context.knowledge, full_names)
        if rename := find_equal_definition(
            context.knowledge, context.claims, version, still_exists=True
        ):
            old, new = rename.old_name, rename.new_names[0]
            explanation = f"`{old}` changed, and Lean confirms that `{new}` is what it was."
            yield from _iter_renames(context, offset, rename, explanation)


def inline_redefined_call(context: RuleContext) -> Candidates:
    """Yield the earlier value of a short function whose type changed."""
    for offset, full_names in () if context.is_in_proof else iter_suspects(context):
        old = find_changed_version(context.knowledge, full_names)
        if not (old and old.name and (template := parse_definition(old))):
            continue
        current = context.knowledge.sources.find_declaration(old.name)
        # Most signatures change only in the names of their parameters.
        if not current or list_signature_types(current) == list_signature_types(old):
            continue
        reference, renamed = (
            find_reference(context.command, offset, old.name),
            rename_definition(old),
        )
        if reference and has_new_type(context.claims, renamed, old.name):
            explanation = f"The type of `{old.name}` changed, so its earlier value is inlined."
            for candidate in iter_call_replacements(
                context, reference, renamed.name or "", template, renamed, explanation
            ):
                if candidate.preserves_meaning:
                    yield candidate._replace(must_compile=True)
