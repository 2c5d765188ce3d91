"""Rules for a function whose successor is a term, such as `a[i]!`, and not another constant."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from proofloom.bump.claims import claim_equal
from proofloom.bump.deprecations import (
    Deprecation,
    parse_advised_term,
    parse_deprecated_name,
    parse_deprecation_warning,
)
from proofloom.bump.migrations.arguments import translate_deprecated_call
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.names import list_unknown_names
from proofloom.bump.migrations.references import (
    Call,
    Reference,
    find_call,
    find_reference,
    is_atomic,
    is_bound,
)
from proofloom.bump.records import MigrationKind
from proofloom.bump.removed_definitions import VALUE_KEYWORDS, claim_unfolds_to
from proofloom.fix.commands import NAME, Command, get_last_component
from proofloom.repair.edits import Edit

#: A longer definition is not worth a copy at each call.
MAX_INLINED_LENGTH = 120
#: In a term that a deprecation message recommends, the variables are the short lower-case names.
_VARIABLE = re.compile(r"(?<![\w.'])[a-z]{1,2}(?![\w'])")
#: The type of the context propagates into these, so they can mean something else in another one.
_ARITHMETIC = re.compile(r"[-*/%^↑]|(?<!\+)\+(?!\+)")
_KEYWORDS = {"match", "with", "if", "then", "else", "fun", "true", "false"}


class TermTemplate(NamedTuple):
    parameters: tuple[str, ...]
    body: str


def _parse_advice(term: str) -> TermTemplate:
    return TermTemplate(tuple(dict.fromkeys(_VARIABLE.findall(term))), term)


def parse_definition(definition: Command) -> TermTemplate | None:
    """Return the parameters and the value of `definition`, if it is short enough to inline."""
    value = definition.text[definition.value_offset or 0 : definition.end_offset]
    body = " ".join(value.removeprefix(":=").split())
    is_simple = value.startswith(":=") and len(body) <= MAX_INLINED_LENGTH
    if definition.keyword not in VALUE_KEYWORDS or not is_simple or '"' in body:
        return None
    parameters = tuple(parameter.name for parameter in definition.explicit_parameters)
    # Beside an operator or in a tuple, an argument would lose the parameter's type.
    for use in compile_variable_pattern(parameters).finditer(body):
        is_argument = re.search(r"[\w')?!] \Z", body[: use.start()])
        if not (is_argument or body.startswith(".", use.end())):
            return None
    return TermTemplate(parameters, body)


def compile_variable_pattern(names: Sequence[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w.'])(?:{'|'.join(map(re.escape, names)) or '(?!)'})(?![\w'])")


def _instantiate_template(template: TermTemplate, arguments: Sequence[str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        argument = arguments[template.parameters.index(match[0])]
        is_index = template.body[match.start() - 1 : match.end() + 1] == f"[{match[0]}]"
        inner = re.fullmatch(r"\(([^(),:]*)\)", argument)
        return inner[1] if is_index and inner else argument

    return compile_variable_pattern(template.parameters).sub(substitute, template.body)


def _can_substitute(context: RuleContext, template: TermTemplate, call: Call) -> bool:
    """Return whether no name is captured, no effect is reordered, and only names are repeated."""
    use_counts = Counter(compile_variable_pattern(template.parameters).findall(template.body))
    roots = re.findall(r"(?<![\w.'])[^\W\d][\w']*", template.body)
    other_names = set(roots) - set(template.parameters)
    argument_names = {name.partition(".")[0] for name in NAME.findall(" ".join(call.arguments))}
    return (
        all(
            use_counts[parameter] == 1 or (use_counts[parameter] and NAME.fullmatch(argument))
            for parameter, argument in zip(template.parameters, call.arguments, strict=True)
        )
        and sum("←" in argument or "<-" in argument for argument in call.arguments) <= 1
        and not any("·" in argument for argument in call.arguments)
        and not _ARITHMETIC.search(template.body)
        and other_names.isdisjoint(argument_names | context.knowledge.project_names)
        and not any(is_bound(context.command, name) for name in other_names - _KEYWORDS)
    )


def _list_parameter_types(definition: Command) -> list[str]:
    """Return the types of the explicit binders, also of those in a type `(x : T) → …`."""
    domains = Command(f"def f {definition.conclusion.replace(') →', ')')}").explicit_parameters
    return [item.type for item in (*definition.explicit_parameters, *domains) if item.type]


def _ascribe_arguments(call: Call, definition: Command | None) -> list[str] | None:
    """Return the arguments, with the parameter's type on each one that has arithmetic."""
    types = _list_parameter_types(definition) if definition else []
    arguments = list(call.arguments)
    for index, argument in enumerate(arguments):
        is_receiver = call.has_receiver and not index
        if _ARITHMETIC.search(argument) and argument[0] + argument[-1] == "()" and not is_receiver:
            if len(types) != len(arguments):
                return None
            arguments[index] = f"{argument[:-1]} : {types[index]})"
    return arguments


