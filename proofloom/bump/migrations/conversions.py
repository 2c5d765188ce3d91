"""Rules for terms whose type changed, as when a function keeps its name and returns a slice."""

import re
from collections.abc import Iterator
from itertools import chain, combinations, islice, permutations

from proofloom.bump.claims import claim_exists, claim_inverts_coercion
from proofloom.bump.instances import TYPE_MISMATCH
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.references import build_projected_call, iter_references
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import (
    NAME,
    get_last_component,
    list_name_prefixes,
)
from proofloom.repair.edits import Edit

#: The number of type names of an error message that are paired with each other.
MAX_TYPE_NAMES = 5
#: The number of subsets of a command's calls that are tried, largest first.
MAX_CALL_SUBSETS = 5
_PRINTED_TERM = re.compile(r"^  .*|`[^`\n]+`", re.M)


def _get_conversion_field(type_name: str) -> str:
    return f"to{get_last_component(type_name)}"


def list_type_names(message: str) -> list[str]:
    """Return the capitalised names in the terms of `message`, and their namespaces."""
    terms = " ".join(_PRINTED_TERM.findall(message.partition("\n\nHint")[0]))
    names = (
        prefix
        for name in sorted(NAME.findall(terms), key=lambda name: "." not in name)
        for prefix in list_name_prefixes(name)
        if all(part[0].isupper() for part in prefix.split("."))
    )
    return list(dict.fromkeys(names))[:MAX_TYPE_NAMES]


def _qualify_type(context: RuleContext, name: str) -> str:
    """Return the full name of the type that Lean prints as `name` in the command's scope."""
    full_names = context.command.scope.list_full_names(name)
    is_candidate = full_names[1:] and name[1:] and "." not in name
    declared = filter(context.knowledge.sources.find_declaration, full_names)
    return next(declared, name) if is_candidate else name


def _iter_changed_calls(
    context: RuleContext, old_type: str, new_type: str
) -> Iterator[tuple[str, tuple[Edit, ...], tuple[Edit, ...]]]:
    """Yield each call of a function whose result changed from `old_type` to `new_type`.

    Each comes with the edits that convert it, and with those that also assert its type, because a
    field such as `take` can belong to another type.
    """
    command, knowledge, field = context.command, context.knowledge, _get_conversion_field(old_type)
    for name in filter(command.mentions, knowledge.sources.list_functions_returning(new_type)):
        if not (old := knowledge.successors.find_old_definition([name], result_type=old_type)):
            continue
        for reference in iter_references(command, name):
            call = command, reference, get_last_component(name), old.arity - reference.is_field
            edits = build_projected_call(*call, field)
            if edits and (checked := build_projected_call(*call, field, asserted_type=new_type)):
                yield name, edits, checked


def restore_result_type(context: RuleContext) -> Candidates:
    """Yield the conversion of each call whose function's result type changed, to the old type.

    The library's history must show the old type. The library must also coerce it to the new one,
    and Lean must prove that the conversion inverts that coercion.
    """
    if not context.diagnostic.is_error or context.is_in_proof:
        return
    types = (_qualify_type(context, name) for name in list_type_names(context.diagnostic.message))
    for old_type, new_type in permutations(dict.fromkeys(types), 2):
        field = _get_conversion_field(old_type)
        if not context.claims.is_confirmed(claim_inverts_coercion(old_type, f"{new_type}.{field}")):
            continue
        calls = list(_iter_changed_calls(context, old_type, new_type))
        subsets = (s for size in range(len(calls), 0, -1) for s in combinations(calls, size))
        line = range(*context.command.get_line_span(context.diagnostic.start))
        on_error_line = tuple(call for call in calls if call[1][0].start in line)
        ordered = chain(islice(subsets, 1), filter(None, [on_error_line]), subsets)
        for subset in islice(ordered, MAX_CALL_SUBSETS):
            names = ", ".join(dict.fromkeys(f"`{name}`" for name, _, _ in subset))
            yield MigrationCandidate(
                MigrationKind.CONVERSION,
                f"The result of {names} changed from `{old_type}` to `{new_type}`, and Lean "
                f"confirms that `{field}` inverts the coercion between them.",
                tuple(edit for _, edits, _ in subset for edit in edits),
                preserves_meaning=True,
                must_compile=True,
                trial_edits=tuple(edit for _, _, edits in subset for edit in edits),
            )


def convert_result(context: RuleContext) -> Candidates:
    """Yield a proposal that converts a term whose type changed to the expected type."""
    message, start, stop, _ = context.diagnostic
    if not (mismatch := TYPE_MISMATCH.match(message)) or stop is None or context.is_in_proof:
        return
    actual, expected = mismatch["actual"], mismatch["expected"]
    field, term = _get_conversion_field(expected), context.command.text[start:stop]
    if not context.claims.is_confirmed(claim_exists(f"{actual}.{field}")):
        return
    edit = Edit(start, stop, f"({term}).{field}" if re.search(r"\s", term) else f"{term}.{field}")
    explanation = f"`{' '.join(term.split())}` now has type `{actual}` instead of `{expected}`."
    yield MigrationCandidate(MigrationKind.CONVERSION, explanation, (edit,), False)
