"""Rules for a call whose function or lemma now takes other arguments."""

import re
from collections.abc import Iterator, Sequence

from proofloom.bump.deprecations import parse_deprecation_warning
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.names import list_unknown_names
from proofloom.bump.migrations.references import (
    Call,
    Reference,
    find_call,
    find_reference,
    is_atomic,
    iter_respellings,
)
from proofloom.bump.migrations.suspects import iter_suspects
from proofloom.bump.migrations.undeclared import update_names
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import VALUE_KEYWORDS, claim_call_translation
from proofloom.bump.signatures import (
    Alignment,
    Argument,
    find_receiver_index,
    iter_alignments,
)
from proofloom.fix.commands import PROOF_KEYWORDS, Command, get_last_component
from proofloom.lean_env.syntax import split_list
from proofloom.repair.edits import Edit, apply_edits

#: An argument with one of these cannot be dropped, repeated or moved.
_POSITION_DEPENDENT = re.compile(r"←|<-|\A·|\A\([\w']+ *:=")
#: Any other default value could mean something else in the scope of the call.
_LITERAL_DEFAULT = re.compile(
    r"\((?P<names>[^:]+)(?::.*)?:= *(?P<default>true|false|none|\d+|\.\w+|#?\[\]|\{\})\)"
)


def _format_argument(argument: Argument, supplied: Sequence[str]) -> str:
    """Return the text of `argument`, with a projection of `⟨a, b⟩` reduced to its component."""
    term = "" if argument.source_index is None else supplied[argument.source_index]
    if argument.pattern.startswith("{}.") and term.startswith("⟨"):
        fields = [term[start:stop].strip() for start, stop in split_list(term, 0)[0]]
        if len(fields) >= (position := int(argument.pattern[-1])):
            field = fields[position - 1]
            return field if is_atomic(field) else f"({field})"
    return argument.pattern.format(term)


def _list_supplied_arguments(call: Call, old: Command) -> list[str] | None:
    """Return the arguments of `call` in the order of the parameters of `old`."""
    supplied = list(call.arguments)
    if call.has_receiver:
        if (index := find_receiver_index(old)) is None or index >= len(supplied):
            return None
        supplied.insert(index, supplied.pop(0))
    return None if any(map(_POSITION_DEPENDENT.search, supplied)) else supplied


def _build_call_edit(
    context: RuleContext,
    reference: Reference,
    name: str,
    old: Command,
    new: Command,
    alignment: Alignment,
) -> Edit | None:
    """Return the edit that turns the call of `name` at `reference` into one of `new`."""
    command, new_name = context.command, new.name or ""
    call = find_call(command, reference, len(old.required_parameters))
    supplied = _list_supplied_arguments(call, old) if call else None
    if not call or supplied is None or command.code.endswith("@", 0, call.start):
        return None
    arguments = [_format_argument(argument, supplied) for argument in alignment]
    receiver_index = find_receiver_index(new)
    if not call.has_receiver:
        edits = iter_respellings(
            command, reference, name, new_name, context.knowledge.project_names
        )
        rename = [] if name == new_name else [next(edits)]
        function = apply_edits(command.text[: reference.stop], rename)[call.start :]
    elif receiver_index is not None and arguments[receiver_index] == call.arguments[0]:
        function = f"{arguments.pop(receiver_index)}.{get_last_component(new_name)}"
    else:
        function = new_name
    term, was_atomic = " ".join([function, *arguments]), call.stop == reference.stop
    return Edit(call.start, call.stop, f"({term})" if was_atomic and arguments else term)