def iter_call_replacements(
    context: RuleContext,
    reference: Reference | None,
    name: str,
    template: TermTemplate,
    definition: Command | None,
    explanation: str,
) -> Candidates:
    """Yield the call of `name` at `reference`, replaced by `template`."""
    command, is_removed = context.command, context.diagnostic.is_error
    call = reference and find_call(command, reference, len(template.parameters))
    if not call or not _can_substitute(context, template, call):
        return
    terms = [template.body]
    if call.has_receiver:
        # Lean passes the receiver as the first parameter of its type, which may not be the first.
        receiver, *others = template.parameters
        terms.append(" ".join([f"{receiver}.{get_last_component(name)}", *others]))
    removed = definition if is_removed else None
    claim = claim_unfolds_to(name, template.parameters, terms, command.scope, removed)
    arguments = _ascribe_arguments(call, definition)
    term = _instantiate_template(template, arguments or call.arguments)
    before, after = command.code[: call.start].rstrip(), command.code[call.stop :]
    is_delimited = before.endswith(("(", ":=")) and re.match(r"\)|\s*\Z", after)
    edit = Edit(call.start, call.stop, term if is_delimited or is_atomic(term) else f"({term})")
    if is_atomic(term) and re.search(r"(?<=\s)\(\Z", before) and after.startswith(")"):
        edit = Edit(len(before) - 1, call.stop + 1, term)
    is_equal = arguments is not None and context.claims.is_confirmed(claim)
    yield MigrationCandidate(MigrationKind.RENAME, explanation, (edit,), is_equal)


def _iter_replacements(
    context: RuleContext,
    name: str,
    template: TermTemplate,
    definition: Command | None,
    explanation: str,
) -> Candidates:
    """Yield the call of `name` at the diagnostic, replaced by `template`."""
    reference = find_reference(context.command, context.diagnostic.start, name)
    return iter_call_replacements(context, reference, name, template, definition, explanation)


def _iter_advised_replacements(context: RuleContext, deprecation: Deprecation) -> Candidates:
    if term := deprecation.new_term:
        name = deprecation.old_name
        explanation = f"`{name}` was {deprecation.source}, and its successor is `{term}`."
        template = _parse_advice(term)
        yield from _iter_replacements(context, name, template, deprecation.definition, explanation)


def replace_removed_call(context: RuleContext) -> Candidates:
    """Yield the term that the expired deprecation of an unknown function recommends."""
    for full_names in list_unknown_names(context.command, context.diagnostic.message):
        if deprecation := context.knowledge.successors.find_successor(full_names):
            yield from _iter_advised_replacements(context, deprecation)


def inline_removed_call(context: RuleContext) -> Candidates:
    """Yield the last value of a short function that was removed."""
    knowledge = context.knowledge
    for full_names in list_unknown_names(context.command, context.diagnostic.message):
        old = None if context.is_in_proof else knowledge.successors.find_old_definition(full_names)
        if not (old and old.name and (template := parse_definition(old))):
            continue
        if not knowledge.sources.find_declaration(old.name):
            explanation = f"`{old.name}` was removed, and is replaced by its last value."
            candidates = _iter_replacements(context, old.name, template, old, explanation)
            yield from (candidate for candidate in candidates if candidate.preserves_meaning)


def replace_deprecated_call(context: RuleContext) -> Candidates:
    """Yield the recommended term for a deprecated function, or else the function's own value."""
    message = context.diagnostic.message
    if not (name := parse_deprecated_name(message)) or context.is_in_proof:
        return
    declared = parse_deprecation_warning(message)
    # The value is only a fallback for a successor that Lean has found to differ.
    if declared and not context.claims.is_refuted(claim_equal(name, f"@{declared.new_names[-1]}")):
        return
    if any(translate_deprecated_call(context)):
        return
    definition = context.knowledge.sources.find_declaration(name)
    advice = Deprecation(name, (), False, "deprecated", definition, parse_advised_term(message))
    yield from _iter_advised_replacements(context, advice)
    if definition and (template := parse_definition(definition)):
        explanation = f"`{name}` was deprecated with no equal successor, so its value is inlined."
        yield from _iter_replacements(context, name, template, definition, explanation)
