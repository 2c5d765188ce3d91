"""A rule for the pattern `⟨p⟩`, if its type has a new constructor, as `String` has."""

import re
from collections.abc import Iterator, Sequence

from proofloom.bump.claims import claim_inverts_function
from proofloom.bump.deprecations import parse_deprecation
from proofloom.bump.migrations.candidates import Candidates, MigrationCandidate, RuleContext
from proofloom.bump.migrations.elaboration import CHANGED_CONSTRUCTOR
from proofloom.bump.records import MigrationKind
from proofloom.fix.commands import NAME, Command, get_last_component
from proofloom.lean_env.brackets import find_matching_bracket
from proofloom.repair.edits import Edit

_FIELD = re.compile(r"^ +(\w+) +:(?!:)", re.M)
_LINE = re.compile(r"^( *)(\|(?= ))? *(?=\S)", re.M)
_MATCH_HEAD = re.compile(r"\bmatch +([\w.', ]+?) +with\Z")

_Span = tuple[int, int]


def _list_fields(structure: Command) -> list[str]:
    is_structure = structure.keyword == "structure" and "extends" not in structure.signature
    return _FIELD.findall(structure.code, structure.value_offset or 0) if is_structure else []


def _follow_deprecation(context: RuleContext, name: str) -> str:
    """Return the declared successor of the constant `name`, or else `name`."""
    find_declaration = context.knowledge.sources.find_declaration
    deprecation = parse_deprecation(current) if (current := find_declaration(name)) else None
    return next(filter(find_declaration, deprecation.new_names if deprecation else ()), name)


def _find_inverse_field(context: RuleContext, type_name: str) -> str | None:
    """Return the only field that `type_name` used to have, if Lean proves that it inverts `mk`."""
    old = context.knowledge.successors.find_old_version(
        context.command.scope.list_full_names(type_name), lambda c: len(_list_fields(c)) == 1
    )
    if not old:
        return None
    names = (f"{old.name}.{component}" for component in (*_list_fields(old), "mk"))
    projection, constructor = (_follow_deprecation(context, name) for name in names)
    is_inverse = context.claims.is_confirmed(claim_inverts_function(projection, constructor))
    return get_last_component(projection) if is_inverse else None


def _list_alternatives(code: str, offset: int) -> list[re.Match[str]]:
    """Return the start of each alternative beside the one that starts the line of `offset`."""
    lines = list(_LINE.finditer(code))
    index = max(index for index, line in enumerate(lines) if line.start() <= offset)
    column = len(lines[index][1])

    def iter_siblings(others: Sequence[re.Match[str]]) -> Iterator[re.Match[str]]:
        for line in others:
            if len(line[1]) == column and line[2]:
                yield line
            elif len(line[1]) <= column:
                return

    earlier = list(iter_siblings(lines[index::-1]))
    return [*reversed(earlier), *iter_siblings(lines[index + 1 :])] if earlier else []


def _split_patterns(code: str, start: int) -> list[_Span]:
    """Return the span of each pattern from `start` to `=>`, or none if the line has no `=>`."""
    spans, offset = [], start
    while offset < len(code) and code[offset] not in "\n|":
        if code.startswith((",", "=>"), offset):
            text = code[start:offset]
            spans.append((offset - len(text.lstrip()), start + len(text.rstrip())))
            if code[offset] != ",":
                return spans
            start = offset + 1
        offset = max(find_matching_bracket(code, offset), offset) + 1
    return []


def match_on_former_field(context: RuleContext) -> Candidates:
    """Yield `match x.f with | p` for `match x with | ⟨p⟩`, and likewise for equations.

    If another alternative binds the whole value, the field is an additional discriminant.
    """
    command, (message, start, *_) = context.command, context.diagnostic
    code, changed = command.code, CHANGED_CONSTRUCTOR.match(message)
    if not changed or changed[2] == "mk" or not (alternatives := _list_alternatives(code, start)):
        return
    rows = [_split_patterns(code, alternative.end()) for alternative in alternatives]
    index = next((i for row in rows for i, span in enumerate(row) if span[0] == start), None)
    if index is None or len(set(map(len, rows))) != 1:
        return
    head_stop = len(code[: alternatives[0].start()].rstrip())
    head = _MATCH_HEAD.search(code, 0, head_stop)
    names = NAME.findall(head[1]) if head else [f"x{i + 1}" for i in range(len(rows[0]))]
    is_valid = len(names) == len(rows[0]) and (head or not any(map(command.mentions, names)))
    if not (is_valid and (field := _find_inverse_field(context, changed[1]))):
        return
    spans, edits = [row[index] for row in rows], []
    keeps_value = any(code[first] != "⟨" and code[first:last] != "_" for first, last in spans)
    for first, last in spans:
        if code[first] == "⟨" and find_matching_bracket(code, first) == last - 1:
            pattern = command.text[first + 1 : last - 1].strip()
            edits.append(Edit(first, last, "_, " * keeps_value + pattern))
        elif keeps_value:
            edits.append(Edit(last, last, ", _"))
    projected = f"{names[index]}, " * keeps_value + f"{names[index]}.{field}"
    discriminants = ", ".join([*names[:index], projected, *names[index + 1 :]])
    function = f" := fun {' '.join(names)} => match {discriminants} with"
    edits.append(
        Edit(*head.span(1), discriminants) if head else Edit(head_stop, head_stop, function)
    )
    explanation = f"`{changed[1]}` has a new constructor, so this matches on its `{field}`."
    yield MigrationCandidate(MigrationKind.SYNTAX, explanation, tuple(edits), True)