def _iter_translations(
    context: RuleContext, offset: int, name: str, old: Command, new: Command
) -> Candidates:
    """Yield the call of `name` at `offset`, written for `old`, as a call of `new`."""
    knowledge, claims = context.knowledge, context.claims
    reference = find_reference(context.command, offset, name)
    is_theorem = new.keyword in PROOF_KEYWORDS
    if not reference or not (is_theorem or old.keyword in VALUE_KEYWORDS):
        return
    for alignment in iter_alignments(old, new):
        if not (edit := _build_call_edit(context, reference, name, old, new, alignment)):
            continue
        names = [parameter.name for parameter in old.required_parameters]
        arguments = [_format_argument(argument, names) for argument in alignment]
        before, after = " ".join([old.name or "", *names]), " ".join([new.name or "", *arguments])
        # By proof irrelevance, the arguments of a theorem change no statement or definition.
        if not (is_theorem or context.is_in_proof):
            latest = update_names(knowledge, claims, knowledge.successors.find_last_revision(old))
            if not claims.is_confirmed(claim_call_translation(latest, new, arguments)):
                continue
        verb = "is now" if context.diagnostic.is_error else "was deprecated, and is now"
        explanation = f"`{before}` {verb} `{after}`."
        yield MigrationCandidate(MigrationKind.ARGUMENTS, explanation, (edit,), True, True)


def translate_deprecated_call(context: RuleContext) -> Candidates:
    """Yield the call of a declared successor whose parameters differ from the deprecated name's."""
    knowledge, (message, start, *_) = context.knowledge, context.diagnostic
    deprecations = [
        knowledge.successors.find_successor(full_names)
        for full_names in list_unknown_names(context.command, message)
    ]
    # Each look-up searches the sources, and most successors keep the parameters.
    if context.has_rejected_candidates or "has a different type" in message:
        deprecations.append(parse_deprecation_warning(message))
    for deprecation in filter(None, deprecations):
        name = deprecation.old_name
        old = deprecation.definition or knowledge.sources.find_declaration(name)
        successors = filter(None, map(knowledge.sources.find_declaration, deprecation.new_names))
        if old and not deprecation.is_alias and (new := next(successors, None)):
            yield from _iter_translations(context, start, name, old, new)


def _iter_versions(context: RuleContext, new: Command) -> Iterator[Command]:
    """Yield one earlier version of `new` per signature, also under its former names."""
    successors, signatures = context.knowledge.successors, {" ".join(new.signature.split())}
    for name in (new.name or "", *successors.former_names.get(new.name or "", ())):
        for version in successors.list_yearly_versions(name, new.keyword in PROOF_KEYWORDS):
            if (signature := " ".join(version.signature.split())) not in signatures:
                signatures.add(signature)
                yield version


def _iter_default_insertions(
    context: RuleContext, offset: int, old: Command, new: Command
) -> Candidates:
    """Yield the call at `offset` with the default of each optional parameter that `old` lacked.

    Such a parameter takes the positional argument that was meant for the next one.
    """
    old_names = {parameter.name for parameter in old.parameters}
    added = [
        f"({name} := {binder['default']})"
        for binder in filter(None, map(_LITERAL_DEFAULT.fullmatch, new.binders))
        for name in binder["names"].split()
        if name not in old_names
    ]
    reference = find_reference(context.command, offset, new.name or "")
    if reference and 0 < len(added) == len(new.explicit_parameters) - len(old.explicit_parameters):
        arguments = " ".join(added)
        explanation = f"`{new.name}` has a new optional parameter, which gets its default value."
        edit = Edit(reference.stop, reference.stop, f" {arguments}")
        yield MigrationCandidate(MigrationKind.ARGUMENTS, explanation, (edit,), True, True)


def translate_changed_call(context: RuleContext) -> Candidates:
    """Yield the call of a function or lemma whose parameters differ from an earlier version's."""
    if context.is_in_proof and not context.is_first_error:
        return
    for offset, full_names in iter_suspects(context):
        for new in context.knowledge.sources.list_namesakes(get_last_component(full_names[0])):
            if new.name and new.name in full_names:
                for old in _iter_versions(context, new):
                    yield from _iter_translations(context, offset, new.name, old, new)
                    yield from _iter_default_insertions(context, offset, old, new)
