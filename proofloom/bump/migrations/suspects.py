"""Find the identifiers whose change may have caused a type error."""

import re
from collections.abc import Iterator

from proofloom.bump.migrations.candidates import CommandDiagnostic, RuleContext
from proofloom.bump.migrations.conversions import MAX_TYPE_NAMES, list_type_names
from proofloom.fix.commands import NAME, list_name_prefixes

#: The number of identifiers that are looked up after an error, before it, and on earlier lines.
MAX_SUSPECTS = 3
_TYPE_ERROR = re.compile(
    r"(?:Application t|T)ype mismatch|type expected|Function expected|Invalid field|Invalid `⟨"
    r"|Insufficient number of fields|stuck at solving|failed to synthesize"
    r"|could not synthesize default value|numerals are data"
)
_PATTERN_PREFIX = re.compile(r" *\| (?:(?!=>).)*")
_MATCH_HEAD = re.compile(r"\bmatch (.*) with\b")
_ANNOTATED_TYPE = re.compile(r" : ([A-Z][\w.]+)")


def _list_identifiers(context: RuleContext) -> list[re.Match[str]]:
    """Return the identifiers whose change may have caused the error, most likely first."""
    command, (message, start, *_) = context.command, context.diagnostic
    line_start, line_stop = command.get_line_span(start)
    matches = list(NAME.finditer(command.code, line_start, line_stop))
    before = [match for match in reversed(matches) if match.start() < start]
    # An invalid field follows the term whose type changed, and `⟨…⟩` the function that takes it.
    is_after_suspect = message.startswith(("Invalid", "Insufficient"))
    suspects = before if is_after_suspect else matches[len(before) :]
    functions = before if message.startswith(("Application", "failed", "numerals")) else []
    if context.is_in_proof:
        # A lemma's name has an underscore more often than a hypothesis's does.
        return [*suspects[:1], *[match for match in functions if "_" in match[0]][:1]]
    # A changed result can reach the error through a variable or a `match`.
    parameters = {parameter.name for parameter in command.explicit_parameters}
    earlier_fields = [
        match
        for match in NAME.finditer(command.code, command.value_offset or 0, line_start)
        if match[0].rpartition(".")[0] in parameters
    ]
    # A pattern no longer fits if the type of the discriminant changed.
    is_in_pattern = _PATTERN_PREFIX.fullmatch(command.code, line_start, start)
    heads = list(_MATCH_HEAD.finditer(command.code, 0, line_start)) if is_in_pattern else []
    discriminant = list(NAME.finditer(command.code, *heads[-1].span(1))) if heads else []
    groups = discriminant, suspects, functions, earlier_fields[::-1]
    return [match for group in groups for match in group[:MAX_SUSPECTS]]


def _iter_full_names(context: RuleContext, identifier: re.Match[str]) -> Iterator[list[str]]:
    """Yield the full names that each prefix of `identifier` can denote."""
    command = context.command
    is_field = command.code.endswith(".", 0, identifier.start())
    for prefix in list_name_prefixes(identifier[0]):
        root, dot, component = prefix.rpartition(".")
        has_receiver = is_field or (dot and root[0].islower())
        if has_receiver:
            types = (item.type for item in command.explicit_parameters if item.name == root)
            declared = NAME.findall(next(types, ""))[:1]
            # Some errors print no type, and the receiver's is then likely among the annotations.
            annotated = list(dict.fromkeys(_ANNOTATED_TYPE.findall(command.code)))[:MAX_TYPE_NAMES]
            printed = list_type_names(context.diagnostic.message)
            type_names = dict.fromkeys([*declared, *printed, *(() if declared else annotated)])
            # Lean omits an open namespace from the types that it prints.
            spellings = [*(f"{name}.{component}" for name in type_names), component]
        else:
            spellings = [prefix] * (len(component) > 1)
        full_names = [name for text in spellings for name in command.scope.list_full_names(text)]
        # A field or a qualified name can share its last component with a project's declaration.
        if dot or has_receiver:
            own_names = context.knowledge.project_full_names.intersection(full_names)
            functions = command.scope.list_full_names(component) if has_receiver else ()
            is_own = bool(own_names.difference(functions))
            full_names = [name for name in full_names if name not in own_names]
        else:
            is_own = component in context.knowledge.project_names
        if full_names and not is_own:
            yield full_names


def is_type_error(diagnostic: CommandDiagnostic) -> bool:
    return diagnostic.is_error and bool(_TYPE_ERROR.match(diagnostic.message))


def iter_suspects(context: RuleContext) -> Iterator[tuple[int, list[str]]]:
    """Yield the offset of each identifier that may cause a type error, with its full names."""
    if is_type_error(context.diagnostic):
        for identifier in _list_identifiers(context):
            for full_names in _iter_full_names(context, identifier):
                yield identifier.start(), full_names
